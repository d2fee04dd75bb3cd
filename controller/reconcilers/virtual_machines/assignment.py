"""Which device each entry of a running VM has, from the kubelet's record of its launcher pod.

virt-launcher gives a resource's addresses to its entries in order. A report lists a pool's devices in the order
of that variable, so the pairs follow; another plugin's order is its own secret.
"""

import json
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from controller.reconcilers.virtual_machines.naming import bus_numbers, device_name
from core.apis.nodedevices import DeviceReport, Holder, NodeDevices
from core.apis.selectors.pci import ADDRESS
from core.catalog.pools import Catalog
from core.kube.kubevirt import (
    ASSIGNMENT_ANNOTATION,
    AssignedDevice,
    Assignment,
    Devices,
    Instance,
    Section,
    card_resource,
)
from core.kube.meta import Object
from core.kube.pods import Pod


def launcher(instance: Instance, pods: Iterable[Pod]) -> Pod | None:
    """The pod that runs it now. A migration has a second one on another node, and leaves finished ones behind."""
    own = [
        pod
        for pod in pods
        if (owner := pod.metadata.controller)
        and owner.uid == instance.metadata.uid
        and pod.spec.node_name == instance.status.node_name
        and not pod.finished
    ]
    return max(own, key=lambda pod: pod.metadata.creation_timestamp or "", default=None)


def held_by(pod: Pod, report: NodeDevices) -> Iterator[tuple[str, DeviceReport, Holder]]:
    """Each with the resource that it is held as."""
    for resource in report.status.resources:
        for device in resource.devices:
            if holder := next((holder for holder in device.holders if holder.uid == pod.metadata.uid), None):
                yield holder.resource or resource.resource, device, holder


def assign(
    owner: Object, instance: Instance, pod: Pod, report: NodeDevices, catalog: Catalog, earlier: Assignment | None
) -> Assignment | None:
    """None if no device is known. `earlier` fills in what the report has stopped telling about the same pod."""
    before = earlier.devices if earlier and earlier.pod == pod.metadata.uid else ()
    held = list(held_by(pod, report))
    holders = {(resource, device.id): holder for resource, device, holder in held}
    known = {(device.resource, device.id): device for device in before}
    devices = []
    wanted = instance.spec.domain.devices
    for found in pair(wanted, [(resource, device) for resource, device, _ in held], report, catalog):
        holder = holders[found.resource, found.id]
        # One that is at risk may have come back as another, which the VM never had.
        had = known.get((found.resource, found.id), found) if holder.at_risk or holder.lost else found
        devices.append(replace(had, lost=holder.lost.reason if holder.lost else ""))
    reported = {device.resource for device in devices}
    devices += (device for device in before if device.resource not in reported)
    if not devices:
        return None
    order = list(dict.fromkeys(entry.device_name for _, _, entry in wanted.entries))
    devices.sort(key=lambda device: order.index(device.resource) if device.resource in order else len(order))
    uids = owner.metadata.uid, instance.metadata.uid, pod.metadata.uid
    return Assignment(report.metadata.name, tuple(devices), *uids, started=pod.metadata.creation_timestamp or "")


def pair(
    wanted: Devices, held: list[tuple[str, DeviceReport]], report: NodeDevices, catalog: Catalog
) -> Iterator[AssignedDevice]:
    """Gives each device, which comes with its resource, the entry that it went to."""
    entries: dict[str, list[tuple[Section, str]]] = {}
    for section, _, entry in wanted.entries:
        # A further function is part of its card's device. What its own resource hands out is only a token.
        if card_resource(entry.device_name) not in catalog.pools:
            entries.setdefault(entry.device_name, []).append((section, entry.name))
    for resource, places in entries.items():
        own = [device for name, device in held if name == resource]
        pool = catalog.pools.get(resource)
        ordered = len(places) == 1 or (pool is not None and not pool.spec.external)
        # Each section starts again from the first address, and a network may draw on the same resource.
        certain = ordered and len(own) == len(places) and len({section for section, _ in places}) == 1
        for index, device in enumerate(own):
            section, entry_name = places[min(index, len(places) - 1)]
            yield _describe(device, report, resource, section, entry_name if certain else "")


def _describe(device: DeviceReport, report: NodeDevices, resource: str, section: Section, entry: str) -> AssignedDevice:
    numbers = bus_numbers(device)
    fallback = f"{numbers[0]}:{numbers[1]}" if numbers else device.id if ADDRESS.fullmatch(device.id) else ""
    return AssignedDevice(
        name=device_name(device, report),
        section=section,
        entry=entry,
        resource=resource,
        id=device.id,
        address=device.attributes.get("address", fallback),
        uuid=device.attributes.get("uuid", ""),
        parent=device.attributes.get("parent", ""),
    )


def recorded(owner: Object) -> Assignment | None:
    """None too for an annotation that is damaged, or was copied from another VM."""
    try:
        found = msgspec.json.decode(owner.metadata.annotations.get(ASSIGNMENT_ANNOTATION, ""), type=Assignment)
    except msgspec.DecodeError:
        return None
    return found if found.owner == owner.metadata.uid else None


def harvester_details(assignment: Assignment) -> str:
    """Byte for byte as Harvester writes it: `gpus` first, `hostdevices` in lower case, resources sorted."""
    details: dict[str, dict[str, list[str]]] = {}
    for device in assignment.devices:
        details.setdefault(device.section.lower(), {}).setdefault(device.resource, []).append(device.name)
    return json.dumps(details, sort_keys=True, separators=(",", ":"))
