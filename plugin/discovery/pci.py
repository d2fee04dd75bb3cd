"""PCI functions. For VFIO, the selected functions of one IOMMU group are one device, named after the first.

With `expose`, each function is a device of its own, with the files that its driver has made.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from core.apis.devicepool import Group, PciSelector
from core.apis.quarantines import CARD_SERIAL
from core.apis.selectors.pci import class_prefix, full_address
from core.apis.validation import hex_id
from core.text.phrases import some
from plugin.discovery import gpu_stacks, identity, pci_files
from plugin.host import pci_bus, pci_ids, sriov
from plugin.host.hardware import Host
from plugin.host.pci_bus import VFIO_DRIVER, Function
from plugin.model.devices import Device, Variable
from plugin.model.findings import Findings

_UNPROTECTED = (
    "VFIO is in its no-IOMMU mode here, so a holder can reach all of the node's memory. It needs CAP_SYS_RAWIO, and"
    " cannot be a VM"
)
_WITHOUT_IOMMU = "; on a node that is a VM, load vfio with enable_unsafe_noiommu_mode=1 and bind it to vfio-pci"
# The host's own disks may be behind a storage controller, so nothing suggests handing its files over.
_STORAGE = "01"


def find(group: Group, host: Host, pool_groups: Sequence[Group] = ()) -> Findings:
    """A function that another of the pool's groups selects joins the device whose IOMMU group it is in."""
    findings = _of_cards(group, host) if group.creates else Findings()
    group, *pool_groups = (_as_virtual_functions(each, host) for each in (group, *pool_groups))
    if not group.pci:
        return findings
    present = pci_bus.functions(host)
    selected: dict[str, Function] = {}
    for selector in group.pci:
        matches = {}
        for function in present:
            with findings.skipping_unreadable():
                if _selects(selector, function) and not function.is_bridge:
                    matches[function.address] = function
        selected |= matches
        if not matches:
            with findings.skipping_unreadable():
                findings.unmatched.append(f"{_describe(selector)}: {_why_not(selector, present)}")
    if group.pci[0].expose:
        for _, function in sorted(selected.items()):
            with findings.skipping_unreadable():
                findings.devices.append(_exposed(function, group))
                findings.warnings += gpu_stacks.nvidia_warnings(function.driver, function.address)
        return findings
    selectors = [selector for each in (group, *pool_groups) for selector in each.pci if not selector.expose]
    covered: set[str] = set()
    for address, function in sorted(selected.items()):
        if address not in covered:
            with findings.skipping_unreadable():
                unit = _unit(function, selectors)
                covered.update(member.address for member in unit)
                findings.devices.append(_device(unit, host))
                findings.warnings += _warnings(function)
    return findings


def cards(group: Group, host: Host) -> list[Function]:
    """For a group with `create`: the SR-IOV cards that it selects, by their own ids or their virtual functions'."""
    capable = [function for function in pci_bus.functions(host) if sriov.capacity(function)] if group.pci else []
    return [card for card in capable if any(_selects_card(selector, card) for selector in group.pci)]


def is_there(device: Device, group: Group, host: Host) -> bool:
    function = Function(host, device.attributes["address"])
    same_card = function.ids == f"{device.attributes.get('vendor')}:{device.attributes.get('device')}"
    if group.pci[0].expose:
        return same_card and host.has_files(device)
    return same_card and function.on_vfio and pci_bus.has_vfio_files(host, device)


def _selects_card(selector: PciSelector, card: Function) -> bool:
    device = "" if selector.device and hex_id(selector.device) == sriov.virtual_device(card) else selector.device
    on_card = not selector.parent or full_address(selector.parent) == card.address
    return on_card and _selects(replace(selector, device=device, parent=""), card)


def _as_virtual_functions(group: Group, host: Host) -> Group:
    """A group with `create` offers all the virtual functions of its cards, and never a card itself."""
    if not (group.creates and group.pci):
        return group
    selectors = (
        PciSelector(parent=card.address, expose=selector.expose, mount_path=selector.mount_path)
        for card in cards(group, host)
        for selector in group.pci
        if _selects_card(selector, card)
    )
    return replace(group, pci=tuple(selectors), create=None)


def _of_cards(group: Group, host: Host) -> Findings:
    found = cards(group, host)
    capable = some(f"{each.address} ({each.ids})" for each in pci_bus.functions(host) if sriov.capacity(each))
    instead = f"those with it are {capable}" if capable else "no card has: turn on SR-IOV in the firmware"
    return Findings(
        unmatched=[
            f"{_describe(selector)}: no card with SR-IOV matches; {instead}"
            for selector in group.pci
            if not any(_selects_card(selector, card) for card in found)
        ],
        creatable=sum(sriov.capacity(card) - len(sriov.virtual_functions(host, card.address)) for card in found),
    )


def _unit(function: Function, selectors: list[PciSelector]) -> list[Function]:
    """Asks each member of the IOMMU group, so that one that cannot be read never leaves half a device."""
    others = (member for member in function.members() if member != function and not member.is_bridge)
    selected = [member for member in others if any(_selects(selector, member) for selector in selectors)]
    return sorted([function, *selected], key=lambda member: member.address)


def _selects(selector: PciSelector, function: Function) -> bool:
    return (
        (not selector.address or full_address(selector.address) == function.address)
        and (not selector.parent or full_address(selector.parent) == function.link("physfn"))
        and (not selector.vendor or hex_id(selector.vendor) == function.vendor)
        and (not selector.device or hex_id(selector.device) == function.device)
        and (not selector.class_id or function.class_id.startswith(class_prefix(selector.class_id)))
        and (not selector.driver or selector.driver.replace("-", "_") == _own_driver(function).replace("-", "_"))
        and bool(function.vendor)
    )


def _own_driver(function: Function) -> str:
    """Selectors see a prepared function as it was, or preparing it would take it out of its pool."""
    return function.host.past.drivers.get(function.address, function.driver)


def _device(unit: list[Function], host: Host) -> Device:
    primary, addresses = unit[0], tuple(function.address for function in unit)
    members = primary.members()
    behind, folders = f"PCI {members[0].address}", [function.sysfs for function in unit]
    files, absent = pci_bus.vfio_files(host, primary.group, behind, folders) if primary.group else ((), "")
    return Device(
        id=identity.device_id(primary.address),
        files=files,
        fault=_fault(unit, members) or absent,
        attributes=_attributes(primary, functions=",".join(addresses), iommuGroup=primary.group),
        sysfs=primary.sysfs,
        numa_node=primary.numa_node,
        claims=(pci_bus.group_claim(primary.group),) if primary.group else (),
        variables=(Variable("PCI_RESOURCE", addresses[:1], addresses[1:]),),
    )


def _exposed(function: Function, group: Group) -> Device:
    files, fault = pci_files.expose(function, [selector for selector in group.pci if _selects(selector, function)])
    return Device(
        id=identity.device_id(function.address),
        files=files,
        shares=group.shares,
        fault=fault,
        attributes=_attributes(function),
        sysfs=function.sysfs,
        numa_node=function.numa_node,
    )


def _attributes(function: Function, **more: str) -> dict[str, str]:
    attributes = {
        "address": function.address,
        "vendor": function.vendor,
        "device": function.device,
        "class": function.class_id[:4],
        "name": pci_ids.describe(function.vendor, function.device, function.class_id),
        "model": function.model,
        "driver": function.driver,
        "parent": function.link("physfn"),
        CARD_SERIAL: pci_bus.card_serial(function.host, function.sysfs),
    }
    return {name: value for name, value in (attributes | more).items() if value}


def _fault(unit: list[Function], members: list[Function]) -> str:
    if not unit[0].group:
        return pci_bus.NO_IOMMU + (_for_containers(unit[0]) or _WITHOUT_IOMMU)
    causes = [f"{each.address} is on {each.driver or 'no driver'}" for each in unit if not each.on_vfio]
    causes += [
        f"{each.address} shares IOMMU group {each.group} and is on {each.driver}"
        for each in members
        if each not in unit and each.blocks_group
    ]
    fix = f"bind {'it' if len(causes) == 1 else 'them'} to {VFIO_DRIVER}"
    return f"{'; '.join(causes)}: {fix}{_for_containers(unit[0])}" if causes else ""


def _warnings(function: Function) -> Iterator[str]:
    if function.group and pci_bus.is_unprotected(function.host, function.group):
        yield _UNPROTECTED


def _for_containers(function: Function) -> str:
    """People reach for `pci` to give a pod a GPU or an accelerator, which needs its own driver and not VFIO."""
    if function.on_vfio or not function.driver or function.class_id.startswith(_STORAGE):
        return ""
    if function.driver in gpu_stacks.NVIDIA_DRIVERS:
        return f"; to give it to containers instead, {gpu_stacks.USE_NVIDIAS_PLUGIN}"
    if function.host.resolve(f"{function.sysfs}/drm"):
        return "; to give it to containers instead, use a `gpu` group"
    classes = dict.fromkeys(file.subsystem for file in pci_files.files_of(function))
    return f"; to give it to containers instead, add `expose: [{', '.join(classes)}]`" if classes else ""


def _describe(selector: PciSelector) -> str:
    fields = {
        "vendor": selector.vendor,
        "device": selector.device,
        "class": selector.class_id,
        "driver": selector.driver,
        "address": selector.address,
        "parent": selector.parent,
    }
    return "PCI " + ", ".join(f"{name} {value}" for name, value in fields.items() if value)


def _why_not(selector: PciSelector, present: list[Function]) -> str:
    if not present:
        return f"{pci_bus.DEVICES} is empty or absent: the host has no PCI, or /sys is not mounted"
    if any(_selects(selector, function) for function in present):
        return "only bridges match, and VFIO cannot take a bridge"
    absent = f"not in {pci_bus.DEVICES}"
    if selector.parent and not any(_selects(PciSelector(parent=selector.parent), function) for function in present):
        parents = some(sorted({function.link("physfn") for function in present} - {""}))
        there = any(function.address == full_address(selector.parent) for function in present)
        cause = (
            "the parent has no virtual functions: see its sriov_numvfs, or `create`"
            if there
            else f"the parent is {absent}"
        )
        return cause + (parents and f"; the host has virtual functions of {parents}")
    for looser in (PciSelector(address=selector.address), PciSelector(vendor=selector.vendor)):
        near = [function for function in present if looser != PciSelector() and _selects(looser, function)]
        if near := [function for function in near if not function.is_bridge]:
            models = dict.fromkeys(f"{f.ids} (class {f.class_id[:4]}, on {f.driver or 'no driver'})" for f in near)
            return f"{absent}; the same {'address' if looser.address else 'vendor'} has {', '.join(list(models)[:5])}"
    return absent
