"""What is ready for VMs: vGPUs that have been created, and cards on vfio-pci."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from cli.check.survey.proposals import Names, Proposal, Skipped
from cli.check.vgpu_types import offered_types
from core.apis.devicepool import Group, MdevSelector, PciSelector
from plugin.host import pci_bus, pci_ids, sriov, vgpus
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.host.vgpus import Survey, Vgpu
from plugin.model.errors import UnreadableError

_Unit = list[Function]
"""The functions of one IOMMU group, which go to a VM together."""


def propose(host: Host, names: Names) -> Iterator[Proposal | Skipped]:
    found = vgpus.survey(host)
    yield from _vgpus(found, names)
    used = {vgpus.card_of(host, each.parent).address for each in found.vgpus}
    for card, types in offered_types(host).items():
        if card not in used:
            yield Skipped(f"vGPUs of {card}", f"none has been created, which `create` can do; it offers {types}")
    for function in pci_bus.functions(host):
        with suppress(UnreadableError):
            if (most := sriov.capacity(function)) and not sriov.virtual_functions(host, function.address):
                what = f"virtual functions of {function.address} ({function.ids})"
                yield Skipped(what, f"none has been created, and `create` can make up to {most}")
    yield from _cards(
        _units(host, parents={each.parent for each in found.vgpus} | {each.parent for each in found.rooms}), names
    )


def _vgpus(found: Survey, names: Names) -> Iterator[Proposal]:
    types: dict[str, list[Vgpu]] = {}
    for vgpu in found.vgpus:
        name = vgpu.type.name
        types.setdefault(name if name and name.isprintable() else vgpu.type.id, []).append(vgpu)
    for name, instances in types.items():
        descriptions = [f"vGPU {name} at {each.parent}" + (each.uuid and f": {each.uuid}") for each in instances]
        yield Proposal(names.like(name), descriptions, [Group(mdev=(MdevSelector(name),))])


def _units(host: Host, parents: set[str]) -> list[_Unit]:
    units: dict[str, _Unit] = {}
    for function in pci_bus.functions(host):
        with suppress(UnreadableError):
            if function.on_vfio and function.vendor and not function.is_bridge and function.address not in parents:
                units.setdefault(function.group or function.address, []).append(function)
    return list(units.values())


def _cards(units: list[_Unit], names: Names) -> Iterator[Proposal]:
    models: dict[tuple[str, ...], list[_Unit]] = {}
    for unit in units:
        models.setdefault((unit[0].link("physfn"), *(function.ids for function in unit)), []).append(unit)
    uses = Counter(ids for _, *model in models for ids in set(model))
    for (parent, *model), alike in models.items():
        functions = [function for unit in alike for function in unit]
        # Two GPUs may have the same audio function, and two ports of one card the same virtual functions.
        local = any(uses[ids] > 1 for ids in model)
        selectors = dict.fromkeys(_selector(function, parent, local) for function in functions)
        name = names.like(f"pci {model[0]} {parent * local}")
        yield Proposal(name, list(map(_describe, functions)), [Group(pci=tuple(selectors))], local=local)


def _selector(function: Function, parent: str, by_place: bool) -> PciSelector:
    """The driver leaves out a card of the same model that the host is using."""
    return PciSelector(
        function.vendor,
        function.device,
        driver=function.driver,
        address=function.address if by_place and not parent else "",
        parent=parent if by_place else "",
    )


def _describe(function: Function) -> str:
    name = pci_ids.describe(function.vendor, function.device, function.class_id)
    return f"PCI {function.address} on {function.driver}: {name}"
