"""A GPU node's objects, with the bulk that they have in a real cluster: reading past it is most of the cost."""

import json
from typing import Any

from core.names import API_VERSION, DEVICES_ANNOTATION, MANAGED_RESOURCE, NAMESPACE, SCHEDULER, VERSION
from lab.testing import workloads
from lab.testing.workloads import Manifest
from manifests.render import assemble, find

RESOURCE = "devwarden.io/gpu"
POOL = workloads.pool("gpu", {"gpu": [{"vendor": "8086"}]})
CARDS = 8
BOOT_ID = "generated"

_THEN = "2026-01-01T00:00:00Z"
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_STAGES = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def node(name: str, amounts: dict[str, int], boot_id: str = BOOT_ID) -> Manifest:
    labels = {
        f"{prefix}kubernetes.io/{key}": value
        for prefix in ("", "beta.")
        for key, value in (("os", "linux"), ("arch", "amd64"))
    }
    resources = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110"}
    resources |= {resource: str(amount) for resource, amount in amounts.items()}
    times = {"lastHeartbeatTime": _THEN, "lastTransitionTime": _THEN}
    status = {
        "capacity": resources,
        "allocatable": resources,
        "conditions": [
            {"type": kind, "status": str(kind == "Ready"), "reason": f"Kubelet{kind}", "message": f"{kind} is known"}
            | times
            for kind in (*_PRESSURES, "Ready")
        ],
        "nodeInfo": {"bootID": boot_id, "operatingSystem": "linux", "architecture": "amd64"},
        "images": [
            {"names": [f"example.com/image-{n}@sha256:{n:064x}", f"example.com/image-{n}:1"], "sizeBytes": 1 << 28}
            for n in range(20)
        ],
    }
    metadata = {"name": name, "labels": labels | {"kubernetes.io/hostname": name}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def device_pod(name: str, **spec: Any) -> Manifest:
    """As the webhook leaves it."""
    return workloads.pod(name, {RESOURCE: 1, MANAGED_RESOURCE: 0}, schedulerName=SCHEDULER, **spec)


def holder(node_name: str, card: int) -> Manifest:
    pod = device_pod(f"holder-{node_name}-{card}", nodeName=node_name, automountServiceAccountToken=True)
    held = json.dumps({"main": {RESOURCE: [card_id(card)]}}, separators=(",", ":"))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "holder", "uid": "holder", "controller": True}
    pod["metadata"] |= {"annotations": {DEVICES_ANNOTATION: held}, "ownerReferences": [owner]}
    return pod


def agent(node_name: str) -> Manifest:
    template = find(assemble(), "DaemonSet", "devwarden-plugin")["spec"]["template"]
    metadata = template["metadata"] | {"name": f"devwarden-plugin-{node_name}", "namespace": NAMESPACE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"] | {"nodeName": node_name}}


def running(pod: Manifest) -> Manifest:
    """The status that a kubelet would give it."""
    container = pod["spec"]["containers"][0]
    state = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": _THEN}}}
    ids = {"imageID": f"{container['image']}@sha256:{0:064x}", "containerID": f"containerd://{0:064x}"}
    return {
        "phase": "Running",
        "startTime": _THEN,
        "conditions": [{"type": stage, "status": "True", "lastTransitionTime": _THEN} for stage in _STAGES],
        "containerStatuses": [{"name": container["name"], "image": container["image"], **state, **ids}],
    }


def report(name: str) -> Manifest:
    return {"apiVersion": API_VERSION, "kind": "NodeDevices", "metadata": {"name": name}}


def reported(holders: list[Manifest], broken: int = 0) -> Manifest:
    """The status of a node whose first cards have these holders, and whose last `broken` cards have failed."""
    counts = {"total": CARDS, "healthy": CARDS - broken, "used": len(holders)}
    devices = [_card(card, holders[card : card + 1], card < CARDS - broken) for card in range(CARDS)]
    return {
        "bootId": BOOT_ID,
        "agentVersion": VERSION,
        "resources": [{"resource": RESOURCE, "pool": "gpu", "serving": True, **counts, "devices": devices}],
        "summary": {"devices": CARDS, **counts, "free": CARDS - broken - len(holders)},
    }


def _card(card: int, holders: list[Manifest], healthy: bool) -> Manifest:
    address = card_id(card).removeprefix("gpu-")
    files = [f"card{card}", f"renderD{128 + card}", f"by-path/pci-{address}-card", f"by-path/pci-{address}-render"]
    attributes = {"card": f"card{card}", "address": address, "vendor": "8086", "device": "4905", "driver": "i915"}
    return {
        "id": card_id(card),
        "health": "Healthy" if healthy else "Unhealthy",
        "since": _THEN,
        "numaNode": 0,
        "attributes": attributes | {"numaNode": "0", "tiles": "1", "memory": str(1 << 32)},
        "paths": [
            {"host": f"/dev/dri/{file}", "container": f"/dev/dri/{file}", "mode": "0660", "owner": "0:44"}
            for file in files
        ],
        "holders": [
            {key: pod["metadata"][key] for key in ("namespace", "name", "uid")} | {"container": "main"}
            for pod in holders
        ],
    }


def card_id(card: int) -> str:
    return f"gpu-0000:{0x80 + card:02x}:00.0"
