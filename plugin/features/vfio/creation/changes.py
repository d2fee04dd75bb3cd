"""The writes themselves. Each starts from the present state, so it can be repeated after a crash.

They raise OSError, and may block for as long as a driver likes.
"""

import errno
import time

from msgspec.structs import replace

from plugin.features.vfio import changes
from plugin.features.vfio.creation.records import Record, Vgpu, VirtualFunctions
from plugin.host import sriov, vgpus
from plugin.host.hardware import Host
from plugin.host.pci_bus import DEVICES, Function

AUTOPROBE = "sriov_drivers_autoprobe"
_APPEAR_SECONDS = 2.0
# By what the kernel answers to a number of virtual functions.
_HINTS = {
    errno.ENOENT: "its driver cannot make them through sysfs: run the vendor's tool at boot, such as `sriov-manage -e`",
    errno.ENOMEM: "turn on SR-IOV and decoding above 4G in the firmware, or boot with pci=realloc",
}


def folders(record: Record, host: Host) -> list[str]:
    """In sysfs, of the devices that it stands for. None if those have gone, or someone else has changed them."""
    if isinstance(record, VirtualFunctions):
        functions = sriov.virtual_functions(host, record.card)
        return [function.sysfs for function in functions] if len(functions) == record.made else []
    if record.uuid:
        return [folder] if (folder := host.resolve(f"{vgpus.MEDIATED}/{record.uuid}")) else []
    function = Function(host, record.parent)
    return [function.sysfs] if f"nvidia-{vgpus.current_type(function)}" == record.type_id else []


def make(record: Record, root: str) -> Record:
    """Returns the record of what the driver has made of it."""
    if isinstance(record, VirtualFunctions):
        _enable(record, Host(root))
    else:
        _create(record, Host(root))
    deadline = time.monotonic() + _APPEAR_SECONDS
    while not folders(record, Host(root)):
        if time.monotonic() < deadline:
            time.sleep(0.05)
        elif isinstance(record, VirtualFunctions) and (fewer := sriov.virtual_functions(Host(root), record.card)):
            return replace(record, made=len(fewer))
        else:
            raise OSError("the driver accepted the request, and made nothing: see the kernel's log")
    return record


def undo(record: Record, root: str, unused: list[str]) -> None:
    """`unused` are the folders that were found free. Devices that have appeared since are someone else's."""
    host = Host(root)
    present = unused if folders(record, host) == unused else []
    if isinstance(record, VirtualFunctions):
        if present:
            changes.write(host, f"{DEVICES}/{record.card}/sriov_numvfs", "0")
        if record.driverless and Function(host, record.card).read(AUTOPROBE) == "0":
            changes.write(host, f"{DEVICES}/{record.card}/{AUTOPROBE}", "1")
    elif present and record.uuid:
        changes.write(host, f"{present[0]}/remove", "1")
    elif present:
        changes.write(host, f"{present[0]}/{vgpus.CURRENT_TYPE}", "0")
    deadline = time.monotonic() + _APPEAR_SECONDS
    while present and folders(record, Host(root)):
        if time.monotonic() > deadline:
            raise OSError("the driver accepted the request, and removed nothing: see the kernel's log")
        time.sleep(0.05)


def _enable(record: VirtualFunctions, host: Host) -> None:
    if record.driverless:
        changes.write(host, f"{DEVICES}/{record.card}/{AUTOPROBE}", "0")
    try:
        changes.write(host, f"{DEVICES}/{record.card}/sriov_numvfs", str(record.asked))
    except OSError as error:
        if hint := _HINTS.get(getattr(error.__cause__, "errno", 0)):
            raise OSError(f"{error}; {hint}") from error
        raise


def _create(record: Vgpu, host: Host) -> None:
    if record.uuid:
        changes.write(host, f"{vgpus.types_folder(record.parent)}/{record.type_id}/create", record.uuid)
    else:
        changes.write(host, f"{DEVICES}/{record.parent}/{vgpus.CURRENT_TYPE}", record.type_id.removeprefix("nvidia-"))
