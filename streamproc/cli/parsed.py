"""Options of a single command, read as settings are."""

from collections.abc import Callable
from typing import Any

import click


def parsed_option(
    flag: str, default: str | None, parse: Callable[[str], Any], metavar: str, help: str
) -> Any:
    """An option whose text goes through `parse`, which raises ValueError saying what it expects."""

    def convert(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text.strip())
        except ValueError as error:
            raise click.ClickException(f"{flag} cannot be '{text}': {error}") from None

    return click.option(
        flag, default=default, callback=convert, metavar=metavar, help=help, show_default=True
    )
