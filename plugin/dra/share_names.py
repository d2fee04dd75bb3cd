"""Finds the share that a claim means. Its names for pool and device may be digests, which cannot be reversed."""

from collections.abc import Iterable

from msgspec.structs import replace

from core.dra.names import device_name, slice_pool
from plugin.dra.claims import Share


class ShareNames:
    """Forgets none, since a claim may arrive after its device has left."""

    def __init__(self, node: str) -> None:
        self._node = node
        self._pools: dict[str, tuple[str, dict[str, str]]] = {}
        """By a pool's name in slices: its resource, and its shares by device name."""

    def learn(self, resource: str, shares: Iterable[str]) -> None:
        _, known = self._pools.setdefault(slice_pool(self._node, resource), (resource, {}))
        known.update({device_name(share): share for share in set(shares).difference(known.values())})

    def identify(self, share: Share) -> Share:
        resource, known = self._pools.get(share.pool, (share.resource, {}))
        return replace(share, resource=resource, id=known.get(share.device, share.id))
