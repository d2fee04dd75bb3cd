"""Wakes a pod that the extender refused once some node would take it.

The scheduler hears nothing of NodeDevices and would wait five minutes. A changed annotation makes it try again.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from controller.attempts import attempt_each
from controller.cluster import Cluster
from controller.nudges import nudge
from core.apis.nodedevices import NodeDevices
from core.kube.meta import find_condition
from core.kube.nodes import Node
from core.kube.pods import Pod
from core.names import REFUSAL_PREFIX
from core.scheduling import numa
from core.scheduling.arrivals import arriving
from core.scheduling.fit import BEING_PLACED, JUST_DELETED, JUST_REJECTED, NodeState, counted_demand

_COALESCE_SECONDS = 0.05
# The scheduler may see a wake-up before its extender sees the cause end, so each is repeated.
_WAKE_AFTER_SECONDS = (0.0, 1.0, 8.0)
# Nothing tells when these end, so a pod that shows one is woken again and again, less often as it goes on.
_PASSING_REASONS = (BEING_PLACED, JUST_DELETED, JUST_REJECTED)
_REPEAT_SECONDS = (1.0, 60.0)


@dataclass
class _PendingPod:
    message: str = ""
    since: float = 0
    """When it last got a new message or a new feasible node."""
    feasible_nodes: frozenset[str] = frozenset()
    wake_at: list[float] = field(default_factory=list)

    def update(self, message: str, feasible_nodes: frozenset[str], now: float) -> None:
        if feasible_nodes - (self.feasible_nodes if self.message == message else frozenset()):
            self.since, self.wake_at = now, [now + delay for delay in _WAKE_AFTER_SECONDS]
        self.message, self.feasible_nodes = message, feasible_nodes

    def woken(self, now: float) -> None:
        self.wake_at = [moment for moment in self.wake_at if moment > now]
        if self.feasible_nodes and any(reason in self.message for reason in _PASSING_REASONS):
            shortest, longest = _REPEAT_SECONDS
            self.wake_at = [now + min(longest, max(shortest, (now - self.since) / 4))]


def register(cluster: Cluster) -> None:
    PendingPodReconciler(cluster)


class PendingPodReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pending_pods: dict[str, _PendingPod] = {}
        self._queue = cluster.queue("retries", self.reconcile)
        cluster.subscribe_nodes(lambda _: self._enqueue())
        cluster.subscribe_bound_pods(lambda _: self._enqueue())
        cluster.catalog.subscribe(self._enqueue)
        cluster.pods.subscribe(lambda _, pod: self._enqueue() if pod and refusal_message(pod) else None)

    def reconcile(self, _: str) -> float | None:
        now, pending_pods, due = time.monotonic(), {}, []
        by_demand: dict[frozenset[tuple[str, int]], frozenset[str]] = {}
        for pod in self._cluster.pods.indexed(""):
            if not (message := refusal_message(pod)):
                continue
            demand = counted_demand(pod.spec, self._cluster.catalog.current)
            if (key := frozenset(demand.items())) not in by_demand:
                by_demand[key] = self.feasible_nodes(demand)
            pending = pending_pods[pod.metadata.uid] = self._pending_pods.get(pod.metadata.uid) or _PendingPod()
            pending.update(message, by_demand[key], now)
            if pending.wake_at and pending.wake_at[0] <= now:
                due.append(pod)
        self._pending_pods = pending_pods
        attempt_each(due, partial(self._wake, now=now))
        return min((pending.wake_at[0] - now for pending in pending_pods.values() if pending.wake_at), default=None)

    def _enqueue(self) -> None:
        self._queue.add(after=_COALESCE_SECONDS)

    def feasible_nodes(self, demand: Mapping[str, int]) -> frozenset[str]:
        """The nodes that the extender would pass."""
        catalog = self._cluster.catalog.current
        pooled = catalog.pooled(demand)
        single = numa.needs_single_node(pooled, catalog)
        states = ((node.metadata.name, self._state(node)) for node in self._cluster.nodes.values())
        return frozenset(
            name
            for name, state in states
            if not (state.api_reason(pooled) or state.refusal(pooled, single_numa_node=single))
        )

    def _state(self, node: Node) -> NodeState:
        name = node.metadata.name
        status = (self._cluster.reports.get(name) or NodeDevices()).status
        on_their_way = arriving(status.resources, self._cluster.pods.indexed(name))
        return NodeState.of(node, status.boot_id, status.resources, self._cluster.agents.indexed(name), on_their_way)

    def _wake(self, pod: Pod, now: float) -> None:
        nudge(self._cluster.api, pod)
        self._pending_pods[pod.metadata.uid].woken(now)


def refusal_message(pod: Pod) -> str:
    """The scheduler's last word on a waiting pod, if the extender had a part in it."""
    condition = find_condition(pod.status.conditions, "PodScheduled")
    waiting = not pod.spec.node_name and not pod.metadata.deletion_timestamp
    return condition.message if waiting and condition and REFUSAL_PREFIX in condition.message else ""
