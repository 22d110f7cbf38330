from collections import Counter, defaultdict
from itertools import groupby

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamproc.analysis import simulate_network as network
from streamproc.analysis.backtest_steps import steps
from streamproc.analysis.simulate import simulate
from streamproc.analysis.simulate_model import Network
from streamproc.analysis.simulate_nodes import on_nodes
from streamproc.engine import histories
from streamproc.engine.gate import ACT, ACT_IF_IDLE, HOLD
from streamproc.settings import Settings
from tests.commands.running import refusal, run
from tests.commands.test_backtest import PEOPLE, events_of, hourly

AMPLE = Network(cells_per_node=1, capacity=(1e12,))


def by_policy(frame, stated, **settings):
    table = simulate(events_of(frame), Settings.of(**settings), stated).table
    return table.rows_by_key("policy", named=True, unique=True)


def play_slowly(requests, plan, nodes):
    ahead, outcomes = {}, []
    for _, group in groupby(zip(*requests, *plan, strict=True), lambda row: row[0]):
        rows, work, found, sent = list(group), defaultdict(float), [], []
        for _, user, node, moved, _, _ in rows:
            prepared = ahead.pop(user, None) if moved else None
            outcome = {None: network.FETCHED, node: network.HIT}.get(prepared, network.MISSED)
            found.append(outcome if moved else network.STAYED)
            work[node] += 1 + nodes.migration_cost * (moved and prepared != node)
        for _, user, _, _, target, gate in rows:
            wanted = None if gate == HOLD or target == network.NOWHERE else target
            if ahead.get(user) != wanted:
                ahead.pop(user, None)
            room = {ACT: nodes.full_at, ACT_IF_IDLE: nodes.idle_below}.get(gate, 0) * nodes.capacity[target]
            sent.append(
                wanted is not None and user not in ahead and work[target] + nodes.migration_cost <= room
            )
            if sent[-1]:
                ahead[user] = target
                work[target] += nodes.migration_cost
        outcomes += zip(found, [work[row[2]] for row in rows], sent, strict=True)
    return outcomes


@pytest.mark.parametrize("seed", range(5))
def test_the_network_plays_as_a_slow_reference_does(seed):
    random = np.random.default_rng(seed)
    slot, user = np.nonzero(random.random((80, 12)) < 0.7)
    node, target = random.integers([[0], [-1]], 4, (2, len(slot)), np.int32)
    requests = network.Requests(slot.copy(), user.astype(np.int32), node, random.random(len(slot)) < 0.4)
    plan = network.Plan(target, random.integers(0, 3, len(slot), np.int8))
    nodes = network.Nodes(random.uniform(4, 20, 4), 1.5, 0.8, 0.4)
    found = network.play(requests, plan, nodes)
    assert list(zip(*found, strict=True)) == play_slowly(requests, plan, nodes)
    assert len(set(found.found)) == 4


def test_latencies_of_a_case_worked_by_hand():
    # With room for 10, a request alone takes 5 / (1 - 0.1) ms, and one beside a migration 5 / (1 - 0.3) ms.
    found = by_policy(hourly("AABB"), Network(cells_per_node=1, capacity=(10,)))
    alone, fetching = 5 / 0.9, 5 / 0.7 + 40
    assert found["never"]["mean_ms"] == pytest.approx((3 * alone + fetching) / 4)
    assert found["never"]["move_ms"] == found["never"]["p99_ms"] == pytest.approx(fetching)
    assert found["oracle"]["mean_ms"] == pytest.approx(alone)
    assert (found["oracle"]["hits"], found["oracle"]["wasted"]) == (1, 0)

    crowded = by_policy(hourly("AABB"), Network(cells_per_node=1, capacity=(2,)))
    assert crowded["oracle"] == crowded["never"]
    assert (crowded["never"]["move_ms"], crowded["never"]["overloaded"]) == (80 + 40, 0.25)


def test_with_ample_capacity_hits_and_misses_are_the_backtests():
    found = by_policy(PEOPLE, AMPLE)
    moves = pl.concat(steps(events_of(PEOPLE), Settings.of(tasks="next_place")))
    acting = {"always": pl.col("prediction").is_not_null(), "confidence": pl.col("gate") != "hold"}
    for policy, acts in acting.items():
        hits, misses = moves.select(a=(acts & pl.col("hit")).mean(), b=(acts & ~pl.col("hit")).mean()).row(0)
        assert min(hits, misses) > 0
        assert (found[policy]["hits"], found[policy]["misses"]) == pytest.approx((hits, misses))
        assert found[policy]["move_ms"] == pytest.approx(5 + 60 * misses + 40 * (1 - hits - misses))
        assert found[policy]["wasted"] >= misses
    assert [found["oracle"][name] for name in ("hits", "misses", "wasted")] == [1, 0, 0]


def test_a_gate_that_never_opens_is_no_prediction():
    found = by_policy(PEOPLE, AMPLE, hold_cost=0)
    assert found["confidence"] == found["pi_max"] == found["never"] != found["always"]


def test_load_slows_every_policy():
    table = simulate(events_of(PEOPLE), Settings(), Network(loads=(0.2, 0.6, 1.2))).table
    assert table.select((pl.col("mean_ms").diff().over("policy") > 0).sum()).item() == 2 * 5


def test_order_repeats_and_chunks_change_nothing(monkeypatch):
    expected = simulate(events_of(PEOPLE), Settings(), Network()).table
    monkeypatch.setattr(histories, "_STEPS_PER_CHUNK", 1000)
    shuffled = pl.concat([PEOPLE, PEOPLE[::3]]).sample(fraction=1, shuffle=True, seed=1)
    assert_frame_equal(simulate(events_of(shuffled), Settings(), Network()).table, expected, check_exact=True)


def test_nodes_join_the_cells_with_most_handovers_up_to_their_size():
    assert "".join(on_nodes(events_of(hourly("ADADADBCBC")), 2).cell.texts()) == "AAAAAABBBB"
    events = events_of(PEOPLE)
    pairs = set(zip(events.cell.texts(), on_nodes(events, 5).cell.texts(), strict=True))
    assert len(pairs) == PEOPLE["cell"].n_unique()
    assert max(Counter(node for _, node in pairs).values()) == 5


def test_the_command_takes_nodes_from_a_table_of_areas(tmp_path):
    hourly("ABCDABCD").write_csv(source := tmp_path / "events.csv")
    (areas := tmp_path / "areas.csv").write_text("cell,area\nA,north\nB,north\nC,south\nD,south\n")
    printed = run(
        "simulate", source, "--areas", areas, "--loads", "0.5,1", "--out", tmp_path / "o.csv"
    ).stdout
    assert "8 requests at 2 nodes, and move 3 times" in printed
    written = pl.read_csv(tmp_path / "o.csv")
    assert written["policy"].to_list() == ["never", "always", "pi_max", "confidence", "oracle"] * 2
    assert f"{written['mean_ms'][-1]:.2f}" in printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "nobody moves between nodes"),
        (["--slot", "none"], "--slot cannot be 'none'"),
        (["--loads", "0"], "--loads cannot be '0'"),
        (["--loads", ""], "--loads cannot be ''"),
        (["--fetch-latency", "40"], "with its unit"),
        (["--cloud-latency", "1ms"], "longer than --edge-latency"),
        (["--idle-below", "0.9"], "over --full-at"),
    ],
)
def test_refusals_name_their_cause(tmp_path, flags, cause):
    hourly("ABAB").write_csv(source := tmp_path / "events.csv")
    assert cause in refusal("simulate", source, *flags)
