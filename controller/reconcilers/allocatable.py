"""Shows in a Node at once that a device has come or gone. The kubelet would take up to 10 s.

Pods would wait that long either way, since the extender refuses a node that counts a device too many. It writes once
for each change that a serving agent has just reported, and never from a report found in a list. The kubelet stays the
owner: its next update overwrites this with the same number.
"""

import time
from collections.abc import Iterable

from controller.cluster import Cluster
from core.apis.devicepool import DevicePool
from core.apis.nodedevices import NodeDevices, ResourceReport
from core.kube.nodes import NODES

# Covers a new agent's pod turning Ready. After that, the kubelet is about to speak for itself.
_FRESH_SECONDS = 5.0


def register(cluster: Cluster) -> None:
    if cluster.settings.raise_allocatable:
        AllocatableReconciler(cluster)


class AllocatableReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue = cluster.queue("allocatable", self.reconcile)
        self._changes: dict[str, dict[str, float]] = {}
        """By node and resource: when a change was reported."""
        self._external: set[str] = set()
        """The resources whose last pool was external. A report does not tell, and the pool may be gone."""
        cluster.catalog.device_pools.subscribe(self._pool_changed)
        cluster.reports.subscribe(self._report_changed)

    def reconcile(self, name: str) -> float | None:
        cluster, since = self._cluster, time.monotonic() - _FRESH_SECONDS
        if cluster.stale_report_reason(name) and any(at > since for at in list(self._changes.get(name, {}).values())):
            return 0.2
        changed = {resource for resource, at in list(self._changes.pop(name, {}).items()) if at > since}
        if not (report := cluster.reports.get(name)):
            return None
        pools = cluster.catalog.current.pools
        ours = [r for r in report.status.resources if r.resource in changed & pools.keys()]
        withdrawn = [resource for resource in changed - self._external if not report.resource(resource)]
        # Whatever the cached Node says: it may not show the write before this one yet.
        if status := node_status((r for r in ours if not pools[r.resource].spec.external), withdrawn):
            cluster.api.patch(NODES, name, {"status": status}, "status")
        return None

    def _pool_changed(self, _: DevicePool | None, pool: DevicePool | None) -> None:
        if pool:
            (self._external.add if pool.spec.external else self._external.discard)(pool.resource)

    def _report_changed(self, old: NodeDevices | None, new: NodeDevices | None) -> None:
        if not (old and new and self._cluster.reports.fresh):
            return
        changed = [each.resource for each in new.status.resources if has_changed(old.resource(each.resource), each)]
        for resource in (*changed, *withdrawn_resources(old, new)):
            self._changes.setdefault(new.metadata.name, {})[resource] = time.monotonic()
            self._queue.add(new.metadata.name)


def has_changed(old: ResourceReport | None, new: ResourceReport) -> bool:
    return _is_known(new) and _listed(new)[0] != (_listed(old)[0] if old else 0)


def withdrawn_resources(old: NodeDevices, new: NodeDevices) -> list[str]:
    """Those that the agent had listed to the kubelet, and whose pool is deleted or no longer selects the node."""
    return [each.resource for each in old.status.resources if _listed(each)[0] and not new.resource(each.resource)]


def node_status(reports: Iterable[ResourceReport], withdrawn: Iterable[str] = ()) -> dict[str, dict[str, str]]:
    listed = dict.fromkeys(withdrawn, (0, 0))
    listed |= {report.resource: _listed(report) for report in reports if _is_known(report)}
    if not listed:
        return {}
    return {
        "allocatable": {resource: str(healthy) for resource, (healthy, _) in listed.items()},
        "capacity": {resource: str(total) for resource, (_, total) in listed.items()},
    }


def _is_known(report: ResourceReport) -> bool:
    """A resource that the agent does not serve may be another plugin's."""
    return report.serving or report.api == "DRA"


def _listed(report: ResourceReport) -> tuple[int, int]:
    """The shares that the kubelet has through the device plugin API: the healthy ones, and all."""
    return (report.healthy, report.total) if report.serving and report.api != "DRA" else (0, 0)
