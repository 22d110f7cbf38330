"""`streamproc replay`: send files to a running service."""

import time
lazy import asyncio

import click

from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only, parsed_option, without
from streamproc.errors import StreamprocError
from streamproc.settings import Reading, Settings
from streamproc.settings.kafka import KafkaClient
from streamproc.settings.serving import base_url
from streamproc.settings.values import duration, number
lazy from streamproc.analysis import replay as replaying
lazy from streamproc.ingest.files import Reader
lazy from streamproc.kafka.sender import event_sender
lazy from streamproc.web.sender import http_sender

_KAFKA = "kafka://"


def _destination(text: str) -> str:
    if "@" in text:
        # Not a ValueError, whose message would repeat the password.
        raise click.ClickException("--to holds a password: use --write-token-file or --sasl-password-file")
    try:
        if not text.startswith(_KAFKA):
            return base_url(text)
        Settings.of(broker=text)
    except ValueError, StreamprocError:
        raise ValueError("expected http://HOST:PORT, https://HOST:PORT or kafka://HOST:PORT") from None
    return text


def _speed(text: str) -> float | None:
    try:
        return None if text.lower() == "max" else number(0.001)(text.lower().removesuffix("x"))
    except ValueError:
        raise ValueError("expected a factor such as 1x or 3600x, or 'max'") from None


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@parsed_option("--to", "http://127.0.0.1:6066", _destination, "URL", "A service, or kafka://HOST:PORT.")
@parsed_option("--speed", "max", _speed, "FACTOR", "3600x plays an hour a second, in time order.")
@parsed_option(
    "--retry-for", "2m", duration, "DURATION", "How long to wait for a service that is busy or away."
)
# The service makes cells and pseudonyms. Made here too, they would override its own or be applied twice.
@with_settings(
    only("write_token", "timezone", "context"),
    without(Reading, "grid", "areas", "pseudonym_key"),
    without(KafkaClient, "broker"),
)
def replay(files: tuple[str, ...], to: str, speed: float | None, retry_for: int, settings: Settings) -> None:
    """Send the events in files to a service, or to its Kafka topic.

    FILE is anything that `analyze` reads. Ids, times, cells and coordinates go as they are, and the service
    applies its own settings. Sending a file again changes nothing.
    """
    reader, delivery = Reader(files, settings), replaying.Delivery()

    async def run() -> None:
        if to.startswith(_KAFKA):
            async with event_sender(settings.changed(broker=to)) as produce:
                await replaying.replay(reader.frames(), replaying.keyed(produce), speed, delivery)
        else:
            async with http_sender(to, next(iter(settings.tokens("write")), None), retry_for) as send:
                await replaying.replay(reader.frames(), send, speed, delivery)

    started = time.monotonic()
    try:
        asyncio.run(run())
    except StreamprocError, KeyboardInterrupt:
        if delivery.answered:
            click.echo(
                f"Stopped after {delivery.accepted:,} events; it is safe to send them again.", err=True
            )
        raise
    click.echo(reader.summary, err=True)
    click.echo(f"Sent {delivery.answered:,} events to {to} in {time.monotonic() - started:.1f} s.")
    if delivery.rejected:
        click.echo("\n".join([f"The service rejected {delivery.rejected.total():,}:", *delivery.reasons()]))
    if not delivery.accepted:
        raise StreamprocError("the service accepted none of the events")
