"""format-1/ is never written again: every later version must open it as it is."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from streamproc.errors import StreamprocError
from tests.service.comparing import differences
from tests.service.hosting import Hosted

STATE = Path(__file__).parent / "format-1"
MEASURING = {"window": "all", "context": "weather"}
SETTINGS = MEASURING | {"erasure_key": "the-key-of-this-test-alone"}
# The even ones are in its snapshot, beside the marker of the user "erased". The odd ones are in its journal.
EVENTS = [
    {
        "user": user,
        "time": 1_767_225_600 + 3607 * k,
        "cell": f"c{k * k % step}",
        "context": {"weather": f"w{k % 2}"},
    }
    for user, step in (("007", 5), ("7", 7), ("Zoë", 11))
    for k in range(40)
]
ERASED = [event | {"user": "erased"} for event in EVENTS[:9]]


def test_the_first_format_opens(tmp_path):
    shutil.copytree(STATE, tmp_path / "state")
    frame = pl.DataFrame(EVENTS).unnest("context")
    with Hosted(tmp_path, **SETTINGS) as service:
        assert not differences(service, frame, **MEASURING)
        service.send(ERASED)
        assert service.estimate("erased") is None


@pytest.mark.parametrize("kind", ["segment", "journal"])
@pytest.mark.parametrize(("at", "cause"), [(4, "has format 3"), (-1, "is damaged")])
def test_a_service_refuses_newer_or_damaged_state_by_name_and_leaves_it(tmp_path, kind, at, cause):
    file = max(shutil.copytree(STATE, tmp_path / "state").glob(f"*.{kind}"))
    data = bytearray(file.read_bytes())
    data[at] ^= 2
    file.write_bytes(data)
    with pytest.raises(StreamprocError, match=f"{file.name} at byte 0 {cause}"), Hosted(tmp_path, **SETTINGS):
        pass
    assert file.read_bytes() == data
