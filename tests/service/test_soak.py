import polars as pl
import psutil

from streamproc.analysis.generate import Population
from streamproc.settings.values import DAY
from tests.service.comparing import bodies
from tests.serving import Service, eventually

USERS, WINDOWS = 1500, 15


def test_memory_and_stored_bytes_level_off(tmp_path):
    """Places are renamed in every window, so that nothing that is kept for each place can go unnoticed."""
    population = Population(users=USERS, duration=WINDOWS * 2 * DAY)
    peaks, written = [], 0
    with Service(tmp_path, window="2d", publish_every="100ms", erase_within="200ms") as service:
        process = psutil.Process(service.process.pid)
        for number, frame in enumerate(population.frame().iter_slices(USERS * 48)):
            renamed = frame.with_columns(pl.format("{}-{}", "cell", pl.lit(number)).alias("cell"))
            samples = []
            for body in bodies(renamed, USERS * 4):
                written += service.send(body)["accepted"]
                metrics = service.metrics()
                samples.append((metrics["streamproc_engine_bytes"], metrics["streamproc_stored_bytes"]))
            eventually(lambda: service.metrics()["streamproc_pending_users"] == 0)
            peaks.append((*map(max, zip(*samples, strict=True)), process.memory_info().rss))
        service.stop()

    assert written == population.size
    # Had nothing been let go, the last third would stand half as high again as the middle one.
    middle, last = (list(map(max, zip(*part, strict=True))) for part in (peaks[5:10], peaks[10:]))
    assert last[0] < 1.15 * middle[0], peaks
    assert last[1] < 1.25 * middle[1], peaks
    assert last[2] - middle[2] < 20_000_000, peaks
    on_disk = sum(file.stat().st_size for file in service.state.iterdir())
    assert on_disk < 1.25 * middle[1]
