"""Writes schemas/ and the reference pages from the code's own types: `make schemas`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from estimators.measures import ALWAYS, USUAL, all_measures, context_measures
from streamproc.engine.fields import FORECAST_FIELDS, SCHEMA_VERSION, STATUS, TASK_MEANINGS, USER_FIELDS
from streamproc.ingest.event import Event
from streamproc.ingest.rejects import Reject
from streamproc.settings import GROUPS
from streamproc.settings.declare import declarations, flag, variable
from streamproc.settings.measuring import SERVICE_WINDOW
from streamproc.web.app import ROUTES
from streamproc.web.openapi import components, describe

ROOT = Path(__file__).resolve().parents[1]
_NOTICE = "<!-- Written by `make schemas`. Change the code, not this page. -->"

_SETTINGS = f"""# Settings

Each setting is a flag, a variable and a key of the TOML file that `--config` names, in that order of
precedence. `streamproc.analyze` takes it as a keyword. `streamproc COMMAND --help` lists a command's own.

| Flag | Variable | TOML | Python |
|---|---|---|---|
| `--max-skew 5m` | `{variable("max_skew")}=5m` | `max-skew = "5m"` | `max_skew="5m"` |

Durations take `ms`, `s`, `m`, `h`, `d` or `w`. Sizes take `KB`, `MB`, `GB`, `KiB`, `MiB` or `GiB`.
Lists take commas. A secret is never a flag's value: give it in its variable, or in a file."""

_FIELDS = f"""# Fields of an estimate

An estimate has `schema` ({SCHEMA_VERSION}), the fields of the user, and an object for each task.
A table has a row for each `user` and `task`, with the same names; it has no `revision`.
Times are RFC 3339 in UTC, and logs are base 2.
Numbers in brackets are equations and sections of Teixeira, *Predictability in Human Mobility* (2021).
[measures.md](measures.md) explains the measures, and [gate.md](gate.md) the gate."""


def files() -> dict[str, str]:
    """Each generated file's text, by its path."""
    return {
        **{f"schemas/{name.lower()}.schema.json": _json(_schema(name)) for name in _SCHEMAS},
        "schemas/openapi.json": _json(describe(ROUTES)),
        "docs/settings.md": _page(_SETTINGS, *map(_group, GROUPS)),
        "docs/fields.md": _page(_FIELDS, *_field_tables()),
    }


_SCHEMAS = ("Event", "Estimate", "Reject")


def _schema(name: str) -> dict:
    _, known = components([Event, Reject], "#/$defs/{name}")
    schema = known[name]
    used = {other: each for other, each in known.items() if f'#/$defs/{other}"' in json.dumps(schema)}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema} | (
        {"$defs": used} if used else {}
    )


def _json(value: dict) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def _page(*parts: str) -> str:
    return "\n\n".join([_NOTICE, *parts]) + "\n"


def _table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]], lead: str = "") -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (head, *rows)]
    lines.insert(1, "|---" * len(head) + "|")
    return "\n\n".join(filter(None, [f"## {title}", lead, "\n".join(lines)]))


def _group(group: type) -> str:
    rows = []
    for name, each in declarations(group).items():
        written = f"`{flag(name)} {each.metavar}`"
        if each.secret:
            written = f"`{variable(name)}`, `{flag(name + '_file')} FILE`"
        default = f"`{each.default}`" if each.default else ""
        if name == "window":
            default += f"; `{SERVICE_WINDOW}` in the service"
        rows.append((written, default, each.help))
    return _table(str(group.__doc__), ("Setting", "Default", "Meaning"), rows)


def _field_tables() -> list[str]:
    def table(title: str, fields: Iterable, lead: str = "") -> str:
        return _table(
            title, ("Field", "Meaning"), [(f"`{each.name}`", each.meaning) for each in fields], lead
        )

    measures, usual = all_measures(), (*ALWAYS, *USUAL)
    return [
        table("The user", USER_FIELDS),
        _table(
            "Tasks", ("Task", "Its fields are"), [(f"`{task}`", text) for task, text in TASK_MEANINGS.items()]
        ),
        table("Under each task, by default", [STATUS, *map(measures.get, usual), *FORECAST_FIELDS]),
        table(
            "On request",
            [measure for name, measure in measures.items() if name not in usual],
            "Add one with `--measures +NAME`, or all with `--measures all`.",
        ),
        table(
            "For each context",
            context_measures(["C"]).values(),
            "`C` stands for a name given in `--context`.",
        ),
    ]


if __name__ == "__main__":
    for path, text in files().items():
        (ROOT / path).parent.mkdir(exist_ok=True)
        (ROOT / path).write_text(text, "utf-8")
