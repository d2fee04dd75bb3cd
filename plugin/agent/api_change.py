"""Puts off a pool's change to DRA until the pods that were sent here without a claim have arrived.

The extender stops sending them at once. But one that it has just passed is still on its way, and the kubelet would
reject it for good if the device plugin had withdrawn the pool.
"""

from msgspec.structs import replace

from core.catalog.pools import Pool
from plugin.model.desired_state import DesiredState

SECONDS = 2.0


class DelayedApiChange:
    def __init__(self) -> None:
        self._pools: dict[str, Pool] = {}
        self._until: dict[str, float] = {}

    def apply(self, desired: DesiredState, now: float) -> DesiredState:
        """With each pool that has only just changed to DRA as it was before."""
        changing = (pool.resource for pool in desired.pools if pool.spec.uses_dra and self._is_plugins(pool.resource))
        ends = {resource: self._until.get(resource, now + SECONDS) for resource in changing}
        self._until = {resource: end for resource, end in ends.items() if end > now}
        self._pools = {
            pool.resource: self._pools[pool.resource] if pool.resource in self._until else pool
            for pool in desired.pools
        }
        return replace(desired, pools=tuple(self._pools.values())) if self._until else desired

    @property
    def deadline(self) -> float | None:
        """When the next change is due."""
        return min(self._until.values(), default=None)

    def _is_plugins(self, resource: str) -> bool:
        spec = self._pools[resource].spec if resource in self._pools else None
        return spec is not None and not (spec.uses_dra or spec.external)
