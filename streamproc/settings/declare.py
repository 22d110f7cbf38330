"""How a setting is declared: once, for its flag, its variable, its TOML key and its Python keyword."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Declaration:
    """A setting as users write it."""

    default: str | None
    parse: Callable[[str], Any]
    metavar: str
    help: str
    secret: bool


def setting[T](default: str, parse: Callable[[str], T], metavar: str, help: str) -> T:
    """Declare a field of a settings group. `parse` raises ValueError, saying what it expects."""
    return field(default=parse(default), metadata={"": Declaration(default, parse, metavar, help, False)})


def optional[T](parse: Callable[[str], T], metavar: str, help: str) -> T | None:
    """Declare a setting that is None unless it is given."""
    return field(default=None, metadata={"": Declaration(None, parse, metavar, help, False)})


def secret(help: str) -> str | None:
    """Declare a value that comes from the environment or a file, as other users can read a command line."""
    return field(default=None, repr=False, metadata={"": Declaration(None, str, "FILE", help, True)})


def declarations(group: Any) -> dict[str, Declaration]:
    """The settings of a group, by name."""
    declared: tuple[Field[Any], ...] = fields(group)
    return {each.name: each.metadata[""] for each in declared}


def flag(name: str) -> str:
    """The flag that sets `name`."""
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    """The environment variable that sets `name`."""
    return "STREAMPROC_" + name.upper()
