"""Start and memory, with 8 devices and 4 holders a node"""

from functools import partial
from pathlib import Path

from bench import objects
from bench.figures import Row, interleaved, ratios
from bench.fleet import Fleet, fleet
from bench.processes import part
from bench.release import RELEASE, sources

_READY_SECONDS = {"extender": 15, "controller": 7}
_PARTS = list(_READY_SECONDS)


def run(quick: bool) -> list[Row]:
    sizes, repetitions = ((20, 200), 1) if quick else ((500, 2000, 5000), 5)
    costs = {}
    with fleet() as cluster:
        for size in sizes:
            cluster.grow(size)
            costs[size] = interleaved(_PARTS, repetitions, partial(_start, cluster))
        with sources() as source:
            earlier = [_seconds_to_ready(cluster, source[RELEASE]) for _ in range(repetitions)]
    rows, smallest, largest = [], sizes[0], sizes[-1]
    for name in _PARTS:
        columns = ("time to ready", "s", _READY_SECONDS[name]), ("peak memory", "MiB", 300)
        for column, (what, unit, target) in enumerate(columns):
            samples = {size: [cost[column] for cost in costs[size][name]] for size in sizes}
            measure = f"{name.capitalize()}: {what}"
            rows += [Row(measure, unit, samples[n], at_most=target if n == largest else None, nodes=n) for n in sizes]
            growth = ratios(samples[largest], samples[smallest])
            rows += [Row(f"{measure}, {largest:,} ÷ {smallest:,} nodes", "", growth, at_most=12)]
        used = [cost[2] for cost in costs[largest][name]]
        rows += [Row(f"{name.capitalize()}: CPU time until idle, {largest:,} nodes", "s", used)]
    return [*rows, Row(f"Baseline: {RELEASE}'s controller is ready, {largest:,} nodes", "s", earlier)]


def _seconds_to_ready(cluster: Fleet, source: Path) -> float:
    with part("controller", cluster.credentials, source=source) as process:
        return process.seconds_to_ready


def _start(cluster: Fleet, name: str) -> tuple[float, float, float]:
    """Memory and CPU time are read once the part has done all that a start leaves it to do."""
    cluster.patch("DevicePool", "gpu/status", {"status": None})
    with part(name, cluster.credentials) as process:
        if name == "controller":
            half = cluster.size * objects.CARDS // 2
            cluster.wait_for_pool("gpu", timeout=120, nodes=cluster.size, used=half, free=half)
        process.wait_until_quiet()
        return process.seconds_to_ready, process.peak_mebibytes, process.cpu_seconds
