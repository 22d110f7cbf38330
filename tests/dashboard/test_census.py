import math
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from streamproc.engine import Batch, Engine
from streamproc.engine.batch import marker
from streamproc.service.census import CONFIDENCE, FORECASTS, HITS, Census
from streamproc.service.census_history import PERIODS, TICK, History
from streamproc.service.census_roll import COLUMNS, STATE, STATES, routine_change
from streamproc.service.census_scales import BINS, SCALES, SHARE, bins_of, levels_of
from streamproc.service.runtime import wall_time
from streamproc.settings import Settings
from streamproc.settings.values import DAY, HOUR, SECOND
from tests.engine.streams import START, columns, disordered, hourly, random_events

SETTINGS = Settings.of(window="7d")


def publish(engine, census, shard=0):
    census.dropped(shard, engine.take_dropped())
    while engine.pending:
        census.published(shard, engine.publish(5))


def counted_by_hand(engine):
    """For each task and column, how many users are in each bin."""
    counts = Counter()
    for row in engine.estimates(engine.users().tolist()).table().to_dicts():
        task, is_warm = SETTINGS.tasks.index(row["task"]), row["status"] == "ok"
        counts[task, "state", 1 + STATES.index(row["gate"] if is_warm else "warming_up")] += 1
        for name, scale in SCALES.items():
            if is_warm and row[name] is not None:
                place = math.ceil((row[name] - scale.low) * (BINS * 128 / (scale.high - scale.low)) / 128)
                counts[task, name, min(max(place, 1), BINS)] += 1
    return counts


def in_use(census):
    counts = census.counts()
    return {
        (task, COLUMNS[column], place): counts[task, column, place]
        for task, column, place in np.argwhere(counts).tolist()
        if place and COLUMNS[column] != "changed"
    }


@pytest.mark.parametrize("seed", range(6))
def test_histograms_follow_users_as_they_change_leave_and_are_replaced(seed):
    generator = random.Random(seed)
    events = disordered(generator, random_events(generator, users=14, each=150))
    engine, census = Engine(SETTINGS), Census(SETTINGS.tasks)
    for revision, start in enumerate(range(0, len(events), 90)):
        engine.apply(Batch(columns(events[start : start + 90])), revision)
        if generator.random() < 0.4:
            leaver = marker(generator.choice(engine.users().tolist()), b"")
            engine.apply(Batch(erasures={leaver: START + 1000 * DAY}), revision)
            engine.apply(Batch(columns(hourly(f"heir-{revision}", "abc" * 10))), revision)
        publish(engine, census)
        assert in_use(census) == counted_by_hand(engine)
        assert set(census.rolls()[0].ids.tolist()) - {0} == set(engine.users())


def test_shards_add_up_to_one_engine_and_a_released_one_is_forgotten():
    events = random_events(random.Random(1), users=20, each=200)
    whole, split = Census(SETTINGS.tasks), Census(SETTINGS.tasks)
    engines = [Engine(SETTINGS) for _ in range(3)]
    for engine, census, shard, digits in zip(
        engines, (whole, split, split), (0, 0, 1), ("0123456789", "01234", "56789"), strict=True
    ):
        engine.apply(Batch(columns([event for event in events if event[0][-1] in digits])), 1)
        publish(engine, census, shard)
    assert in_use(split) == in_use(whole) != {}
    split.released(0)
    assert in_use(split) == counted_by_hand(engines[2])


def test_each_forecast_is_counted_once_whether_a_reader_or_the_publisher_resolves_it():
    generator = random.Random(2)
    events = hourly("u", [generator.choice("aaab") for _ in range(140)])
    engine, census = Engine(SETTINGS), Census(SETTINGS.tasks)
    engine.on_estimates = census.scored
    made = []
    for index, event in enumerate(events):
        engine.apply(Batch(columns([event])), index)
        if index % 3 == 0:
            publish(engine, census)
        estimates = engine.estimates(["u"])
        made.append([estimates.column("next_cell", name)[0] for name in ("prediction", "confidence")])
    # Forecasts count from the 24th observation on. The newest slot can still change, so it settles none.
    scored = [
        (cell == event[2], chance) for (cell, chance), event in zip(made[23:], events[24:-1], strict=False)
    ]
    sums = census.outcomes[0].sum(1)
    assert sums[FORECASTS] == len(scored)
    assert sums[HITS] == sum(hit for hit, _ in scored)
    assert sums[CONFIDENCE] == pytest.approx(sum(chance for _, chance in scored), rel=1e-4)


def changed_by_definition(trail):
    start = (trail.time[-1] // DAY - 2) * DAY
    before, recent = trail.cell[trail.time < start].tolist(), trail.cell[trail.time >= start].tolist()
    share = sum(cell not in before for cell in recent) / len(recent)
    novelty = len(set(trail.cell)) / len(trail.cell)
    return share if len(before) >= max(24, len(recent)) and share >= max(0.5, 2 * novelty) else None


def test_a_change_of_routine_is_found_by_the_stated_rule_whatever_the_batching():
    generator = random.Random(5)
    events = []
    for user in range(12):
        moves, places = generator.randrange(20, 400), generator.choice([2, 6, 1000])
        cells = [f"{hour >= moves}-{generator.randrange(places)}" for hour in range(400)]
        events += generator.sample(hourly(f"u{user}", cells), generator.choice([120, 400]))
    events.sort(key=lambda event: event[1] + generator.random() ** 8 * 30 * HOUR)
    engine, verdicts = Engine(SETTINGS), Counter()
    for start in range(0, len(events), 100):
        engine.apply(Batch(columns(events[start : start + 100])), start)
        estimates = engine.estimates(engine.users().tolist())
        for user, share in zip(estimates.user, routine_change(estimates), strict=True):
            assert (None if np.isnan(share) else share) == changed_by_definition(engine.trail(user))
            verdicts[np.isnan(share)] += 1
    assert min(verdicts[True], verdicts[False]) > 10


@pytest.mark.parametrize("name", ["pi_max", "routine_gap"])
def test_quantiles_and_ranks_are_right_to_a_bin(name):
    scale, values = SCALES[name], np.random.default_rng(0).beta(5, 2, 5000)
    counts = np.bincount(bins_of(levels_of(values, scale.low, scale.levels_per_unit)), minlength=BINS + 1)
    for share in (0.1, 0.5, 0.9):
        value = np.quantile(values, share)
        assert abs(scale.quantile(counts, share) - value) < scale.width
        assert (values < value - scale.width).mean() < scale.rank(counts, value)
        assert scale.rank(counts, value) < (values < value + scale.width).mean()
    assert np.isnan(scale.quantile(0 * counts, 0.5))


def test_values_beyond_a_scale_fall_in_its_end_bins_and_no_value_in_none():
    levels = levels_of([-5, 0, 0.5, 0.5001, 1, 99, np.nan], SHARE.low, SHARE.levels_per_unit)
    assert bins_of(levels).tolist() == [1, 1, 100, 101, BINS, BINS, 0]


def test_history_averages_flows_fills_missed_steps_and_forgets_the_oldest():
    metrics = SimpleNamespace(accepted=0, rejected=Counter())
    backend = SimpleNamespace(runtime=SimpleNamespace(metrics=metrics), lag=lambda: metrics.accepted)
    census = Census(SETTINGS.tasks)
    history = History(backend, census)
    start = (wall_time() // DAY + 1) * DAY
    history.sample(start - TICK)

    def after(seconds, events):
        metrics.accepted += events
        census.outcomes[0, FORECASTS, 0] += 1
        history.sample(start + seconds * SECOND)

    def column(period, seconds, name):
        return history.moments(period, 0, (start + seconds * SECOND) // PERIODS[period].step)[name].tolist()

    after(0, 20)
    after(2, 60)
    after(8, 30)
    assert column("5m", 8, "events")[-5:] == [10, 30, 5, 5, 5]
    assert column("5m", 8, "workers")[-7:] == [0, 1, 1, 1, 1, 1, 1]
    assert column("5m", 10, "lag")[-2:] == [110, 110]
    assert column("1h", 8, "events")[-1] == history.rate() == pytest.approx(11)
    after(302, 0)
    assert column("5m", 302, "events") == [5] * 3 + [0] * 147
    assert [history.outcomes(period, 0)[FORECASTS, 0] for period in ("5m", "1h")] == [2, 4]
    assert not census.counts()[:, STATE].any()
