"""Every layout gives the same numbers through Kafka."""

import json

import polars as pl
import pytest

from tests.ingest.layouts import AVRO_SCHEMA, LAYOUTS, SCHEMA_ID
from tests.ingest.registry import Registry
from tests.kafka.crowd import Crowd
from tests.kafka.site import PATIENCE
from tests.serving import eventually

pytestmark = pytest.mark.kafka


@pytest.fixture
def frame():
    return pl.DataFrame(Crowd().hours(60)).with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_same_trace_in_each_layout(site, frame, name):
    expected = site.expected(frame)
    site.start(**LAYOUTS[name].settings(site.folder))
    site.produce(LAYOUTS[name].values(frame))
    # An AMF's cells have names of their own.
    site.await_published(expected.drop("cell", "prediction") if name == "amf" else expected)
    assert not site.client.read(site.rejects)


def test_the_key_and_the_timestamp_as_user_and_time(site):
    events = Crowd(size=3).hours(30)
    # The broker would delete records with timestamps this old, read or not.
    site.client.create(site.events, config={"retention.ms": "-1"})
    site.start(columns="user=kafka:key,time=kafka:timestamp,cell=at")
    for event in events:
        site.produce([{"at": event["cell"]}], [event["user"].encode()], timestamp_ms=event["time"] * 1000)
    site.await_published(site.expected(pl.DataFrame(events)))


def test_a_registry_that_is_down_pauses_intake_and_rejects_nothing(site, frame):
    with Registry({SCHEMA_ID: AVRO_SCHEMA}) as registry:
        registry.status = 503
        (worker,) = site.start(schema_registry=registry.url)
        site.produce(LAYOUTS["avro"].values(frame))

        def has_waited():
            metrics = worker.metrics()
            paused = metrics.get('streamproc_intake_paused_seconds_total{cause="registry"}', 0)
            return paused >= 1 and metrics["streamproc_lag_events"] == len(frame)

        eventually(has_waited, PATIENCE, "intake to pause")
        assert worker.stop() == 0
        assert site.waiting() >= len(frame) and not site.published()
        eventually(worker.start() and has_waited, PATIENCE, "intake to pause again")
        registry.status = None
        site.await_published(site.expected(frame))
        assert not site.client.read(site.rejects)

        site.produce([b"\0\0\0\0\x63 written with a schema that was never registered"])
        (reject,) = eventually(lambda: site.client.read(site.rejects), PATIENCE, "a reject")
        assert json.loads(reject.value)["reason"] == "unknown_schema"
