"""`streamproc demo`: the embedded service on a throwaway folder, fed by an invented population over HTTP."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import count, islice
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import click
lazy import aiohttp

from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only, parsed_option
from streamproc.settings import Settings
from streamproc.settings.measuring import SERVICE_WINDOW
from streamproc.settings.values import DAY, HOUR, SECOND, duration, whole
lazy from streamproc.analysis.generate import Population
lazy from streamproc.engine import warm_up
lazy from streamproc.service.embedded import Embedded
lazy from streamproc.web.server import serve

_PERIOD = 180 * DAY
_HOURS_AT_ONCE = 12 * DAY // HOUR
_EVENTS_IN_A_REQUEST = 50_000
_SECONDS_AN_HOUR = 0.5
# Not a divisor of 24, so that the lines go round the clock.
_HOURS_A_LINE = 5
_LINES_A_HEADING = 20
_BAD_RECORDS = (
    b'{"user": "u2", "time": "yesterday", "cell": "r1c1"}\n',
    b'{"user": "u3", "time": 1736121600}\n',
    b'{"user": "u4", "time": 1736121600, "lat": 0, "lon": 0}\n',
    b'{"user": "u5", "ti\n',
    b'{"user": "u6", "cell": "r1c1"}\n',
)
_LINE = "{:<16} {:>6} {:>6} {:>5} {:>7}  |  {:<9} {:>7} {:>6}  {:<9} {:>5}  {}"
_OF_EVERYONE = ("users", "Π_max", "act", "changed")
_OF_ONE = ("at", "entropy", "Π_max", "next", "sure", "gate")


@click.command()
@parsed_option("--users", "2000", whole(1, 50_000), "N", "How many people to invent.")
@parsed_option("--stop-after", None, duration, "DURATION", "Stop after running this long; else at Ctrl-C.")
@with_settings(only("port"))
def demo(settings: Settings, users: int, stop_after: int | None) -> None:
    """See it work: serve the dashboard, with an invented population streaming in.

    Some people are like clockwork and some erratic, and each day a few move house and change job.
    Nothing is kept afterwards.
    """
    click.echo("Starting. The first run compiles its kernels, which can take a minute.", err=True)

    # The events lie months in the past, where the gate would hold on all of them as stale.
    settings = settings.changed(
        window=SERVICE_WINDOW, valid_for="365d", publish_every="1s", log_level="warning"
    )
    # While the service itself compiles, a signal ends it at once, which would leave the folder behind.
    warm_up(settings)

    async def accompany(_: object, url: str) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(stop_after and stop_after / SECOND):
                await _stream(url, users)

    with TemporaryDirectory(prefix="streamproc-demo-") as folder:
        serve(settings.changed(state_dir=folder), Embedded, accompany)


def _hours(users: int) -> Iterator[bytes]:
    """Each hour's events as JSON Lines, with a few bad records."""
    population = Population(
        users=users,
        duration=_PERIOD,
        end=time.time_ns() // 1000 // HOUR * HOUR,
        changing=0.8,
        changes_between=(0.04, 1),
    )
    random = Random(0)
    for frame in population.frames():
        for hour in frame.iter_slices(users):
            yield b"".join(
                [hour.write_ndjson().encode(), *random.choices(_BAD_RECORDS, k=random.randrange(3))]
            )


async def _stream(url: str, users: int) -> None:
    hours = _hours(users)

    async def send(length: int) -> bool:
        body = await asyncio.to_thread(b"".join, islice(hours, length))
        async with session.post("/v1/events", data=BytesIO(body)):
            return bool(body)

    click.echo(f"\nDashboard: {url}\nAn estimate: curl {url}/v1/users/u1\n")
    click.echo(f"{_HOURS_AT_ONCE // 24} days go in at once, then two hours a second. Ctrl-C stops.")
    # A request that fails means that the service is stopping, and it says why itself.
    with suppress(aiohttp.ClientError):
        async with aiohttp.ClientSession(url, raise_for_status=True) as session:
            stride = max(1, min(24, _EVENTS_IN_A_REQUEST // users))
            for _ in range(_HOURS_AT_ONCE // stride):
                await send(stride)
            for hour in count(-2):
                is_more, _ = await asyncio.gather(send(1), asyncio.sleep(_SECONDS_AN_HOUR))
                if not is_more:
                    break
                if hour % (_HOURS_A_LINE * _LINES_A_HEADING) == 0:
                    click.echo(f"\nDashboard: {url}" if hour else "")
                    followed = await _heading(session)
                if hour % _HOURS_A_LINE == 0:
                    click.echo(await _line(session, followed))
        click.echo(f"The events have reached the present. {url} stays up until Ctrl-C.")
        await asyncio.Future()


async def _get(session: aiohttp.ClientSession, path: str) -> Any:
    async with session.get(path) as reply:
        return await reply.json()


async def _heading(session: aiohttp.ClientSession) -> str:
    """Print a heading, and give the user whom the lines below it follow."""
    movers = (await _get(session, "/v1/population/users?order=changed&limit=1"))["users"]
    user: str = movers[0]["user"] if movers else "u1"
    click.secho(
        f"{'':<18}{'everyone':<28}|  {user}{', whose routine has just changed' * bool(movers)}", bold=True
    )
    click.secho(_LINE.format("event time (UTC)", *_OF_EVERYONE, *_OF_ONE), bold=True)
    return user


async def _line(session: aiohttp.ClientSession, followed: str) -> str:
    everyone, user = await _get(session, "/v1/population"), await _get(session, f"/v1/users/{followed}")
    median, estimate = everyone["distributions"]["pi_max"]["median"], user["next_cell"]
    return _LINE.format(
        user["as_of"][:16].replace("T", " "),
        everyone["users"],
        f"{median:.3f}" if median else "-",
        f"{everyone['gates']['act'] / max(everyone['users'], 1):.0%}",
        everyone["changed"],
        user["cell"],
        f"{estimate['entropy']:.3f}",
        f"{estimate['pi_max']:.3f}",
        estimate["prediction"],
        f"{estimate['confidence']:.0%}",
        estimate["gate"],
    )
