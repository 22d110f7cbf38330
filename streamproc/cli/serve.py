"""`streamproc serve`."""

import click

from streamproc.cli.options import with_settings
from streamproc.errors import StreamprocError
from streamproc.settings import GROUPS, Settings
from streamproc.settings.declare import variable
from streamproc.settings.measuring import SERVICE_WINDOW
lazy from streamproc.kafka.worker import Worker
lazy from streamproc.service.backend import Backend
lazy from streamproc.service.embedded import Embedded
lazy from streamproc.service.runtime import Runtime
lazy from streamproc.web import server


@click.command()
@with_settings(*GROUPS, window=SERVICE_WINDOW)
def serve(settings: Settings) -> None:
    """Run the service: on Kafka with --broker, or else embedded, with its state in a folder."""
    server.serve(settings, _backend)


def _backend(settings: Settings) -> Backend:
    if not settings.broker:
        return Embedded(settings)

    if settings.has_tokens and not settings.peer_token:
        raise StreamprocError(
            f"workers need a token to ask one another: set {variable('peer_token')} on each"
        )
    return Worker(Runtime(settings))
