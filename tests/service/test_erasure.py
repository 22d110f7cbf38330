import shutil
import time

import cramjam
import pytest
from click.testing import CliRunner

from streamproc.cli import main
from streamproc.engine.batch import Batch
from streamproc.errors import StreamprocError
from streamproc.store.segment import HEADER_BYTES, segment_length
from tests.service.hosting import HOUR, Hosted, hourly
from tests.serving import eventually

TRACES = (b"erased-person", b"private-clinic", b"secret-context")
ERASED = [
    each | {"context": {"mode": "secret-context"}}
    for each in hourly("erased-person", ["private-clinic", "A"] * 20)
]
OTHERS = [event for k in range(50) for event in hourly(f"u{k}", "ABCAB")]
SETTINGS = {"context": "mode", "erase_within": "2s"}


def stored(state):
    """Every byte of every file, with each segment decompressed."""
    found = b""
    for file in state.iterdir():
        data = file.read_bytes()
        found += file.name.encode() + data
        while data and file.suffix in (".journal", ".segment"):
            length = segment_length(data, file.name)
            found += bytes(cramjam.zstd.decompress(data[HEADER_BYTES:length]))
            data = data[length:]
    return found


def traces_in(state):
    everything = stored(state)
    assert b"u49" in everything
    return [trace for trace in TRACES if trace in everything]


def merge(service):
    service.wait_for(service.backend.shards()[0].merge(service.backend))


def await_purge(service):
    eventually(lambda: service.metrics()["streamproc_erasure_pending_seconds"] == 0)


def test_after_the_stated_time_nothing_stored_holds_the_user(tmp_path):
    with Hosted(tmp_path, **SETTINGS) as service:
        service.send(ERASED[:20] + OTHERS)
        merge(service)
        service.send(ERASED[20:])
        assert traces_in(service.state) == list(TRACES)
        before = service.estimate("u1") | {"revision": 0}

        assert service.request("DELETE", "/v1/users/erased-person").status == 204
        assert service.estimate("erased-person") is None
        time.sleep(2)
        assert traces_in(service.state) == []
        assert service.estimate("u1") | {"revision": 0} == before

        service.send(ERASED + OTHERS)
        assert service.estimate("erased-person") is None
        await_purge(service)
        assert traces_in(service.state) == []


def test_a_crash_before_the_purge_neither_revives_the_user_nor_cancels_it(tmp_path):
    with Hosted(tmp_path / "first", context="mode") as service:
        ahead = ERASED[-1] | {"time": time.time() + 300}
        service.send([*ERASED, ahead, *OTHERS])

        async def erase_and_crash():
            await service.backend.erase("erased-person")
            shutil.copytree(service.state, tmp_path / "state")

        service.wait_for(erase_and_crash())
    assert traces_in(tmp_path / "state") == list(TRACES)
    for _ in ("from the journal", "from the merged state"):
        with Hosted(tmp_path, **SETTINGS) as service:
            assert service.estimate("erased-person") is None
            await_purge(service)
            assert traces_in(service.state) == []
            service.send([*ERASED, ahead])
            assert service.estimate("erased-person") is None
            await_purge(service)


def test_an_erasure_during_a_merge_gets_a_merge_of_its_own(tmp_path, monkeypatch):
    with Hosted(tmp_path, **SETTINGS) as service:
        service.send(ERASED + OTHERS)
        put = service.backend.put

        async def put_then_erase(segment):
            monkeypatch.undo()
            key = await put(segment)
            await service.backend.erase("erased-person")
            return key

        monkeypatch.setattr(service.backend, "put", put_then_erase)
        merge(service)
        await_purge(service)
        assert traces_in(service.state) == []


def test_later_events_start_a_new_history(tmp_path):
    with Hosted(tmp_path) as service:
        service.send(ERASED)
        service.request("DELETE", "/v1/users/erased-person")
        service.send([*ERASED, {"user": "erased-person", "time": time.time() + 1, "cell": "B"}])
        assert service.estimate("erased-person")["next_cell"]["n"] == 1


def test_a_user_can_be_erased_before_their_events_arrive(tmp_path):
    with Hosted(tmp_path) as service:
        assert service.request("DELETE", "/v1/users/late").headers["Streamproc-Held"] == "false"
        service.send(hourly("late", "AB", end=int(time.time()) - HOUR))
        assert service.estimate("late") is None


def test_markers_are_no_use_without_their_key(tmp_path):
    batches: list[Batch] = []
    for folder in ("a", "b"):
        with Hosted(tmp_path / folder) as service:
            batches.append(service.backend.shards()[0].erasure("u"))
            service.request("DELETE", "/v1/users/u")
    assert batches[0].erasures.keys() != batches[1].erasures.keys()
    with pytest.raises(StreamprocError, match="ERASURE_KEY"), Hosted(tmp_path / "a", erasure_key="k" * 32):
        pass


def test_forget_erases_named_and_listed_users(tmp_path):
    token = "erase-0123456789abcdef"
    listed = tmp_path / "ids.txt"
    listed.write_text("u2\r\n\r\n Zoë/7 \r\nmistyped\r\n", "utf-8-sig")
    with Hosted(tmp_path, erase_token=token, write_token=token, read_token=token) as service:
        service.send(OTHERS + hourly("Zoë/7", "A"), token=token)
        command = ["forget", "u1", "--from", str(listed), "--to", service.url]
        refused = CliRunner().invoke(main, command)
        assert (refused.exit_code, "STREAMPROC_ERASE_TOKEN" in refused.output) == (1, True)

        done = CliRunner().invoke(main, command, env={"STREAMPROC_ERASE_TOKEN": token})
        assert (done.exit_code, done.output) == (0, "Erased 4 users; the service held 3 of them.\n")
        assert [bool(service.estimate(user, token=token)) for user in ("u1", "u2", "Zoë/7", "u3")] == [
            0,
            0,
            0,
            1,
        ]
    away = CliRunner().invoke(main, command)
    assert (away.exit_code, "does not answer" in away.output) == (1, True)
