"""A worker's Prometheus metrics. No label ever holds a user or a place."""

from collections import Counter as Tally
from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamproc.ingest.rejects import REASONS

_REQUEST_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_UPKEEP_SECONDS = (0.01, 0.1, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 300)


class Metrics:
    """Counters and histograms that the service moves, and values that are read when Prometheus asks."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.accepted = 0
        """Events that intake has made durable."""
        self.rejected: Tally[str] = Tally(dict.fromkeys(REASONS, 0))
        """Records that it has refused, by reason."""
        self.decisions: Tally[tuple[str, str]] = Tally()
        """Answers of the gate endpoints, by gate and reason."""
        self.published = self.counter("estimates_published", "Estimates published.")
        self.dropped = self.counter("users_dropped", "Users dropped as idle or erased.")
        self.erasures = self.counter("erasures", "Erasures made.")
        self.store_errors = self.counter("store_errors", "Writes to the stored state that failed.")
        self.stream_overflows = self.counter("stream_overflows", "Streams ended as their reader fell behind.")
        self.requests = self.counter("http_requests", "HTTP requests.", "method", "route", "status")
        self.request_seconds = self._histogram(
            "http_request_seconds", "Time to answer an HTTP request.", _REQUEST_SECONDS, "method", "route"
        )
        self.publish_delay = self._histogram(
            "publish_delay_seconds",
            "Time from the first change after a publication to the end of the next.",
            _UPKEEP_SECONDS,
        )
        self.merge_seconds = self._histogram("merge_seconds", "Time that a merge takes.", _UPKEEP_SECONDS)
        self._readings: list[tuple[str, str, Callable[[], float]]] = []
        self.reading("events_total", "Events accepted by this worker's intake.", lambda: self.accepted)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def counter(self, name: str, help: str, *labels: str) -> Counter:
        """Add the counter `streamproc_<name>_total`."""
        return Counter(f"streamproc_{name}", help, labels, registry=self.registry)

    def reading(self, name: str, help: str, read: Callable[[], float]) -> None:
        """Add `streamproc_<name>`, read at each scrape: a counter if it ends in `_total`, or else a gauge."""
        self._readings.append((f"streamproc_{name}", help, read))

    def collect(self) -> Iterable[Metric]:
        """The values that are read at each scrape."""
        rejects = CounterMetricFamily("streamproc_rejects", "Records rejected.", labels=["reason"])
        for reason, count in self.rejected.items():
            rejects.add_metric([reason], count)
        yield rejects
        decisions = CounterMetricFamily(
            "streamproc_gate_decisions", "Answers of the gate endpoints.", labels=["gate", "reason"]
        )
        for labels, count in self.decisions.items():
            decisions.add_metric(labels, count)
        yield decisions
        for name, help, read in self._readings:
            yield (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, help, read())

    def _histogram(self, name: str, help: str, buckets: Iterable[float], *labels: str) -> Histogram:
        return Histogram(f"streamproc_{name}", help, labels, registry=self.registry, buckets=tuple(buckets))
