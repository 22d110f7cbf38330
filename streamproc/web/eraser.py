"""The client of `DELETE /v1/users/{user}`."""

import asyncio
import time
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

import aiohttp
from yarl import URL

from streamproc.errors import StreamprocError
from streamproc.progress import progress
from streamproc.settings.declare import flag, variable

HELD = "Streamproc-Held"
"""The header of an erasure's reply that says whether the user was known, so that a mistyped id shows."""
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, total=60)
_PATIENCE_SECONDS = 60


async def erase(url: str, users: Sequence[str], token: str | None) -> int:
    """Erase users at the service at `url`, and give how many of them it held."""
    if "@" in urlsplit(url).netloc:
        raise StreamprocError(f"--to holds a password: give the token in {flag('erase_token_file')} instead")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    held = 0
    async with aiohttp.ClientSession(headers=headers, timeout=_TIMEOUT) as session:
        with progress("Erasing", len(users), "users") as advance:
            for done, user in enumerate(users):
                try:
                    held += await _erase(session, url, user)
                except StreamprocError as error:
                    raise StreamprocError(f"erased {done:,} of {len(users):,} users: {error}") from None
                advance(1)
    return held


async def _erase(session: aiohttp.ClientSession, url: str, user: str) -> bool:
    target = URL(f"{url}/v1/users/{quote(user, safe='')}", encoded=True)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            async with session.delete(target, allow_redirects=False) as reply:
                if reply.status == 204 and HELD in reply.headers:
                    return reply.headers[HELD] == "true"
        except aiohttp.ClientError, TimeoutError:
            raise StreamprocError(f"{url} does not answer; is `streamproc serve` running there?") from None
        if reply.status in (401, 403):
            where = f"{variable('erase_token')} or {flag('erase_token_file')}"
            raise StreamprocError(f"{url} refuses (status {reply.status}); give its erase token in {where}")
        if reply.status != 503 or time.monotonic() > deadline:
            raise StreamprocError(
                f"{url} answers with status {reply.status}; check --to, and the service's log"
            )
        await asyncio.sleep(1)
