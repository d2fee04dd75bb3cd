"""An agent on a node with many devices"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bench import agents
from bench.figures import Row, interleaved, percentile, ratios
from bench.release import NOW, RELEASE, sources
from core.catalog.pools import MAX_GROUPS_IN_ALL, MAX_POOLS
from fakedev.files import DeviceFile
from fakedev.usb import UsbDevice
from lab.paths import CHECKOUT
from lab.testing.workloads import pool
from plugin.discovery.node_limits import MAX_NODE_DEVICES, MAX_NODE_SHARES

_POOLS = [
    pool("fuse", {"paths": [{"path": "/dev/fuse"}]}, health=agents.STEADY),
    pool("sticks", {"usb": [{"vendor": "10c4", "product": "ea60"}]}),
]
_FUSE, _STICKS = "devwarden.io/fuse", "devwarden.io/sticks"


def run(quick: bool) -> list[Row]:
    (few, some, many), repetitions = ((2, 4, 8), 1) if quick else ((10, 100, 1000), 5)
    with ExitStack() as stack:
        nodes = {str(count): _with_sticks(stack, count) for count in (few, some, many)}

        def timed(measure: Callable[[agents.Agent], float]) -> dict[str, list[float]]:
            return interleaved(list(nodes), repetitions, lambda count: measure(nodes[count]))

        allocating, scanning = timed(_allocate), timed(_replug)
    return [
        *_allocating_sticks(*((8, 4) if quick else (500, 100))),
        *(Row(f"Allocate, {int(count):,} sticks in another pool", "ms", ms) for count, ms in allocating.items()),
        Row(f"Allocate, {many:,} ÷ {few}", "", ratios(allocating[str(many)], allocating[str(few)]), at_most=2),
        *(Row(f"Unplug until the kubelet is told, {int(count):,} sticks", "ms", ms) for count, ms in scanning.items()),
        Row(f"The same, {many:,} ÷ {some}", "", ratios(scanning[str(many)], scanning[str(some)]), at_most=12),
        Row("Peak memory at every limit of a node at once", "MiB", [_at_the_limits(quick)], at_most=256),
    ]


def _allocating_sticks(sticks: int, calls: int) -> list[Row]:
    """Each grant starts a scan, which a call that comes soon after it has to share the interpreter with."""
    with sources() as source, ExitStack() as stack:
        agent, earlier = (_with_sticks(stack, sticks, source[name]) for name in (NOW, RELEASE))
        ids = agent.kubelet.healthy(_STICKS)
        at_rest = [_time_allocate(agent, _STICKS, share) for share in ids[:calls]]
        in_a_row = [_time_allocate(agent, _STICKS, share, at_rest=False) for share in ids[-calls:]]
        before = [_time_allocate(earlier, _STICKS, share) for share in ids[: calls // 4]]
    return [
        Row(f"Allocate, one of {sticks} sticks, p50", "ms", [percentile(at_rest, 50)]),
        Row(f"The same for {RELEASE}, p50", "ms", [percentile(before, 50)]),
        Row(f"Allocate, one of {sticks} sticks, p99", "ms", [percentile(at_rest, 99)], at_most=10),
        Row("The same, one call straight after another, p99", "ms", [percentile(in_a_row, 99)], at_most=10),
    ]


def _with_sticks(stack: ExitStack, count: int, source: Path = CHECKOUT) -> agents.Agent:
    sticks = (UsbDevice(f"{n // 100 + 1}-{n % 100 + 1}", "10c4", "ea60", f"SN{n}") for n in range(count))
    agent = stack.enter_context(agents.serving(_POOLS, [DeviceFile("/dev/fuse"), *sticks], source=source))
    agent.kubelet.wait_for_healthy(_STICKS, count)
    return agent


def _allocate(agent: agents.Agent) -> float:
    return percentile([_time_allocate(agent, _FUSE, "fuse") for _ in range(3)], 50)


def _time_allocate(agent: agents.Agent, resource: str, share: str, *, at_rest: bool = True) -> float:
    if at_rest:
        agent.process.wait_until_quiet(0.1)
    started = time.perf_counter()
    agent.kubelet.allocate(resource, [share])
    return 1000 * (time.perf_counter() - started)


def _replug(agent: agents.Agent) -> float:
    file = agent.tree.root / "dev/fuse"
    agent.process.wait_until_quiet(0.1)
    started = time.perf_counter()
    file.unlink()
    agent.kubelet.wait_for_healthy(_FUSE, 0)
    milliseconds = 1000 * (time.perf_counter() - started)
    file.touch()
    agent.kubelet.wait_for_healthy(_FUSE, 1)
    return milliseconds


def _at_the_limits(quick: bool) -> float:
    """With ids as long as they may be, through three changes of every list."""
    count = 4 if quick else MAX_POOLS
    files = [DeviceFile(f"/dev/a{number:054}") for number in range(MAX_NODE_DEVICES // MAX_POOLS)]
    shares = MAX_NODE_SHARES // MAX_POOLS // len(files)
    absent = [{"paths": [{"path": f"/dev/b{number}"}]} for number in range(1, MAX_GROUPS_IN_ALL // MAX_POOLS)]
    pools = [pool(f"p{n}", {"paths": [{"path": "/dev/a*"}], "count": shares}, *absent) for n in range(count)]
    with agents.serving(pools, files) as agent:
        for gone in range(4):
            if gone:
                agent.tree.unplug(files[gone].default_name)
            for number in range(count):
                agent.kubelet.wait_for_healthy(f"devwarden.io/p{number}", shares * (len(files) - gone))
        return agent.process.peak_mebibytes
