"""A PCI function that stays on its own driver, such as an accelerator, with the files that `expose` asks for."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from core.apis.devicepool import PciSelector
from core.text.phrases import some
from plugin.discovery.companions import companions
from plugin.discovery.paths import container_path
from plugin.host import device_files
from plugin.host.device_files import DeviceFile
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.model.devices import File

_VIRTUAL = "/sys/devices/virtual"


def files_of(function: Function) -> list[DeviceFile]:
    """Without those of the USB devices behind it."""
    host = function.host
    below = device_files.below(host, function.sysfs, skip=lambda name: name.removeprefix("usb").isdecimal())
    elsewhere = (file for node in below for file in _virtual_siblings(host, node))
    return [*below, *elsewhere] or list(_without_parent(function))


def expose(function: Function, selectors: Sequence[PciSelector]) -> tuple[tuple[File, ...], str]:
    """Its files, and what is wrong with them."""
    host, nodes = function.host, files_of(function)
    files: dict[str, File] = {}
    faults = []
    for selector in selectors:
        for kind in selector.expose:
            paths = [node.path for node in nodes if _is_of(kind, node)]
            if not paths:
                faults.append(_why_none(kind, function, nodes))
            for path in paths:
                if file := host.file(path, container_path(path, selector.mount_path)):
                    files.setdefault(path, file)
                else:
                    faults.append(f"{path} does not exist")
    others = companions((node for node in nodes if node.path in files), host)
    return (*files.values(), *others), "; ".join(dict.fromkeys(faults))


def _is_of(kind: str, node: DeviceFile) -> bool:
    """`video` is as in a `usb` group."""
    return kind == node.subsystem or (kind == "video" and node.path.startswith("/dev/video"))


def _virtual_siblings(host: Host, node: DeviceFile) -> Iterator[DeviceFile]:
    """The function's files that the kernel keeps among the virtual devices, found from one that is below it."""
    name = posixpath.basename(node.sysfs)
    if node.subsystem == "nvme":
        # With native multipath, the namespaces lie in the subsystem, which links to its controllers.
        for link in host.glob(f"{_VIRTUAL}/nvme-subsystem/*/{name}"):
            yield from device_files.below(host, posixpath.dirname(link))
    elif accel := re.fullmatch(r"accel(\d+)", name):
        # A Gaudi's control file has only its number in common with the card.
        control = host.resolve(f"{_VIRTUAL}/accel/accel_controlD{accel[1]}")
        if control and (file := device_files.at(host, control)):
            yield file


def _without_parent(function: Function) -> Iterator[DeviceFile]:
    """Hailo's driver does not put its file below the function, and gives the address in an attribute instead."""
    host = function.host
    for path in host.glob(f"{_VIRTUAL}/hailo*/*/board_location") if function.driver.startswith("hailo") else ():
        if host.read(path) == function.address and (file := device_files.at(host, path.rpartition("/")[0])):
            yield file


def _why_none(kind: str, function: Function, nodes: list[DeviceFile]) -> str:
    if not function.driver:
        return "no driver is bound to it: install or load its driver, and see the kernel's log"
    if function.on_vfio:
        return f"it is on {function.driver}: bind it to its own driver, or remove `expose` to pass it through"
    if nodes:
        return f"it has no {kind} file; its classes are {some((node.subsystem for node in nodes), limit=10)}"
    if loose := some(_virtual_files(function.host, kind), limit=3):
        return f"its driver does not tell which {kind} file is this function's: select {loose} with a `paths` group"
    return f"its driver {function.driver} has made no device file for it"


def _virtual_files(host: Host, kind: str) -> Iterator[str]:
    files = (device_files.at(host, folder) for folder in host.glob(f"{_VIRTUAL}/{kind}/*"))
    return (file.path for file in files if file)
