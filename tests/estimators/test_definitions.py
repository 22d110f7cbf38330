"""The library against the definitions."""

import json
import math
import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from estimators import Tracker, entropy, pi_max, profile
from estimators.automaton import CONVENTIONS
from estimators.runs import TASKS
from tests import naive

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())


def random_sequence(generator, length):
    """Stays, loops, copied stretches and new places, in a mix of its own."""
    places = generator.choice([1, 2, 3, 6, 40, 400])
    stay, copy = generator.choice([0, 0.5, 0.9]), generator.choice([0, 0.1, 0.5])
    sequence = [0]
    while len(sequence) < length:
        if generator.random() < copy:
            start = generator.randrange(len(sequence))
            sequence += sequence[start : start + generator.randint(1, 30)]
        else:
            sequence.append(sequence[-1] if generator.random() < stay else generator.randrange(places))
    return sequence[:length]


@pytest.mark.parametrize("vector", VECTORS["profiles"])
def test_profile_vectors(vector):
    expected = dict(vector)
    found = profile(expected.pop("sequence"))
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("vector", VECTORS["pi_max"])
def test_pi_max_vectors(vector):
    assert pi_max(vector["entropy"], vector["distinct"]) == pytest.approx(vector["pi_max"], abs=1e-9)


@pytest.mark.parametrize("vector", VECTORS["given_context"])
@pytest.mark.parametrize("method", ["ml", "miller_madow", "sg", "merging", "splitting"])
def test_context_vectors(vector, method):
    found = profile(vector["sequence"], context={"c": vector["context"]})
    assert getattr(found, f"entropy_{method}_c") == pytest.approx(vector[method], abs=1e-9)


def test_every_string_of_up_to_eight_symbols_over_three_letters():
    names = ("lambda_sum", "entropy", "stationarity", "regularity", "diversity")
    for length in range(1, 9):
        for sequence in product("abc", repeat=length):
            expected = {"lambda_sum": sum(naive.lambdas(sequence)), "entropy": naive.entropy(sequence)}
            expected |= naive.proxies(sequence, "next_cell")
            assert not naive.differences(vars(profile(sequence, measures=names)), expected), sequence


@pytest.mark.parametrize("seed", range(24))
def test_tracker_has_every_measure_right_after_every_prefix(seed):
    generator = random.Random(seed)
    task, convention = TASKS[seed % 2], CONVENTIONS[seed % 3]
    sequence, weather, shift = (random_sequence(generator, 70) for _ in range(3))
    tracker = Tracker(task=task, context=("weather", "shift"), convention=convention)
    for n, observation in enumerate(zip(sequence, weather, shift, strict=True), 1):
        tracker.update(*observation)
        found = vars(tracker.profile())
        expected = naive.profile(sequence[:n], task, {"weather": weather[:n], "shift": shift[:n]}, convention)
        assert found.keys() == expected.keys()
        assert not naive.differences(found, expected), sequence[:n]


@pytest.mark.parametrize("seed", range(60))
def test_entropy_of_longer_sequences(seed):
    generator = random.Random(seed)
    sequence, convention = random_sequence(generator, generator.randint(200, 2500)), CONVENTIONS[seed % 3]
    assert entropy(sequence, convention) == pytest.approx(naive.entropy(sequence, convention), abs=1e-12)


def test_a_long_tracker_equals_one_pass():
    sequence = random_sequence(random.Random(5), 90_000)
    tracker = Tracker()
    for index, symbol in enumerate(sequence):
        tracker.update(symbol)
        if index % 19_997 == 0:
            tracker.profile()
    assert tracker.profile() == profile(sequence)


def test_sums_past_32_bits():
    n = 300_000
    assert profile(np.zeros(n, np.int8)).lambda_sum == sum(min(i + 1, n - i) for i in range(n))
    all_new = profile(np.arange(n) * 7919 % 2**31)
    assert (all_new.lambda_sum, all_new.distinct, all_new.diversity) == (n, n, 1)


@pytest.mark.parametrize(
    ("convention", "sums"),
    [("thesis", [12, 18, 23]), ("scikit-mobility", [15, 22, 28]), ("fastmob", [16, 23, 23])],
)
def test_conventions(convention, sums):
    texts = ("AAAAAA", "12121212", "HWHWSHWHWR")
    assert [profile(text, convention=convention).lambda_sum for text in texts] == sums


def test_pi_max_is_the_root_to_1e_9():
    generator = random.Random(0)
    for _ in range(3000):
        distinct = int(10 ** generator.uniform(0.31, 7))
        share = generator.choice(
            [generator.random(), 10 ** generator.uniform(-12, 0), 1 - 10 ** generator.uniform(-7, 0)]
        )
        bits = share * math.log2(distinct)
        assert pi_max(bits, distinct) == pytest.approx(naive.pi_max(bits, distinct), abs=1e-9)
