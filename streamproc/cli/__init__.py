"""The command line. Each command is a module that imports its heavy parts lazily."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from streamproc.errors import StreamprocError

COMMANDS = ("demo", "serve", "replay", "analyze", "backtest", "report", "simulate", "generate", "forget")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            getattr(import_module(f"streamproc.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StreamprocError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="streamproc")
def main() -> None:
    """Live entropy, predictability and calibrated next-place predictions from location events."""
    # Collecting among numba's many objects, as they are imported and again at exit, takes most of a second.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
