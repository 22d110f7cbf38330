"""Fixtures that every area of the tests shares."""

import pytest

from scripts.traces import TRACES


@pytest.fixture(params=TRACES, ids=lambda trace: trace.name)
def trace(request):
    """Each real trace, with the settings that suit it."""
    if not request.param.path.exists():
        pytest.skip("the real traces are not here; set TRACES to their folder")
    return request.param
