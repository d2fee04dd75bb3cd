"""What scheduling needs to know of each node, worked out when it changes and not when it is asked."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping

from core.apis.nodedevices import NODE_DEVICES, ResourceCounts
from core.kube.cache import Caches
from core.kube.meta import Object, Struct, object_key
from core.kube.nodes import NODES
from core.kube.pods import PODS, Pod
from core.scheduling import eligibility
from core.scheduling.arrivals import arriving
from core.scheduling.fit import NodeState
from extender.assumed import AssumedPods
from extender.recovery import Recovery
from extender.rejections import Rejections

MAX_SCORE = 10

# The reports count the pods that run, which are nearly all. Failed ones tell of rejections.
_PENDING_OR_FAILED = "status.phase!=Running,status.phase!=Succeeded"


class _Holder(Struct, frozen=True, gc=False):
    namespace: str
    name: str

    @property
    def pod_key(self) -> str:
        return object_key(self.namespace, self.name)


class _Device(Struct, frozen=True, gc=False):
    holders: tuple[_Holder, ...] = ()


class _Resource(ResourceCounts, frozen=True):
    devices: tuple[_Device, ...] = ()


class _Status(Struct, frozen=True):
    boot_id: str = ""
    resources: tuple[_Resource, ...] = ()


class Report(Object, frozen=True):
    """A NodeDevices with only the holders of its devices, whose details are nearly all of its size."""

    status: _Status = _Status()


class Index:
    """Watch threads write under a lock. Readers need none, as they only look up single keys."""

    def __init__(self, caches: Caches) -> None:
        self.nodes = caches.watch(NODES)
        self.reports = caches.watch(NODE_DEVICES.read_as(Report))
        self.agents = eligibility.watch_agents(caches)
        self.pods = caches.watch(
            PODS, fields=_PENDING_OR_FAILED, keep=lambda pod: bool(pod.spec.demand), index=lambda p: p.spec.node_name
        )
        self.recovery = Recovery(caches)
        self.states: dict[str, NodeState] = {}
        self.avoided: set[str] = set()
        """The nodes with a PreferNoSchedule taint."""
        self.overlapping: set[str] = set()
        """The nodes where two pools offer one device."""
        self.rejections = Rejections()
        self._unbound: dict[str, Counter[str]] = {}
        self.assumed = AssumedPods(self._unbound.get)
        self._room: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._fullness: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._lock = threading.RLock()
        self.nodes.subscribe_keys(self._node_changed)
        self.reports.subscribe(self._report_changed)
        self.agents.subscribe(self._update_nodes_of)
        self.pods.subscribe(self._pod_changed)

    def room(self, resource: str) -> Mapping[str, int]:
        """The free shares on each node that would not be refused one of them."""
        return self._room.get(resource, {})

    def fullness(self, resource: str) -> Mapping[str, int]:
        """For the nodes that offer it, how much is taken: 0 only when nothing is, and MAX_SCORE at most."""
        return self._fullness.get(resource, {})

    def _node_changed(self, name: str) -> None:
        with self._lock:
            if (node := self.nodes.get(name)) and any(each.effect == "PreferNoSchedule" for each in node.spec.taints):
                self.avoided.add(name)
            else:
                self.avoided.discard(name)
            self._update(name)

    def _report_changed(self, old: Report | None, new: Report | None) -> None:
        name = (new or old or Report()).metadata.name
        with self._lock:
            # The controller's writes to a report say nothing of the agent.
            if not (old and new and old.status == new.status):
                self.rejections.reported(name)
                self._update(name)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        with self._lock:
            self.rejections.pod_changed(old, new)
            self._update_nodes_of(old, new)
        # Last, so that a pod that has just been bound is counted twice for a moment, and never not at all.
        waiting = new if new and not new.spec.node_name and not new.finished else None
        if waiting:
            self._unbound[waiting.metadata.uid] = waiting.spec.demand
        if old and not (waiting and waiting.metadata.uid == old.metadata.uid):
            self._unbound.pop(old.metadata.uid, None)

    def _update_nodes_of(self, old: Pod | None, new: Pod | None) -> None:
        for name in {pod.spec.node_name for pod in (old, new) if pod and pod.spec.node_name}:
            self._update(name)

    def _update(self, name: str) -> None:
        with self._lock:
            old, new = self.states.get(name), self._state(name)
            self._note_miscounts(name, old, new)
            if new:
                self.states[name] = new
            else:
                self.states.pop(name, None)
            for resource in {*(old.counts if old else ()), *(new.counts if new else ())}:
                self._tabulate(name, resource, new)

    def _tabulate(self, name: str, resource: str, state: NodeState | None) -> None:
        one, room, fullness = {resource: 1}, self._room[resource], self._fullness[resource]
        if not state or state.unavailable_reason(one) or state.api_reason(one):
            room.pop(name, None)
            fullness.pop(name, None)
            return
        free = state.free(resource)
        fullness[name] = MAX_SCORE - MAX_SCORE * free // state.counts[resource].healthy
        if state.shortage_reason(one) or self.rejections.recent(name, resource):
            room.pop(name, None)
        else:
            room[name] = free

    def _note_miscounts(self, name: str, old: NodeState | None, new: NodeState | None) -> None:
        if old and new and any(new.allocatable.get(each, 0) < amount for each, amount in old.allocatable.items()):
            self.assumed.allocatable_fell(name)
        if _overlaps(old) != _overlaps(new):
            self.overlapping ^= {name}
            self.assumed.set_overlapping(name, _overlaps(new))

    def _state(self, name: str) -> NodeState | None:
        if not (node := self.nodes.get(name)):
            return None
        status = (self.reports.get(name) or Report()).status
        on_their_way = arriving(status.resources, self.pods.indexed(name))
        return NodeState.of(node, status.boot_id, status.resources, self.agents.indexed(name), on_their_way)


def _overlaps(state: NodeState | None) -> bool:
    return state is not None and any(counts.overlaps for counts in state.counts.values())
