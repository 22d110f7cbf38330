"""Options of a single command: its own, read as settings are, and the part of the settings that it uses."""

from collections.abc import Callable
from dataclasses import field, fields, make_dataclass
from typing import Any

import click

from streamproc.cli.options import Command
from streamproc.settings import Settings
from streamproc.settings.declare import declarations, flag


def parsed_option(
    name: str, default: str | None, parse: Callable[[str], Any], metavar: str, help: str
) -> Callable[[Command], Command]:
    """An option whose text goes through `parse`, which raises ValueError saying what it expects."""

    def convert(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text.strip())
        except ValueError as error:
            raise click.ClickException(f"{name} cannot be '{text}': {error}") from None

    return click.option(
        name, default=default, callback=convert, metavar=metavar, help=help, show_default=True
    )


def parsed_options(group: type) -> Callable[[Command], Command]:
    """An option for each field that `group` declares. Unlike settings, they are flags and nothing else."""

    def decorate(command: Command) -> Command:
        for name, each in reversed(declarations(group).items()):
            command = parsed_option(flag(name), each.default, each.parse, each.metavar, each.help)(command)
        return command

    return decorate


def only(*names: str) -> type:
    """A group of these settings, for `with_settings`."""
    known = {each.name: each for each in fields(Settings)}
    return make_dataclass("Only", [(name, object, field(metadata=known[name].metadata)) for name in names])


def without(group: type, *names: str) -> type:
    """A group less some settings. The command ignores them in the environment and the settings file too."""
    return only(*(each.name for each in fields(group) if each.name not in names))
