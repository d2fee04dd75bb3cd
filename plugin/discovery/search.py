"""Finds each pool's devices.

A pool lists a device once, however many of its groups match it. What only one pool may have goes to the oldest.
A group that fails affects no other.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from types import ModuleType

from msgspec.structs import replace

from core.apis.devicepool import Group
from core.catalog.pools import Pool
from core.text.escaping import printable
from plugin.discovery import gpu_stacks, node_limits, pci
from plugin.discovery.overlap import mark_overlaps
from plugin.host.hardware import Host
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.findings import Absence, Findings, Gone, NotSelected, Unknown

log = logging.getLogger(__name__)


def discover(pools: Sequence[Pool], host: Host) -> dict[str, Findings]:
    """By resource. `pools` come oldest first."""
    results: dict[str, Findings] = {}
    claimed: dict[str, str] = {}
    pools = [pool for pool in pools if not pool.spec.external]
    for pool in pools:
        findings = Findings()
        devices = _each_once(_search(pool, host, findings))
        findings.devices = _with_common_files_marked(list(_unclaimed(devices, pool, claimed, findings)))
        node_limits.limit_devices(findings, older=results.values())
        node_limits.limit_pool_shares(findings)
        findings.groups = {device.id: findings.groups[device.id] for device in findings.devices}
        findings.warnings += gpu_stacks.bare_nvidia_files(findings.devices)
        findings.warnings = list(dict.fromkeys(map(printable, findings.warnings)))
        findings.unmatched = list(dict.fromkeys(map(printable, findings.unmatched)))
        results[pool.resource] = findings
    node_limits.limit_node_shares(results.values())
    mark_overlaps(pools, results, host)
    return results


def explain_absence(host: Host, device: Device, group: Group, searched: bool) -> Absence:
    """For a device that this group found earlier, and does not find now. `searched` says that it could see all."""
    try:
        if device.fault and not device.files:
            # It was last seen broken, and left no file to know it by.
            if not (searched or host.resolve(device.sysfs) is None):
                return Unknown("it could not be looked for")
        elif is_there(host, device, group):
            left_out = NotSelected("it is still on the node, but the pool leaves it out")
            return left_out if searched else Unknown(_first_error(host, device))
    except UnreadableError as error:
        return Unknown(str(error))
    return Gone("it is no longer on the node")


def is_there(host: Host, device: Device, group: Group) -> bool:
    """Whether it still has the files that it was found with. It reads nothing of other devices."""
    host.expect(device.sysfs)
    there: bool = _kind(group).is_there(device, group, host)
    return there


def _first_error(host: Host, device: Device) -> str:
    own = (text for path, text in host.unreadable.items() if device.sysfs and path.startswith(f"{device.sysfs}/"))
    return next(own, None) or next(iter(host.unreadable.values()), "it could not be looked for")


def _search(pool: Pool, host: Host, findings: Findings) -> Iterator[Device]:
    """Yields what the groups match, and adds whatever else they have to say to `findings`."""
    for index, group in enumerate(pool.spec.groups):
        if group != group.on_every_node():
            findings.warnings.append(
                f"groups[{index}] applies here despite its nodeSelector: no node's labels are known"
            )
        try:
            found = pci.find(group, host, pool.spec.groups) if group.pci else _find(group, host)
        except UnreadableError as error:
            found = Findings()
            found.skip(error)
        except Exception as error:
            log.exception("cannot search for a group", extra={"pool": pool.name, "group": index})
            findings.warnings.append(f"groups[{index}] could not be searched, so its devices are unknown: {error!r}")
            findings.failed.add(index)
            continue
        if found.failed:
            findings.failed.add(index)
        findings.unmatched += found.unmatched
        findings.warnings += [*found.warnings, *_id_clashes(found.devices)]
        findings.shared_serials |= found.shared_serials
        findings.creatable += found.creatable
        for device in found.devices:
            findings.groups.setdefault(device.id, index)
            yield device


def _id_clashes(devices: list[Device]) -> Iterator[str]:
    first: dict[str, Device] = {}
    for device in devices:
        if dropped := sorted(set(_essential(device)) - set(_essential(first.setdefault(device.id, device)))):
            yield f"{dropped[0]} is left out: another device of its group has the id {device.id}"


def _find(group: Group, host: Host) -> Findings:
    found: Findings = _kind(group).find(group, host)
    return found


def _kind(group: Group) -> ModuleType:
    return import_module(f"plugin.discovery.{group.kinds[0]}")


def _each_once(devices: Iterable[Device]) -> list[Device]:
    """The first match stays. A later one is the same device if it has its id, or no file of its own."""
    kept: dict[str, Device] = {}
    owners: dict[str, str] = {}
    for device in devices:
        files = _essential(device)
        first_owners = {owners.get(path) for path in files}
        first = kept.get(device.id) or (kept.get(first_owners.pop() or "") if len(first_owners) == 1 else None)
        if first:
            legacy_paths = tuple(dict.fromkeys(first.legacy_paths + device.legacy_paths))
            kept[first.id] = replace(first, legacy_paths=legacy_paths)
        else:
            kept[device.id] = device
            owners.update((path, device.id) for path in files if path not in owners)
    return list(kept.values())


def _unclaimed(devices: list[Device], pool: Pool, claimed: dict[str, str], findings: Findings) -> Iterator[Device]:
    for device in devices:
        taken = next((claim for claim in device.claims if claim in claimed), None)
        if taken is None:
            claimed.update(dict.fromkeys(device.claims, pool.name))
            yield device
        elif claimed[taken] != pool.name:
            findings.unmatched.append(f"{device.id} is left out: {taken} belongs to the older pool {claimed[taken]}")


def _with_common_files_marked(devices: list[Device]) -> list[Device]:
    """A file that several groups add to their devices, as they do a control node, belongs to none of them."""
    uses = Counter(path for device in devices for path in _essential(device))
    return [
        replace(device, files=tuple(replace(f, essential=f.essential and uses[f.host] == 1) for f in device.files))
        if any(uses[path] == 1 for path in _essential(device))
        else device
        for device in devices
    ]


def _essential(device: Device) -> list[str]:
    return list(dict.fromkeys(file.host for file in device.files if file.essential))
