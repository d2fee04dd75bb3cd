"""Reads a node's container runtime and its kubelet, past the API server and past devwarden."""

import base64
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab.chaos.cast import serial_of, tty_with
from lab.cluster.node import Node
from lab.commands import LabError
from lab.stubs import dial
from lab.stubs.podresources_pb2_grpc import PodResourcesListerStub
from plugin.proto import deviceplugin_pb2, podresources_pb2

_TASKS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
_CHECKPOINT = "lib/kubelet/device-plugins/kubelet_internal_checkpoint"
_DRA_CHECKPOINT = "/var/lib/kubelet/dra_manager_state"
_POD_RESOURCES = "/var/lib/kubelet/pod-resources/kubelet.sock"


@dataclass(frozen=True)
class Container:
    node: str
    id: str
    name: str
    pod: str
    uid: str
    pid: int
    """In the node's namespace."""
    tty: str
    """By its device number. Its path in the container stays as it was at the allocation."""
    created: float


def containers(node: Node) -> Iterator[Container]:
    """Those that are running, without the pods' sandboxes. A node that is rebooting has none."""
    try:
        root, tasks = node.path("/"), list(node.path(_TASKS).iterdir())
    except (LabError, OSError):
        return
    for task in tasks:
        with suppress(OSError, ValueError):  # It is just starting or ending.
            spec, pid = json.loads((task / "config.json").read_bytes()), int((task / "init.pid").read_text())
            name = spec["annotations"].get("io.kubernetes.cri.container-name")
            if name and (root / f"proc/{pid}/cmdline").read_bytes():
                [uid] = re.findall(r"/pod([0-9a-f-]{36})/", spec["linux"]["cgroupsPath"])
                ttys = [tty_with(device["major"], device["minor"]) for device in spec["linux"].get("devices", [])]
                pod, created = spec["annotations"]["io.kubernetes.cri.sandbox-name"], (task / "config.json").stat()
                yield Container(node.name, task.name, name, pod, uid, pid, ",".join(ttys), created.st_mtime)


def grants(disk: Path) -> Iterator[tuple[str, str, str]]:
    """Pod UID, serial and tty. Only the checkpoint has UIDs, and knows of containers that never started."""
    with suppress(FileNotFoundError):
        for entry in json.loads((disk / _CHECKPOINT).read_bytes())["Data"]["PodDeviceEntries"] or ():
            answer = deviceplugin_pb2.ContainerAllocateResponse.FromString(base64.b64decode(entry["AllocResp"]))
            shares = [share for shares in entry["DeviceIDs"].values() for share in shares]
            files = [posixpath.basename(device.container_path) for device in answer.devices]
            yield entry["PodUID"], serial_of(shares[0]), ",".join(files)


def holdings(node: Node) -> dict[str, str] | None:
    """Each holder's serial by pod name, or None if the kubelet knows of no pod at all. Raises grpc.RpcError."""
    with dial(node.path(_POD_RESOURCES)) as channel:
        pods = PodResourcesListerStub(channel).List(podresources_pb2.ListPodResourcesRequest(), timeout=5).pod_resources
    devices = ((pod.name, each) for pod in pods for container in pod.containers for each in container.devices)
    return {name: serial_of(each.device_ids[0]) for name, each in devices} if pods else None


def has_prepared_claim(node: Node, pod_uid: str) -> bool:
    """By the kubelet's checkpoint, whose layout changes between versions but always has the UIDs as text."""
    with suppress(FileNotFoundError):
        return pod_uid in node.path(_DRA_CHECKPOINT).read_text()
    return False
