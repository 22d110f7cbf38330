"""Runs commands in this process."""

from click.testing import CliRunner

from streamproc.cli import main


def run(*arguments, **options):
    """The result of a command that must succeed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments, **options):
    """What a command that must fail, with no traceback, prints."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code != 0, result.output
    return result.stderr
