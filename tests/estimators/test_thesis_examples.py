"""The worked examples of Teixeira (2021), by section. Where its print is off, docs/measures.md says how."""

import pytest

from estimators import entropy, profile
from streamproc.engine.gate import ACT, decide
from tests import naive


def printed(value):
    """The thesis prints two decimals, sometimes cut and sometimes rounded."""
    return pytest.approx(value, abs=0.01)


def test_2_1_3_next_place_removes_stays():
    found, filtered = profile("ABAAADBBBCF", task="next_place"), profile("ABADBCF")
    assert (found.n, found.entropy, found.diversity) == (7, filtered.entropy, filtered.diversity)


def test_table_2_1_match_lengths():
    assert naive.lambdas("HWHWSHWHWR") == [1, 1, 3, 2, 1, 5, 4, 3, 2, 1]
    assert profile("HWHWSHWHWR").lambda_sum == 23


def test_4_1_1_stationarity():
    assert profile("11223344").stationarity == 4 / 7
    assert (entropy("12341234"), entropy("12121212")) == (printed(1.71), printed(1.33))


def test_4_1_2_regularity():
    assert [profile(text).regularity for text in ("1223334444", "12341234", "12121212")] == [0.6, 0.5, 0.75]


def test_4_1_3_diversity():
    first, second = profile("1231231231"), profile("1321231321")
    assert (first.regularity, first.stationarity) == (second.regularity, second.stationarity) == (0.7, 0)
    assert (first.diversity, second.diversity) == (printed(0.49), printed(0.76))
    assert (first.entropy, second.entropy) == (printed(1.33), printed(1.75))


def test_table_5_1_first_visits():
    found = profile("HWHWSHWHWR")
    assert (found.novelty, found.routine_n, found.routine_entropy) == (0.4, 6, entropy("HWHWHW"))


def test_5_1_2_baseline():
    found = profile("CABABACBDAE")
    assert (found.entropy, found.baseline_entropy) == (printed(2.00), printed(1.81))
    as_printed = profile("CABBADCBAAED")
    assert (as_printed.entropy, as_printed.baseline_entropy) == (printed(2.26), printed(1.72))


def test_6_4_1_splitting_a_stay_raises_entropy():
    found = profile("A" * 100, context={"block": [index // 25 for index in range(100)]})
    assert (found.entropy, found.entropy_splitting_block) == (printed(0.26), printed(0.68))


def test_6_4_1_merging_can_raise_entropy():
    found = profile("AB" * 7, context={"c": "11223344556677"})
    assert (found.entropy, entropy("11223344556677")) == (printed(1.00), printed(2.66))
    assert found.entropy_merging_c == printed(1.14)
    assert found.too_short_c


def test_7_3_acting_pays_above_one_half():
    acts = decide([0.4, 0.5, 0.6], n=1000, miss_cost=20, hold_cost=10, idle_discount=0) == ACT
    assert acts.tolist() == [False, False, True]
