"""A time zone as a table that compiled code can search."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamproc.settings.values import DAY, SECOND

_FIRST, _LAST = -(2**31), 2**32
_STRIDE = 4 * DAY // SECOND
"""No zone has changed its offset and changed it back within this many seconds."""


@cache
def utc_offsets(zone_name: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`(starts, offsets)` in microseconds: from `starts[i]` on, local time is `offsets[i]` ahead.

    Changes from 1902 to 2105 are listed.
    """
    zone = ZoneInfo(zone_name)

    def offset(second: int) -> int:
        ahead = datetime.fromtimestamp(second, zone).utcoffset()
        return int(ahead.total_seconds()) if ahead else 0

    starts, offsets = [-(2**42)], [offset(_FIRST)]
    for after in range(_FIRST, _LAST, _STRIDE) if zone_name != "UTC" else ():
        if offset(after) != offsets[-1]:
            before = after - _STRIDE
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == offsets[-1] else (before, middle)
            starts.append(after)
            offsets.append(offset(after))
    return np.array([*starts, 2**42]) * SECOND, np.array(offsets) * SECOND
