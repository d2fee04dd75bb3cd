"""Gauges that only the leader exports. No reconciler runs in a former leader, so its values would stand still."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from prometheus_client import Gauge, Metric


class LeaderGauge(Gauge):
    leading: ClassVar[Callable[[], bool]] = lambda: True

    def collect(self) -> Iterable[Metric]:
        return super().collect() if LeaderGauge.leading() else self.describe()
