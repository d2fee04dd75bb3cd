"""A DRM card on the PCI bus. When broken it has fallen off its driver: the PCI function stays, and the card is gone."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from msgspec import Meta

from fakedev.layout import Entry, Folder, Link, Node, Spec, Text, attributes, class_device, normalise_ids, require
from fakedev.pci import ADDRESS

# Render nodes start at minor 128, which leaves room for as many cards.
MAX_CARDS = 128


class Card(Spec, frozen=True):
    index: Annotated[int, Meta(ge=0, le=MAX_CARDS - 1)]
    """The N of `cardN`."""
    vendor: str = "8086"
    device: str = "4905"
    driver: str = "i915"
    address: str = ""
    """Follows from the index unless given."""
    memory: Annotated[int, Meta(ge=0)] = 0
    """Bytes, for each tile."""
    tiles: Annotated[int, Meta(ge=0, le=64)] = 0
    numa_node: Annotated[int, Meta(ge=-1)] = 0
    virtual_functions: Annotated[int, Meta(ge=0)] = 0
    """How many are active. They are cards of their own."""
    capabilities: tuple[str, ...] = ()
    """The lines of i915_capabilities in debugfs."""

    def __post_init__(self) -> None:
        normalise_ids(self, "vendor", "device")
        require("driver", self.driver, r"\w[\w-]{0,63}", "i915")
        require("address", self.address, f"({ADDRESS})?", "0000:03:00.0")

    @property
    def default_name(self) -> str:
        return f"card{self.index}"

    @property
    def place(self) -> str:
        return self.address or f"0000:{0x80 + self.index:02x}:00.0"

    @property
    def sysfs(self) -> str:
        """The PCI function's folder."""
        return f"/sys/devices/pci{self.place[:7]}/{self.place}"

    def layout(self, broken: bool) -> Iterator[Entry]:
        yield from attributes(
            self.sysfs,
            vendor=f"0x{self.vendor}",
            device=f"0x{self.device}",
            numa_node=self.numa_node,
            sriov_numvfs=self.virtual_functions or None,
        )
        yield Text(f"{self.sysfs}/class", "0x030000")
        yield Link(f"{self.sysfs}/subsystem", "/sys/bus/pci")
        if not broken:
            yield from self._bound()
        yield Link(f"/sys/bus/pci/devices/{self.place}", self.sysfs)

    @classmethod
    def common(cls, plugged: Mapping[Self, bool]) -> Iterator[Entry]:
        if any(card.driver == "amdgpu" for card in plugged):
            yield Node("/dev/kfd")

    def _bound(self) -> Iterator[Entry]:
        card, render = self.default_name, f"renderD{128 + self.index}"
        folder, driver = f"{self.sysfs}/drm/{card}", f"/sys/bus/pci/drivers/{self.driver}"
        yield Link(f"{driver}/{self.place}", self.sysfs)
        yield Link(f"{self.sysfs}/driver", driver)
        if self.driver == "amdgpu":
            yield from attributes(self.sysfs, mem_info_vram_total=self.memory or None)
        else:
            yield from attributes(folder, lmem_total_bytes=self.memory or None)
        yield from (Folder(f"{folder}/gt/gt{tile}") for tile in range(self.tiles))
        if self.capabilities:
            yield Text(f"/sys/kernel/debug/dri/{self.index}/i915_capabilities", "\n".join(self.capabilities))
        yield from class_device(
            f"{self.sysfs}/drm/{render}", "drm", self.sysfs, f"dri/{render}", f"226:{128 + self.index}"
        )
        yield from class_device(folder, "drm", self.sysfs, f"dri/{card}", f"226:{self.index}")
        for role, name in (("render", render), ("card", card)):
            yield Link(f"/dev/dri/by-path/pci-{self.place}-{role}", f"/dev/dri/{name}")
        yield from (Node(f"/dev/dri/{name}") for name in (render, card))


SPEC = Card
