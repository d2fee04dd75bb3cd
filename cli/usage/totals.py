"""Adds up the counters' increases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from cli.usage.prometheus import Series

# By what `--by` takes: its columns, each with its label.
GROUPS = {
    "namespace": {"namespace": "holder_namespace"},
    "pool": {"pool": "pool"},
    "device": {"node": "node", "device": "device"},
}


def columns(by: Sequence[str]) -> dict[str, str]:
    return {column: label for group in by for column, label in GROUPS[group].items()}


def totals(counters: Iterable[Series], by: Sequence[str], start: float) -> list[tuple[tuple[str, ...], float]]:
    """The values of the columns, each with its device-seconds. The largest come first."""
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    for series in counters:
        sums[tuple(series.metric.get(label, "") for label in columns(by).values())] += increase(series, start)
    return sorted(((key, seconds) for key, seconds in sums.items() if seconds), key=lambda row: (-row[1], row[0]))


def increase(series: Series, start: float) -> float:
    """Unlike PromQL's, this counts a new series from 0, and extrapolates nothing."""
    values = [float(value) for _, value in series.values]
    # One that appears late may be an old one whose agent was down, and cannot have gained more than the time since.
    first = min(values[0], max(0, series.values[0][0] - start)) if values else 0
    return first + sum(after - before if after >= before else after for before, after in pairwise(values))
