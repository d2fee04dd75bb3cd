"""USB devices by vendor, product, serial number and port: each on its own, or all of a group's as one bundle."""

from collections.abc import Iterator
from itertools import islice, permutations

from core.apis.devicepool import Group, UsbSelector
from core.apis.validation import hex_id
from plugin.discovery import identity, usb_files
from plugin.discovery.identity import Identity
from plugin.host import usb_bus
from plugin.host.hardware import Host
from plugin.host.usb_bus import UsbDevice
from plugin.model.devices import Device, Variable
from plugin.model.findings import Findings

# generic-device-plugin hashes a bundle's members in no fixed order. This is every order of five.
_MAX_ORDERS = 5 * 4 * 3 * 2


def find(group: Group, host: Host) -> Findings:
    findings = Findings()
    selectors: dict[UsbDevice, list[UsbSelector]] = {}
    bus_files = []
    for error in host.usb.errors:
        findings.skip(error)
    for selector in group.usb:
        with findings.skipping_unreadable():
            matches = list(_matches(selector, host, findings))
            bus_files += [usb.bus_file for usb in matches]
            for usb in matches:
                selectors.setdefault(usb, []).append(selector)
            if not matches:
                findings.unmatched.append(f"{_describe(selector)}: {_why_not(selector, host)}")
                findings.warnings += _decimal_readings(selector, host)
    for usb, chosen in selectors.items():
        with findings.skipping_unreadable():
            findings.devices.append(_device(usb, chosen, group, host, findings))
    if group.bundle and findings.failed:
        findings.devices = []  # What could not be read may be a member.
    elif group.bundle and findings.devices:
        members, by_folder = findings.devices, {usb.sysfs: usb for usb in selectors}
        # One that lacks only its drivers' files stays, since the bundle's holder may have detached those.
        usable = [
            each
            for each in members
            if not each.fault or (each.has_bus_file and usb_files.has_detached_driver(by_folder[each.sysfs], host))
        ]
        findings.devices = [_bundle(members, usable, bus_files, group)]
        if not findings.devices[0].fault:
            findings.warnings += [
                f"{each.id} is {'incomplete in' if each in usable else 'left out of'} its bundle: {each.fault}"
                for each in members
                if each.fault
            ]
    return findings


def is_there(device: Device, group: Group, host: Host) -> bool:
    """A device without a serial number is known by its port, where another product may have taken its place."""
    usb = usb_bus.read_device(host, device.sysfs) if host.has_files(device) else None
    return usb is not None and any(_selects(selector, usb) for selector in group.usb)


def _matches(selector: UsbSelector, host: Host, findings: Findings) -> Iterator[UsbDevice]:
    vendor, product = _ids(selector)
    for usb in host.usb.of_model(vendor, product) if vendor and product else host.usb.devices:
        with findings.skipping_unreadable():
            if _selects(selector, usb):
                yield usb


def _selects(selector: UsbSelector, usb: UsbDevice) -> bool:
    (vendor, product), port, serial = _ids(selector), selector.port.strip(), selector.serial.strip()
    return (
        vendor in ("", usb.vendor)
        and product in ("", usb.product)
        and (not port or usb.is_in_port(port))
        and (not serial or serial == usb.serial)
    )


def _ids(selector: UsbSelector) -> tuple[str, str]:
    return selector.vendor and hex_id(selector.vendor), selector.product and hex_id(selector.product)


def _identity(usb: UsbDevice, selector: UsbSelector, host: Host) -> Identity:
    """Whatever is in a port is one device to a selector that names no product, since firmware may change all else."""
    if selector.port and not (selector.product or selector.serial):
        return identity.of_port(selector.port.strip())
    return identity.of_usb(usb, host)


def _device(usb: UsbDevice, selectors: list[UsbSelector], group: Group, host: Host, findings: Findings) -> Device:
    name = _identity(usb, selectors[0], host)
    findings.shared_serials |= {name.shared_serial} - {""}
    exposure = usb_files.expose(usb, selectors, host)
    findings.warnings += [f"{identity.device_id(name.name)}: {warning}" for warning in exposure.warnings]
    has_bus_file = any(file.host == usb.bus_file for file in exposure.files)
    return Device(
        id=identity.device_id(name.name),
        files=tuple(dict.fromkeys(exposure.files)),
        shares=group.shares,
        fault="; ".join(dict.fromkeys(exposure.faults)),
        attributes=identity.usb_attributes(usb, host),
        sysfs=usb.sysfs,
        fingerprint=name.fingerprint,
        legacy_paths=(usb.bus_file,),
        variables=(Variable("USB_RESOURCE", (f"{usb.bus}:{usb.number}",)),) if has_bus_file else (),
    )


def _bundle(members: list[Device], usable: list[Device], bus_files: list[str], group: Group) -> Device:
    """Named after what the group asks for, which stays the same while members come and go."""
    wanted = sorted(
        {"-".join(filter(None, (*_ids(each), each.serial.strip(), each.port.strip()))) for each in group.usb}
    )
    first = next((member for member in members if not member.fault), members[0])
    by_serial = len(wanted) == 1 and group.usb[0].serial.strip()
    return Device(
        id=identity.device_id(f"usb-bundle-{'+'.join(wanted)}"),
        files=tuple(dict.fromkeys(file for member in usable for file in member.files)),
        shares=group.shares,
        fault=first.fault,
        attributes=first.attributes if len(members) == 1 else {"members": ", ".join(each.id for each in members)},
        sysfs=first.sysfs,
        fingerprint=first.fingerprint if by_serial else "",
        legacy_paths=tuple(dict.fromkeys(map("".join, islice(permutations(bus_files), _MAX_ORDERS)))),
        variables=tuple(variable for member in usable for variable in member.variables),
    )


def _describe(selector: UsbSelector) -> str:
    ids = ":".join(each or "*" for each in _ids(selector)) if any(_ids(selector)) else "device"
    serial, port = selector.serial and f" with serial {selector.serial}", selector.port and f" in port {selector.port}"
    return f"USB {ids}{serial}{port}"


def _why_not(selector: UsbSelector, host: Host) -> str:
    vendor, product = _ids(selector)
    if not host.resolve(usb_bus.DEVICES):
        return f"there is no {usb_bus.DEVICES}: the host has no USB, or /sys is not mounted"
    if selector.port:
        return _why_not_in_port(selector, host)
    of_vendor = [usb for usb in host.usb.devices if usb.vendor == vendor]
    absent = f"not in {usb_bus.DEVICES}"
    if serials := [usb.serial or "none" for usb in of_vendor if usb.product == product]:
        return f"{absent}; the same product is there with serial {', '.join(serials[:5])}"
    if of_vendor:
        return f"{absent}; the same vendor has {', '.join(sorted({f'{vendor}:{usb.product}' for usb in of_vendor}))}"
    return f"{absent}, which has nothing of this vendor"


def _why_not_in_port(selector: UsbSelector, host: Host) -> str:
    there = next((usb for usb in host.usb.devices if usb.is_in_port(selector.port.strip())), None)
    serial = f" with serial {there.serial or 'none'}" if there and selector.serial else ""
    reason = f"that port has {there.vendor}:{there.product}{serial}" if there else "nothing is in that port"
    ports = [usb.port for usb in host.usb.of_model(*_ids(selector)) if usb != there]
    return f"{reason}; the same product is in port {', '.join(ports[:5])}" if ports else reason


def _decimal_readings(selector: UsbSelector, host: Host) -> list[str]:
    """generic-device-plugin reads unquoted digits in a file as a decimal number, and some configs rely on that."""
    vendors, products = ({text, f"{int(text):04x}" if text.isdecimal() else text} for text in _ids(selector))
    near = {(usb.vendor, usb.product) for usb in host.usb.devices if usb.vendor in vendors and usb.product in products}
    return [
        f"{_describe(selector)} is not attached, but {vendor}:{product} is, which is the same number in decimal."
        f' Ids are read as hex: write vendor: "{vendor}", product: "{product}"'
        for vendor, product in sorted(near)
        if _ids(selector) not in near
    ]
