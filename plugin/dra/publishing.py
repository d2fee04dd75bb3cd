"""Keeps this node's ResourceSlices as they should be. A kubelet deletes them whenever it starts."""

from collections.abc import Callable, Mapping

from core.dra.names import slice_name, slice_pool
from core.kube.cache import Caches
from core.kube.errors import ApiError
from core.kube.resource_api import (
    API_VERSION,
    RESOURCE_SLICES,
    ResourceSlice,
    ResourceSliceSpec,
    SliceDevice,
    SlicePool,
)
from core.kube.workqueue import Queue
from core.names import DRA_DRIVER
from plugin.dra.cluster import Cluster
from plugin.dra.slices import Pages

_PENDING = "its ResourceSlices have not been published yet"
_NO_API = f"this cluster has no {API_VERSION}: upgrade to Kubernetes 1.34, or set `api: DevicePlugin` in the pool"


class SlicePublisher:
    def __init__(self, cluster: Cluster, on_change: Callable[[], None]) -> None:
        self._cluster, self._on_change = cluster, on_change
        self._caches = Caches()
        own = f"spec.nodeName={cluster.node_name},spec.driver={DRA_DRIVER}"
        self._slices = self._caches.watch(RESOURCE_SLICES, fields=own, optional=True)
        self._wanted: Mapping[str, Pages] | None = None
        self._reasons: dict[str, str] = {}
        self._queue = Queue("slices", self._reconcile)
        self._slices.subscribe_keys(lambda _: self._queue.add())
        self._slices.subscribe_freshness(on_change)

    def start(self) -> None:
        self._caches.start(self._cluster.api)
        self._queue.start(lambda: self._caches.fresh)

    def close(self) -> None:
        """The slices stay for the next agent. If none comes, the kubelet deletes them."""
        self._wanted = None
        self._caches.stop()

    @property
    def obstacle(self) -> str:
        """Empty if the cluster is known to have DRA."""
        if not self._slices.synced:
            return "the agent has not been able to list ResourceSlices yet: if this lasts, see its log"
        return "" if self._slices.served else _NO_API

    def publish(self, wanted: Mapping[str, Pages]) -> None:
        """By resource. Returns at once."""
        if wanted != self._wanted:
            self._wanted = wanted
            self._queue.add()

    def reason(self, resource: str) -> str:
        return self._reasons.get(resource, _PENDING)

    def _reconcile(self, _: str) -> None:
        wanted, node, name = self._wanted, self._cluster.node, self._cluster.node_name
        if wanted is None or node is None:
            return
        present, kept = {each.metadata.name: each for each in self._slices.values()}, set()
        reasons, failure = dict.fromkeys(wanted, ""), None
        for resource, pages in wanted.items():
            pool = slice_pool(name, resource)
            names = [slice_name(name, resource, index) for index in range(len(pages))]
            kept.update(names)
            old = {key: each for key, each in present.items() if each.spec.pool.name == pool}
            try:
                for key, spec in changes(name, pool, dict(zip(names, pages, strict=True)), old).items():
                    self._write(key, spec, old.get(key), node.metadata.uid)
            except ApiError as error:
                # Only a refusal is news. The rest passes, or stops the report too.
                refused = error.code in (403, 422)
                reasons[resource] = f"cannot publish its ResourceSlices: {error}" if refused else self.reason(resource)
                failure = error
        if reasons != self._reasons:
            self._reasons = reasons
            self._on_change()
        for key in present.keys() - kept:
            self._cluster.api.delete(RESOURCE_SLICES, key)
        if failure:
            raise failure

    def _write(self, name: str, spec: ResourceSliceSpec, old: ResourceSlice | None, node_uid: str) -> None:
        if old:
            # The version makes it fail if the cache is behind, and the generation therefore wrong.
            body = {"metadata": {"resourceVersion": old.metadata.resource_version}}
            self._cluster.api.patch(
                RESOURCE_SLICES, name, body | {"spec": {"pool": spec.pool, "devices": spec.devices}}
            )
        else:
            owner = {"apiVersion": "v1", "kind": "Node", "name": spec.node_name, "uid": node_uid, "controller": True}
            metadata = {"name": name, "ownerReferences": [owner]}
            self._cluster.api.create(RESOURCE_SLICES, {"metadata": metadata, "spec": spec})


def changes(
    node: str, pool: str, pages: Mapping[str, tuple[SliceDevice, ...]], old: Mapping[str, ResourceSlice]
) -> dict[str, ResourceSliceSpec]:
    """The slices of one pool that must be written, by name.

    The scheduler fails on a name that is twice in a pool. So a change that takes several writes starts a new
    generation, which hides the slices that are still to be written.
    """

    def differing(generation: int) -> dict[str, ResourceSliceSpec]:
        header = SlicePool(pool, generation, len(pages))
        specs = {name: ResourceSliceSpec(DRA_DRIVER, header, node, devices) for name, devices in pages.items()}
        return {name: spec for name, spec in specs.items() if name not in old or old[name].spec != spec}

    latest = max((each.spec.pool.generation for each in old.values()), default=1)
    writes = differing(latest)
    # Slices that are missing or of an older generation are hidden already, so an update that was cut short goes on.
    visible = [name for name, each in old.items() if each.spec.pool.generation == latest]
    outdated = [name for name in visible if name in writes or name not in pages]
    return writes if not outdated or outdated == list(writes) == outdated[:1] else differing(latest + 1)
