"""The table that gives each cell its area or edge node."""

import csv
from pathlib import Path

from streamproc.errors import StreamprocError
from streamproc.ingest.amf import global_cell_id
from streamproc.ingest.ids import IdRule
from streamproc.ingest.rejects import Fault
from streamproc.ingest.roles import plain

_SEPARATORS = ",\t;|"
_CELL_NAMES = ("cell", "cellid", "cellname", "cgi", "ncgi", "ecgi", "nci", "eci", "locid", "locationid", "h3")
_AREA_NAMES = ("area", "node", "edge", "edgenode", "zone", "region", "district", "site")
_LONGEST_NAME = 4096


def read_areas(path: Path, encoding: str | None) -> dict[str, str]:
    """Each cell's area. The header names the two columns; a table of only two needs none."""
    try:
        lines = path.read_text(encoding or "utf-8-sig").splitlines()
        separator = max(_SEPARATORS, key=lambda each: sum(each in line for line in lines))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in reader if any(value.strip() for value in row)]
        return _areas(rows)
    except UnicodeError:
        raise StreamprocError(f"--areas {path} is not UTF-8: save it as UTF-8, or give --encoding") from None
    except (OSError, ValueError, csv.Error) as error:
        raise StreamprocError(f"--areas {path}: {error}") from None


def _areas(rows: list[tuple[int, list[str]]]) -> dict[str, str]:
    first, columns = _header(rows)
    rules = IdRule("cell", _LONGEST_NAME, untyped=True), IdRule("area", _LONGEST_NAME, untyped=True)
    areas: dict[str, str] = {}
    for line, row in rows[first:]:
        cell, area = (rule.text("".join(row[at : at + 1])) for rule, at in zip(rules, columns, strict=True))
        if isinstance(cell, Fault) or isinstance(area, Fault) or not cell or not area:
            raise ValueError(f"line {line} needs a cell and an area")
        cell = cell.lower() if global_cell_id(cell.lower()) else cell
        if areas.setdefault(cell, area) != area:
            raise ValueError(f"line {line} puts a cell in a second area")
    if not areas:
        raise ValueError("it lists no cell")
    return areas


def _header(rows: list[tuple[int, list[str]]]) -> tuple[int, tuple[int, int]]:
    """Where the table's body starts, and the columns of the cell and of the area."""
    for index, (line, row) in enumerate(rows[:100]):
        names = [plain(name) for name in row]
        cells = [at for at, name in enumerate(names) if name in _CELL_NAMES]
        others = [at for at, name in enumerate(names) if name and at not in cells]
        if len(cells) == 1 and others:
            known = [at for at in others if names[at].removesuffix("id").removesuffix("name") in _AREA_NAMES]
            areas = [at for at in known if names[at] == "area"] or known or others
            if len(areas) > 1:
                raise ValueError(f"line {line} leaves open which column is the area: call one 'area'")
            return index + 1, (cells[0], areas[0])
    if any(value.strip() for _, row in rows for value in row[2:]):
        raise ValueError("it needs a header that names the columns 'cell' and 'area'")
    return 0, (0, 1)
