"""Whether a pod's devices fit a node. The extender, the controller and `devwarden why` all decide it here.

Reasons hold no node name or time, because the scheduler groups equal ones.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from core.apis.nodedevices import ResourceCounts
from core.catalog.pools import Catalog
from core.kube.nodes import Node
from core.kube.pods import Pod, PodSpec
from core.names import SCHEDULER
from core.scheduling import numa
from core.scheduling.eligibility import stale_report_reason

Demand = Mapping[str, int]
"""The shares that a pod asks for, by resource. Only resources that a pool serves."""

NOTHING: Demand = MappingProxyType({})

# Only the extender knows of these, and they end with time alone.
BEING_PLACED = "other pods are being placed on the last free devices"
JUST_REJECTED = "the kubelet has just rejected a pod, and the agent has not reported since"
JUST_DELETED = "a pool that the pod asks for has just been deleted"


def counted_demand(spec: PodSpec, catalog: Catalog) -> Demand:
    """What the extender checks. The cluster's own scheduler may turn a limit on a DRA pool into a claim by itself."""
    demand = catalog.pooled(spec.demand)
    if spec.scheduler_name == SCHEDULER:
        return demand
    return {name: amount for name, amount in demand.items() if not catalog.pools[name].spec.uses_dra}


def no_claim_reason(resource: str) -> str:
    return f"{resource} is served through DRA, and the pod has no claim"


@dataclass(frozen=True, slots=True)
class NodeState:
    """Each method that is named for a reason returns one to refuse the pod, or an empty string if there is none."""

    stale: str
    """Why the node's report does not count; empty if it does."""
    counts: Mapping[str, ResourceCounts]
    allocatable: Mapping[str, int]
    """What the scheduler counts each resource in `counts` against: the Node's own number, or under DRA the slices."""
    arriving: Demand
    """What the pods ask for that are bound here, and not among the report's holders yet."""

    @classmethod
    def of(
        cls,
        node: Node,
        boot_id: str,
        resources: Iterable[ResourceCounts],
        agents: list[Pod],
        arriving: Demand = NOTHING,
    ) -> "NodeState":
        """`boot_id` and `resources` are from the node's report, and `agents` are its agent's pods."""
        counts = {each.resource: each for each in resources}
        allocatable = {
            name: each.healthy if each.api == "DRA" else node.allocatable(name) for name, each in counts.items()
        }
        return cls(stale_report_reason(node, boot_id, agents), counts, allocatable, arriving or NOTHING)

    def refusal(self, demand: Demand, *, single_numa_node: bool) -> str:
        """The whole check. The extender calls its parts, since it tells the scheduler which one failed."""
        reason = self.unavailable_reason(demand) or self.shortage_reason(demand)
        return reason or (self.numa_reason(demand) if single_numa_node else "")

    def unavailable_reason(self, demand: Demand) -> str:
        """What would stand in the way even if every holder of these resources left, so that preemption cannot help."""
        for resource, wanted in demand.items():
            if self.stale:
                return self.stale
            counts = self.counts.get(resource)
            if counts is None or not counts.total:
                return f"no {resource} device is present"
            if not counts.serving:
                return f"{resource} is not being served to the kubelet"
            if counts.healthy + counts.withheld < wanted:
                return f"too few {resource} devices are healthy"
            if counts.healthy < wanted:
                return f"the {resource} devices are held through another pool"
            if self.allocatable[resource] > counts.healthy:
                # Only the scheduler knows where it has just placed other pods, and it would count a share too many.
                fate = "held through another pool" if counts.withheld else "gone"
                return f"allocatable still counts a {resource} device that is {fate}"
        return ""

    def api_reason(self, demand: Demand) -> str:
        """For a pod that asks by a limit. It would be rejected, or be started without its device."""
        through_dra = (name for name in demand if name in self.counts and self.counts[name].api == "DRA")
        return next(map(no_claim_reason, through_dra), "")

    def shortage_reason(self, demand: Demand, assumed: Demand = NOTHING) -> str:
        """It may end when a holder leaves. `assumed` is what other pods ask for that may be bound here."""
        for resource, wanted in demand.items():
            if resource not in self.counts or self.free(resource) - assumed.get(resource, 0) < wanted:
                return f"too few {resource} devices are free"
            for other in self.counts[resource].overlaps:
                # Which devices it takes is known only once the kubelet has admitted it.
                if other in self.arriving or other in assumed:
                    return f"a pod that is starting may take the {resource} devices through another pool"
                if other in demand and wanted + demand[other] > self._free_in_both(resource, other):
                    return f"too few devices are free for both {' and '.join(sorted((resource, other)))}"
        return ""

    def numa_reason(self, demand: Demand) -> str:
        """For a pod that needs a single NUMA node. It may end when a holder leaves."""
        return numa.refusal(demand, self.counts)

    def free(self, resource: str) -> int:
        """The healthy shares that no pod holds or is about to."""
        return max(0, self.counts[resource].free - self.arriving.get(resource, 0))

    def _free_in_both(self, first: str, second: str) -> int:
        """The most shares that two overlapping pools can give one pod. A device goes through only one of them."""
        if second not in self.counts:
            return self.free(first)
        common = self.counts[first].overlaps[second]
        # Where one device stands for several, as a card does for its partitions, a count tells nothing.
        common = common if self.counts[second].overlaps.get(first) == common else 0
        taken = min(self.counts[name].total - self.free(name) for name in (first, second))
        return self.free(first) + self.free(second) - max(0, common - taken)
