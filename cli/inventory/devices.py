"""Each device with its holders. These structs are the JSON of `devwarden devices`, so every field is always written."""

from collections.abc import Iterable
from typing import Literal

from cli.inventory.snapshot import Snapshot
from core.apis import quarantines
from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import DeviceReport, Health, Holder, ResourceReport
from core.kube.meta import Struct

# Stands in a table for the empty node of another driver's device that is on the network.
SEVERAL_NODES = "(several)"


class HolderRow(Struct, frozen=True):
    namespace: str
    pod: str
    container: str
    virtual_machine: str
    shares: int
    state: Literal["Holding", "AtRisk", "Lost"]
    reason: str
    claim: str
    """The ResourceClaim through which another driver's device is held."""
    unprepared: bool
    """Its claim is allocated, and the kubelet has yet to have it prepared."""
    repaired: str
    """When its container was last started again with the device's new files."""

    def __str__(self) -> str:
        kind = "VM" if self.virtual_machine else "" if self.pod else "claim"
        trouble = {"AtRisk": "at risk", "Lost": "lost"}.get(self.state, "starting" if self.unprepared else "")
        note = ", ".join(filter(None, (kind, trouble)))
        return f"{self.namespace}/{self.virtual_machine or self.pod or self.claim}" + (note and f" ({note})")


class PathRow(Struct, frozen=True):
    host: str
    container: str
    mode: str
    owner: str


class DeviceRow(Struct, frozen=True):
    id: str
    node: str
    pool: str
    resource: str
    """For another DRA driver's device, this and `pool` are the driver's name."""
    api: KubeletApi
    external: bool
    health: Health
    withheld: bool
    """It works, and is held through another pool."""
    unit: str
    """Set if another pool offers it too. A node's entries with the same value are one device."""
    reason: str
    since: str
    stale: str
    """Why all this may be out of date."""
    shares: int
    used: int
    numa_node: int | None
    attributes: dict[str, str]
    paths: list[PathRow]
    holders: list[HolderRow]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.node, self.resource, self.id


def list_devices(snapshot: Snapshot, nodes: Iterable[str]) -> list[DeviceRow]:
    """Those that the agents report."""
    rows: list[DeviceRow] = []
    for node in nodes:
        stale = snapshot.stale_report_reason(node)
        for report in snapshot.reports[node].status.resources:
            pool = snapshot.catalog.find(report.resource)
            rows += (_row(node, report, device, stale, bool(pool and pool.spec.external)) for device in report.devices)
    return rows


def absent_devices(snapshot: Snapshot, nodes: Iterable[str]) -> list[DeviceRow]:
    """Those that are quarantined and have left their node, which no agent reports."""
    rows = []
    for node in nodes:
        for key, quarantine in quarantines.absent(snapshot.reports[node]).items():
            pool = snapshot.catalog.find(quarantine.resource)
            report = ResourceReport(quarantine.resource, *((pool.name, pool.spec.api) if pool else ()))
            reason = f"{quarantine.reason or 'no reason was given'} (it is not on the node now)"
            device = DeviceReport(key, "Quarantined", reason, shares=0)
            rows.append(_row(node, report, device, snapshot.stale_report_reason(node), external=False))
    return rows


def _row(node: str, report: ResourceReport, device: DeviceReport, stale: str, external: bool) -> DeviceRow:
    used = sum(holder.shares for holder in device.holders)
    return DeviceRow(
        id=device.id,
        node=node,
        pool=report.pool,
        resource=report.resource,
        api=report.api,
        external=external,
        health=device.health,
        withheld=device.withheld,
        unit=device.unit,
        reason=device.reason,
        since=device.since,
        stale=stale,
        shares=device.shares,
        # Several containers may use one claim.
        used=min(used, device.shares) if report.api == "DRA" else used,
        numa_node=device.numa_node,
        attributes=device.attributes,
        paths=[PathRow(path.host, path.container, path.mode, path.owner) for path in device.paths],
        holders=[_holder(holder) for holder in device.holders],
    )


def _holder(holder: Holder) -> HolderRow:
    return HolderRow(
        holder.namespace,
        holder.name,
        holder.container,
        holder.virtual_machine,
        holder.shares,
        "Lost" if holder.lost else "AtRisk" if holder.at_risk else "Holding",
        holder.lost.reason if holder.lost else "",
        claim="",
        unprepared=holder.unprepared,
        repaired=holder.repaired.time if holder.repaired else "",
    )
