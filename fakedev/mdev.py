"""A card with vGPUs of one type. When broken, the card has lost its driver and its vGPUs their files."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Literal, Self

from fakedev.layout import Entry, Link, Spec, Text, attributes, require
from fakedev.pci import ADDRESS, VFIO, PciFunction, group_file, group_links, sriov_attributes

_MAX_INSTANCES = 32
# Above the group of any function that takes its default.
_FIRST_GROUP = 256 * 32
# NVIDIA's virtual functions start at 00.4.
_FIRST_FUNCTION = 4


class VgpuCard(Spec, frozen=True):
    address: str
    type: str = "NVIDIA A2-4Q"
    type_id: int = 745
    instances: int = 4
    creatable: int = 0
    """How many more there is room for."""
    style: Literal["mdev", "mdev-vf", "vf"] = "mdev"
    """Mediated devices on the card; one on each virtual function; or the virtual functions themselves."""
    numa_node: int = -1
    seed: str = ""
    """Another seed gives other UUIDs, as another node or a reboot does."""
    idle_functions: int = 0
    """Virtual functions beyond those that the card's memory could fill."""
    created: tuple[str, ...] = ()
    """The UUIDs of the first instances, in place of those from the seed."""

    def __post_init__(self) -> None:
        require("address", self.address, ADDRESS, "0000:08:00.0")
        require("address", self.address, r".*:00\.0", "0000:08:00.0")
        for name in self.created:
            require("created", name, "[0-9a-f-]{36}", "5b8ef791-bd1a-5dfd-a7f6-65a96afedc85")
        require("type", self.type, r"\S.*", "NVIDIA A2-4Q")
        counts = "|".join(map(str, range(_MAX_INSTANCES + 1)))
        for field, count in (
            ("instances", self.instances),
            ("creatable", self.creatable),
            ("idleFunctions", self.idle_functions),
        ):
            require(field, count, counts, f"4, up to {_MAX_INSTANCES}")

    @property
    def default_name(self) -> str:
        return self.address

    @property
    def uuids(self) -> list[str]:
        seeded = (uuid.uuid5(uuid.NAMESPACE_OID, f"{self.seed}/{self.address}/{i}") for i in range(self.instances))
        return [*self.created, *map(str, seeded)][: self.instances]

    def layout(self, broken: bool) -> Iterator[Entry]:
        card = PciFunction(self.address, driver="nvidia", numa_node=self.numa_node)
        yield from card.layout(broken)
        if self.style == "mdev":
            yield from self._parent(card, self.creatable)
            for index in range(self.instances):
                yield from self._mediated(card, index, broken)
            return
        functions = self.instances + self.creatable + self.idle_functions
        yield from sriov_attributes(card.sysfs, functions, card.device, enabled=functions)
        for index in range(functions):
            yield from self._virtual_function(card, index, broken)

    @classmethod
    def common(cls, plugged: Mapping[Self, bool]) -> Iterator[Entry]:
        yield VFIO

    def _virtual_function(self, card: PciFunction, index: int, broken: bool) -> Iterator[Entry]:
        slot, number = divmod(_FIRST_FUNCTION + index, 8)
        address, used = f"{self.address[:8]}{slot:02x}.{number}", index < self.instances
        has_room = not used and self.creatable > 0
        function = PciFunction(
            address, driver="nvidia", iommu_group=self._group(index), numa_node=self.numa_node, physfn=self.address
        )
        yield from function.layout(broken)
        yield Link(f"{card.sysfs}/virtfn{index}", function.sysfs)
        if self.style == "mdev-vf":
            yield from self._parent(function, int(has_room))
            yield from self._mediated(function, index, broken) if used else ()
            return
        if used and not broken:
            yield group_file(function.group)
        rows = ["ID    : vGPU Name", *([f"{self.type_id:<6}: {self.type}"] if has_room else [])]
        yield Text(f"{function.sysfs}/nvidia/creatable_vgpu_types", "\n".join(rows))
        yield Text(f"{function.sysfs}/nvidia/current_vgpu_type", str(self.type_id if used else 0))

    def _parent(self, parent: PciFunction, room: int) -> Iterator[Entry]:
        folder, description = self._type_folder(parent), f"num_heads=4, max_instance={self.instances + self.creatable}"
        yield from attributes(folder, name=self.type, available_instances=room, device_api="vfio-pci")
        yield from attributes(folder, description=description, create="")
        yield Link(f"/sys/class/mdev_bus/{parent.address}", parent.sysfs)

    def _mediated(self, parent: PciFunction, index: int, broken: bool) -> Iterator[Entry]:
        name, group = self.uuids[index], self._group(index) + 2 * _MAX_INSTANCES
        folder = f"{parent.sysfs}/{name}"
        yield Text(f"{folder}/remove", "")
        yield Link(f"{folder}/mdev_type", self._type_folder(parent))
        yield Link(f"{self._type_folder(parent)}/devices/{name}", folder)
        yield from group_links(group, folder)
        # Linux 6.1 names it so, although its file is /dev/vfio/<group>.
        yield Text(f"/sys/kernel/iommu_groups/{group}/name", "vfio-noiommu")
        if not broken:
            yield group_file(group)
        yield Link(f"/sys/bus/mdev/devices/{name}", folder)

    def _type_folder(self, parent: PciFunction) -> str:
        return f"{parent.sysfs}/mdev_supported_types/nvidia-{self.type_id}"

    def _group(self, index: int) -> int:
        """Each card has numbers for its virtual functions, and after them for its mediated devices."""
        return _FIRST_GROUP + int(self.address[5:7], 16) * 3 * _MAX_INSTANCES + index


SPEC = VgpuCard
