"""Turns each repair in place that an agent reports into an Event on the pod, and a count."""

import time
from functools import partial

from prometheus_client import Counter

from controller.allocations import allocations_on
from controller.cluster import Cluster
from controller.reconcilers.health_events import RECENT_SECONDS
from core.apis.nodedevices import NodeDevices, Repair
from core.kube.pods import PODS
from core.text.timestamps import unix_time

_REPAIRS = Counter("devwarden_repairs", "Pods that were repaired in place.", ["resource"])


def register(cluster: Cluster) -> None:
    queue = cluster.queue("repairs", partial(reconcile, cluster))

    def node_changed(node: str) -> None:
        if node in repaired:
            queue.add(node)

    def report_changed(old: NodeDevices | None, new: NodeDevices | None) -> None:
        devices = (device for each in new.status.resources for device in each.devices) if new else ()
        if new and any(holder.repaired for device in devices for holder in device.holders):
            repaired.add(new.metadata.name)
        elif old:
            repaired.discard(old.metadata.name)

    repaired: set[str] = set()
    # First, so that the set is up to date when `node_changed` hears of the same report.
    cluster.reports.subscribe(report_changed)
    cluster.subscribe_nodes(node_changed)


def reconcile(cluster: Cluster, node: str) -> None:
    for allocation in allocations_on(cluster, node):
        if (repair := allocation.holder.repaired) and _is_recent(repair):
            device = f"Device {allocation.device.id} ({allocation.resource}) on {node}"
            message = f"{device}: {repair.reason}. The container has started again with it, in the same pod"
            if cluster.events.record(
                PODS, allocation.pod, "DeviceRepaired", message, warning=False, occasion=repair.time
            ):
                _REPAIRS.labels(allocation.resource).inc()


def _is_recent(repair: Repair) -> bool:
    """A report keeps its last repair, and a new leader would write an Event that has expired a second time."""
    try:
        return time.time() < unix_time(repair.time) + RECENT_SECONDS
    except ValueError:
        return False
