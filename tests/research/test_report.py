"""`streamproc report`, from a file to a page in a browser."""

import re
import shutil
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import streamproc
from streamproc.analysis.generate import Population
from streamproc.analysis.report import drawing
from streamproc.cli import main
from streamproc.settings.values import DAY
from tests.research.populations import frame_of, wanderers

MARKUP = '<img src=x onerror="document.title=1">{{7*7}}$\\x$'
PARTS = [
    *("data", "predictability", "routine", "proxies", "routine-proxies", "context"),
    *("slots", "grids", "sparsity", "settling", "backtest"),
]


def run(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)], catch_exceptions=False)


def report(folder, frame, *flags):
    frame.write_parquet(folder / "events.parquet")
    result = run(folder / "events.parquet", "--out", folder / "page.html", *flags)
    assert result.exit_code == 0, result.output
    return (folder / "page.html").read_text("utf-8")


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


def findings(page, supported):
    """The opening sentences of the parts that the data supports, or of the others."""
    found = re.findall(r'<section id="([\w-]+)"( class="unsupported")?>.*?"finding">(.*?)</p>', page, re.S)
    assert [name for name, _, _ in found] == PARTS
    assert not re.search(r"\b(nan|None|null|inf)\b", text_of(page.partition("<body>")[2]))
    return {name: text_of(sentence) for name, lacking, sentence in found if bool(lacking) != supported}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """The folder of a full report, with its figures and tables, and the events behind it."""
    folder = tmp_path_factory.mktemp("town")
    frame = Population(users=150, duration=10 * DAY, coordinates=True).frame()
    frame = frame.with_columns(user="subscriber-" + pl.col("user"))
    report(folder, frame, "--figures", folder / "figures", "--tables", folder / "tables")
    return folder, frame


def test_every_part_opens_with_what_the_data_shows(town):
    folder, frame = town
    sentences = findings((folder / "page.html").read_text("utf-8"), supported=True)
    assert list(sentences) == PARTS
    users = streamproc.analyze(frame, tasks="next_cell")
    assert "36,000 events of 150 users" in sentences["data"]
    assert f"{users['pi_max'].median():.0%} for next cell" in sentences["predictability"]
    assert f"{users['novelty'].mean():.0%} for next cell" in sentences["routine"]
    assert "knowing “hour” lowers" in sentences["context"]
    assert re.search(r"50m to one of 1000m, the mean Πmax rises", sentences["grids"])
    assert re.search(r"100% of observations to keeping \d+%, the mean Πmax falls", sentences["sparsity"])


def test_no_user_is_named_on_the_page_or_beside_it(town):
    folder, _ = town
    assert len(pl.read_csv(folder / "tables" / "outliers.csv"))
    for path in (folder / "page.html", *folder.glob("*/*")):
        assert "subscriber" not in path.read_text("utf-8"), path.name


def test_saved_figures_and_tables_are_those_of_the_page_and_the_library(town):
    folder, frame = town
    pictures = re.findall(
        r'base64,([^"]+)".*?download="([^"]+)"', (folder / "page.html").read_text("utf-8"), re.S
    )
    assert len(pictures) == len(list((folder / "figures").iterdir())) > 30
    for data, name in pictures:
        assert b64decode(data) == (folder / "figures" / name).read_bytes()
        assert ElementTree.fromstring(b64decode(data)).tag.endswith("svg")
    saved = pl.read_csv(folder / "tables" / "models.csv")
    assert saved["adjusted_r2"].to_list() == pytest.approx(
        streamproc.study(frame).models()["adjusted_r2"].to_list()
    )


def test_users_text_stays_text(tmp_path):
    sequences = {f"={MARKUP}{user}": cells for user, cells in wanderers(12).items()}
    frame = frame_of(sequences, **{MARKUP: sequences})
    page = report(
        tmp_path, frame, "--name-users", "--context", MARKUP, "--title", MARKUP, "--tables", tmp_path
    )
    assert "<img src=x" not in page
    assert f"={MARKUP}person003" in text_of(page)
    assert f"knowing “{MARKUP}”" in text_of(page)
    assert pl.read_csv(tmp_path / "users.csv")["user"].str.starts_with("'=").all()


def test_three_observations_give_their_figures_and_a_reason_for_each_missing_part(tmp_path):
    page = report(tmp_path, frame_of({"u": "ABA"}))
    assert "has 3 observations at 2 places" in findings(page, supported=True)["data"]
    reasons = findings(page, supported=False)
    assert "coordinates" in reasons.pop("grids")
    assert len(reasons) == 9
    assert all("24 observations" in reason for reason in reasons.values())
    assert "1.58" in text_of(page)


def test_one_user_gets_all_but_the_comparisons_between_users(tmp_path):
    reasons = findings(report(tmp_path, frame_of(wanderers(1))), supported=False)
    assert list(reasons) == ["proxies", "routine-proxies", "grids"]
    assert "1 user to compare" in reasons["proxies"]


@pytest.mark.parametrize(
    ("sequences", "flags", "part", "reason"),
    [
        ({"u": "A"}, ["--min-observations", "1"], "settling", "too short"),
        ({f"u{n}": "A" * 30 for n in range(12)}, ["--context", ""], "proxies", "the same entropy"),
        ({"u": ["A", None] * 30}, ["--min-coverage", "0.9"], "routine", "the highest is 51%"),
        ({"u": "AB" * 12}, ["--slot", "none", "--tasks", "next_place"], "backtest", "no user has more"),
    ],
)
def test_degenerate_data_gets_a_reason(tmp_path, sequences, flags, part, reason):
    assert reason in findings(report(tmp_path, frame_of(sequences), *flags), supported=False)[part]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "page.pdf"], "end its name in .html"),
        (["--out", "missing/page.html"], "there is no folder"),
        (["--out", "page.html", "--sweep-slots", "5"], "--sweep-slots cannot be '5'"),
        (["--out", "page.html", "--sweep-grids", "1km"], "needs coordinates"),
        (["--out", "page.html", "--tables", "."], "also an input"),
    ],
)
def test_mistakes_are_named_and_harm_nothing(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    frame_of({"u": "ABA"}).write_csv("summary.csv")
    result = run("summary.csv", *flags)
    assert result.exit_code == 1
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["summary.csv"]
    assert len(pl.read_csv("summary.csv")) == 3


def test_a_figure_of_a_million_users_is_no_larger_than_one_of_a_thousand():
    values = np.random.default_rng(0).random((2, 1_000_000))
    users = pl.DataFrame({"task": "next_cell", "a": values[0], "b": values[1]})
    for draw in (
        lambda u: drawing.scatter(u, ("a", "a"), ("b", "b")),
        lambda u: drawing.distribution(u, "a", "a"),
    ):
        assert len(draw(users)) < 1.1 * len(draw(users.head(1000))) < 150_000


@pytest.mark.browser
def test_in_a_browser_the_page_fits_loads_nothing_and_saves_a_figure(town):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    folder, _ = town
    requests, complaints = [], []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address := (folder / "page.html").as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        with page.expect_download() as download:
            page.get_by_text("Save SVG").first.click()
        saved = download.value
        assert saved.path().read_bytes() == (folder / "figures" / saved.suggested_filename).read_bytes()
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints
