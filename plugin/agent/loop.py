"""The agent's loop. Any change leads to the same stages: scan, evaluate, serve, report, and reconcile the host."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from core.apis.devicepool import KubeletApi
from core.catalog.pools import Pool
from core.kube.nodes import own_boot_id
from core.kube.workqueue import Queue
from plugin import metrics
from plugin.agent.alignment import Aligner
from plugin.agent.allocator import Allocator
from plugin.agent.api_change import DelayedApiChange
from plugin.agent.arrivals import awaited
from plugin.agent.dra_on_demand import DraOnDemand
from plugin.agent.interfaces import Allocations, FrontEnd
from plugin.agent.options import Options
from plugin.agent.readmission import for_readmission
from plugin.agent.removals import without_removed
from plugin.agent.repairs import Repairs
from plugin.agent.scanner import Scanner
from plugin.agent.state import VERSION, State, StateStore
from plugin.cluster.reporter import Reporter
from plugin.deviceplugin.allocations import PodResourcesAllocations
from plugin.deviceplugin.endpoints import Endpoints
from plugin.evaluation.evaluate import evaluate
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import FeatureContext
from plugin.features.runner import FeatureRunner
from plugin.host.clock import uptime
from plugin.kubelet.pod_resources import PodResourcesClient
from plugin.model.allocation import Allocation
from plugin.model.desired_state import ClusterView, DesiredState
from plugin.model.devices import Device
from plugin.model.holdings import AllocationState, combine
from plugin.model.offers import Listing

if TYPE_CHECKING:
    from plugin.cluster.client import ClusterClient

log = logging.getLogger(__name__)

# One plug is a burst of events.
_SETTLE_SECONDS = 0.01
# The queue's one other key. It shares the thread, so that no scan can overwrite it with older news.
_REMOVAL = "removal"
_RESCAN_SECONDS = 30.0
# No event tells that a file can be read again.
_RETRY_SECONDS = 1.0
_FIRST_SYNC_SECONDS = 5
_STOP_SECONDS = 5
_OVERDUE_SECONDS = 15
_STUCK_SECONDS = 4 * _RESCAN_SECONDS


class Agent:
    def __init__(self, options: Options, cluster: "ClusterClient | None") -> None:
        """Without a cluster, it serves the pools of `options` alone."""
        self._options, self._cluster, self._boot_id = options, cluster, own_boot_id()
        self._closed = False
        self._busy_since: float | None = None
        self._lock = threading.Lock()
        self._queue = Queue("judge", self._sync)  # The name is a metric's label.

        self._store = StateStore(options.state_dir, self._state)
        stored = self._store.load(self._boot_id)
        self._desired, self._api_change = stored.desired, DelayedApiChange()
        context = FeatureContext(
            options.root, options.host_root, options.state_dir, self._boot_id, options.allowed, self._wake
        )
        self._features = FeatureRunner(context, lambda: self._allocator.latest)
        self._scanner = Scanner(options.root, self._features.advise, self._wake, partial(self._queue.add, _REMOVAL))
        self._allocator: Allocator = Allocator(stored.memory, self._scanner.new_host, self._wake)
        self._reporter = Reporter(cluster)
        self._repairs = Repairs(
            self._allocator,
            self._scanner.new_host,
            self._wake,
            state_dir=options.state_dir,
            host_state_dir=options.host_state_dir,
            host_root=options.host_root,
            may_stop="repair" in options.allowed,
        )

        kubelet, pods = PodResourcesClient(options.pod_resources_socket), cluster.pods if cluster else None
        self._aligner = Aligner(kubelet, pods or (lambda: None))
        unclaimed = tuple(holding for holding in stored.holdings if not holding.claim)
        endpoints = Endpoints(
            options.plugin_directory, kubelet, self._allocate, self._kubelet_changed, self._repairs.gate
        )
        dra = DraOnDemand(options, cluster, self._allocator, self._wake, _used_dra(stored))
        self._front_ends: dict[KubeletApi, FrontEnd] = {"DevicePlugin": endpoints, "DRA": dra}
        self._allocations: list[Allocations] = [PodResourcesAllocations(kubelet, unclaimed, pods, self._wake), dra]
        self._held = AllocationState(stored.holdings)
        self._held_resources = stored.held_resources

    def start(self) -> None:
        if self._cluster:
            self._cluster.start(self._wake, self._pods_changed)
            self._cluster.wait(_FIRST_SYNC_SECONDS)
        for allocations in self._allocations:
            allocations.start()
        for worker in (self._queue, self._store, self._features):
            worker.start(lambda: not self._closed)
        self._wake()

    def close(self) -> None:
        """Leaves the host as it is: the next agent carries on from the state file."""
        self._closed = True
        if self._lock.acquire(timeout=_STOP_SECONDS):
            self._lock.release()
        self._reporter.close()
        for front_end in self._front_ends.values():
            front_end.close()
        self._store.save()
        self._scanner.close()

    @property
    def alive(self) -> bool:
        return self._busy_seconds < _STUCK_SECONDS

    @property
    def ready(self) -> bool:
        """A report counts while the agent's pod is Ready, so it must be this process's, and up to date."""
        reported = self._cluster.up_to_date if self._cluster else self._allocator.latest is not None
        return reported and not self._closed and self._busy_seconds < _OVERDUE_SECONDS

    def _sync(self, key: str) -> float | None:
        """Returns the seconds after which to run again, should nothing happen."""
        if key == _REMOVAL:
            self._withdraw_removed()
            return None
        self._busy_since = self._busy_since or time.monotonic()
        with self._lock:
            pools = self._options.pools
            view = self._cluster.view(pools) if self._cluster else ClusterView(DesiredState(pools), fresh=True)
            self._desired = desired = view.desired or self._desired
            again = self._run_stages(desired, view) if desired and not self._closed else _RESCAN_SECONDS
        self._busy_since = None
        return again

    def _withdraw_removed(self) -> None:
        with self._lock:
            latest, names = self._allocator.latest, self._scanner.removed
            if latest and not self._closed and (verdict := without_removed(*latest, names, self._scanner.new_host())):
                self._serve(latest[0].pools, verdict, self._held)

    @metrics.SCAN_SECONDS.time()
    def _run_stages(self, desired: DesiredState, view: ClusterView) -> float:
        desired = self._api_change.apply(desired, uptime())
        for allocations in self._allocations:
            allocations.follow(desired.pools)
        self._held = held = combine([allocations.current for allocations in self._allocations])
        memory = self._allocator.begin_evaluation()
        snapshot, advice = self._scanner.scan(desired, view, held)
        verdict = evaluate(memory, replace(snapshot, may_stop=self._repairs.may_stop))
        self._allocator.finish_evaluation(snapshot, verdict)
        self._repairs.update_links(snapshot)
        reasons = self._serve(desired.pools, verdict, held)
        # A kubelet that is away starts nothing, and on its return may reject a pod whose container has stopped.
        if not held.error:
            self._repairs.stop_containers(verdict)
        self._reporter.report(verdict, advice, reasons)
        self._store.save_soon()
        self._features.reconcile_soon()
        self._scanner.watch(snapshot)
        return _next_scan(snapshot, verdict.deadline, self._api_change.deadline)

    def _serve(self, pools: Sequence[Pool], verdict: Verdict, held: AllocationState) -> dict[str, str]:
        """Returns for each resource why the kubelet is not being served, which is empty if it is."""
        # A device may still be held under an earlier id, so the first list waits for the holders.
        served = [pool for pool in pools if held.initialized and not pool.spec.external]
        reasons, unread = dict.fromkeys(verdict.reports, held.error), held.error if self._cluster else ""
        pods = self._cluster.pods() if self._cluster else None
        wanted = awaited(verdict, (pods or {}).values(), uptime())
        for api, front_end in self._front_ends.items():
            listings = {pool.resource: self._listing(pool, verdict, wanted) for pool in served if pool.spec.api == api}
            lists = self._with_holders(listings, pools, held) if api == "DevicePlugin" else listings
            front_end.serve(lists, held.allocatable)
            reasons |= {resource: front_end.reason(resource) or unread for resource in listings}
        return reasons

    def _with_holders(
        self, listings: dict[str, Listing], pools: Sequence[Pool], held: AllocationState
    ) -> dict[str, Listing]:
        """With what a device plugin must list beyond its offers, for the sake of the pods that it has served."""
        return for_readmission(listings | self._kept_for_restarts(pools, held), held.unlisted, self._allocator.memory)

    def _kept_for_restarts(self, pools: Sequence[Pool], held: AllocationState) -> dict[str, Listing]:
        """An empty list for each held resource whose pool has gone or has changed to DRA.

        Without its plugin, a kubelet restarts no holder's container: at once if it asks first, else after five minutes.
        """
        grants = self._allocator.memory.grants
        linked = {resource for resource in grants if any(grant.linked for grant in grants[resource].values())}
        ours = self._held_resources | linked | {pool.resource for pool in pools if not pool.spec.external}
        ours -= {pool.resource for pool in pools if pool.spec.external}
        self._held_resources = ours & {each.resource for each in held.holdings if not each.claim}
        offered = {pool.resource for pool in pools if not pool.spec.uses_dra}
        return {resource: Listing({}) for resource in self._held_resources - offered if held.initialized}

    def _listing(self, pool: Pool, verdict: Verdict, wanted: set[str]) -> Listing:
        shortlist = partial(self._shortlist, pool.resource)
        # The DRA driver has no use for it, and would make its slices anew at each change.
        is_awaited = pool.resource in wanted and not pool.spec.uses_dra
        return Listing(verdict.offers[pool.resource], pool.spec.placement, shortlist, is_awaited)

    def _shortlist(self, resource: str, free: Mapping[str, Device], wanted: int) -> Mapping[str, Device]:
        free, latest = self._allocator.shortlist(resource, free, wanted), self._allocator.latest
        return self._aligner.narrow(resource, free, wanted, *latest) if latest else free

    @metrics.ALLOCATE_SECONDS.time()
    def _allocate(self, resource: str, shares: Sequence[str]) -> Allocation:
        allocation = self._repairs.allocate(resource, shares)
        self._store.save_soon()
        self._expect_holders()
        log.info("allocated", extra={"resource": resource, "shares": list(shares)})
        return allocation

    @property
    def _busy_seconds(self) -> float:
        """Counts on through runs that fail."""
        since = self._busy_since
        return 0 if since is None else time.monotonic() - since

    def _state(self) -> State:
        memory = self._allocator.memory
        return State(VERSION, self._boot_id, self._desired, self._held.holdings, memory, self._held_resources)

    def _wake(self) -> None:
        self._queue.add(after=_SETTLE_SECONDS)

    def _expect_holders(self) -> None:
        for allocations in self._allocations:
            allocations.expect_change()

    def _pods_changed(self) -> None:
        self._expect_holders()
        # A run that is under way has the pods as they were, and may be the one that begins a repair.
        if self._busy_since or self._repairs.follows_pods:
            self._wake()

    def _kubelet_changed(self) -> None:
        self._expect_holders()
        self._wake()


def _used_dra(stored: State) -> bool:
    pools = stored.desired.pools if stored.desired else ()
    return any(pool.spec.uses_dra for pool in pools) or any(holding.claim for holding in stored.holdings)


def _next_scan(snapshot: Snapshot, *deadlines: float | None) -> float:
    incomplete = any(snapshot.findings[pool.resource].failed for pool in snapshot.pools if not pool.spec.external)
    seconds = _RETRY_SECONDS if incomplete else _RESCAN_SECONDS
    return min([seconds, *(deadline - uptime() for deadline in deadlines if deadline)])
