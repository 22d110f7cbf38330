"""Grids and tables of areas."""

import math
import random

import h3
import pytest

from streamproc import StreamprocError
from tests.ingest.reading import NOW, decode, load, rows

_random = random.Random(0)
POINTS = [(_random.uniform(-90, 90), _random.uniform(-180, 180)) for _ in range(2000)]
POINTS += [(90, 180), (-90, -180), (0, 1e-9), (-1e-9, -1e-9)]


def cells(places, **settings):
    return [
        row[2]
        for row in rows(decode([{"user": "a", "time": NOW} | each for each in places], **settings).events)
    ]


def square(lat, lon, size):
    row = math.floor(lat * 111320 / size)
    column = math.floor(lon * 111320 * math.cos(math.radians((row + 0.5) * size / 111320)) / size)
    return f"{size}m:{row}:{column}"


@pytest.mark.parametrize("size", [1, 200, 5000])
def test_squares_follow_the_formula(size):
    found = cells([{"lat": lat, "lon": lon} for lat, lon in POINTS], grid=f"{size}m")
    assert found == [square(*point, size) for point in POINTS]


def test_hexagons():
    found = cells([{"lat": lat, "lon": lon} for lat, lon in POINTS * 2], grid="h3:9")
    assert found == [h3.latlng_to_cell(*point, 9) for point in POINTS * 2]


def test_a_given_cell_wins_even_over_bad_coordinates():
    places = [{"cell": "A", "lat": 1, "lon": 1}, {"cell": "B", "lat": 0, "lon": 0}, {"lat": 1, "lon": 1}]
    assert cells(places) == ["A", "B", square(1, 1, 200)]


@pytest.mark.parametrize(
    "table",
    [
        "cell,area\n007,north\n7,south\n",
        "007\tnorth\n7\tsouth",
        "\ufeffEdge plan;;\r\n;;\r\nEdge Node;Band;Cell ID\r\nnorth;n78;007\r\n;;\r\nsouth;n78;7.0\r\n",
    ],
)
def test_a_table_puts_cells_in_areas_and_leaves_the_others(tmp_path, table):
    (areas := tmp_path / "areas.csv").write_bytes(table.encode())
    assert cells([{"cell": each} for each in ("007", 7, "9")], areas=areas) == ["north", "south", "9"]
    summary = load(tmp_path, "user,time,cell\na,1773274140,7\na,1773274140,9", areas=areas).summary
    assert "1 event kept a cell that --areas does not list" in str(summary)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("cell,area\n7,a\n7,b", "line 3 puts a cell in a second area"),
        ("cell,area\n7,", "line 2"),
        ("8,a", "lists none"),
    ],
)
def test_a_table_that_cannot_be_meant_is_refused(tmp_path, table, cause):
    (areas := tmp_path / "areas.csv").write_text(table)
    with pytest.raises(StreamprocError, match=cause):
        load(tmp_path, "user,time,cell\na,1773274140,7", areas=areas)
