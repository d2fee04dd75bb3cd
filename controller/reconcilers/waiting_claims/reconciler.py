"""Records an Event on each such pod, or has it tried again. Slices and claims are watched only while there is one."""

from collections import Counter
from collections.abc import Iterator

from controller.cluster import Cluster
from controller.reconcilers.waiting_claims.requeue import Requeuer
from controller.reconcilers.waiting_claims.shortage import Supply
from controller.recorder import RECORD_AGAIN_SECONDS
from core.catalog.pools import Pool
from core.dra.names import class_name
from core.kube.cache import Caches
from core.kube.meta import find_condition, object_key
from core.kube.pods import PODS, Pod
from core.kube.resource_api import RESOURCE_CLAIMS, RESOURCE_SLICES, ResourceClaim
from core.names import DRA_DRIVER

# A pod that waits for a moment, as for its predecessor to end, needs no Event.
_COALESCE_SECONDS = 2.0

_Wish = tuple[str, tuple[str, ...]]
"""A DeviceClass, and selectors."""


def register(cluster: Cluster) -> None:
    WaitingClaimReconciler(cluster).caches.start(cluster.api)


class WaitingClaimReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue = cluster.queue("waiting-claims", self.reconcile)
        self._requeuer = Requeuer(cluster.api)
        self._supplies: dict[_Wish, Supply] = {}
        """Kept until a slice or a pool changes, since selectors are slow to evaluate."""
        self.caches = Caches()
        self._claims = self.caches.watch_on_demand(RESOURCE_CLAIMS, keep=_is_ours)
        self._slices = self.caches.watch_on_demand(RESOURCE_SLICES, fields=f"spec.driver={DRA_DRIVER}")
        self._claims.subscribe(self._enqueue)
        self._slices.subscribe(self._supply_changed)
        self.caches.subscribe_freshness(self._requeuer.start_over)
        self.caches.subscribe_freshness(self._enqueue)
        cluster.catalog.subscribe(self._supply_changed)
        cluster.pods.subscribe(lambda *pods: self._enqueue() if any(pod and _waits(pod) for pod in pods) else None)

    def reconcile(self, _: str = "") -> float | None:
        cluster, known = self._cluster, self._supplies
        pools = {class_name(pool.name): pool for pool in cluster.catalog.current.pools.values() if pool.spec.uses_dra}
        waiting = [pod for pod in cluster.pods.indexed("") if pools and _waits(pod)]
        for cache in (self._claims, self._slices):
            cache.want(bool(waiting))
        if not self.caches.fresh:
            return None
        allocated = (device for claim in self._claims.values() for device in claim.allocated)
        held = {(each.pool, each.device) for each in allocated if each.driver == DRA_DRIVER and not each.admin_access}
        wishes = [(pod, wish, count) for pod in waiting for wish, count in self._wishes(pod, pools).items()]
        for unwished in known.keys() - {wish for _, wish, _ in wishes}:
            del known[unwished]
        short = set()
        for pod, wish, count in wishes:
            name, expressions = wish
            if wish not in known:
                known[wish] = Supply(pools[name], expressions, self._slices.values())
            if shortage := known[wish].shortage(count, held):
                message = (
                    f"{shortage.message}. `devwarden why -n {pod.metadata.namespace} {pod.metadata.name}` has more"
                )
                subject = f"{wish} {shortage.kind}"
                cluster.events.record(PODS, pod, "WaitingForDevice", message, subject=subject, lasting=True)
                short.add(pod.metadata.uid)
        again = self._requeuer.run((pod, name) for pod, (name, _), _ in wishes if pod.metadata.uid not in short)
        return RECORD_AGAIN_SECONDS if again is None and short else again

    def _wishes(self, pod: Pod, pools: dict[str, Pool]) -> Counter[_Wish]:
        """Less the requests that have alternatives, or that take no device away."""
        wishes: Counter[_Wish] = Counter()
        for claim in self._unallocated(pod):
            for exact in (request.exactly for request in claim.spec.devices.requests):
                if exact and exact.device_class_name in pools and not exact.admin_access:
                    expressions = tuple(each.cel.expression for each in exact.selectors if each.cel)
                    wishes[exact.device_class_name, expressions] += exact.count
        return wishes

    def _unallocated(self, pod: Pod) -> Iterator[ResourceClaim]:
        claims = (self._claims.get(object_key(pod.metadata.namespace, name)) for name in pod.claim_names)
        return (claim for claim in claims if claim and not claim.status.allocation)

    def _supply_changed(self, *_: object) -> None:
        self._supplies = {}
        if self._cluster.device_classes.cache.wanted or self._slices.wanted:
            self._enqueue()

    def _enqueue(self, *_: object) -> None:
        self._queue.add(after=_COALESCE_SECONDS)


def _waits(pod: Pod) -> bool:
    if not pod.spec.resource_claims or pod.spec.node_name or pod.metadata.deletion_timestamp:
        return False
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return scheduled is not None and scheduled.reason in ("Unschedulable", "SchedulerError")


def _is_ours(claim: ResourceClaim) -> bool:
    classes = (each.device_class_name for request in claim.spec.devices.requests for each in request.alternatives)
    return any(name.endswith(f".{DRA_DRIVER}") for name in classes) or any(
        device.driver == DRA_DRIVER for device in claim.allocated
    )
