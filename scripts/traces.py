"""The real traces that tests, benchmarks and the predictor's fit use. They are not part of the repository."""

import os
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(os.environ.get("TRACES", Path(__file__).resolve().parents[2] / "shared" / "data"))


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    settings: dict[str, str]

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.parquet"


TRACES = (
    Trace("studentlife", {"slot": "1h", "grid": "200m", "timezone": "America/New_York"}),
    Trace("sf_cabs", {"slot": "5m", "grid": "1000m", "timezone": "America/Los_Angeles"}),
    Trace("yjmob", {"slot": "30m"}),
)
