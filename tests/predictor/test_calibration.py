"""The shipped weights, on sources whose true probabilities are known."""

import numpy as np
import pytest

from estimators.runs import NEXT_CELL, NEXT_PLACE
from scripts.fit_predictor import corpus, invented
from scripts.fit_predictor.scoring import score, stepwise
from tests.predictor.driving import hourly


def sticky(stay, places):
    return np.where(np.eye(places), stay, (1 - stay) / (places - 1))


def ring(onward, places):
    return np.roll(sticky(onward, places), 1, axis=1)


SOURCES = {
    "stays 90% of the time": sticky(0.9, 5),
    "stays 60% of the time": sticky(0.6, 12),
    "goes round 80% of the time": ring(0.8, 6),
    "goes round 40% of the time": ring(0.4, 10),
    "uniform": sticky(1 / 8, 8),
    "a row of its own for each place": np.random.default_rng(5).dirichlet([0.4] * 7, 7),
}


def walk(transitions, length, seed):
    cells, cumulative = [0], transitions.cumsum(axis=1)
    for draw in np.random.default_rng(seed).random(length - 1):
        cells.append(cumulative[cells[-1]].searchsorted(draw))
    return np.array(cells)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("task", [NEXT_CELL, NEXT_PLACE])
def test_the_confidence_converges_on_the_true_probability(name, task):
    truth = SOURCES[name].copy()
    if task == NEXT_PLACE:
        np.fill_diagonal(truth, 0)
        truth /= truth.sum(axis=1, keepdims=True)
    errors, regrets = [], []
    for seed in range(8):
        cells = walk(SOURCES[name], 6000, seed)
        made = stepwise(hourly(cells))
        true = truth[cells, made.cell[:, task, 0]]
        errors.append(np.abs(made.probability[:, task, 0] - true))
        regrets.append(truth[cells].max(axis=1) - true)
    early, late = np.nanmean(np.array(errors)[:, 24:100]), np.mean(np.array(errors)[:, 4000:])
    assert late < min(early, 0.04)
    assert np.mean(np.array(regrets)[:, 4000:]) < 0.01


@pytest.mark.parametrize("task", [NEXT_CELL, NEXT_PLACE])
def test_invented_users_outside_the_fit_get_true_chances(task):
    users = [user.part(0, 600) for kind in invented.KINDS for user in corpus.invented_users(kind, 30, 99)]
    found = score(users, list(map(stepwise, users)), task)
    assert max(found.calibration, found.explore, found.top_three) < 0.025
