"""`streamproc serve`."""

from typing import TYPE_CHECKING

import click

from streamproc.cli.options import with_settings
from streamproc.errors import StreamprocError
from streamproc.settings import GROUPS, Settings
from streamproc.settings.declare import variable
from streamproc.settings.measuring import SERVICE_WINDOW

if TYPE_CHECKING:
    from streamproc.service.backend import Backend


@click.command()
@with_settings(*GROUPS, window=SERVICE_WINDOW)
def serve(settings: Settings) -> None:
    """Run the service: on Kafka with --broker, or else embedded, with its state in a folder."""
    from streamproc.web import server

    server.serve(settings, _backend)


def _backend(settings: Settings) -> "Backend":
    if not settings.broker:
        from streamproc.service.embedded import Embedded

        return Embedded(settings)

    from streamproc.kafka.worker import Worker
    from streamproc.service.runtime import Runtime

    if settings.has_tokens and not settings.peer_token:
        raise StreamprocError(
            f"workers need a token to ask one another: set {variable('peer_token')} on each"
        )
    return Worker(Runtime(settings))
