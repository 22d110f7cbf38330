"""What the library takes as a sequence, and what it refuses."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from estimators import Tracker, entropy, pi_max, profile

PATTERN = [0, 1, 0, 1, 2, 0, 1, 0, 1, 3]
SPELLINGS = {
    "text": "HWHWSHWHWR",
    "tuples": [(45.0, place) for place in PATTERN],
    "mixed": [[None, "7", 7, b"7"][place] for place in PATTERN],
    "negative": np.array(PATTERN) - 2,
    "huge": np.array(PATTERN) << 40,
    "same low bits": np.array(PATTERN) << 16,
    "unsigned": np.array(PATTERN, np.uint8),
    "floats": np.array([0.5, np.nan, 2, 3])[PATTERN],
    "strings": np.array(list("HWHWSHWHWR")),
    "strided": np.repeat(np.array(PATTERN, np.int32), 2)[::2],
    "read-only": np.frombuffer(np.array(PATTERN, np.int32).tobytes(), np.int32),
    "pandas": pd.Series(list("HWHWSHWHWR"), index=range(10, 0, -1)),
    "polars": pl.Series(PATTERN),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_any_symbols_give_the_same_profile(name):
    assert profile(SPELLINGS[name]) == profile(iter(PATTERN))


def test_no_data_is_none_and_not_zero():
    assert (Tracker().profile().n, Tracker().profile().entropy) == (0, None)
    assert profile("A").stationarity is None
    with pytest.raises(ValueError, match="empty"):
        entropy([])


def test_measures_can_be_chosen():
    assert list(vars(profile("ABAB", measures=["pi_max"]))) == ["n", "distinct", "pi_max"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: entropy("AB", convention="song"), "thesis, scikit-mobility, fastmob"),
        (lambda: profile("AB", task="next"), "next_cell, next_place"),
        (lambda: profile("AB", measures=["entropi"]), "did you mean entropy"),
        (lambda: profile("AB", context={"rain": "y"}), "1 values for 2"),
        (lambda: entropy(np.zeros((3, 2))), "as tuples"),
        (lambda: Tracker(context=["rain"]).update("A"), "1 context values"),
        (lambda: pi_max(1, 0), "at least 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_tracker_is_not_copied_with_shared_memory():
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.deepcopy(Tracker())


def test_pi_max_takes_arrays():
    np.testing.assert_allclose(pi_max([[0, 9, np.nan]], 4), [[1, 0.25, np.nan]])


def test_estimators_need_nothing_of_the_service():
    code = "import estimators, sys; sys.exit(bool({'streamproc', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
