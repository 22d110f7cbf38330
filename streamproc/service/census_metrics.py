"""The census as Prometheus metrics."""

from collections.abc import Iterator

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeHistogramMetricFamily, GaugeMetricFamily, Metric

from streamproc.service.census import CONFIDENCE, FORECASTS, HITS, Census, in_tenths
from streamproc.service.census_roll import CHANGED, PI_MAX, STATE, STATES
from streamproc.service.census_scales import SHARE

_BUCKETS = 20
_CALIBRATION = {
    FORECASTS: ("forecasts", "Forecasts whose outcome is known"),
    HITS: ("forecast_hits", "Forecasts that were right"),
    CONFIDENCE: ("forecast_confidence", "Summed confidence of the forecasts whose outcome is known"),
}


class CensusCollector:
    """Reads a census at each scrape."""

    def __init__(self, census: Census) -> None:
        self._census = census

    def collect(self) -> Iterator[Metric]:
        """The spread of Π_max, the gate's shares and the live calibration."""
        tasks, counts = self._census.tasks, self._census.counts()
        limits = GaugeHistogramMetricFamily(
            "streamproc_pi_max", "Warmed-up users by pi_max.", labels=["task"]
        )
        gates = GaugeMetricFamily(
            "streamproc_gate_users", "Users by published gate.", labels=["task", "gate"]
        )
        bounds = [str((bucket + 1) / _BUCKETS) for bucket in range(_BUCKETS)]
        for task, own in zip(tasks, counts, strict=True):
            running = own[PI_MAX, 1:].reshape(_BUCKETS, -1).sum(1).cumsum().tolist()
            total = float(SHARE.total(own[PI_MAX]))
            limits.add_metric([task], [*zip(bounds, running, strict=True), ("+Inf", running[-1])], total)
            for state, users in zip(STATES, own[STATE, 1:], strict=False):
                gates.add_metric([task, state], users)
        yield limits
        yield gates
        yield GaugeMetricFamily(
            "streamproc_routine_changed_users",
            "Users whose routine has just changed.",
            int(counts[0, CHANGED, 1:].sum()),
        )
        tenths = in_tenths(self._census.outcomes)
        for index, (name, help) in _CALIBRATION.items():
            help += ", by the upper end of their tenth of confidence."
            family = CounterMetricFamily(f"streamproc_{name}", help, labels=["task", "bin"])
            for (task_index, tenth), value in np.ndenumerate(tenths[:, index]):
                family.add_metric([tasks[task_index], str((tenth + 1) / 10)], value)
            yield family
