"""A few of the runs of `make chaos`."""

import pytest

from tests.chaos.__main__ import play_all
from tests.kafka.fixtures import broker  # noqa: F401

pytestmark = pytest.mark.kafka


def test_faults_change_no_final_estimate(broker, tmp_path):  # noqa: F811
    names = ["stale_estimate", "kill_in_a_merge", "failed_changelog_write", "kill_in_recovery", "slow_output"]
    runs = [(name, seed) for seed, name in enumerate([*names, "join_and_leave"])]
    assert dict(play_all(broker, tmp_path, runs, at_once=3)) == dict.fromkeys(runs, True)
