"""Prometheus metrics. No label names a user."""

import os

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.routes: set[str] = set()
        """Any other path counts as `other`, or a caller could make labels without end."""
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "memwell_requests", "Requests answered.", ("route", "status"), registry=self.registry
        )
        self._seconds = Histogram(
            "memwell_request_seconds",
            "Time to answer a request.",
            ("route",),
            registry=self.registry,
            buckets=_BUCKETS,
        )

    def text(self) -> bytes:
        """Return the counts of this process or, under `--workers`, the sums over all workers."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self.registry)
        summed = CollectorRegistry()
        MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
        return generate_latest(summed)

    def observe(self, path: str, status: int, seconds: float) -> None:
        route = path if path in self.routes else "other"
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
