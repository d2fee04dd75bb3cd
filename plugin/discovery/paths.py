"""Devices by path. A group's entries are zipped as generic-device-plugin zips them.

An id rests on the files that are the device's alone: never on an optional one, nor on one that `limit` shares out.
A USB device's node is named after the device, so it keeps its id when the kernel hands out other numbers.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from core.apis.devicepool import Group, PathSelector
from core.text.escaping import printable
from core.text.globs import has_wildcard
from plugin.discovery import identity
from plugin.discovery.identity import Identity
from plugin.host.hardware import Hardware, Host
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings

_USB_TREE = re.compile(r"/dev/bus(/usb(/\d+)?)?")
# What a shell's glob may have, and Go's reads as something else.
_SHELL_HABITS = {
    r"(?<!\\)\[!": "`[!` does not negate here: write `[^`",
    r"(?<!\\)\{.*,.*\}": "`{a,b}` is not expanded here: give each its own group",
    r"\*\*": "`**` does not cross a `/` here: write one `*` for each level",
}


@dataclass(frozen=True)
class _Match:
    entry: PathSelector
    path: str
    file: File
    hardware: Hardware
    readable: bool = True
    """One that is not keeps its place in the order, so that the other matches are paired as they were."""


def find(group: Group, host: Host) -> Findings:
    findings = Findings()
    columns = []
    for entry in group.paths:
        findings.warnings += [
            f"{entry.path}: {fix}" for habit, fix in _SHELL_HABITS.items() if re.search(habit, entry.path)
        ]
        matches = list(_matches(entry, host, findings))
        if not matches:
            findings.unmatched.append(f"{entry.path}{' (optional)' * entry.optional}: {_why_not(entry, host)}")
        if matches or not entry.optional:
            columns.append(matches)
    lengths = [len(column) for column in columns]
    count = min([max(lengths, default=0), *(len(column) and len(column) * _limit(column[0]) for column in columns)])
    rows = [[column[index % len(column)] for column in columns] for index in range(count)]
    if 0 < count < max(lengths):
        findings.warnings.append(_left_over(columns, count))

    uses = Counter(match.path for row in rows for match in row)
    seen: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        if not all(match.readable for match in row):
            continue
        anchors = _anchors(row, group)
        identities = [_identity(match, host) for match in anchors]
        earlier = [identity.of_path(m.path) if m.hardware.is_new else _identity(m, host) for m in anchors]
        # Rows that differ only in optional files are still as many devices as generic-device-plugin makes of them.
        repeats = seen[key := tuple(match.path for match in anchors)]
        seen[key] += 1
        device_id, earlier_id = _id(identities, group, repeats), _id(earlier, group, repeats)
        fingerprints = {each.fingerprint for each in identities}
        hardware = (anchors or row)[0].hardware
        findings.shared_serials |= {each.shared_serial for each in identities if each.shared_serial}
        findings.devices.append(
            Device(
                id=device_id,
                files=tuple(replace(m.file, essential=m in anchors and uses[m.path] == 1) for m in row),
                shares=group.shares,
                attributes=identity.usb_attributes(hardware.usb, host) if hardware.usb else {},
                sysfs=hardware.home,
                fingerprint=fingerprints.pop() if len(fingerprints) == 1 else "",
                legacy_paths=("".join(match.path for match in row),),
                earlier_id="" if earlier_id == device_id else earlier_id,
            )
        )
    return findings


def is_there(device: Device, group: Group, host: Host) -> bool:
    return host.has_files(device)


def _matches(entry: PathSelector, host: Host, findings: Findings) -> Iterator[_Match]:
    for path in host.glob(entry.path.strip()):
        try:
            if match := _match(entry, path, host, findings):
                yield match
        except UnreadableError as error:
            findings.skip(error)
            yield _Match(entry, path, File(path, path), Hardware(), readable=False)


def _match(entry: PathSelector, path: str, host: Host, findings: Findings) -> _Match | None:
    resolved = host.resolve(path)
    if not resolved:
        return None
    if not (path + resolved).isprintable():
        findings.warnings.append(f"{path} is left out: its name is not printable UTF-8")
        return None
    if _USB_TREE.fullmatch(resolved):
        findings.warnings.append(
            f"{path} exposes every USB device in it, and an unplug cannot be noticed: use a `usb` group"
        )
    hardware = host.hardware(resolved)
    file = host.file(
        path,
        container_path(path, entry.mount_path),
        permissions=entry.permissions or "mrw",
        mount=entry.type == "Mount",
        read_only=entry.read_only and entry.type == "Mount",
    )
    # The two differ only if the device changed in between, and then another scan follows.
    return _Match(entry, path, file, hardware) if file and file.behind == hardware.name else None


def container_path(path: str, mount_path: str) -> str:
    mount_path = mount_path.strip()
    return mount_path + posixpath.basename(path) if mount_path.endswith("/") else mount_path or path


def _limit(match: _Match) -> int:
    return match.entry.limit or 1


def _anchors(row: list[_Match], group: Group) -> list[_Match]:
    """The matches that make the device what it is. A group's only entry is never optional in effect."""
    required = [match for match in row if not match.entry.optional or len(group.paths) == 1]
    return [match for match in required if _limit(match) == 1] or required


def _identity(match: _Match, host: Host) -> Identity:
    usb, role = match.hardware.usb, match.hardware.role
    # A link in /dev/disk names the medium or its content, which says more than the reader or the bay that it is in.
    if usb and role is not None and not match.path.startswith("/dev/disk/"):
        return identity.of_usb(usb, host, role)
    return identity.of_path(match.path)


def _id(identities: list[Identity], group: Group, repeats: int) -> str:
    name = "+".join(dict.fromkeys(each.name for each in identities)) or _group_name(group)
    return identity.device_id(f"{name}.{repeats}" if repeats else name)


def _group_name(group: Group) -> str:
    return f"paths-{identity.digest(' '.join(sorted(entry.path for entry in group.paths)))}"


def _left_over(columns: list[list[_Match]], count: int) -> str:
    longest = max(columns, key=len)
    scarcest = min(columns, key=lambda column: len(column) * _limit(column[0]))
    return (
        f"{longest[0].entry.path} has {len(longest)} matches, but {scarcest[0].entry.path} is enough for only {count}:"
        " raise its `limit` if devices may share it"
    )


def _why_not(entry: PathSelector, host: Host) -> str:
    pattern = posixpath.normpath(entry.path.strip())
    if dangling := [path for path in host.glob(pattern) if not host.resolve(path)]:
        return f"{dangling[0]} is a link to {host.target(dangling[0])}, which does not exist"
    folder, name = posixpath.split(pattern)
    if name.startswith("hci"):
        return "a Bluetooth adapter has no file in /dev: programs reach it through the host's network or D-Bus"
    if name and host.glob(f"/sys/class/net/{name}"):
        return "a network interface has no file in /dev: programs reach it through the host's network"
    if not pattern.startswith(("/dev/", "/sys/")):
        return "nothing matches, and a path outside /dev and /sys is seen only if it is mounted into the agent"
    if not host.glob(folder):
        return f"there is no directory {folder}"
    # In /dev itself most names are beside the point. Elsewhere any sibling may be the one that was meant.
    stem = re.split(r"[^A-Za-z]", name)[0][:3] if folder == "/dev" or has_wildcard(folder) else ""
    near = [path for path in host.glob(f"{folder}/{stem}*") if not re.fullmatch(r"/dev/tty\d*", path)]
    near.sort(key=lambda path: path.startswith("/dev/ttyS"))
    names = printable(", ".join(map(posixpath.basename, near[:5])), 400) + ", ..." * (len(near) > 5)
    return f"nothing in {folder} matches" + (f"; it has {names}" if near and (stem or folder != "/dev") else "")
