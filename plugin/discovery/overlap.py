"""Finds the devices that several pools offer.

Two entries for one GPU, accelerator or USB device are rivals unless both are shared: while one is held, the other is
withheld. That cannot be done through DRA, whose scheduler would allocate both at once, so there the older pool gets
the device. Other overlaps, such as those of `paths` groups, may be on purpose, and get a warning.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from core.catalog.pools import Pool
from core.text.escaping import printable
from core.text.phrases import some
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.findings import DeviceKey, Findings


@dataclass(frozen=True)
class _Entry:
    """What one device of one pool takes of one piece of hardware."""

    resource: str
    device: Device
    files: frozenset[str] = frozenset()
    """Empty if it takes the whole."""

    @property
    def key(self) -> DeviceKey:
        return self.resource, self.device.id

    def overlaps(self, other: "_Entry") -> bool:
        """A webcam's camera and its microphone may be in two pools, and be held apart."""
        return not (self.files and other.files and self.files.isdisjoint(other.files))


def mark_overlaps(pools: Sequence[Pool], results: Mapping[str, Findings], host: Host) -> None:
    """Fills in each pool's `rivals` and `units`, and adds to its warnings. `pools` come oldest first."""
    if len(pools) < 2:
        return
    by_hardware: dict[str, list[_Entry]] = defaultdict(list)
    for pool in pools:
        for hardware, entry in _entries(pool, results[pool.resource], host):
            by_hardware[hardware].append(entry)
    neighbours: dict[DeviceKey, set[DeviceKey]] = defaultdict(set)
    for entries in by_hardware.values():
        for entry, other in permutations(entries, 2):
            if entry.resource != other.resource and entry.overlaps(other):
                neighbours[entry.key].add(other.key)
                if 1 in (entry.device.shares, other.device.shares):
                    results[entry.resource].rivals.setdefault(entry.device.id, set()).add(other.key)
    left_out = _leave_to_older_pools(pools, results)
    kept = {key: others - left_out for key, others in neighbours.items() if key not in left_out}
    _name_units({key: others for key, others in kept.items() if others}, results)
    _warn(pools, results)


def _entries(pool: Pool, findings: Findings, host: Host) -> Iterator[tuple[str, _Entry]]:
    for device in findings.devices:
        group = pool.spec.groups[findings.groups[device.id]]
        if group.gpu:
            yield device.id.removeprefix("gpu-"), _Entry(pool.resource, device)
        elif group.pci and group.pci[0].expose:
            yield device.id, _Entry(pool.resource, device, frozenset(file.host for file in device.own_files))
        elif group.usb and not device.files:
            yield device.sysfs, _Entry(pool.resource, device)
        elif group.usb:
            with findings.skipping_unreadable():
                for sysfs, files in _usb_members(device, host).items():
                    # Through the bus file, a holder can take the device from all its drivers.
                    whole = any(path.startswith("/dev/bus/usb/") for path in files)
                    yield sysfs, _Entry(pool.resource, device, frozenset(() if whole else files))


def _usb_members(device: Device, host: Host) -> dict[str, list[str]]:
    """A device's files, by the folder of the USB device that each is of. Only a bundle has several."""
    members = defaultdict(list)
    for file in (file for file in device.files if file.essential):
        usb = host.hardware(file.host).usb
        members[usb.sysfs if usb else device.sysfs].append(file.host)
    return members


def _leave_to_older_pools(pools: Sequence[Pool], results: Mapping[str, Findings]) -> set[DeviceKey]:
    """A device that is left out stays a rival of the older one, since it may have a holder from before."""
    left_out: set[DeviceKey] = set()
    older: dict[str, Pool] = {}
    for pool in pools:
        findings, by_owner = results[pool.resource], defaultdict(list)
        for device_id, rivals in list(findings.rivals.items()):
            owners = (older[resource] for resource, _ in sorted(rivals - left_out) if resource in older)
            if owner := next((each for each in owners if each.spec.uses_dra or pool.spec.uses_dra), None):
                by_owner[owner.name].append(device_id)
                left_out.add((pool.resource, device_id))
                del findings.rivals[device_id], findings.groups[device_id]
        findings.devices = [device for device in findings.devices if device.id in findings.groups]
        findings.warnings += [
            f"{some(device_ids)}: left to the older pool {owner}, because a DRA pool cannot overlap another: narrow the"
            " selectors, or use one pool and let pods choose with the annotation devwarden.io/selector"
            for owner, device_ids in by_owner.items()
        ]
        older[pool.resource] = pool
    return left_out


def _name_units(neighbours: Mapping[DeviceKey, set[DeviceKey]], results: Mapping[str, Findings]) -> None:
    """A bundle joins all its members into one unit."""
    for number, start in enumerate(sorted(neighbours)):
        pending = [start]
        while pending:
            resource, device_id = key = pending.pop()
            if device_id not in results[resource].units:
                results[resource].units[device_id] = str(number)
                pending += neighbours[key]


def _warn(pools: Sequence[Pool], results: Mapping[str, Findings]) -> None:
    first: dict[str, tuple[Pool, Device]] = {}
    for pool in pools:
        findings, common = results[pool.resource], defaultdict(list)
        for device in findings.devices:
            for path in dict.fromkeys(file.host for file in device.files if file.essential):
                older, other = first.setdefault(path, (pool, device))
                if older is not pool and (older.resource, other.id) not in findings.rivals.get(device.id, ()):
                    common[older.name].append(path)
        findings.warnings += [
            f"the pool {older} also offers {printable(', '.join(paths), 200)}, so pods of both may use it at once"
            for older, paths in common.items()
        ]
