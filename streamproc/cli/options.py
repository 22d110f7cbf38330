"""Turns declared settings into flags, environment variables and TOML keys, in that order of precedence."""

import os
import tomllib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from streamproc.errors import StreamprocError
from streamproc.settings import Settings
from streamproc.settings.declare import Declaration, declarations, flag, variable

Command = Callable[..., None]
READABLE_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def with_settings(*groups: type, **defaults: str) -> Callable[[Command], Command]:
    """Give a command the flags of `groups`, and call it with `settings`. `defaults` replace declared ones."""
    declared = {name: each for group in groups for name, each in declarations(group).items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            given: dict[str, object] = {**defaults, **(_read_config(config, declared) if config else {})}
            for name, declaration in declared.items():
                value = arguments.pop(name)
                if declaration.secret:
                    value = _read_secret(value) if value else os.environ.get(variable(name)) or None
                if value is not None:
                    given[name] = value
            command(settings=Settings.of(**given), **arguments)

        config_help = "TOML file of settings, named as the flags are."
        run = click.option("--config", type=READABLE_FILE, envvar=variable("config"), help=config_help)(run)
        for name, declaration in reversed(declared.items()):
            run = _option(name, declaration, defaults.get(name, declaration.default))(run)
        return run

    return decorate


def _option(name: str, declaration: Declaration, default: str | None) -> Callable[[Any], Any]:
    if declaration.secret:
        file = f"{name}_file"
        help = f"{declaration.help} Read from this file, or from {variable(name)}."
        return click.option(flag(file), name, type=READABLE_FILE, envvar=variable(file), help=help)
    help = f"{declaration.help}  [default: {default}]" if default else declaration.help
    return click.option(flag(name), name, metavar=declaration.metavar, envvar=variable(name), help=help)


def _read_secret(path: Path) -> str:
    if text := path.read_text("utf-8-sig").strip():
        return text
    raise StreamprocError(f"{path} is empty: put the secret in it")


def _read_config(path: Path, wanted: dict[str, Declaration]) -> dict[str, object]:
    """A file's settings. One file may serve every command, so those of other commands are passed over."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise StreamprocError(f"{path} is not TOML in UTF-8: {error}") from None
    known = declarations(Settings)
    given: dict[str, object] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if (stem := name.removesuffix("_file")) != name and stem in known and known[stem].secret:
            if stem in wanted:
                given[stem] = _read_secret(path.parent / str(value))
        elif name in wanted or name not in known:
            given[name] = value
    return given
