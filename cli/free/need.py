"""Whether more pods fit: the answer to `free --need`."""

from dataclasses import dataclass

from cli.inventory.pools import NodeCounts, PoolCounts
from core.apis.devicepool import PoolSpec
from core.text.phrases import counted


@dataclass(frozen=True)
class Answer:
    fits: bool
    reason: str


def answer(counts: PoolCounts, spec: PoolSpec, need: int, each: int | None) -> Answer:
    """`need` pods of `each` shares. No pod may split a whole core, so there `need` alone is one pod's size."""
    threads = max((cpus.threads_per_core for cpus in spec.cpu_selectors if cpus.whole_cores), default=1)
    pods, size = (1, need) if each is None and threads > 1 and need else (need, each or 1)
    if pods and size % threads:
        return Answer(False, f"the pool gives out whole cores, so a pod must ask for a multiple of {threads}")
    if size == 1:
        return Answer(pods <= counts.free, f"{pods} needed, {counts.free} free")
    aligned = any(cpus.single_numa_node for cpus in spec.cpu_selectors)
    room = sum(_room(node, size, aligned) for node in counts.nodes)
    place = "NUMA node" if aligned else "node"
    asked = f"{counted(pods, 'pod')} of {size} needed"
    return Answer(pods <= room, f"{asked}, and room for {room}: {counts.free} free, and a pod must fit one {place}")


def _room(node: NodeCounts, size: int, aligned: bool) -> int:
    whole = node.free // size
    return min(whole, sum(free // size for free in node.numa_free.values())) if aligned and node.numa_free else whole
