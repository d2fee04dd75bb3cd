"""Steers a pod's devices, of all its pools, to one NUMA node, where a pool has `singleNumaNode`.

The kubelet asks for one resource at a time, and does not say for whom. But it admits one pod at a time, and its record
already lists that pod with what it has been given so far.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from core.kube.pods import Pod
from core.scheduling import numa
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.kubelet.pod_resources import PodResourcesClient, PodResourcesError
from plugin.model.devices import Device
from plugin.model.holdings import Allocatable, Holding

log = logging.getLogger(__name__)

# The kubelet may hear of a pod before the agent does. It admits no other while it waits for this.
_WAIT_SECONDS = 1.0
_POLL_SECONDS = 0.01

Pods = Callable[[], Mapping[str, Pod] | None]
Held = Mapping[str, Sequence[Holding]]
"""By pod."""


class Aligner:
    def __init__(self, records: PodResourcesClient, pods: Pods) -> None:
        self._records, self._pods = records, pods

    def narrow(
        self, resource: str, free: Mapping[str, Device], wanted: int, snapshot: Snapshot, verdict: Verdict
    ) -> Mapping[str, Device]:
        """The free shares on the pod's NUMA node, or all of them if it need not or cannot be aligned."""
        aligning = {pool.resource for pool in snapshot.pools if pool.spec.single_numa_node}
        if not aligning or len({device.numa_node for device in free.values()}) < 2:
            return free
        try:
            held = self._records.holdings()
        except PodResourcesError as error:
            log.warning("cannot align a pod's devices: %s", error)
            return free
        pod = self._being_admitted(resource, held)
        if not (pod and aligning & pod.spec.demand.keys()):
            return free
        node = _numa_node_for(pod, held, _places(snapshot, verdict), {pool.resource for pool in snapshot.pools})
        narrowed = {share: device for share, device in free.items() if device.numa_node == node}
        return narrowed if len(narrowed) >= wanted else free

    def _being_admitted(self, resource: str, held: Held) -> Pod | None:
        until = time.monotonic() + _WAIT_SECONDS
        while (pods := self._pods()) is not None:
            listed = (pod for key, pod in pods.items() if key in held and not (pod.finished or pod.status.start_time))
            lacking = [pod for pod in listed if any(_lacks(pod, held, resource))]
            if lacking or time.monotonic() > until:
                return max(lacking, key=partial(_likelihood, held), default=None)
            time.sleep(_POLL_SECONDS)
        return None


def _places(snapshot: Snapshot, verdict: Verdict) -> Allocatable:
    """The kubelet's list has other plugins' devices too, and the verdict is the newer for this one's."""
    return snapshot.allocatable | {
        resource: {share: offer.device.numa_node for share, offer in offers.items() if offer.healthy}
        for resource, offers in verdict.offers.items()
        if offers
    }


def _numa_node_for(pod: Pod, held: Held, places: Allocatable, pooled: set[str]) -> int | None:
    """The node that can serve all its pools, and if possible its other devices too. Of several, the fullest."""
    others = {(each.resource, each.share) for key in held if key != pod.metadata.key for each in held[key]}
    own = {(each.resource, places.get(each.resource, {}).get(each.share)) for each in held[pod.metadata.key]}
    room = {
        resource: Counter(
            node
            for share, node in shares.items()
            if (resource, share) not in others and ((resource, node) in own or resource not in dict(own))
        )
        for resource, shares in places.items()
        if resource in pod.spec.demand and None not in shares.values()
    }
    demand = pod.spec.demand
    nodes = numa.with_room(demand, room) or numa.with_room(demand, {name: room[name] for name in pooled & room.keys()})
    return min(nodes, key=lambda node: (sum(counts[node] for counts in room.values()), node), default=None)


def _likelihood(held: Held, pod: Pod) -> tuple[bool, str]:
    """A pod that was admitted a moment ago lacks at most what a plain init container asks for."""
    return any(_lacks(pod, held, resource)[0] for resource in pod.spec.demand), pod.metadata.creation_timestamp or ""


def _lacks(pod: Pod, held: Held, resource: str) -> tuple[bool, bool]:
    """Whether it is short for containers that keep running, and for any. A plain init container's are never listed."""
    has = sum(each.resource == resource for each in held[pod.metadata.key])
    lasting = (*pod.spec.containers, *(each for each in pod.spec.init_containers if each.restart_policy == "Always"))
    return sum(each.demand[resource] for each in lasting) > has, pod.spec.demand[resource] > has
