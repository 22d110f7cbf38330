"""A forecast depends on the window alone, to the bit."""

from itertools import pairwise

import numpy as np
import pytest

from estimators.predictor.history import MOVES_READ
from scripts.fit_predictor.scoring import stepwise
from tests.predictor.driving import Driver, assert_same, assorted, hourly, rebuilt

LONG = hourly(np.random.default_rng(0).zipf(1.4, 3 * MOVES_READ) % 300)
USERS = [*assorted(), LONG]
each_user = pytest.mark.parametrize("user", USERS, ids=range(len(USERS)))


@each_user
def test_a_rebuild_gives_what_single_steps_gave(user):
    steps = stepwise(user)
    for end in {1, 2, 3, *np.random.default_rng(1).integers(1, len(user.cell), 25), len(user.cell)}:
        assert_same(rebuilt(user.part(0, end)), 0, steps, end - 1)


@each_user
def test_any_split_into_runs_gives_the_same_forecasts_and_outcomes(user):
    random, steps, driver = np.random.default_rng(2), stepwise(user), Driver(user.slot)
    cuts = [0, *np.sort(random.integers(len(user.cell), size=30)), len(user.cell) - 1]
    parts = []
    for number, (first, newest) in enumerate(pairwise(cuts)):
        if number % 5 == 0:
            parts.append(driver.advance(user.part(0, newest + 1), fresh=True, replayed=first))
        else:
            parts.append(driver.advance(user.part(first, newest + 1), fresh=False))
        assert_same(parts[-1], 0, steps, newest)
    for name in ("outcome_task", "outcome_confidence", "outcome_hit"):
        np.testing.assert_array_equal(
            np.concatenate([getattr(part, name) for part in parts]), getattr(steps, name)
        )


@each_user
def test_a_newest_observation_that_is_replaced_leaves_no_trace(user):
    user = user.part(0, 150)
    random, steps, driver = np.random.default_rng(3), stepwise(user), Driver(user.slot)
    for newest in range(len(user.cell)):
        run = user.part(max(newest - 1, 0), newest + 1)
        cell = run.cell.copy()
        cell[-1] = random.choice([run.cell[0], 10**9, random.choice(user.cell)])
        # A late event can also put another slot between the last one learned and the one looked at.
        time = run.time + np.where(np.arange(len(cell)) == len(cell) - 1, random.integers(2), 0)
        driver.advance(run._replace(cell=cell, time=time), fresh=newest == 0)
        if newest % 2 or newest + 1 == len(user.cell):
            assert_same(driver.advance(user.part(newest, newest + 1), fresh=False), 0, steps, newest)


def test_a_rebuild_scores_enough_moves_for_a_newest_move_to_be_taken_back():
    cells = np.repeat(np.arange(60) % 3, 5)
    driver = Driver(hourly(cells).slot)
    driver.advance(hourly([*cells, 7]), fresh=True, replayed=len(cells))
    staying = hourly([*cells, cells[-1]])
    result = driver.advance(staying.part(len(cells), None), fresh=False)
    assert_same(result, 0, stepwise(staying), -1)
    assert result.hit_rate[0, 1] == 1


@each_user
def test_changing_later_observations_changes_no_earlier_forecast(user):
    cut = len(user.cell) // 2
    later = np.arange(len(user.cell)) >= cut
    altered = user._replace(
        cell=np.where(later, user.cell[::-1] + 1, user.cell), time=user.time + later * 10**10
    )
    before, after = stepwise(user), stepwise(altered)
    assert_same(before, slice(cut), after, slice(cut))
    assert not np.array_equal(before.explore[cut:], after.explore[cut:])


@each_user
def test_the_numbers_that_cells_have_do_not_matter(user):
    cells, order = np.unique(user.cell, return_inverse=True)
    numbers = np.random.default_rng(4).choice(2**31 - 1, len(cells), replace=False).astype(np.int32)
    plain, renumbered = stepwise(user), stepwise(user._replace(cell=numbers[order]))
    expected = np.where(plain.cell < 0, -1, numbers[cells.searchsorted(plain.cell)])
    assert_same(plain._replace(cell=expected), slice(None), renumbered, slice(None))


def test_owners_do_not_affect_one_another():
    users = [hourly(user.cell[:50]) for user in USERS if len(user.cell) >= 50]
    alone, driver = [stepwise(user) for user in users], Driver(users[0].slot)
    for newest in range(50):
        for owner, user in enumerate(users):
            result = driver.advance(user.part(max(newest - 1, 0), newest + 1), newest == 0, owner=owner)
            assert_same(result, 0, alone[owner], newest)
