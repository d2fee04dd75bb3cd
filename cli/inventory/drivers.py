"""The devices of other DRA drivers. No agent knows of them, so all that is said here comes from slices and claims."""

from cli.inventory.devices import DeviceRow, HolderRow
from cli.inventory.slices import Published
from cli.inventory.snapshot import Snapshot
from core.apis.nodedevices import Health
from core.kube.resource_api import ResourceClaim, SliceDevice
from core.names import DRA_DRIVER

_INCOMPLETE = "its driver has published only some of the pool's slices"


def other_drivers_devices(snapshot: Snapshot) -> list[DeviceRow]:
    """Without the claims every device would look free, so then there are none."""
    if snapshot.slices is None or snapshot.claims is None:
        return []
    listed = {each.key: each for found in snapshot.published.values() for each in found if each.driver != DRA_DRIVER}
    rows = [_published(each, snapshot) for each in listed.values()]
    nodes = {(each.spec.driver, each.spec.pool.name): each.spec.node_name for each in snapshot.slices}
    for driver, pool, name in snapshot.allocations.keys() - listed.keys():
        if driver != DRA_DRIVER:
            node = nodes.get((driver, pool), pool if pool in (snapshot.nodes or snapshot.reports) else "")
            gone = Published(driver, pool, node, SliceDevice(name))
            rows.append(_row(gone, "Missing", "its driver no longer publishes it", snapshot))
    return sorted(rows, key=lambda row: row.key)


def claim_holders(claim: ResourceClaim) -> list[HolderRow]:
    """A claim does not say which containers use it. One that no pod uses holds its devices all the same."""
    namespace, name = claim.metadata.namespace, claim.metadata.name
    return [
        HolderRow(namespace, pod, "", "", 1, "Holding", "", claim=name, unprepared=False, repaired="")
        for pod in [each.name for each in claim.pods] or [""]
    ]


def _published(found: Published, snapshot: Snapshot) -> DeviceRow:
    if found.taints:
        return _row(found, "Unhealthy", f"it has the taint {', '.join(found.taints)}", snapshot)
    return _row(found, "Healthy", "", snapshot)


def _row(found: Published, health: Health, reason: str, snapshot: Snapshot) -> DeviceRow:
    claims, device = snapshot.allocations.get(found.key, []), found.device
    attributes = {name: _text(attribute.value) for name, attribute in device.attributes.items()}
    return DeviceRow(
        id=found.id,
        node=found.node,
        pool=found.driver,
        resource=found.driver,
        api="DRA",
        external=True,
        health=health,
        withheld=False,
        unit="",
        reason=reason,
        since="",
        stale="" if found.complete else _INCOMPLETE,
        shares=1,
        used=int(bool(claims)),
        numa_node=None,
        attributes=attributes | {name: capacity.value for name, capacity in device.capacity.items()},
        paths=[],
        holders=[holder for claim in claims for holder in claim_holders(claim)],
    )


def _text(value: str | int | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
