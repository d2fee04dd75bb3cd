"""The DeviceClasses of DRA pools, which also tell what the cluster can do. Nothing is watched without such a pool."""

from collections.abc import Callable

from core.catalog.pools import LiveCatalog, Pool
from core.dra.names import class_name
from core.kube.cache import Caches
from core.kube.resource_api import DEVICE_CLASSES
from core.names import PARTS_SELECTOR


class DeviceClasses:
    def __init__(self, catalog: LiveCatalog) -> None:
        self.caches = Caches()
        """Apart from the catalog's, so that trouble with DRA touches no other pool."""
        self.cache = self.caches.watch_on_demand(DEVICE_CLASSES, labels=PARTS_SELECTOR)
        catalog.subscribe(lambda: self.cache.want(_any_uses_dra(catalog)))

    @property
    def served(self) -> bool | None:
        """Whether the cluster has DRA. None until that is known, and while no pool uses it."""
        return self.cache.served if self.cache.wanted and self.cache.synced else None

    def maps(self, pool: Pool) -> bool:
        """Whether the scheduler makes a claim for the pool's resource by itself. If in doubt no, which always works."""
        found = self.cache.get(class_name(pool.name))
        return self.cache.fresh and found is not None and found.spec.extended_resource_name == pool.resource

    def subscribe(self, listener: Callable[[], None]) -> None:
        """Calls `listener` whenever one of the answers may have changed. It must not block."""
        self.cache.subscribe(lambda *_: listener())
        self.cache.subscribe_freshness(listener)


def _any_uses_dra(catalog: LiveCatalog) -> bool:
    """Reads the objects themselves: this runs on each change to one, when building the catalog would be too slow."""
    specs = (spec for pool in catalog.device_pools.values() for spec in (pool.spec, pool.status.last_good_spec))
    return any(spec and spec.uses_dra for spec in specs)
