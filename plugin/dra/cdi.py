"""The CDI files from which the runtime takes a claim's devices each time that it creates a container.

A container gets what the device plugin API would give it. A share whose device is away is left out of the file, so
that no container can be created with it.
"""

import json
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.names import DRA_DRIVER
from plugin.dra.claims import Claim, Share
from plugin.host import device_files
from plugin.host.filetree import FileTree
from plugin.host.state_file import replace_file
from plugin.model.allocation import allocate
from plugin.model.devices import Device, File

_KIND = f"{DRA_DRIVER}/claim"
# The first with `hostPath`. containerd 1.7 reads none later than 0.6.0.
_VERSION = "0.5.0"
_FILE_PREFIX = f"{DRA_DRIVER}-claim-"
# Not under /dev or /run, where a pod may mount the host's own folders.
_GUARD_FOLDER = "/.devwarden"

Json = dict[str, Any]


def device_id(claim: Claim, share: Share) -> str:
    return f"{_KIND}={_name(claim, share)}"


def specs(
    claims: Sequence[Claim], device_of: Callable[[Share], Device | None], host: FileTree, host_root: str
) -> dict[str, Json]:
    """By claim UID. A claim with no device to give has none."""
    # Where two CDI devices have one variable or path, the last wins. So those that go together are laid out together.
    together: dict[object, list[tuple[Claim, Share, Device]]] = defaultdict(list)
    for claim in claims:
        for share in claim.shares:
            if device := device_of(share):
                containers = frozenset((each.uid, each.container) for each in claim.consumers_of(share))
                together[share.resource, containers or claim.uid].append((claim, share, device))

    entries: dict[str, list[Json]] = defaultdict(list)
    for members in together.values():
        allocation = allocate(members[0][1].resource, (device for _, _, device in members))
        for claim, share, device in members:
            own = {file.host for file in device.files}
            files = [file for file in allocation.files if file.host in own]
            name = _name(claim, share)
            edits = _edits(allocation.env, [*files, *_guards(name, files, host)], host, host_root.rstrip("/"))
            entries[claim.uid].append({"name": name, "containerEdits": edits})
    return {uid: {"cdiVersion": _VERSION, "kind": _KIND, "devices": devices} for uid, devices in entries.items()}


def write(folder: Path, wanted: Mapping[str, Json]) -> None:
    """Makes devwarden's files in the folder these, whatever has happened to them. Raises OSError."""
    contents = {folder / f"{_FILE_PREFIX}{uid}.json": json.dumps(spec).encode() for uid, spec in wanted.items()}
    for path in folder.glob(f"{_FILE_PREFIX}*.json"):
        if path not in contents:
            path.unlink(missing_ok=True)
    for path, content in contents.items():
        with suppress(FileNotFoundError):
            if path.read_bytes() == content:
                continue
        replace_file(path, content, 0o644)


def _name(claim: Claim, share: Share) -> str:
    """By position, since the same device name may come from two pools."""
    return f"{claim.uid}-{claim.shares.index(share)}"


def _edits(env: Mapping[str, str], files: Sequence[File], host: FileTree, prefix: str) -> Json:
    nodes = (node for file in files if not file.mount for node in _nodes(file, host))
    return {
        "env": [f"{name}={value}" for name, value in env.items()],
        "deviceNodes": [_device_node(node, prefix) for node in nodes],
        "mounts": [_mount(file, prefix) for file in files if file.mount],
    }


def _nodes(file: File, host: FileTree) -> Iterator[File]:
    """Through the device plugin API, a directory stands for the device files below it. CDI takes only files."""
    status = None if file.number else host.stat(file.host)
    if not (status and stat.S_ISDIR(status.st_mode)):
        yield file
        return
    for name, is_folder in host.entries(file.host).items():
        path, inside = f"{file.host}/{name}", f"{file.container}/{name}"
        if is_folder:
            yield from _nodes(File(path, inside, file.permissions), host)
        elif not host.target(path) and (status := host.stat(path)) and status.st_rdev:
            mode, owner = f"{stat.S_IMODE(status.st_mode):04o}", f"{status.st_uid}:{status.st_gid}"
            yield File(path, inside, file.permissions, mode=mode, owner=owner)


def _guards(name: str, files: Sequence[File], host: FileTree) -> Iterator[File]:
    """A mount from each USB file's folder in sysfs, which goes when the device does.

    A runtime remembers a device file's numbers from the first container, but looks for a mount's source each time. So
    even while the agent is down, no container starts with a device in another port that has taken the number.
    """
    for index, file in enumerate(files):
        with suppress(OSError):
            if file.is_usb and (folder := device_files.folder_of(host, file.host)) and host.stat(f"{folder}/dev"):
                yield File(f"{folder}/dev", f"{_GUARD_FOLDER}/{name}-{index}", mount=True, read_only=True)


def _device_node(file: File, prefix: str) -> Json:
    node: Json = {"path": file.container, "hostPath": prefix + file.host, "permissions": file.permissions}
    if file.mode and file.owner:
        # The runtime would otherwise make it 0666 and the container's user's.
        uid, gid = map(int, file.owner.split(":"))
        node |= {"fileMode": int(file.mode, 8), "uid": uid, "gid": gid}
    return node


def _mount(file: File, prefix: str) -> Json:
    options = ["rbind", "rprivate", "ro" if file.read_only else "rw"]
    return {"hostPath": prefix + file.host, "containerPath": file.container, "type": "bind", "options": options}
