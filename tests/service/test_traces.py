import polars as pl
import pytest

from streamproc.analysis.generate import Population
from streamproc.settings.values import DAY, MINUTE
from tests.service.comparing import bodies, differences
from tests.service.hosting import Hosted


def check(folder, frame, sent, **settings):
    """The estimates are `analyze`'s as served, after a restart, and after a restart from a merged state."""
    with Hosted(folder, **settings) as service:
        for body in bodies(sent, len(sent) // 7):
            assert service.send(body)["accepted"]
            service.publish()
        assert not differences(service, frame, **settings)
    with Hosted(folder, **settings) as service:
        assert not differences(service, frame, **settings)
        service.wait_for(service.backend.shards()[0].merge(service.backend))
    assert not list(service.state.glob("*.journal"))
    with Hosted(folder, **settings) as service:
        assert not differences(service, frame, **settings)


def jumbled(frame):
    return pl.concat([frame, frame.sample(fraction=0.2, seed=1)]).sample(fraction=1, shuffle=True, seed=2)


@pytest.mark.parametrize("order", [lambda frame: frame.sort("time"), jumbled], ids=["in_order", "jumbled"])
def test_a_real_trace_gives_the_same_estimates_as_analyze(tmp_path, trace, order):
    frame = pl.read_parquet(trace.path)
    check(tmp_path, frame, order(frame), **trace.settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"window": "3d", "carry": "4h", "context": "hour,weather", "measures": "all"},
        {"window": "all", "slot": "none", "ping_pong": "30m"},
    ],
    ids=str,
)
def test_so_does_a_generated_one_under_other_settings(tmp_path, settings):
    frame = Population(users=20, duration=9 * DAY, every=20 * MINUTE, coverage=0.4, weather=True).frame()
    check(tmp_path, frame, jumbled(frame), **settings)
