"""Logs, as text or JSON lines on standard error, that cannot carry a user id or a place."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from streamproc.errors import StreamprocError
from streamproc.settings import Settings

# These never put a record or a request into a message. Any other library might.
_DISCREET = ("streamproc", "aiokafka", "py")


def start_logging(settings: Settings) -> None:
    """Send the process's logs to standard error. Libraries are heard from warnings up."""
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_text))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("streamproc").setLevel(level)
    logging.captureWarnings(True)


class Formatter(logging.Formatter):
    """Leaves out whatever another library or an exception may have quoted."""

    def __init__(self, as_text: bool) -> None:
        super().__init__()
        self._as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        message = _message(record)
        error = record.exc_info and record.exc_info[1]
        if self._as_text:
            level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
            return f"{time.astimezone():%H:%M:%S} {level}{message}" + (f"\n{_trace(error)}" if error else "")
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            **getattr(record, "fields", {}),
        }
        return json.dumps(entry | {"error": _trace(error)} if error else entry)


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] in _DISCREET:
        return record.getMessage()
    # The template says what happened; its arguments and further lines may quote data.
    return record.msg.partition("\n")[0] if isinstance(record.msg, str) else type(record.msg).__name__


def _trace(error: BaseException) -> str:
    """Where an exception came from. Its text is left out, as a KeyError's may well be a user's id."""
    text = f": {error}" if isinstance(error, StreamprocError | OSError) else ""
    trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__ + text
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    return "\n".join([*(_trace(cause) for cause in causes if cause and cause is not error), trace])
