"""Evicts the holders that their own node's agent has marked lost, or whose claim it cannot prepare.

When it does not evict one, it says why.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Counter

from controller.allocations import Allocation, allocations_on
from controller.attempts import attempt_each
from controller.cluster import Cluster
from controller.leader_gauge import LeaderGauge
from controller.reconcilers.eviction.evidence import is_current
from controller.reconcilers.eviction.objections import objections
from controller.reconcilers.eviction.rate_limit import RateLimiter
from controller.reconcilers.eviction.request import Outcome, evict, force
from controller.reconcilers.eviction.unprepared import UnpreparedHolders
from controller.reconcilers.eviction.virtual_machines import VmState, vm_state
from controller.reconcilers.eviction.volumes import local_claims
from controller.recorder import RECORD_AGAIN_SECONDS
from controller.serial_index import SerialIndex
from core.catalog.pools import Pool
from core.kube.pods import PODS, Pod
from core.text.quantities import seconds

_RETRY_SECONDS = 3.0
_BEHIND_SECONDS = 0.5
# No watch tells this reconciler that a VM's runStrategy has changed.
_VM_SECONDS = 30.0

_EVICTIONS = Counter("devwarden_evictions", "What became of holders that lost a device.", ["resource", "result"])
_LOST = LeaderGauge("devwarden_lost_holders", "Pods that are still running without their device.", ["resource"])


@dataclass(frozen=True)
class Candidate:
    pod: Pod
    pool: Pool
    cause: str
    occasion: str
    unprepared: bool = False
    reason: str = "DeviceLost"
    """For the Event that tells what became of it."""


def register(cluster: Cluster) -> None:
    EvictionReconciler(cluster)


class EvictionReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue = cluster.queue("evictions", self.reconcile)
        self._limiter = RateLimiter(cluster.settings.evictions_per_minute)
        self._serials = SerialIndex(cluster, self._requeue_affected)
        self._unprepared = UnpreparedHolders(cluster)
        self._affected_nodes: set[str] = set()
        """Nodes with a holder that is lost, at risk or unprepared."""
        self._lost: dict[str, dict[tuple[str, str], float]] = {}
        """By node, then resource and pod UID: when this process first saw the loss."""
        cluster.subscribe_nodes(self._queue.add)
        cluster.subscribe_bound_pods(self._queue.add)
        cluster.catalog.subscribe(self._requeue_affected)

    def reconcile(self, node: str) -> float | None:
        allocations = list(allocations_on(self._cluster, node))
        self._unprepared.track(node, allocations)
        # Before the candidates, so that no wait can end unseen between the two.
        waits = [self._seconds_left(each) for each in allocations if each.holder.unprepared]
        candidates = list(self.candidates(node))
        self._track_lost(node, candidates)
        to_evict: dict[str, Candidate] = {}
        dry_run = self._cluster.settings.dry_run
        for candidate in candidates:
            pod, state = candidate.pod, "waiting" if candidate.unprepared else "running"
            if vm := self._vm_state(candidate):
                waits.append(_VM_SECONDS)
            against = objections(pod, candidate.pool, dry_run=dry_run, unprepared=candidate.unprepared, vm=vm)
            if text := "; ".join(against):
                self._record_event(candidate, "reported", candidate.reason, f"The pod is left {state}: {text}")
                waits.append(RECORD_AGAIN_SECONDS)
            else:
                to_evict.setdefault(candidate.pod.metadata.uid, candidate)
        return min(filter(None, [*waits, *attempt_each(to_evict.values(), self._evict)]), default=None)

    def candidates(self, node: str) -> Iterator[Candidate]:
        self._affected_nodes.discard(node)
        for allocation in allocations_on(self._cluster, node):
            pod, holder = allocation.pod, allocation.holder
            pool = self._cluster.catalog.current.pools.get(allocation.resource)
            if not (pool and (holder.lost or holder.at_risk or holder.unprepared)) or pod.metadata.deletion_timestamp:
                continue
            self._affected_nodes.add(node)
            device = f"Device {allocation.device.id} ({allocation.resource}) on {node}"
            since = allocation.device.since
            if lost := holder.lost:
                yield Candidate(pod, pool, f"{device} is lost: {lost.reason}", lost.since, holder.unprepared)
            elif holder.at_risk:
                if destination := self._serials.moved_to(allocation.resource, allocation.device, node):
                    yield Candidate(pod, pool, f"{device} has moved to {destination}", since, holder.unprepared)
            elif self._seconds_left(allocation) == 0:
                # The pod's owner reads this, and the other pod may be another team's.
                reason = allocation.device.reason
                reason = "another pod still has it" if reason.startswith("withheld: ") else reason
                cause = f"{device} has not been prepared: {reason or 'the kubelet says why'}"
                yield Candidate(pod, pool, cause, since, unprepared=True, reason="DeviceNotPrepared")

    def _vm_state(self, candidate: Candidate) -> VmState | None:
        may_go = candidate.pod.virtual_machine and candidate.pool.spec.on_loss.virtual_machines == "Evict"
        return vm_state(self._cluster.api, candidate.pod) if may_go else None

    def _seconds_left(self, allocation: Allocation) -> float | None:
        pool = self._cluster.catalog.current.pools.get(allocation.resource)
        return self._unprepared.seconds_left(allocation, pool) if pool else None

    def _evict(self, candidate: Candidate) -> float | None:
        """Returns the seconds after which to try again."""
        api, pod, now = self._cluster.api, candidate.pod, time.monotonic()
        if wait := self._limiter.wait(now):
            self._record_event(candidate, "delayed", "EvictionDelayed", "The eviction waits for --evictions-per-minute")
            return wait
        if not self._still_applies(candidate):
            return _BEHIND_SECONDS
        outcome, refusal = evict(api, pod)
        if outcome is Outcome.GONE:
            # A conflict over anything but the UID reads the same. A pod that has gone is no candidate next time.
            return _RETRY_SECONDS
        if outcome is Outcome.EVICTED:
            self._limiter.take(now)
            self._record_event(candidate, "evicted", candidate.reason, f"Evicted the pod{self._local_volume_note(pod)}")
            return None
        force_after = candidate.pool.spec.on_loss.force_after
        lost_since = self._lost[pod.spec.node_name][candidate.pool.resource, pod.metadata.uid]
        overdue = force_after is not None and now >= lost_since + seconds(force_after)
        # Only the instance tells a migration that is under way from an evacuation that never begins one.
        vm = self._vm_state(candidate)
        if (vm and vm.migrating) or (outcome is Outcome.MIGRATING and not overdue):
            self._record_event(candidate, "migrating", "DeviceLost", "KubeVirt is moving the VM")
            return _RETRY_SECONDS
        if not overdue:
            ending = f"until {force_after} have passed" if force_after else "for ever, unless onLoss.forceAfter is set"
            self._record_event(candidate, "blocked", "EvictionBlocked", f"The eviction is retried {ending}: {refusal}")
            return _RETRY_SECONDS
        if force(api, pod, candidate.cause, time.time()):
            self._limiter.take(now)
            self._record_event(
                candidate,
                "forced",
                candidate.reason,
                f"Deleted the pod after {force_after}{self._local_volume_note(pod)}",
            )
        return None

    def _still_applies(self, candidate: Candidate) -> bool:
        """A round over slow requests can outlast the lease, and the facts that it began with."""
        cluster, pod = self._cluster, candidate.pod
        current = is_current(cluster, pod, candidate.pool)
        return current and candidate in list(self.candidates(pod.spec.node_name)) and cluster.may_act()

    def _local_volume_note(self, pod: Pod) -> str:
        claims = ", ".join(local_claims(self._cluster.api, pod))
        return claims and f". Its replacement cannot follow the device to another node: the volume {claims} is local"

    def _record_event(self, candidate: Candidate, result: str, reason: str, outcome: str) -> None:
        message = f"{candidate.cause}. {outcome}"
        if self._cluster.events.record(PODS, candidate.pod, reason, message, occasion=candidate.occasion, lasting=True):
            _EVICTIONS.labels(candidate.pool.resource, result).inc()

    def _track_lost(self, node: str, candidates: list[Candidate]) -> None:
        before, now = self._lost.pop(node, {}), time.monotonic()
        keys = {(candidate.pool.resource, candidate.pod.metadata.uid) for candidate in candidates}
        for resource, uid in keys ^ before.keys():
            _LOST.labels(resource).inc(1 if (resource, uid) in keys else -1)
        if keys:
            self._lost[node] = {key: before.get(key, now) for key in keys}

    def _requeue_affected(self) -> None:
        for node in list(self._affected_nodes):
            self._queue.add(node)
