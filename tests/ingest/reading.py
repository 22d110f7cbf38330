"""Events as plain rows, from a file or from records."""

import json
from datetime import UTC, datetime
from pathlib import Path

from streamproc.ingest.files import read
from streamproc.ingest.records import Decoder
from streamproc.settings import Settings

INPUTS = Path(__file__).with_name("inputs")


def micros(text):
    moment = datetime.fromisoformat(text)
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 10**6)


NOW = micros("2026-06-01")


def rows(events):
    """Each event's user, time and cell, and then its contexts."""
    columns = [events.user, events.cell, *events.context.values()]
    user, *rest = (column.names[column.codes].tolist() for column in columns)
    return list(zip(user, events.time.tolist(), *rest, strict=True))


def load(folder, content, name="events.csv", **settings):
    """What a file of this text, or of these bytes, holds."""
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read(path, Settings.of(**settings))


def decode(records, **settings):
    """Records are bytes, or values to write as JSON."""
    values = [each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in records]
    return Decoder(Settings.of(**settings)).records(values, NOW)


def reasons(decoded):
    return [(reject.index, reject.reason) for reject in decoded.rejects]
