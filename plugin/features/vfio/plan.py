"""What preparing a pool's devices would change, and what stands in the way. Nothing here writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from core.apis.devicepool import Group, PciSelector
from core.apis.selectors.pci import full_address
from core.apis.validation import hex_id
from core.catalog.pools import Pool
from core.kube.kubevirt import LAUNCHER_USER
from core.text.escaping import printable
from plugin.features.vfio.hazards import hazards, within
from plugin.features.vfio.openers import Openers
from plugin.features.vfio.originals import Binding, Original, Ownership, subject
from plugin.host import pci_bus
from plugin.host.hardware import Host
from plugin.host.pci_bus import VFIO_DRIVER, Function
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings

LAUNCHER_OWNER = f"{LAUNCHER_USER}:{LAUNCHER_USER}"


@dataclass(frozen=True)
class Plan:
    """For one device, which is prepared whole or not at all."""

    device: Device
    subjects: dict[str, str]
    """Its functions' addresses or its files' paths, each with its sysfs folder."""
    changes: list[Original]
    """The present state of the subjects that are not ready."""
    refusals: list[str]
    doubt: str = ""
    """Why the device is left just as it is for now, neither prepared nor put back."""

    @property
    def obstacle(self) -> str:
        return self.doubt or "; ".join(self.refusals)


def plans(pool: Pool, findings: Findings, host: Host) -> Iterator[Plan]:
    openers = Openers(host)
    for device in findings.devices if pool.spec.prepare else ():
        group = pool.spec.groups[findings.groups[device.id]]
        try:
            if group.pci:
                yield _for_pci(device, host, openers)
            elif group.usb:
                yield _for_usb(device, host)
        except UnreadableError as error:
            subjects = _addresses(device) if group.pci else _bus_files(device)
            yield Plan(device, dict.fromkeys(subjects, ""), [], [], doubt=str(error))


def offered_behind(plan: Plan, findings: Mapping[str, Findings]) -> list[str]:
    """The devices of any pool that would go with the drivers that the plan unbinds. `findings` are by resource."""
    folders = [plan.subjects[each] for each in map(subject, plan.changes) if not each.startswith("/")]
    return [
        f"{device.id} is behind it, and is offered as {resource}"
        for resource, found in findings.items()
        for device in found.devices
        if device.id != plan.device.id and any(within(device.sysfs, folder) for folder in folders)
    ]


def may_select(group: Group, original: Original) -> bool:
    """For a group that could not be searched in full. It goes by the record alone."""
    if isinstance(original, Binding):
        return group.creates or any(_may_match(selector, original) for selector in group.pci)
    return bool(group.usb)


def foresee(pool: Pool, findings: Mapping[str, Findings], host: Host) -> Iterator[Plan]:
    """The plans of an agent on whose node nothing is held. `findings` are those of all pools, by resource."""
    for plan in plans(pool, findings.get(pool.resource, Findings()), host):
        plan.refusals.extend([] if plan.refusals else offered_behind(plan, findings)[:1])
        yield plan


def describe(plan: Plan) -> list[str]:
    """A line for each change, or for the refusal."""
    if plan.obstacle:
        return [printable(f"would refuse to prepare {plan.device.id}: {plan.obstacle}")]
    return [printable(f"would {action(change)}") for change in plan.changes]


def action(original: Original) -> str:
    if isinstance(original, Binding):
        return f"move {original.address} from {original.driver or 'no driver'} to {VFIO_DRIVER}"
    return f"change the owner of {original.path} from {original.owner} to {LAUNCHER_OWNER}"


def _may_match(selector: PciSelector, binding: Binding) -> bool:
    vendor, _, device = binding.ids.partition(":")
    return (
        (not selector.address or full_address(selector.address) == binding.address)
        and (not selector.vendor or hex_id(selector.vendor) == vendor)
        and (not selector.device or hex_id(selector.device) == device)
    )


def _addresses(device: Device) -> list[str]:
    return device.attributes["functions"].split(",")


def _bus_files(device: Device) -> list[str]:
    return list(dict.fromkeys(file.host for file in device.files if file.host.startswith("/dev/bus/usb/")))


def _for_pci(device: Device, host: Host, openers: Openers) -> Plan:
    unit = [Function(host, address) for address in _addresses(device)]
    pending = [function for function in unit if not function.on_vfio]
    changes: list[Original] = [Binding(each.address, each.ids, each.driver, _override(each)) for each in pending]
    refusals = list(_pci_refusals(unit, pending, host, openers)) if pending else []
    return Plan(device, {function.address: function.sysfs for function in unit}, changes, refusals)


def _override(function: Function) -> str:
    """One that already says vfio-pci is not kept, since the function's own driver could not take it back."""
    override = function.read("driver_override")
    return "" if override in ("(null)", VFIO_DRIVER) else override


def _pci_refusals(unit: list[Function], pending: list[Function], host: Host, openers: Openers) -> Iterator[str]:
    if not all(function.sysfs for function in unit):
        yield "it has left the bus"
        return
    for function in pending:
        prefix = f"{function.address}: " if len(unit) > 1 else ""
        found = hazards(host, function.sysfs) or filter(None, [openers.hazard(function.sysfs)])
        yield from (prefix + hazard for hazard in found)
    if not unit[0].group:
        yield pci_bus.NO_IOMMU
    for other in unit[0].members():
        if other not in unit and other.blocks_group:
            yield f"{other.address} shares IOMMU group {other.group} and is on {other.driver}: select it too"
    if not host.resolve(f"{pci_bus.DRIVERS}/{VFIO_DRIVER}"):
        yield f"the {VFIO_DRIVER} module is not loaded: run `modprobe {VFIO_DRIVER}` on the node"


def _for_usb(device: Device, host: Host) -> Plan:
    paths = _bus_files(device)
    subjects = {path: host.hardware(path).sysfs for path in paths}
    files = [file for path in paths if (file := host.file(path)) and file.owner != LAUNCHER_OWNER and subjects[path]]
    refusals = [hazard for file in files for hazard in hazards(host, subjects[file.host])]
    return Plan(device, subjects, [Ownership(file.host, file.behind, file.owner) for file in files], refusals)
