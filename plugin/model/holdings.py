"""Who holds which share: the kubelet's record, joined with the pods that it speaks of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from core.kube.meta import Struct, object_key
from core.kube.pods import Pod

CPU = "cpu"
"""The resource under which the exclusive CPUs of the kubelet's static policy are held."""


class Holding(Struct, frozen=True, order=True):
    resource: str
    share: str
    namespace: str
    name: str
    container: str
    uid: str = ""
    virtual_machine: str = ""
    claim: str = ""
    """The UID of the ResourceClaim through which it is held. Empty for the device plugin API."""
    unprepared: bool = False
    """The claim has not been prepared since the node booted, so no container has the device's files."""

    @property
    def pod_key(self) -> str:
        return object_key(self.namespace, self.name)


Allocatable = dict[str, dict[str, int | None]]
"""By resource, the ids that the kubelet takes to be healthy, held or not, each with its NUMA node."""


@dataclass(frozen=True)
class AllocationState:
    holdings: tuple[Holding, ...] = ()
    allocatable: Allocatable = field(default_factory=dict)
    initialized: bool = False
    """The holders have been read once, or there is nowhere to read them."""
    error: str = "the kubelet's records have not been read yet"
    """While this is set, `holdings` is the last that was known and `allocatable` is empty."""
    unlisted: tuple[Holding, ...] = ()
    """The holdings of live pods that the kubelet does not list. It is away, or has yet to admit them again."""


def combine(states: Sequence[AllocationState]) -> AllocationState:
    """What is held through either API."""
    return AllocationState(
        tuple(holding for state in states for holding in state.holdings),
        {resource: ids for state in states for resource, ids in state.allocatable.items()},
        all(state.initialized for state in states),
        next((state.error for state in states if state.error), ""),
        tuple(holding for state in states for holding in state.unlisted),
    )


def join(listed: Iterable[Holding], pods: Mapping[str, Pod], known: Iterable[Holding]) -> tuple[Holding, ...]:
    """One holding for each pod that holds a share. A kubelet that has slipped may give one share to two.

    The kubelet names pods without UIDs, and a StatefulSet reuses names. So a UID is taken only from a
    pod whose start the kubelet had reported before `listed` was read: `pods` must be the older of the two.

    A kubelet that has just started lists nothing, but no live pod ever gives a device back. So what was
    `known` stays until its pod has gone, or the share has another holder.
    """
    holdings = {}
    for holding in listed:
        pod = pods.get(holding.pod_key)
        if pod and pod.finished:  # Listed until Kubernetes 1.34.
            continue
        if pod and pod.status.start_time:
            holding = replace(holding, uid=pod.metadata.uid, virtual_machine=pod.virtual_machine)
        holdings[holding.resource, holding.share, holding.pod_key] = holding
    taken = {key[:2] for key in holdings}
    for holding in known:
        pod = None if (holding.resource, holding.share) in taken else pods.get(holding.pod_key)
        if pod and pod.metadata.uid == holding.uid and not pod.finished:
            holdings[holding.resource, holding.share, holding.pod_key] = holding
    return tuple(sorted(holdings.values()))
