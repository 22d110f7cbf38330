import shutil
import stat

import pytest

from streamproc.errors import StreamprocError
from streamproc.store.folder import Folder
from streamproc.store.segment import DamagedError
from tests.store.batches import CODEC, one_event


def segment(user, merged=False):
    return CODEC.encode(one_event(user), merged=merged)[0]


def opened(path):
    folder = Folder(path)
    assert not list(folder.recover(CODEC))
    return folder


def users_in(path):
    folder = Folder(path)
    try:
        return [found.batch.events.user.names[0] for found, _, _ in folder.recover(CODEC)]
    finally:
        folder.close()


@pytest.fixture
def crash(tmp_path):
    """Gives a copy of an open folder, which is what a crash at this moment would leave."""
    copies = iter(range(10_000))
    return lambda folder: shutil.copytree(folder.path, tmp_path / f"crash-{next(copies)}")


@pytest.fixture
def folder(tmp_path):
    folder = opened(tmp_path / "state")
    yield folder
    folder.close()


def test_a_segment_torn_at_any_byte_is_dropped_and_the_rest_kept(folder, crash):
    journal = folder.append(segment("a"))
    last = segment("b")
    for written in range(0, len(last) - 8, 5):
        for tail in (last[:written], last[:written].ljust(len(last), b"\0")):
            path = crash(folder)
            with (path / journal).open("ab") as file:
                file.write(tail)
            assert users_in(path) == ["a"]
            assert (path / journal).read_bytes() == segment("a")


def test_writing_goes_on_after_a_torn_segment(folder, crash):
    journal = folder.append(segment("a") + segment("b")[:-1])
    again = Folder(crash(folder))
    assert [key for _, key, _ in again.recover(CODEC)] == [journal]
    again.append(segment("c"))
    again.close()
    assert users_in(again.path) == ["a", "c"]


def test_damage_is_never_taken_for_a_torn_end(folder, crash):
    journal = folder.append(segment("a"))
    folder.append(segment("b"))
    data = (folder.path / journal).read_bytes()
    for at in range(0, len(data), 7):
        path = crash(folder)
        (path / journal).write_bytes(data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :])
        with pytest.raises(StreamprocError, match=journal):
            users_in(path)


def test_a_journal_that_was_closed_whole_may_not_be_short(folder):
    journal = folder.append(segment("a") + segment("b"))
    folder.close()
    (folder.path / journal).write_bytes(segment("a"))
    with pytest.raises(DamagedError, match=rf"{journal} is damaged: it has \d+ of its"):
        users_in(folder.path)


def test_a_merge_counts_wholly_or_not_at_all(folder, crash):
    old = folder.append(segment("old"))
    folder.seal()
    first = folder.put(segment("merged-1", merged=True))
    folder.append(segment("new"))
    folder.put(segment("merged-2", merged=True))
    before = crash(folder)
    assert users_in(before) == ["old", "new"]
    assert not (before / first).exists()

    folder.delete([old])
    after = crash(folder)
    (after / old).write_bytes(segment("old"))
    assert users_in(after) == ["merged-1", "merged-2", "new"]
    assert not (after / old).exists()


def test_a_merge_can_be_given_up(folder, crash):
    folder.append(segment("old"))
    folder.delete([folder.put(segment("merged", merged=True))])
    assert not list(folder.path.glob("*.segment"))
    assert users_in(crash(folder)) == ["old"]


def test_an_append_can_be_taken_back_even_after_a_merge_listed_it(folder, crash):
    old = folder.append(segment("old"))
    folder.seal()
    folder.append(segment("kept"))
    folder.append(segment("refused"))
    folder.delete([old])
    folder.undo()
    assert users_in(crash(folder)) == ["kept"]


def test_missing_files_and_a_newer_manifest_are_refused_by_name(folder, crash):
    journal = folder.append(segment("a"))
    for name in (journal, "manifest.json"):
        path = crash(folder)
        (path / name).unlink()
        with pytest.raises(DamagedError, match=f"{name} is missing"):
            users_in(path)
    for text, message in (('{"format": 2}', "has format 2"), ('{"format": 1, "fi', "is damaged")):
        path = crash(folder)
        (path / "manifest.json").write_text(text)
        with pytest.raises(StreamprocError, match=f"manifest.json {message}"):
            users_in(path)
        assert (path / journal).exists()


def test_the_state_is_private_and_other_files_are_left_alone(folder):
    key = folder.erasure_key()
    folder.append(segment("a"))
    folder.put(segment("b", merged=True))
    assert stat.S_IMODE(folder.path.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.path.iterdir()} == {0o600}
    (folder.path / "notes.segment").write_text("mine")
    folder.close()
    assert users_in(folder.path) == ["a"]
    assert (folder.path / "notes.segment").exists()
    assert folder.erasure_key() == key
