"""A PCI function, laid out as the kernel does it. When broken it stays on the bus and has no driver."""

from collections.abc import Iterator, Mapping
from typing import Self

from msgspec import field

from fakedev.layout import (
    Entry,
    Folder,
    Link,
    Node,
    Spec,
    Text,
    attributes,
    class_device,
    normalise_ids,
    require,
    uevent,
)

ADDRESS = r"[0-9a-f]{4}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]"
VFIO = Node("/dev/vfio/vfio")


class PciFunction(Spec, frozen=True):
    address: str
    vendor: str = "10de"
    device: str = "25b6"
    class_id: str = field(default="030200", name="class")
    driver: str = "vfio-pci"
    iommu_group: int | None = None
    """By default the functions of one slot share a group. -1 is a host without an IOMMU."""
    numa_node: int = -1
    physfn: str = ""
    """For a virtual function: its card's address."""
    files: tuple[str, ...] = ()
    """The device files that its driver makes, each as its class and its path under /dev: `accel/accel/accel0`."""

    total_vfs: int = 0
    """For a card with SR-IOV: how many virtual functions it could have."""
    vf_device: str = "10ca"

    def __post_init__(self) -> None:
        require("address", self.address, ADDRESS, "0000:08:00.0")
        normalise_ids(self, "vendor", "device", "vf_device")
        require("class", self.class_id, "[0-9a-f]{6}", "030200")
        require("driver", self.driver, r"[\w-]*", "vfio-pci")
        require("physfn", self.physfn, f"({ADDRESS})?", "0000:08:00.0")
        for file in self.files:
            require("files", file, r"\w+(/\w[\w.-]*)+", "apex/apex_0")

    @property
    def default_name(self) -> str:
        return self.address

    @property
    def sysfs(self) -> str:
        return _sysfs(self.address)

    @property
    def group(self) -> int:
        bus, slot = int(self.address[5:7], 16), int(self.address[8:10], 16)
        return bus * 32 + slot if self.iommu_group is None else self.iommu_group

    def layout(self, broken: bool) -> Iterator[Entry]:
        driver = "" if broken else self.driver
        ids = {"vendor": self.vendor, "device": self.device, "class": self.class_id}
        yield from attributes(self.sysfs, **{name: f"0x{value}" for name, value in ids.items()})
        yield from attributes(self.sysfs, numa_node=self.numa_node, driver_override="(null)")
        yield uevent(
            self.sysfs,
            DRIVER=driver,
            PCI_CLASS=f"{int(self.class_id, 16):04X}",
            PCI_ID=f"{self.vendor}:{self.device}".upper(),
            PCI_SLOT_NAME=self.address,
        )
        yield Link(f"{self.sysfs}/subsystem", "/sys/bus/pci")
        if self.total_vfs:
            yield from sriov_attributes(self.sysfs, self.total_vfs, self.vf_device)
        if self.physfn:
            yield Link(f"{self.sysfs}/physfn", _sysfs(self.physfn))
        if self.group >= 0:
            yield from group_links(self.group, self.sysfs)
        if driver:
            yield Link(f"/sys/bus/pci/drivers/{driver}/{self.address}", self.sysfs)
            yield Link(f"{self.sysfs}/driver", f"/sys/bus/pci/drivers/{driver}")
            for minor, (subsystem, _, path) in enumerate(file.partition("/") for file in self.files):
                folder = f"{self.sysfs}/{subsystem}/{path.rpartition('/')[2]}"
                yield from class_device(folder, subsystem, self.sysfs, path, f"511:{minor}")
                yield Node(f"/dev/{path}", 0o660)
        yield Link(f"/sys/bus/pci/devices/{self.address}", self.sysfs)

    @classmethod
    def common(cls, plugged: Mapping[Self, bool]) -> Iterator[Entry]:
        for driver in sorted({"vfio-pci", *(function.driver for function in plugged if function.driver)}):
            yield from (Text(f"/sys/bus/pci/drivers/{driver}/{name}", "") for name in ("bind", "unbind"))
        yield Folder("/sys/bus/pci/devices")
        yield VFIO
        for function, broken in plugged.items():
            if function.driver.replace("_", "-").endswith("vfio-pci") and function.group >= 0 and not broken:
                yield group_file(function.group)


def sriov_attributes(card: str, total: int, device: str, enabled: int = 0) -> Iterator[Entry]:
    yield from attributes(
        card, sriov_totalvfs=total, sriov_numvfs=enabled, sriov_vf_device=device.lstrip("0"), sriov_drivers_autoprobe=1
    )


def group_links(group: int, member: str) -> Iterator[Entry]:
    yield Link(f"/sys/kernel/iommu_groups/{group}/devices/{member.rpartition('/')[2]}", member)
    yield Link(f"{member}/iommu_group", f"/sys/kernel/iommu_groups/{group}")


def group_file(group: int) -> Node:
    return Node(f"/dev/vfio/{group}", 0o600)


def _sysfs(address: str) -> str:
    return f"/sys/devices/pci{address[:7]}/{address}"


SPEC = PciFunction
