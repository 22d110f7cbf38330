"""The client of `POST /v1/events`. Repeats change no result, so a request in doubt is simply sent again."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import msgspec
import polars as pl

from streamproc.analysis.output import printable
from streamproc.analysis.replay import Send
from streamproc.errors import StreamprocError
from streamproc.ingest.rejects import Reject
from streamproc.settings.declare import flag, variable
from streamproc.settings.values import SECOND
from streamproc.web.routes import Problem

_PASSING = (408, 429, 502, 503, 504, 507)
_TOO_LARGE = 413
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, total=60)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
# Long enough for a service that was started a moment ago to listen, and short enough for a wrong address.
_FIRST_CONTACT_SECONDS = 3.0


class _Receipt(msgspec.Struct):
    accepted: int
    rejected: list[Reject]


@asynccontextmanager
async def http_sender(url: str, token: str | None, retry_for: int) -> AsyncIterator[Send]:
    """Send to the service at `url`, waiting out faults that last up to `retry_for` microseconds."""
    headers = {"Content-Type": "application/x-ndjson"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    async with aiohttp.ClientSession(headers=headers, timeout=_TIMEOUT) as session:
        sender = _Sender(session, url.removesuffix("/v1/events"), retry_for / SECOND)
        yield lambda _users, events: sender.send(events)


class _Sender:
    def __init__(self, session: aiohttp.ClientSession, url: str, patience: float) -> None:
        self._session, self._url, self._patience = session, url, patience
        self._reached = self._waiting = False
        self._most_rows = sys.maxsize

    async def send(self, events: pl.Series) -> list[Reject]:
        if len(events) <= self._most_rows:
            status, reply = await self._post(events.str.join("\n").item().encode())
            if status != _TOO_LARGE:
                return self._rejects(status, reply)
            if len(events) == 1:
                return [Reject(reason="too_large", message=_explain(status, reply))]
            self._most_rows = min(self._most_rows, len(events) - 1)
        half = len(events) // 2
        return await self.send(events[:half]) + await self.send(events[half:])

    async def _post(self, body: bytes) -> tuple[int, bytes]:
        pause, failing_since = _FIRST_PAUSE, None
        while True:
            try:
                # A redirect would turn the POST into a GET, or take the events to another host.
                async with self._session.post(
                    f"{self._url}/v1/events", data=body, allow_redirects=False
                ) as reply:
                    self._reached = True
                    content = await reply.read()
                if reply.status not in _PASSING:
                    self._waiting = False
                    return reply.status, content
                fault = _explain(reply.status, content)
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, float(asked))
            except (aiohttp.ClientError, TimeoutError) as error:
                fault = printable(str(error)) or "no answer in time"
            failing_since = failing_since or time.monotonic()
            await asyncio.sleep(min(pause, self._time_left(failing_since, fault)))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _time_left(self, failing_since: float, fault: str) -> float:
        patience = self._patience if self._reached else min(self._patience, _FIRST_CONTACT_SECONDS)
        if (left := failing_since + patience - time.monotonic()) <= 0:
            advice = "give a longer --retry-for" if self._reached else "is `streamproc serve` running there?"
            raise StreamprocError(f"cannot send to {self._url} ({fault}): {advice}")
        if self._reached and not self._waiting:
            self._waiting = True
            print(f"Waiting for {self._url} ({fault})", file=sys.stderr)
        return left

    def _rejects(self, status: int, reply: bytes) -> list[Reject]:
        if status in (401, 403):
            raise StreamprocError(
                f"{self._url} refuses the events ({_explain(status, reply)}): "
                f"give its write token in {variable('write_token')} or {flag('write_token_file')}"
            )
        try:
            return msgspec.json.decode(reply, type=_Receipt).rejected
        except msgspec.DecodeError:
            raise StreamprocError(
                f"{self._url} did not take the events ({_explain(status, reply)}): check --to"
            ) from None


def _explain(status: int, reply: bytes) -> str:
    try:
        return f"status {status}: {printable(msgspec.json.decode(reply, type=Problem).error)}"
    except msgspec.DecodeError:
        return f"status {status}, and not a reply of streamproc's"
