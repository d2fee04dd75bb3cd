"""What sysfs says of PCI functions, and what VFIO needs of their IOMMU groups."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from plugin.host import device_files, pci_ids
from plugin.host.hardware import Host
from plugin.model.devices import Device, File

DEVICES = "/sys/bus/pci/devices"
DRIVERS = "/sys/bus/pci/drivers"
VFIO_DRIVER = "vfio-pci"
NO_IOMMU = "it is in no IOMMU group: turn on VT-d or AMD-Vi in the firmware, and on Intel boot with intel_iommu=on"

# The kernel lets these share a group with VFIO, since they start no DMA.
_HARMLESS_DRIVERS = ("", "pci-stub", "pcieport")
_CONSTANTS = ("vendor", "device", "class", "numa_node")


@dataclass(frozen=True)
class Function:
    """Each attribute is read when first asked for, because a server has hundreds of functions and few match."""

    host: Host
    address: str

    @cached_property
    def sysfs(self) -> str:
        """Empty if it is not there."""
        return self.host.resolve(f"{DEVICES}/{self.address}") or ""

    @cached_property
    def vendor(self) -> str:
        return self.read("vendor").removeprefix("0x")

    @cached_property
    def device(self) -> str:
        return self.read("device").removeprefix("0x")

    @cached_property
    def class_id(self) -> str:
        return self.read("class").removeprefix("0x")

    @cached_property
    def driver(self) -> str:
        return self.link("driver")

    @cached_property
    def group(self) -> str:
        return self.link("iommu_group")

    @property
    def ids(self) -> str:
        return f"{self.vendor}:{self.device}"

    @property
    def numa_node(self) -> int | None:
        text = self.read("numa_node")
        return int(text) if re.fullmatch("[0-9]{1,9}", text) else None

    @property
    def model(self) -> str:
        return pci_ids.model(self.vendor, self.device)

    @property
    def is_bridge(self) -> bool:
        """Class 0680 is for endpoints that only call themselves bridges."""
        return self.class_id.startswith("06") and not self.class_id.startswith("0680")

    @property
    def on_vfio(self) -> bool:
        """Vendors' variants, such as mlx5_vfio_pci, count."""
        return self.driver.replace("_", "-").endswith(VFIO_DRIVER)

    @property
    def blocks_group(self) -> bool:
        return not self.on_vfio and self.driver not in _HARMLESS_DRIVERS

    def members(self) -> list["Function"]:
        """All of its IOMMU group, itself included."""
        addresses = self.host.list(f"{self.sysfs}/iommu_group/devices") if self.group else []
        return [Function(self.host, address) for address in addresses] or [self]

    def read(self, name: str) -> str:
        return (self.sysfs and self.host.read(f"{self.sysfs}/{name}", constant=name in _CONSTANTS)) or ""

    def link(self, name: str) -> str:
        return (self.sysfs and self.host.link(f"{self.sysfs}/{name}")) or ""


def functions(host: Host) -> list[Function]:
    return [Function(host, address) for address in host.list(DEVICES)]


def card_serial(host: Host, sysfs: str) -> str:
    """Of the card with this folder, or whose virtual function that is. Only amdgpu tells one to all who ask."""
    serial = host.describe(f"{sysfs}/physfn/unique_id") or host.describe(f"{sysfs}/unique_id") if sysfs else ""
    return serial if serial and re.fullmatch("[0-9a-f]{1,32}", serial) and serial.strip("0") else ""


def group_claim(group: str) -> str:
    return f"IOMMU group {group}"


def vfio_files(host: Host, group: str, behind: str, folders: Iterable[str]) -> tuple[tuple[File, ...], str]:
    """The files of a group and of the devices in `folders`, and what is wrong with them.

    `behind` tells apart two groups that had one number in turn.
    """
    path = group_path(host, group)
    common, own = host.file("/dev/vfio/vfio", permissions="mrw", essential=False), host.file(path, permissions="mrw")
    if not (common and own):
        return (), "/dev/vfio/vfio does not exist: load the vfio module" if own else f"{path} does not exist"
    # Kernels with IOMMUFD also have a file for each device, which is used with /dev/iommu in place of the other two.
    paths = [file.path for folder in folders for file in device_files.below(host, f"{folder}/vfio-dev")]
    others = (host.file(each, permissions="mrw", essential=False) for each in (*paths, "/dev/iommu") if paths)
    return (common, replace(own, behind=behind), *filter(None, others)), ""


def is_unprotected(host: Host, group: str) -> bool:
    """Whether VFIO made the group up in its no-IOMMU mode, as on a node that is itself a VM.

    The group's `name` does not tell: a mediated device's is `vfio-noiommu` too.
    """
    return any(host.resolve(f"{folder}/noiommu-{group}") for folder in ("/sys/class/vfio", "/dev/vfio"))


def group_path(host: Host, group: str) -> str:
    name = f"noiommu-{group}" if is_unprotected(host, group) else group
    folder = host.resolve(f"/sys/class/vfio/{name}")
    return file.path if folder and (file := device_files.at(host, folder)) else f"/dev/vfio/{name}"


def is_group_file(file: File) -> bool:
    """Whether `vfio_files` named what is behind it. sysfs leads from a device to its group's file, and not back."""
    return bool(file.behind) and posixpath.dirname(file.host) == "/dev/vfio"


def has_vfio_files(host: Host, device: Device) -> bool:
    """Whether a device from an earlier scan is still in its IOMMU group, whose file still has its number."""
    same_group = host.link(f"{device.sysfs}/iommu_group") == device.attributes.get("iommuGroup")
    return same_group and all((now := host.file(file.host)) and now.key == file.key for file in device.own_files)
