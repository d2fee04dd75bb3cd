"""Whether one NUMA node can serve a whole pod, and whether one does."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from core.apis.nodedevices import NodeDevices, ResourceCounts
from core.catalog.pools import Catalog

Node = TypeVar("Node")

KUBELET_SETTING = "`topologyManagerPolicy: single-numa-node` and `topologyManagerScope: pod`"
"""With these a kubelet rejects a pod that it cannot align, whichever plugins serve its devices."""


def needs_single_node(resources: Iterable[str], catalog: Catalog) -> bool:
    """Whether a pod that asks for these needs a single NUMA node."""
    pools = (catalog.pools[resource] for resource in resources if resource in catalog.pools)
    return any(pool.spec.single_numa_node for pool in pools)


def with_room(demand: Mapping[str, int], free: Mapping[str, Mapping[Node, int]]) -> set[Node]:
    """The NUMA nodes that have enough of each resource in `free`."""
    enough = [{node for node, shares in counts.items() if shares >= demand[name]} for name, counts in free.items()]
    return set.intersection(*enough) if enough else set()


def refusal(demand: Mapping[str, int], counts: Mapping[str, ResourceCounts]) -> str:
    """Why a node with these counts, by resource, cannot serve the pod from one NUMA node now; empty if it can.

    A resource that reports no NUMA nodes fits on any.
    """
    free = {name: counts[name].numa_free for name in sorted(demand) if name in counts and counts[name].numa_free}
    if not free or with_room(demand, free):
        return ""
    return f"no single NUMA node has {' and '.join([f'{demand[name]} {name}' for name in free])} free"


def could_serve(demand: Mapping[str, int], counts: Mapping[str, ResourceCounts]) -> bool:
    """Whether one NUMA node would have room if every holder left. An agent of release 0.1 does not say."""
    healthy = {name: counts[name].numa_healthy for name in demand if name in counts and counts[name].numa_healthy}
    return not healthy or bool(with_room(demand, healthy))


def misaligned(report: NodeDevices, catalog: Catalog) -> dict[tuple[str, str], str]:
    """By key and UID, each pod here that needs a single NUMA node and has several, with where its devices are."""
    places: dict[tuple[str, str], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for resource in report.status.resources:
        for device in resource.devices:
            for holder in device.holders:
                if device.numa_node is not None:
                    places[holder.pod_key, holder.uid][resource.resource].add(device.numa_node)
    return {
        pod: ", ".join(f"{name} on {' and '.join(map(str, sorted(nodes)))}" for name, nodes in sorted(where.items()))
        for pod, where in places.items()
        if len(set().union(*where.values())) > 1 and needs_single_node(where, catalog)
    }
