"""GPUs, whole or as partitions, each with its nodes, their by-path names, and what else its vendor's stack opens.

A GPU is named after its address, since card numbers follow the order in which drivers load. A DRM device that can
neither render nor compute is offered only to a selector that names it.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from core.apis.devicepool import GpuSelector, Group
from core.apis.quarantines import CARD_SERIAL
from core.apis.selectors.gpu import nominal_memory
from core.apis.selectors.pci import is_address
from core.apis.validation import hex_id
from core.text.escaping import printable
from core.text.phrases import some
from core.text.quantities import quantity
from plugin.discovery import gpu_stacks
from plugin.discovery.identity import device_id
from plugin.host import amd_partitions, drm, pci_bus, pci_ids
from plugin.host.drm import Gpu
from plugin.host.hardware import Host
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings


def find(group: Group, host: Host) -> Findings:
    findings = Findings()
    gpus = _gpus(host, findings)
    chosen: dict[Gpu, None] = {}
    for selector in group.gpu:
        matches, left_out = [], []
        for gpu in (gpu for gpu in gpus if _matches(selector, gpu)):
            with findings.skipping_unreadable():
                if reason := _left_out(selector, gpu, host):
                    left_out.append(f"{_summary(gpu)} is left out, because it {reason}")
                    findings.warnings += left_out[-1:] if _is_surprise(selector, gpu, host) else []
                else:
                    matches.append(gpu)
        chosen |= dict.fromkeys(matches)
        if not matches and not findings.failed:
            findings.warnings = [warning for warning in findings.warnings if warning not in left_out]
            findings.unmatched.append(f"{_describe(selector)}: {_why_not(selector, left_out, gpus, host)}")
    by_path = {link: host.resolve(link) for link in host.glob("/dev/dri/by-path/*") if link.isprintable()}
    for gpu in chosen:
        with findings.skipping_unreadable():
            findings.devices.append(_device(gpu, group, host, by_path))
            findings.warnings += _warnings(gpu, host)
    return findings


def is_there(device: Device, group: Group, host: Host) -> bool:
    partition = int(device.attributes.get("partition", 0))
    if partition and amd_partitions.lacks_partition(host, device.sysfs, partition):
        return False
    return bool(host.resolve(device.sysfs)) and host.has_files(device)


def has_nvidia(host: Host) -> bool:
    """Whether the host has a GPU that only NVIDIA's own plugin can serve."""
    drivers = (gpu.driver for gpu in drm.gpus(host, Findings()))
    return gpu_stacks.has_nvidia_files(host) or any(driver in gpu_stacks.NVIDIA_DRIVERS for driver in drivers)


def _gpus(host: Host, findings: Findings) -> list[Gpu]:
    gpus = drm.gpus(host, findings)
    if not findings.failed:
        with findings.skipping_unreadable():
            return amd_partitions.partitioned(host, gpus)
    # A card that was skipped may own any spare device, so it cannot be told which cards are whole.
    spares = any(map(amd_partitions.is_spare, gpus))
    return [gpu for gpu in gpus if not (spares and (gpu.driver == "amdgpu" or amd_partitions.is_spare(gpu)))]


def _matches(selector: GpuSelector, gpu: Gpu) -> bool:
    """A function with no driver at all is a broken card, if it is named. One on vfio-pci is no card."""
    ids = [(wanted, real) for wanted, real in ((selector.vendor, gpu.vendor), (selector.device, gpu.device)) if wanted]
    if any(hex_id(wanted) != real for wanted, real in ids):
        return False
    if selector.address and not is_address(selector.address, gpu.address):
        return False
    if gpu.nodes or gpu.driver in gpu_stacks.NVIDIA_DRIVERS:
        return not selector.driver or _driver_key(selector.driver) == _driver_key(gpu.driver)
    return bool(ids or selector.address) and not gpu.driver


def _driver_key(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _left_out(selector: GpuSelector, gpu: Gpu, host: Host) -> str:
    """Why a GPU that matches is not offered; empty if it is."""
    named = any((selector.vendor, selector.device, selector.driver, selector.address))
    if (objection := gpu_stacks.objection(gpu, host)) and not (named and gpu.nodes):
        return objection
    if not selector.address and drm.number(host.read(f"{gpu.sysfs}/sriov_numvfs")):
        return "has active virtual functions: to offer it all the same, select it by `address`"
    if least := quantity(selector.min_memory):
        if (memory := drm.memory(host, gpu)) is None:
            return "has no memory of its own that its driver tells of: select it by `device` or `address` instead"
        if nominal_memory(memory) < least:
            return f"has {memory >> 20}Mi of memory"
    return ""


def _is_surprise(selector: GpuSelector, gpu: Gpu, host: Host) -> bool:
    """Whether the selector was probably meant to take this GPU, which is worth a warning even if it takes others."""
    if gpu.driver in gpu_stacks.NVIDIA_DRIVERS:
        return True
    return bool(selector.min_memory and gpu.nodes) and not gpu_stacks.objection(gpu, host) and not drm.memory(host, gpu)


def _warnings(gpu: Gpu, host: Host) -> Iterator[str]:
    if objection := gpu_stacks.objection(gpu, host):
        yield f"{_summary(gpu)} is offered because it is named, but it {objection}"
    if lack := gpu_stacks.lacks(gpu, host):
        yield lack


def _device(gpu: Gpu, group: Group, host: Host, by_path: Mapping[str, str | None]) -> Device:
    files = [file for path in gpu.nodes if (file := host.file(path))]
    others = [link for link, target in by_path.items() if target in gpu.nodes]
    others += gpu_stacks.companions(gpu, host) if files else []
    numa_node = drm.number(host.read(f"{gpu.sysfs}/numa_node", constant=True))
    attributes = {
        "card": gpu.card,
        "address": gpu.address,
        "vendor": gpu.vendor,
        "device": gpu.device,
        "model": gpu.vendor and pci_ids.model(gpu.vendor, gpu.device),
        "driver": gpu.driver,
        "parent": host.link(f"{gpu.sysfs}/physfn") or "",
        CARD_SERIAL: pci_bus.card_serial(host, gpu.sysfs),
        "numaNode": "" if numa_node is None else str(numa_node),
        "partition": str(gpu.partition) if gpu.partitions > 1 else "",
    }
    if gpu.nodes:
        attributes["tiles"] = str(drm.tiles(host, gpu))
        with suppress(UnreadableError):  # It is only shown, unless a selector has already read it.
            attributes["memory"] = str(drm.memory(host, gpu) or "")
    return Device(
        id=device_id(f"gpu-{gpu.name}" if gpu.name else gpu.card),
        files=(*files, *filter(None, (host.file(path, essential=False) for path in others))),
        shares=group.shares,
        fault=_fault(gpu, files),
        attributes={key: printable(value, 128) for key, value in attributes.items() if value},
        sysfs=gpu.sysfs,
        numa_node=numa_node,
    )


def _fault(gpu: Gpu, files: list[File]) -> str:
    if not gpu.nodes:
        return "no driver is bound to it: see the kernel's log"
    absent = (path for path in gpu.nodes if all(file.container != path for file in files))
    return next((f"{path} does not exist" for path in absent), "")


def _summary(gpu: Gpu) -> str:
    ids = f"{gpu.vendor}:{gpu.device}, " if gpu.vendor else ""
    return f"{gpu.card or gpu.address} ({ids}{gpu.driver or 'no driver'})"


def _describe(selector: GpuSelector) -> str:
    fields = {
        "vendor": selector.vendor,
        "device": selector.device,
        "driver": selector.driver,
        "address": selector.address,
        "minMemory": selector.min_memory,
    }
    wanted = ", ".join(f"{field} {value}" for field, value in fields.items() if value)
    return f"GPU with {wanted}" if wanted else "any GPU"


def _why_not(selector: GpuSelector, left_out: list[str], gpus: list[Gpu], host: Host) -> str:
    if left_out:
        reasons = left_out[:5]
    elif gpus:
        others = some(gpu.address if selector.address else _summary(gpu) for gpu in gpus)
        reasons = [f"no card in {drm.CLASS} matches; the host has {others}"]
    else:
        reasons = [f"there is no card in {drm.CLASS}"]
    return "; ".join([*reasons, *gpu_stacks.other_ways(host, said=" ".join(reasons))])
