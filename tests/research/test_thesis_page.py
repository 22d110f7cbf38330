"""docs/thesis.md holds what the code gives today."""

import pytest

from scripts.compare_with_thesis import PAGE, updated
from scripts.traces import TRACES


@pytest.mark.skipif(not all(trace.path.exists() for trace in TRACES), reason="the real traces are not here")
def test_the_pages_tables_are_current():
    page = PAGE.read_text("utf-8")
    assert updated(page) == page, "run python -m scripts.compare_with_thesis, and read the findings again"
