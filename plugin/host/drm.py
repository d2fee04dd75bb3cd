"""What sysfs says of GPUs: the hardware behind each DRM node, and the GPUs that have none."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from core.apis.validation import hex_id
from plugin.host import device_files, pci_bus
from plugin.host.hardware import Host
from plugin.model.findings import Findings

CLASS = "/sys/class/drm"
_AMD, _INTEL = "1002", "8086"

# The DRM core names these, whatever the driver. A card's connectors are in the class too.
_NODE = re.compile(r"(card|renderD)\d+")


@dataclass(frozen=True)
class Gpu:
    name: str
    """That of the device that has the nodes: a PCI address, or a platform device's name. See `address`."""
    sysfs: str
    """The folder of the hardware, which has `vendor` and `hwmon`. For a partition it is its card's."""
    nodes: tuple[str, ...]
    """Its files under /dev. There are none if its driver has made none."""
    vendor: str
    device: str
    driver: str
    partition: int = 0
    partitions: int = 1

    @property
    def address(self) -> str:
        """Intel's gpu_fakedev makes a plain folder where the kernel has a link, so its cards have none."""
        name = posixpath.basename(self.sysfs)
        return "" if name == "device" else name

    @property
    def card(self) -> str:
        return next((name for name in map(posixpath.basename, self.nodes) if name.startswith("card")), "")

    @property
    def render_minor(self) -> int | None:
        return next((int(found[1]) for path in self.nodes if (found := re.search(r"/renderD(\d{1,9})$", path))), None)


def gpus(host: Host, findings: Findings) -> list[Gpu]:
    """Those with device files, and then the PCI display controllers that have none."""
    # Not skipped if unreadable: a card's hardware would then pass for one whose driver has failed.
    nodes = dict(_drm_nodes(host))
    nodes = dict(_mali_nodes(host)) | nodes
    found = []
    for sysfs, paths in nodes.items():
        with findings.skipping_unreadable():
            found.append(_read(host, sysfs, paths))
    for function in pci_bus.functions(host):
        with findings.skipping_unreadable():
            if function.sysfs not in nodes and _is_gpu(function):
                found.append(_read(host, function.sysfs, ()))
    return found


def tiles(host: Host, gpu: Gpu) -> int:
    return len(_xe_tiles(host, gpu)) or (len(host.glob(f"{CLASS}/{gpu.card}/gt/gt[0-9]*")) if gpu.card else 0) or 1


def memory(host: Host, gpu: Gpu) -> int | None:
    """In bytes, for all tiles together, as amdgpu, xe and Intel's own build of i915 tell it. Other drivers do not."""

    def size(path: str) -> int:
        return number(host.read(path, constant=True)) or 0

    whole = (
        size(f"{gpu.sysfs}/mem_info_vram_total")
        or sum(size(f"{tile}/physical_vram_size_bytes") for tile in _xe_tiles(host, gpu))
        or (size(f"{CLASS}/{gpu.card}/lmem_total_bytes") * tiles(host, gpu) if gpu.card else 0)
    )
    return whole // gpu.partitions or None


def number(text: str | None) -> int | None:
    """None also for the -1 by which sysfs says that it does not know."""
    return int(text, 0) if text and re.fullmatch("0|[1-9][0-9]{0,19}|0x[0-9a-f]{1,16}", text) else None


def _drm_nodes(host: Host) -> Iterator[tuple[str, tuple[str, ...]]]:
    by_hardware: dict[str, set[str]] = {}
    for name in sorted(filter(_NODE.fullmatch, host.list(CLASS)), key=device_files.in_number_order):
        if sysfs := host.resolve(f"{CLASS}/{name}/device"):
            by_hardware.setdefault(sysfs, set()).add(name)
    for sysfs, names in by_hardware.items():
        names.update(filter(_NODE.fullmatch, host.list(f"{sysfs}/drm")))
        yield sysfs, tuple(f"/dev/dri/{name}" for name in sorted(names))


def _mali_nodes(host: Host) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Arm's own driver, which board makers' kernels have, makes no DRM node."""
    for link in host.glob("/sys/class/misc/mali*"):
        if folder := host.resolve(link):
            file = device_files.at(host, folder)
            yield (
                host.resolve(f"{folder}/device") or folder,
                (file.path if file else f"/dev/{posixpath.basename(link)}",),
            )


def _is_gpu(function: pci_bus.Function) -> bool:
    """AMD's Instinct cards call themselves processing accelerators."""
    return function.class_id.startswith("03") or (function.class_id.startswith("12") and function.vendor == _AMD)


def _read(host: Host, sysfs: str, nodes: tuple[str, ...]) -> Gpu:
    vendor, device = (host.read(f"{sysfs}/{name}", constant=True) or "" for name in ("vendor", "device"))
    driver = host.link(f"{sysfs}/driver") or ""
    gpu = Gpu(posixpath.basename(sysfs), sysfs, nodes, vendor and hex_id(vendor), device and hex_id(device), driver)
    # Nor does that generator name a driver, and Intel's plugin then assumes i915.
    return gpu if gpu.address else replace(gpu, name="", driver=driver or ("i915" if gpu.vendor == _INTEL else ""))


def _xe_tiles(host: Host, gpu: Gpu) -> list[str]:
    return [f"{gpu.sysfs}/{name}" for name in host.list(gpu.sysfs) if re.fullmatch(r"tile\d+", name)]
