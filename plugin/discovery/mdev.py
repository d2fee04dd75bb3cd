"""vGPUs, by type. A mediated device's id is its UUID, and a virtual function's its address."""

from collections.abc import Iterable
from typing import TypeVar

from core.apis.devicepool import Group, MdevSelector
from core.apis.selectors.pci import is_address
from core.text.phrases import some
from plugin.discovery import identity
from plugin.host import pci_bus, pci_ids, vgpus
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.host.vgpus import Room, Survey, Vgpu
from plugin.model.devices import Device, Variable
from plugin.model.findings import Findings

_Instance = TypeVar("_Instance", Vgpu, Room)


def find(group: Group, host: Host) -> Findings:
    survey = vgpus.survey(host)

    def wanted(each: Vgpu | Room) -> bool:
        return any(_selects(selector, each, host) for selector in group.mdev)

    findings = Findings(
        unmatched=[
            f"{_describe(selector)}: {_why_not(selector, survey, host)}"
            for selector in group.mdev
            if not any(_selects(selector, vgpu, host) for vgpu in survey.vgpus)
        ],
        creatable=_room(filter(wanted, survey.rooms), survey, host),
    )
    for error in survey.errors:
        findings.skip(error)
    for vgpu in (vgpu for vgpu in survey.vgpus if wanted(vgpu)):
        with findings.skipping_unreadable():
            findings.devices.append(_device(vgpu, host))
    return findings


def is_there(device: Device, group: Group, host: Host) -> bool:
    if "uuid" not in device.attributes:
        current = f"nvidia-{vgpus.current_type(Function(host, device.attributes['address']))}"
        # Release 0.1 did not record the type's id.
        if current == "nvidia-" or current != device.attributes.get("typeId", current):
            return False
    return pci_bus.has_vfio_files(host, device)


def selected(selector: MdevSelector, among: Iterable[_Instance], host: Host) -> list[_Instance]:
    return [each for each in among if _selects(selector, each, host)]


def _selects(selector: MdevSelector, each: Vgpu | Room, host: Host) -> bool:
    return each.type.is_called(selector.type) and _is_on(selector.parent, each, host)


def _is_on(parent: str, each: Vgpu | Room, host: Host) -> bool:
    """`parent` may be the card's address, or that of the virtual function which the vGPU lives at."""
    return not parent or is_address(parent, each.parent) or is_address(parent, _card(each, host).address)


def _card(each: Vgpu | Room, host: Host) -> Function:
    return vgpus.card_of(host, each.parent)


def _room(rooms: Iterable[Room], survey: Survey, host: Host) -> int:
    by_card: dict[str, list[Room]] = {}
    for room in rooms:
        by_card.setdefault(_card(room, host).address, []).append(room)
    return sum(vgpus.room_on_card(each, survey.on_card(host, card)) for card, each in by_card.items())


def _device(vgpu: Vgpu, host: Host) -> Device:
    name, card = vgpu.uuid or vgpu.parent, _card(vgpu, host)
    group = host.link(f"{vgpu.sysfs}/iommu_group") or ""
    files, fault = pci_bus.vfio_files(host, group, f"vGPU {name}", [vgpu.sysfs]) if group else ((), _ungrouped(vgpu))
    if card.sysfs and not card.driver:  # Not every parent is a PCI function.
        fault = f"its card {card.address} has no driver"
    attributes = {
        "uuid": vgpu.uuid,
        "address": vgpu.parent,
        "parent": card.address,
        "type": vgpu.type.name or vgpu.type.id,
        "typeId": vgpu.type.id,
        "name": card.vendor and pci_ids.describe(card.vendor, card.device, card.class_id),
        "model": card.vendor and card.model,
        "iommuGroup": group,
    }
    return Device(
        id=identity.device_id(name),
        files=files,
        fault=fault,
        attributes={key: value for key, value in attributes.items() if value},
        sysfs=vgpu.sysfs,
        numa_node=card.numa_node,
        claims=(f"vGPU {name}", *([pci_bus.group_claim(group)] if group else [])),
        variables=(Variable("MDEV_PCI_RESOURCE" if vgpu.uuid else "PCI_RESOURCE", (name,)),),
    )


def _ungrouped(vgpu: Vgpu) -> str:
    return "it has no VFIO group: check that its card's VFIO driver is loaded" if vgpu.uuid else pci_bus.NO_IOMMU


def _describe(selector: MdevSelector) -> str:
    return f"vGPU type {selector.type}" + (selector.parent and f" on {selector.parent}")


def _why_not(selector: MdevSelector, survey: Survey, host: Host) -> str:
    existing = [each for each in survey.vgpus if _is_on(selector.parent, each, host)]
    rooms = [each for each in survey.rooms if _is_on(selector.parent, each, host)]
    everything: list[Vgpu | Room] = [*survey.vgpus, *survey.rooms]
    if everything and not (existing or rooms):
        cards = sorted({_card(each, host).address for each in everything})
        return f"no card with vGPUs is at that address; there are {some(cards)}"
    return _why_not_of_type(selector.type, Survey(existing, rooms), host)


def _why_not_of_type(wanted: str, survey: Survey, host: Host) -> str:
    if nameless := sorted({vgpu.type.id for vgpu in survey.vgpus if not vgpu.type.name}):
        return f"none has this name; the driver gives no name for {', '.join(nameless)}, so select that by its id"
    if rooms := [room for room in survey.rooms if room.type.is_called(wanted)]:
        return f"none has been created, and there is room for {_room(rooms, survey, host)}: `create` makes them"
    if existing := sorted({vgpu.type.name for vgpu in survey.vgpus}):
        return f"no card has this type; there are instances of {', '.join(existing[:8])}"
    if offered := sorted({room.type.name or room.type.id for room in survey.rooms}):
        return f"no card has this type; the cards offer {', '.join(offered[:8])}"
    return "no card here offers vGPUs: check that the vendor's host driver is loaded, and its virtual functions are on"
