"""GPUs, with a pool for each model."""

from collections import Counter
from collections.abc import Iterator

from cli.check.survey.proposals import Names, Proposal, Skipped
from core.apis.devicepool import GpuSelector, Group
from plugin.discovery import gpu
from plugin.host import vgpus
from plugin.host.hardware import Host
from plugin.model.devices import Device

_SHARING = "Each has one holder. To let several containers share one, as for transcoding, add `count` beside `gpu`."
_NVIDIA = "Their libraries must be injected: install NVIDIA's device plugin or GPU Operator, which this pool follows."


def propose(host: Host, names: Names) -> Iterator[Proposal | Skipped]:
    models: dict[tuple[GpuSelector, str], list[Device]] = {}
    found = gpu.find(Group(gpu=(GpuSelector(),)), host)
    for device in found.devices:
        if device.fault:
            yield Skipped(_describe(device), device.fault)
        else:
            # Only an address can tell the sizes of one model apart, and Intel's generated cards have none.
            size = device.attributes.get("memory", "") if "address" in device.attributes else ""
            models.setdefault((_model(device), size), []).append(device)
    sizes = Counter(model for model, _ in models)
    for (model, _), devices in models.items():
        # The versions of a card with less and more memory may have the same ids.
        addresses = dict.fromkeys(device.attributes.get("address", "") for device in devices)
        local = sizes[model] > 1 and all(addresses)
        selectors = tuple(GpuSelector(address=address) for address in addresses) if local else (model,)
        name = names.like(f"gpu {model.driver} {model.vendor} {model.device}")
        yield Proposal(name, list(map(_describe, devices)), [Group(gpu=selectors)], [_SHARING], local)
    if gpu.has_nvidia(host) and not _serves_vgpus(host):
        yield Proposal(names.like("nvidia gpu"), ["NVIDIA GPUs"], [], [_NVIDIA], external="nvidia.com/gpu")
    elif not found.devices and host.glob("/sys/class/drm/*"):
        yield from (Skipped("GPUs", reason.removeprefix("any GPU: ")) for reason in found.unmatched)


def _serves_vgpus(host: Host) -> bool:
    """With that driver of NVIDIA's, the host's own containers get no GPU."""
    found = vgpus.survey(host)
    types = [each.type for each in found.vgpus] + [each.type for each in found.rooms]
    return any(each.id.startswith("nvidia-") for each in types)


def _model(device: Device) -> GpuSelector:
    """The GPU of an ARM board has no ids."""
    vendor, product, driver = (device.attributes.get(key, "") for key in ("vendor", "device", "driver"))
    return GpuSelector(vendor, product) if vendor and product else GpuSelector(driver=driver)


def _describe(device: Device) -> str:
    attributes = device.attributes
    ids = ":".join(attributes[key] for key in ("vendor", "device") if key in attributes)
    address = attributes.get("address")
    words = ("GPU", ids, address and f"at {address}", f"on {attributes.get('driver', 'no driver')}")
    files = ", ".join(dict.fromkeys(file.host for file in device.files))
    return " ".join(filter(None, words)) + (files and f": {files}")
