"""Who is let in: by token where there are tokens, and otherwise this machine's own programs and pages."""

import hashlib
from collections.abc import Mapping
from urllib.parse import urlsplit

from streamproc.errors import StreamprocError
from streamproc.settings import Settings
from streamproc.settings.declare import variable
from streamproc.settings.serving import RIGHTS, is_loopback
from streamproc.web.routes import RefusalError

_ALL = frozenset(RIGHTS)
_NONE: frozenset[str] = frozenset()
_IMPLIED = {"read": {"metrics"}, "trail": {"read", "metrics"}, "peer": {"read", "trail", "erase", "metrics"}}


def check_exposure(settings: Settings) -> None:
    """Refuse to listen where others can reach the service, unless they need a token."""
    if not settings.has_tokens and not is_loopback(settings.host):
        raise StreamprocError(
            f"--host {settings.host} would show where people go to the whole network: set "
            f"{variable('read_token')} and {variable('write_token')} (see docs/security.md), "
            "or listen on 127.0.0.1"
        )


class Access:
    """The checks of one service."""

    def __init__(self, settings: Settings) -> None:
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        # Looking up a digest takes no longer for a guess that starts as a token does.
        self._rights: dict[bytes, frozenset[str]] = {}
        for right in RIGHTS:
            for digest in map(_digest, settings.tokens(right)):
                self._rights[digest] = self._rights.get(digest, _NONE) | {right, *_IMPLIED.get(right, ())}

    def admit(self, headers: Mapping[str, str], needed: str | None) -> frozenset[str]:
        """The caller's rights, which include the `needed` one."""
        if not self._rights:
            self._check_site(headers, needed)
            return _ALL
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        rights = self._rights.get(_digest(token.strip()), _NONE) if scheme.lower() == "bearer" else _NONE
        if needed is None or needed in rights:
            return rights
        if rights:
            raise RefusalError(403, f"this needs the {needed} token")
        raise RefusalError(
            401,
            f"this needs the {needed} token, as 'Authorization: Bearer TOKEN'",
            {"WWW-Authenticate": "Bearer"},
        )

    def _check_site(self, headers: Mapping[str, str], needed: str | None) -> None:
        """Any web page can make its visitor's browser call loopback, under its own name or under ours."""
        host = headers.get("Host", "localhost")
        name = _host_name(f"//{host}")
        if name != "127.0.0.1" and not is_loopback(name) and name not in self._hosts:
            raise RefusalError(403, "this service answers to loopback names only: see --allowed-hosts")
        origin = headers.get("Origin")
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") or (
            origin is not None
            and origin.partition("://")[2] != host
            and _host_name(origin) not in self._hosts
        )
        follows_a_link = needed is None and headers.get("Sec-Fetch-Dest") == "document"
        if foreign and not follows_a_link:
            raise RefusalError(403, "requests from other sites' pages are refused")


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
