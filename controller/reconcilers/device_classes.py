"""Keeps a DeviceClass for each DRA pool. A claim that is allocated needs its class no more, so removing one is safe."""

from collections.abc import Iterable

from controller.attempts import attempt_each
from controller.cluster import Cluster
from controller.ownership import owned_by, owner_reference
from core.apis.devicepool import DEVICE_POOLS, DevicePool
from core.dra.names import class_name, class_selector
from core.kube.errors import ApiError
from core.kube.resource_api import DEVICE_CLASSES, CelSelector, DeviceClass, DeviceClassSpec, DeviceSelector
from core.names import PARTS_SELECTOR

# Nothing announces that an upgrade has brought the API.
_ABSENT_RETRY_SECONDS = 5.0


def register(cluster: Cluster) -> None:
    reconciler = DeviceClassReconciler(cluster)
    queue = cluster.queue("device-classes", reconciler.reconcile)
    cluster.catalog.subscribe(queue.add)
    cluster.device_classes.subscribe(queue.add)
    cluster.device_classes.caches.start(cluster.api)


class DeviceClassReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._cache = cluster.device_classes.cache
        self._cleared = False
        """No class is left from the time when a pool last used DRA."""
        self._unmapped: set[str] = set()
        """The classes whose `extendedResourceName` the API server has dropped, since it lacks that feature."""
        # It may come back as a newer release.
        self._cache.subscribe_freshness(self._unmapped.clear)

    def reconcile(self, _: str = "") -> float | None:
        catalog = self._cluster.catalog
        names = (pool.name for pool in catalog.current.pools.values() if pool.spec.uses_dra)
        wanted = {class_name(name): pool for name in names if (pool := catalog.device_pools.get(name))}
        if not wanted:
            self._clear()
            return None
        self._cleared = False
        if not (self._cache.fresh and self._cluster.device_classes.served):
            return _ABSENT_RETRY_SECONDS
        self._delete(found for found in self._cache.values() if found.metadata.name not in wanted)
        attempt_each(wanted.items(), lambda each: self._keep(*each))
        return None

    def _keep(self, name: str, pool: DevicePool) -> None:
        api, found = self._cluster.api, self._cache.get(name)
        spec = DeviceClassSpec((DeviceSelector(CelSelector(class_selector(pool.metadata.name))),), pool.resource)
        if found and found.spec.selectors == spec.selectors and found.metadata.controller == owner_reference(pool):
            mapped = found.spec.extended_resource_name
            if mapped == pool.resource or (not mapped and found.metadata.uid in self._unmapped):
                return
        body = {"metadata": {"name": name, **owned_by(pool)}, "spec": spec}
        try:
            stored = api.patch(DEVICE_CLASSES, name, body) if found else self._create(name, body)
        except ApiError as error:
            if error.code in (400, 403, 422):
                message = f"No pod can get the pool's devices without the DeviceClass {name}: {error}"
                self._cluster.events.record(DEVICE_POOLS, pool, "DeviceClassRefused", message)
            raise
        if not stored.spec.extended_resource_name:
            self._unmapped.add(stored.metadata.uid)

    def _create(self, name: str, body: dict[str, object]) -> DeviceClass:
        try:
            return self._cluster.api.create(DEVICE_CLASSES, body)
        except ApiError as error:
            if error.code != 409:
                raise
            # It has lost its label, and so is not in the cache.
            return self._cluster.api.patch(DEVICE_CLASSES, name, body)

    def _clear(self) -> None:
        """With one list, since nothing is watched now. The last pool may have changed while no controller ran."""
        if self._cleared:
            return
        try:
            left = self._cluster.api.list(DEVICE_CLASSES, labels=PARTS_SELECTOR)
        except ApiError as error:
            # A cluster without DRA, or release 0.1's manifests with a newer image.
            if error.code not in (403, 404):
                raise
            left = []
        self._delete(left)
        self._cleared = True

    def _delete(self, classes: Iterable[DeviceClass]) -> None:
        """Only those that a pool owns: the label alone may have come with a copy that someone has made."""
        ours = [
            each.metadata
            for each in classes
            if (owner := each.metadata.controller) and each.metadata.name == class_name(owner.name)
        ]
        attempt_each(ours, lambda metadata: self._cluster.api.delete(DEVICE_CLASSES, metadata.name, uid=metadata.uid))
