"""`streamproc forget`: erase users from a running service."""

from typing import TextIO
lazy import asyncio

import click

from streamproc.cli.options import with_settings
from streamproc.cli.parsed import only, parsed_option
from streamproc.settings import Settings
from streamproc.settings.serving import base_url
lazy from streamproc.web.eraser import erase


@click.command()
@click.argument("users", nargs=-1, metavar="USER...")
@click.option(
    "--from", "listed", type=click.File(encoding="utf-8-sig"), help="File of ids, one a line; - for stdin."
)
@parsed_option("--to", "http://127.0.0.1:6066", base_url, "URL", "The service, or any of its workers.")
@with_settings(only("erase_token"))
def forget(users: tuple[str, ...], listed: TextIO | None, to: str, settings: Settings) -> None:
    """Erase users from a running service, in either mode.

    They are unknown at once, and their rows leave the stored state within the service's --erase-within.
    Events with earlier times cannot bring them back. Erasing a user again does no harm.
    """
    try:
        lines = [line.strip() for line in listed or ()]
    except UnicodeDecodeError:
        raise click.ClickException("the file of ids is not UTF-8: save it as UTF-8") from None
    if not (ids := list(dict.fromkeys(filter(None, [*users, *lines])))):
        raise click.UsageError("name the users to erase, or give --from FILE")
    held = asyncio.run(erase(to, ids, next(iter(settings.tokens("erase")), None)))
    click.echo(f"Erased {len(ids):,} user{'s' * (len(ids) > 1)}; the service held {held:,} of them.")
