"""Who would lose a device if it were removed."""

import posixpath
from collections.abc import Iterator

from plugin.evaluation.memory import Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.features.vfio.creation.plan import Removal
from plugin.features.vfio.creation.records import Vgpu
from plugin.features.vfio.hazards import hazards, within
from plugin.features.vfio.openers import Openers, group_use
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError


def holders(folder: str, snapshot: Snapshot, memory: Memory) -> list[str]:
    """The pods and VMs that hold the device with this sysfs folder, or one behind it, through any pool or plugin."""
    offered = (device for findings in snapshot.findings.values() for device in findings.devices)
    granted = (grant.device for grants in memory.grants.values() for grant in grants.values())
    # Most VFIO plugins use addresses and UUIDs as ids.
    ids = {posixpath.basename(folder), *(each.id for each in (*offered, *granted) if within(each.sysfs, folder))}
    held = (holding for holding in snapshot.holdings if holding.share.partition("#")[0] in ids)
    return [
        f"the VM {each.namespace}/{each.virtual_machine}" if each.virtual_machine else f"the pod {each.pod_key}"
        for each in held
    ]


def host_use(removal: Removal, host: Host) -> str:
    """How the host uses one of the devices, or why that cannot be told. Empty if it does not."""
    try:
        return next(_host_uses(removal, host), "")
    except UnreadableError as error:
        return str(error)


def _host_uses(removal: Removal, host: Host) -> Iterator[str]:
    openers = Openers(host)
    for folder in removal.folders:
        name = posixpath.basename(folder)
        if not isinstance(removal.record, Vgpu):
            found = hazards(host, folder) or filter(None, [openers.hazard(folder)])
            yield from (f"{name}: {hazard}" for hazard in found)
        if reason := group_use(host, folder):
            yield f"{name}: {reason}"
