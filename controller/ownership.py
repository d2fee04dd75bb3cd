"""Marks the objects that the controller makes for a pool."""

from core.apis.devicepool import DEVICE_POOLS, DevicePool
from core.kube.meta import OwnerReference
from core.names import PARTS_SELECTOR


def owned_by(pool: DevicePool) -> dict[str, object]:
    """Metadata with the label by which it is watched. The cluster deletes it with its pool, controller or not."""
    label, _, value = PARTS_SELECTOR.partition("=")
    return {"labels": {label: value}, "ownerReferences": [owner_reference(pool)]}


def owner_reference(pool: DevicePool) -> OwnerReference:
    metadata = pool.metadata
    return OwnerReference(DEVICE_POOLS.api_version, DEVICE_POOLS.name, metadata.name, metadata.uid, controller=True)
