"""What is erased or has left its window leaves the brokers' disks."""

import time
from pathlib import Path

import pytest
from aiokafka.record.memory_records import MemoryRecords

from streamproc.service.runtime import Runtime
from streamproc.settings import Settings
from tests.kafka.crowd import Crowd
from tests.kafka.site import PATIENCE
from tests.serving import eventually, user_path

pytestmark = pytest.mark.kafka

ERASE_WITHIN = 30
USER, PLACE = "the-one-who-asked", "a-place-of-nobody-else"


def files_of(broker, topic):
    """The bytes of each file that the broker has of a topic, whether or not it would still serve them."""
    for path in Path(broker.folder, "data").glob(f"{topic}-[0-9]*/*.log*"):
        try:
            yield path.read_bytes()
        except FileNotFoundError:
            continue


def records_on_disk(broker, topic):
    for data in files_of(broker, topic):
        batches = MemoryRecords(data)
        while batches.has_next():
            yield from batches.next_batch()


def traces(broker, site):
    """The topics of ours in whose files, once decoded, the user or their place can be found."""
    founding = site.client.read(f"{site.name}-settings")[0]
    codec = Runtime(Settings(), founding.key.decode()).codec
    found = set()
    for topic in site.topics().keys() - {site.events}:
        for record in records_on_disk(broker, topic):
            text = repr((record.key, record.value, record.headers))
            if record.value and topic in (site.packs, site.changelog):
                events = codec.decode(record.value, topic).batch.events
                text += repr([events.user.names.tolist(), events.cell.names.tolist()])
            if USER in text or PLACE in text:
                found.add(topic)
    return found


def test_an_erased_user_is_gone_from_all_that_we_store_in_the_stated_time(broker, site):
    site.settings["erase_within"] = f"{ERASE_WITHIN}s"
    first, second = site.start(2)
    crowd = Crowd()
    theirs = [{"user": USER, "time": 1_700_000_000 + 3600 * n, "cell": PLACE} for n in range(30)]
    site.produce([*crowd.hours(30), *theirs, {"user": USER, "time": "never", "cell": PLACE}])
    everywhere = {site.changelog, site.estimates, site.rejects}
    eventually(lambda: traces(broker, site) >= everywhere and not site.waiting(), PATIENCE, "the user")

    owner, other = (first, second) if site.partition_of(USER) in first.owned else (second, first)
    assert other.request("DELETE", user_path(USER)).status < 300
    deadline = time.monotonic() + ERASE_WITHIN
    assert first.estimate(USER) is second.estimate(USER) is None
    # The standby must finish the job.
    owner.kill()
    while left := traces(broker, site):
        assert time.monotonic() < deadline, f"the user is still in {left}"
        # Like any consumer, this one must read the tombstone before it is compacted away.
        site.published()
        time.sleep(0.5)
    site.await_published(site.expected(crowd.frame()))

    other.kill()
    (worker,) = site.start()
    site.produce([*theirs, *crowd.hours(2)])
    site.await_published(site.expected(crowd.frame()))
    eventually(lambda: site.waiting() == 0, PATIENCE, "the replay")
    assert worker.estimate(USER) is None
    eventually(lambda: not traces(broker, site), PATIENCE, "the replayed rows to go too")
    assert not any(USER in each.log or PLACE in each.log for each in site.workers)


def test_stored_state_levels_off_over_many_windows(broker, site):
    site.settings |= {"window": "1d", "partitions": 1, "erase_within": "5s"}
    (worker,) = site.start()
    cells = [f"{n:x}" for n in range(2**60, 2**60 + 999_983 * 4000, 999_983)]
    sizes, written = [], 0
    for day in range(14):
        for hour in range(24 * day, 24 * day + 24):
            moment = 1_700_000_000 + 3600 * hour
            lines = [
                f'{{"user":"u{n}","time":{moment + n * hour % 2000},"cell":"{cells[n * (hour + 1) % 3989]}"}}'
                for n in range(1500)
            ]
            worker.send("\n".join(lines).encode())
        # At this pace an empty pack, written to close the broker's file, is nearly always waiting.
        eventually(lambda: site.waiting() <= 1, PATIENCE, "the day's events")
        sizes.append(sum(len(each.value or b"") for each in site.client.read(site.changelog)))
        written = written or sizes[0]
    # Unmerged, it would be fourteen days' worth.
    assert max(sizes[7:]) < 5 * written + 2**20 < 10 * written
    eventually(
        lambda: sum(map(len, files_of(broker, site.changelog))) < 6 * written + 2**20, PATIENCE, "files to go"
    )


def test_an_idle_user_gets_a_tombstone(site):
    (worker,) = site.start(slot="1s", window="2s")
    worker.send({"user": "passer-by", "time": time.time(), "cell": "A"})
    eventually(
        lambda: [each for each in site.client.tail(site.estimates) if not each.value], PATIENCE, "a tombstone"
    )
    records = site.client.tail(site.estimates)
    assert [(each.key, bool(each.value)) for each in records] == [(b"passer-by", True), (b"passer-by", False)]
    assert worker.estimate("passer-by") is None
