"""Remembers which pools have just been deleted.

The agents withdraw such a pool from their kubelets at once, while each Node goes on counting its devices. The extender
checks only the resources of pools, so it would pass a pod that is sure to be rejected, and then each replacement.
"""

import time
from collections.abc import Iterable

from core.apis.devicepool import DevicePool
from core.catalog.pools import LiveCatalog

# The kubelet's status period of 10 s, and time for an agent to hear of the deletion.
_REMEMBERED_SECONDS = 15


class DeletedPools:
    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog = catalog
        self._until: dict[str, float] = {}
        """By resource."""
        catalog.device_pools.subscribe(self._pool_changed)

    def any_of(self, resources: Iterable[str]) -> bool:
        recent = (name for name in resources if self._until.get(name, 0) > time.monotonic())
        return any(name not in self._catalog.current.pools for name in recent)

    def _pool_changed(self, old: DevicePool | None, new: DevicePool | None) -> None:
        # Another plugin goes on serving an external pool's resource.
        if old and not new and not old.spec.external:
            now = time.monotonic()
            recent = {resource: until for resource, until in self._until.items() if until > now}
            self._until = recent | {old.resource: now + _REMEMBERED_SECONDS}
