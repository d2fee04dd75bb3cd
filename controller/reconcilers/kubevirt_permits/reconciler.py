"""Keeps the pools in KubeVirt's `permittedHostDevices` if asked to, and warns where it works against one."""

from controller.cluster import Cluster
from controller.reconcilers.kubevirt_permits.permits import permitted
from controller.reconcilers.kubevirt_permits.warnings import left_to_the_operator, pool_warnings
from core.apis.devicepool import DEVICE_POOLS
from core.kube.cache import Caches
from core.kube.kubevirt import CLOSED_ANNOTATION, INSTALLATIONS, PERMITTED_ANNOTATION, Installation


def register(cluster: Cluster) -> None:
    permits = PermittedDevicesReconciler(cluster)
    queue = cluster.queue("permits", permits.reconcile)
    permits.installations.subscribe(lambda *_: queue.add())
    permits.caches.subscribe_freshness(queue.add)
    cluster.catalog.subscribe(queue.add)
    permits.caches.start(cluster.api)


class PermittedDevicesReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.caches = Caches()
        """Apart from the cluster's, so that trouble with KubeVirt holds up no other reconciler."""
        self.installations = self.caches.watch(INSTALLATIONS, optional=True)

    def reconcile(self, _: str = "") -> None:
        if not self.caches.fresh:
            return
        catalog = self._cluster.catalog
        for installation in self.installations.values():
            asked = self._cluster.settings.permit_host_devices and not installation.metadata.deletion_timestamp
            if asked and not installation.hyperconverged:
                installation = self._permit(installation)
            warnings = pool_warnings(installation, catalog.current, self._cluster.reports.values())
            if asked and installation.hyperconverged:
                warnings += left_to_the_operator(installation, catalog.current)
            for warning in warnings:
                if device_pool := catalog.device_pools.get(warning.pool.name):
                    self._cluster.events.record(DEVICE_POOLS, device_pool, warning.reason, warning.message)

    def _permit(self, installation: Installation) -> Installation:
        metadata, present = installation.metadata, installation.spec.configuration.permitted_host_devices
        added = set(filter(None, metadata.annotations.get(PERMITTED_ANNOTATION, "").split(",")))
        removes_vgpus = installation.spec.configuration.removes_vgpus
        wanted, ours = permitted(present, added, self._cluster.catalog.current, removes_vgpus=removes_vgpus)
        if (wanted, ours) == (present, added):
            return installation
        # An empty object permits nothing, and an absent one everything. The last entry's removal must not swap them.
        unschedulable = CLOSED_ANNOTATION in metadata.annotations or (present is not None and not any(present.values()))
        if unschedulable and wanted is None and present:
            wanted = dict.fromkeys(present)
        annotations = {
            PERMITTED_ANNOTATION: ",".join(sorted(ours)) or None,
            CLOSED_ANNOTATION: "true" if unschedulable and ours else None,
        }
        patch = {
            # A merge patch replaces whole lists, so it must not land on a newer version.
            "metadata": {"resourceVersion": metadata.resource_version, "annotations": annotations},
            "spec": {"configuration": {"permittedHostDevices": wanted}},
        }
        return self._cluster.api.patch(INSTALLATIONS, metadata.key, patch)
