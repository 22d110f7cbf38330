import random

import cramjam
import numpy as np
import pytest

from streamproc.engine.batch import Batch
from streamproc.errors import StreamprocError
from streamproc.events import Events, Labels
from streamproc.settings.values import DAY, HOUR, SECOND
from streamproc.store.columns import from_planes, to_planes
from streamproc.store.segment import HEADER_BYTES, LARGEST, Codec, DamagedError, with_revision
from tests.store.batches import CODEC, one_event, plain

TEXTS = ["", "7", "007", "Zoë", "a\0b", "a\nb", "🚕", "x" * 300]


def random_batch(rng):
    count = rng.choice([0, 1, 2, 3, 40, 700])
    step = rng.choice([1, 7, SECOND, HOUR, 300 * DAY])
    texts = [*TEXTS, *map(str, range(rng.choice([0, 400])))]
    events = Events.of(
        rng.choices(texts, k=count),
        [rng.randint(-3000, 3000) * step + (rng.random() < 0.01) for _ in range(count)],
        rng.choices(texts, k=count),
        {name: rng.choices(TEXTS, k=count) for name in rng.sample(["weather", "mode"], rng.randint(0, 2))},
    )
    arrivals = np.array([rng.getrandbits(52) for _ in events.user.names], np.int64)
    erasures = {rng.randbytes(16): rng.getrandbits(52) for _ in range(rng.choice([0, 3]))}
    return Batch(events, rng.choice([rng.getrandbits(52), arrivals]), erasures)


@pytest.mark.parametrize("merged", [False, True])
def test_what_is_encoded_comes_back(merged):
    rng = random.Random(1)
    for revision in range(200):
        batch = random_batch(rng)
        [data] = CODEC.encode(batch, revision, merged=merged)
        segment = CODEC.decode(data, "here")
        assert (plain(segment.batch), segment.revision, segment.merged) == (plain(batch), revision, merged)


@pytest.mark.parametrize("differences", [False, True])
def test_a_divisor_that_only_the_first_rows_share_is_not_used(differences):
    for values in ([0] * 50 + [1000, 3000], [*range(0, 100_000, 1000), 100_001], [-(2**61), 2**61 - 1, 0]):
        layout, planes = to_planes(np.array(values), differences=differences)
        assert from_planes(layout, memoryview(b"".join(planes))).tolist() == values


def test_a_large_batch_is_split_with_nothing_lost():
    rng = random.Random(2)
    users = [rng.randbytes(100).hex() for _ in range(12_000)]
    events = Events.of(rng.choices(users, k=20_000), range(20_000), ["A"] * 20_000)
    batch = Batch(events, np.arange(len(events.user.names)), {rng.randbytes(16): k for k in range(50_000)})
    segments = CODEC.encode(batch, 3, merged=True)
    assert len(segments) > 2
    assert max(map(len, segments)) <= LARGEST
    assert plain(*(CODEC.decode(data, "here").batch for data in segments)) == plain(batch)


def test_names_that_no_row_uses_are_not_stored():
    labels = Labels(np.array(["left-out", "kept"], object), np.array([1], np.int32))
    [data] = CODEC.encode(Batch(Events(labels, np.array([1]), labels), np.array([8, 9])))
    raw = bytes(cramjam.zstd.decompress(data[HEADER_BYTES:]))
    assert b"kept" in raw
    assert b"left-out" not in raw
    assert plain(CODEC.decode(data, "here").batch)[0] == [("kept", 1, "kept", {}, 9)]


def test_a_pack_takes_a_revision():
    [pack] = CODEC.encode(one_event("u"))
    assert [with_revision(pack, 2**40, "here")] == CODEC.encode(one_event("u"), 2**40)


def test_every_changed_or_missing_byte_is_noticed():
    [data] = CODEC.encode(one_event("u"), 1)
    for at in range(len(data)):
        with pytest.raises(StreamprocError, match="topic t offset 4"):
            CODEC.decode(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], "topic t offset 4")
        with pytest.raises(DamagedError, match="cut short"):
            CODEC.decode(data[:at], "here")


def test_a_newer_format_is_named():
    [data] = CODEC.encode(one_event("u"))
    with pytest.raises(StreamprocError, match=r"here has format 2.*upgrade"):
        CODEC.decode(data[:4] + b"\2" + data[5:], "here")


def test_other_settings_are_refused_with_the_way_out():
    [data] = CODEC.encode(one_event("u"))
    other = Codec({"--slot": "30m", "--grid": "200m", "--ping-pong": "5s"}, HOUR // 2, b"key")
    expected = "with --slot 1h, --ping-pong unset, and this run has --slot 30m, --ping-pong 5s.*--state-dir"
    with pytest.raises(StreamprocError, match=expected):
        other.decode(data, "here")


def test_the_erasure_key_may_change_only_while_there_are_no_markers():
    other = Codec({"--slot": "1h", "--grid": "200m"}, HOUR, b"another key")
    assert len(other.decode(CODEC.encode(one_event("u"))[0], "here").batch.events) == 1
    with pytest.raises(StreamprocError, match="STREAMPROC_ERASURE_KEY"):
        other.decode(CODEC.encode(Batch(erasures={bytes(16): 1}))[0], "here")
