"""Kafka gives the numbers that `analyze` does, however the events come."""

import json
import random
import subprocess
import sys

import polars as pl
import pytest
from aiokafka import AIOKafkaProducer

from tests.kafka.crowd import Crowd
from tests.kafka.site import PATIENCE, first_difference
from tests.serving import eventually

pytestmark = pytest.mark.kafka


def test_a_real_trace_replayed(site, trace):
    site.settings |= trace.settings
    site.start()
    replay = [sys.executable, "-m", "streamproc", "replay", str(trace.path), "--events-topic", site.events]
    subprocess.run([*replay, "--to", f"kafka://{site.settings['broker']}"], check=True)
    site.await_published(site.expected(trace.path))


def test_a_real_trace_shuffled_unkeyed_and_a_fifth_repeated(site, trace):
    site.settings |= trace.settings
    site.client.create(site.events, partitions=3)
    frame = pl.read_parquet(trace.path)
    mixed = pl.concat([frame, frame.sample(fraction=0.2, seed=1)]).sample(fraction=1, shuffle=True, seed=2)
    site.start(2)
    written = mixed.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")).write_ndjson()
    site.produce(written.encode().splitlines())
    site.await_published(site.expected(trace.path))


def test_kill_in_mid_stream_and_restart(site):
    crowd = Crowd(size=300)
    worker = site.worker(forked=False, publish_every="2s").start()
    site.produce(crowd.hours(100))
    eventually(site.published, PATIENCE, "the first estimates")
    site.produce(crowd.hours(300))
    worker.kill()
    assert site.waiting() > 0
    assert first_difference(site.published(), site.expected(crowd.frame()).to_dicts())
    worker.start()
    site.await_published(site.expected(crowd.frame()))


def test_revisions_never_go_back_across_a_kill(site):
    crowd = Crowd()
    for _ in range(3):
        (worker,) = site.start()
        for _ in range(3):
            site.produce(crowd.hours(5))
            site.await_published(site.expected(crowd.frame()))
        worker.kill()
    last = {}
    for record in site.client.tail(site.estimates):
        estimate, before = json.loads(record.value), last.get(record.key)
        if before and before["as_of"] != estimate["as_of"]:
            assert before["revision"] < estimate["revision"]
        last[record.key] = estimate
    assert len(last) >= 40


def test_only_changed_users_are_published_and_faust_delivers_all(site):
    (worker,) = site.start()
    events = Crowd().hours(30)
    site.produce(events)
    site.await_published(site.expected(pl.DataFrame(events)))
    eventually(lambda: site.waiting() == 0, PATIENCE, "the commits")
    seen = len(site.client.tail(site.estimates))
    news = {"user": events[0]["user"], "time": events[-1]["time"] + 7200, "cell": "elsewhere"}
    site.produce([*events, news])
    site.await_published(site.expected(pl.DataFrame([*events, news])))
    eventually(lambda: site.waiting() == 0, PATIENCE, "the commits")
    (record,) = site.client.tail(site.estimates)[seen:]
    assert (record.key.decode(), record.partition) == (news["user"], site.partition_of(news["user"]))
    assert worker.metrics()["streamproc_records_refetched_total"] == 0
    packs = site.topics()[site.packs]
    eventually(
        lambda: site.client.starts(packs) == site.client.ends(packs), PATIENCE, "the packs to be purged"
    )


def test_bad_records_go_to_the_rejects_topic_and_cost_only_themselves(site):
    (worker,) = site.start()
    good = Crowd().hours(3)
    event = good[0]
    bad = {
        "malformed": b'{"user": "u1", ',
        "missing_field": {"user": "u1", "cell": "A"},
        "future_time": event | {"time": "2999-01-01T00:00:00Z"},
        "bad_coordinates": {"user": "u1", "time": event["time"], "lat": 95, "lon": 0},
    }
    records = [*good, *bad.values()]
    random.Random(0).shuffle(records)
    site.produce(records, partition=2)
    site.await_published(site.expected(pl.DataFrame(good)))
    rejects = [json.loads(record.value) for record in site.client.read(site.rejects)]
    found = {each["reason"]: (each["topic"], each["partition"], each["offset"]) for each in rejects}
    assert found == {reason: (site.events, 2, records.index(record)) for reason, record in bad.items()}
    assert worker.metrics()['streamproc_rejects_total{reason="malformed"}'] == 1


def test_users_past_the_limit_are_rejected_and_never_stored(site):
    (worker,) = site.start(max_users=10)
    site.produce([{"user": f"u{n}", "time": 1_700_000_000, "cell": "A"} for n in range(25)])
    eventually(lambda: len(site.client.read(site.rejects)) == 15, PATIENCE, "the rejects")
    assert {json.loads(each.value)["reason"] for each in site.client.read(site.rejects)} == {"too_many_users"}
    assert worker.stop() == 0
    (worker,) = site.start()
    assert worker.metrics()["streamproc_users"] == len(site.published()) == 10


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_compressed_and_transactional_input(site, codec):
    crowd = Crowd()
    first, aborted, last = crowd.hours(5), Crowd(seed=1).hours(20), crowd.hours(5)
    site.start()

    async def produce():
        options = {"transactional_id": site.name, "compression_type": codec}
        async with AIOKafkaProducer(bootstrap_servers=site.settings["broker"], **options) as producer:
            for events in (first, aborted, last):
                await producer.begin_transaction()
                for event in events:
                    await producer.send(site.events, json.dumps(event).encode())
                await producer.flush()
                await (producer.abort_transaction if events is aborted else producer.commit_transaction)()

    site.client.run(produce)
    site.await_published(site.expected(crowd.frame()))
    eventually(lambda: site.workers[0].metrics()["streamproc_lag_events"] == 0, PATIENCE, "no lag")
