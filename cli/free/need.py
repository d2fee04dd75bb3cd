"""Whether more pods fit: the answer to `free --need`."""

from dataclasses import dataclass

from cli.inventory.pools import NodeCounts, PoolCounts
from cli.inventory.tenant_view import TenantView
from core.apis.devicepool import PoolSpec
from core.scheduling.availability import Availability
from core.text.phrases import counted


@dataclass(frozen=True)
class Answer:
    fits: bool
    reason: str


def answer(counts: PoolCounts, spec: PoolSpec, need: int, each: int | None) -> Answer:
    pods, size, refusal = _request(need, each, spec.whole_core)
    if refusal:
        return Answer(False, refusal)
    if size == 1:
        return Answer(pods <= counts.free, f"{pods} needed, {counts.free} free")
    aligned = spec.single_numa_node
    room = sum(_room(node, size, aligned) for node in counts.nodes)
    place = "NUMA node" if aligned else "node"
    asked = f"{counted(pods, 'pod')} of {size} needed"
    return Answer(pods <= room, f"{asked}, and room for {room}: {counts.free} free, and a pod must fit one {place}")


def tenant_answer(pool: Availability, view: TenantView, need: int, each: int | None) -> Answer:
    pods, size, refusal = _request(need, each, pool.whole_core)
    if pods and not view.may_use(pool):
        refusal = f"the pool is not open to the namespace {view.namespace}"
    room = min(pool.pods_that_fit(size), pool.free // size)
    return Answer(
        pods <= room and not refusal, refusal or f"{counted(pods, 'pod')} of {size} needed, and room for {room}"
    )


def _request(need: int, each: int | None, threads: int) -> tuple[int, int, str]:
    """The pods, their size, and why none can have it. With whole cores, `need` alone is one pod's size."""
    pods, size = (1, need) if each is None and threads > 1 and need else (need, each or 1)
    refusal = f"the pool gives out whole cores, so a pod must ask for a multiple of {threads}"
    return pods, size, refusal if pods and size % threads else ""


def _room(node: NodeCounts, size: int, aligned: bool) -> int:
    whole = node.free // size
    return min(whole, sum(free // size for free in node.numa_free.values())) if aligned and node.numa_free else whole
