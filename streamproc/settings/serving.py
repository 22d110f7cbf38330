"""Settings of the running service: where it listens, what it keeps, and who may call it."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from streamproc.settings.declare import optional, secret, setting, variable
from streamproc.settings.values import choice, duration, names, size, whole

SHORTEST_SECRET = 16
RIGHTS = ("read", "trail", "write", "erase", "metrics", "peer")
"""Each is granted by the setting `<right>_token`."""


def is_loopback(host: str) -> bool:
    """Whether a host name or address is this machine's own, with no look-up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def base_url(text: str) -> str:
    """The address of a service, with no trailing slash."""
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("expected an address such as http://10.0.0.5:6066")
    return text.rstrip("/")


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("expected a value")
    return text


@dataclass(frozen=True, kw_only=True)
class Serving:
    """The service"""

    host: str = setting(
        "127.0.0.1", _not_empty, "ADDRESS", "Address to listen on; any but loopback needs a token."
    )
    port: int = setting("6066", whole(0, 65535), "PORT", "Port to listen on; 0 takes a free one.")
    advertise_url: str | None = optional(
        base_url, "URL", "Address at which other workers reach this one; its host and port if not given."
    )
    allowed_hosts: tuple[str, ...] = setting(
        "", names, "LIST", "Host names, beside loopback's, that a service without tokens answers to."
    )
    state_dir: str = setting(
        "streamproc-state", _not_empty, "DIR", "Folder of the stored state, when there is no broker."
    )
    publish_every: int = setting("10s", duration, "DURATION", "How often changed estimates are published.")
    erase_within: int = setting(
        "1h", duration, "DURATION", "An erased user's rows have left the stored state after this long."
    )
    max_body: int = setting("16MB", size, "SIZE", "Largest request body, after decompression.")
    log_level: str = setting(
        "info", choice("debug", "info", "warning", "error"), "LEVEL", "'debug' also logs every request."
    )
    log_format: str = setting(
        "auto", choice("auto", "text", "json"), "FORMAT", "'auto' is text on a terminal, and json elsewhere."
    )
    read_token: str | None = secret("Token for reading estimates, decisions, summaries and metrics.")
    trail_token: str | None = secret("Token for reading all that, and a user's past places too.")
    write_token: str | None = secret("Token for sending events.")
    erase_token: str | None = secret("Token for erasing users.")
    metrics_token: str | None = secret("Token for /metrics alone.")
    peer_token: str | None = secret("Token that workers show one another.")
    erasure_key: str | None = secret("Key of the markers that stand for erased users.")

    def tokens(self, right: str) -> list[str]:
        """The tokens that grant a right. Spaces part several, of which a client sends the first."""
        given: str | None = getattr(self, f"{right}_token")
        return given.split() if given else []

    @property
    def has_tokens(self) -> bool:
        """Whether callers must show a token."""
        return any(map(self.tokens, RIGHTS))

    def check(self) -> None:
        """Raise ValueError if a secret is too weak to be one."""
        for right in RIGHTS:
            if not all(re.fullmatch(rf"[!-~]{{{SHORTEST_SECRET},}}", each) for each in self.tokens(right)):
                raise ValueError(
                    f"{variable(right + '_token')} needs at least {SHORTEST_SECRET} ASCII characters: "
                    "make one with `openssl rand -hex 24`"
                )
        if self.erasure_key and len(self.erasure_key) < SHORTEST_SECRET:
            raise ValueError(f"{variable('erasure_key')} needs at least {SHORTEST_SECRET} characters")
