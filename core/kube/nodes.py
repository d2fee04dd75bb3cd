"""Nodes, as far as devwarden reads them."""

from pathlib import Path

import msgspec

from core.kube.meta import Condition, Kind, Object, Struct, is_true
from core.text.quantities import whole_number


class Taint(Struct, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Struct, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeInfo(Struct, frozen=True):
    boot_id: str = msgspec.field(default="", name="bootID")
    container_runtime_version: str = ""


class NodeStatus(Struct, frozen=True):
    allocatable: dict[str, str] = {}
    capacity: dict[str, str] = {}
    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def ready(self) -> bool:
        return is_true(self.status.conditions, "Ready")

    def allocatable(self, resource: str) -> int:
        return whole_number(self.status.allocatable.get(resource, "0")) or 0


NODES = Kind("v1", "Node", "nodes", Node)


def own_boot_id() -> str:
    """What a kubelet on this machine reports as `bootID`."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
