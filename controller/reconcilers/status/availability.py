"""Tells users without rights on the cluster what is free, in a ConfigMap, and why their pods wait, in Events."""

import logging
from collections.abc import Iterator

import msgspec

from controller.cluster import Cluster
from controller.reconcilers.status.inventory_cache import InventoryCache
from controller.recorder import RECORD_AGAIN_SECONDS
from core.apis.nodedevices import NodeDevices
from core.kube.errors import ApiError
from core.kube.meta import find_condition
from core.kube.pods import PODS, Pod
from core.kube.resource_api import NO_DEVICES_FOR_CLAIMS
from core.names import NAMESPACE, REFUSAL_PREFIX
from core.scheduling.availability import CONFIG_MAPS, FILE, KEY, NAME, Availability, availability
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.inventory import Inventory

log = logging.getLogger(__name__)

_COALESCE_SECONDS = 1.0


class AvailabilityReconciler:
    def __init__(self, cluster: Cluster, inventories: InventoryCache) -> None:
        self._cluster, self._inventories = cluster, inventories
        self._queue = cluster.queue("availability", self.reconcile)
        self._forbidden = False
        cluster.catalog.subscribe(self.enqueue)
        cluster.pods.subscribe(lambda _, pod: self.enqueue() if pod and _refusal(pod) else None)

    def enqueue(self) -> None:
        self._queue.add(after=_COALESCE_SECONDS)

    def reconcile(self, _: str = "") -> float | None:
        pools = self._count()
        waiting = [(pod, pool) for pod in self._cluster.pods.indexed("") for pool in _short_pools(pod, pools)]
        for pod, pool in waiting:
            self._tell(pod, pool)
        self._publish(list(pools.values()))
        return RECORD_AGAIN_SECONDS if waiting else None

    def _count(self) -> dict[str, Availability]:
        cluster = self._cluster
        nodes: dict[str, list[tuple[Inventory, NodeDevices, bool]]] = {}
        for report in sorted(cluster.reports.values(), key=lambda each: each.metadata.name):
            name = report.metadata.name
            node = cluster.nodes.get(name)
            closed = bool((node and unschedulable_reason(node)) or cluster.stale_report_reason(name))
            for row in self._inventories.of(name):
                nodes.setdefault(row.resource, []).append((row, report, closed))
        return {name: availability(pool, nodes.get(name, ())) for name, pool in cluster.catalog.current.pools.items()}

    def _tell(self, pod: Pod, pool: Availability) -> None:
        troubles = "; ".join(pool.troubles())
        message = f"The pod waits, and {troubles}. {pool.used} of its {pool.total} shares are in use"
        self._cluster.events.record(PODS, pod, "DevicesOutOfService", message, subject=troubles, lasting=True)

    def _publish(self, pools: list[Availability]) -> None:
        api, data = self._cluster.api, {FILE: msgspec.json.encode(pools).decode()}
        try:
            stored = api.get(CONFIG_MAPS, KEY)
            if (stored.data != data) if stored else pools:
                api.apply(CONFIG_MAPS, {"name": NAME, "namespace": NAMESPACE}, data=data)
        except ApiError as error:
            if error.code != 403:
                raise
            if not self._forbidden:  # Release 0.1's manifests, with a newer image.
                log.warning("cannot publish what is free: apply this release's manifests: %s", error)
            self._forbidden = True


def _refusal(pod: Pod) -> str:
    """The scheduler's last word on a pod that it could not place."""
    condition = None if pod.spec.node_name else find_condition(pod.status.conditions, "PodScheduled")
    return condition.message if condition and condition.reason == "Unschedulable" else ""


def _short_pools(pod: Pod, pools: dict[str, Availability]) -> Iterator[Availability]:
    """Those with devices out of service, unless the scheduler refused the pod for something else."""
    refusal = "" if pod.metadata.deletion_timestamp else _refusal(pod)
    for resource in pod.spec.demand + pod.claimed if refusal else ():
        about_devices = any(sign in refusal for sign in (resource, REFUSAL_PREFIX, NO_DEVICES_FOR_CLAIMS))
        if about_devices and (pool := pools.get(resource)) and any(pool.troubles()):
            yield pool
