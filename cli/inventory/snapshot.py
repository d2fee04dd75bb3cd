"""The cluster at one moment, as far as this user may see it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from cli.inventory.pods import PodDetails
from cli.inventory.slices import DeviceKey, Published, claims_by_device, published_by_node
from core.apis.nodedevices import NodeDevices
from core.catalog.pools import Catalog, Pool
from core.dra.names import class_name
from core.kube.meta import Condition, ObjectMeta
from core.kube.nodes import Node, NodeInfo, NodeStatus
from core.kube.pods import Pod, PodStatus
from core.kube.resource_api import DeviceClass, ResourceClaim, ResourceSlice
from core.names import DRA_DRIVER
from core.scheduling.eligibility import stale_report_reason, unschedulable_reason
from core.scheduling.inventory import Inventory, node_inventory

P = TypeVar("P", bound=Pod)

_READY = (Condition("Ready", "True"),)
_PRESUMED_AGENT = Pod(status=PodStatus(conditions=_READY))
_OUTAGES = {
    "controller": "no pod is moved off a lost device, and `kubectl get devicepools` is out of date",
    "webhook": "new device pods are refused or not rewritten",
    "scheduler": "pods that are routed to it stay Pending",
    "extender": "pods are scheduled without regard to device health",
}


@dataclass(frozen=True)
class Snapshot:
    """None stands for what was not read."""

    catalog: Catalog
    reports: dict[str, NodeDevices]
    nodes: dict[str, Node] | None = None
    parts: list[Pod] | None = None
    """devwarden's own pods."""
    pods: list[PodDetails] | None = None
    """The unfinished pods that ask for devices."""
    gaps: list[str] = field(default_factory=list)
    """What could not be read, and what follows from that."""
    serves_dra: bool = False
    """The API server has resource.k8s.io/v1."""
    slices: list[ResourceSlice] | None = None
    claims: dict[str, ResourceClaim] | None = None
    """By key."""
    classes: dict[str, DeviceClass] | None = None

    def node(self, name: str) -> Node | None:
        """Without the right to read nodes, a node is taken to be as its report says."""
        if self.nodes is not None:
            return self.nodes.get(name)
        status = self.reports[name].status
        amounts = {report.resource: str(report.healthy) for report in status.resources}
        return Node(ObjectMeta(name), status=NodeStatus(amounts, amounts, _READY, NodeInfo(status.boot_id)))

    def uncordoned(self) -> "Snapshot":
        """As a pod that tolerates a cordon finds the cluster."""
        nodes = self.nodes and {
            name: replace(node, spec=replace(node.spec, unschedulable=False)) for name, node in self.nodes.items()
        }
        return dataclasses.replace(self, nodes=nodes)

    def agents(self, node: str) -> list[Pod]:
        return [_PRESUMED_AGENT] if self.parts is None else self._agents.get(node, [])

    def pods_on(self, node: str) -> list[PodDetails]:
        """With an empty name, the pods that wait for a node."""
        return self._pods.get(node, [])

    def part(self, component: str) -> list[Pod]:
        return [pod for pod in self.parts or () if pod.metadata.labels.get("app.kubernetes.io/component") == component]

    def is_down(self, component: str) -> bool:
        return self.parts is not None and not any(pod.ready for pod in self.part(component))

    def stale_report_reason(self, name: str) -> str:
        """Why this node's report may be out of date; empty if it counts."""
        node, report = self.node(name), self.reports.get(name)
        if node is None:
            return "the node is gone"
        return stale_report_reason(node, report.status.boot_id if report else "", self.agents(name))

    def unavailable_reason(self, name: str) -> str:
        """Why nothing is free on this node, whatever its devices' health; empty if nothing stands in the way."""
        node = self.node(name)
        return (
            (unschedulable_reason(node) if node else "")
            or self.stale_report_reason(name)
            or self._controller_reason(name)
        )

    def inventory(self, name: str) -> list[Inventory]:
        if name not in self._inventories:
            self._inventories[name] = self._count(name)
        return self._inventories[name]

    def find_pool(self, name: str) -> Pool | None:
        """By resource, alias or the pool's own name."""
        return self.catalog.find(name) or next((p for p in self.catalog.pools.values() if p.name == name), None)

    def resource_of_class(self, name: str) -> str:
        """The resource of the pool that has this DeviceClass, or else the other driver that its selectors name."""
        if pool := self.pools_by_class.get(name):
            return pool.resource
        found = (self.classes or {}).get(name, DeviceClass())
        text = " ".join(each.cel.expression for each in found.spec.selectors if each.cel).replace("'", '"')
        return next((driver for driver in self.other_drivers if f'"{driver}"' in text), "")

    def plugin_demand(self, pod: Pod) -> dict[str, int]:
        """The limits that only a device plugin can meet."""
        return {name: count for name, count in sorted(pod.spec.demand.items()) if name not in self.mapped_resources}

    @cached_property
    def mapped_resources(self) -> dict[str, str]:
        """The DeviceClass of each resource whose limits the scheduler itself turns into claims."""
        named = ((each.spec.extended_resource_name, name) for name, each in (self.classes or {}).items())
        return {resource: name for resource, name in named if resource and resource not in self.offered}

    @cached_property
    def offered(self) -> set[str]:
        """The resources of which some Node has any."""
        return {name for node in (self.nodes or {}).values() for name in node.status.capacity if node.allocatable(name)}

    @cached_property
    def pools_by_class(self) -> dict[str, Pool]:
        """Whichever API serves them now."""
        return {class_name(pool.name): pool for pool in self.catalog.pools.values()}

    @cached_property
    def published(self) -> dict[str, list[Published]]:
        """Every DRA driver's devices, by node."""
        return published_by_node(self.slices or ())

    @cached_property
    def allocations(self) -> dict[DeviceKey, list[ResourceClaim]]:
        return claims_by_device((self.claims or {}).values())

    @cached_property
    def other_drivers(self) -> list[str]:
        drivers = {each.spec.driver for each in self.slices or ()} | {driver for driver, _, _ in self.allocations}
        return [] if self.slices is None or self.claims is None else sorted(drivers - {DRA_DRIVER})

    @property
    def components(self) -> list[str]:
        """The central parts. The extender has pods of its own only where there is no bundled scheduler."""
        return ["controller", "webhook", "extender" if self.part("extender") else "scheduler"]

    @property
    def warnings(self) -> list[str]:
        down = filter(self.is_down, self.components)
        return self.gaps + [f"devwarden's {part} is not running: {_OUTAGES[part]}" for part in down]

    def _count(self, name: str) -> list[Inventory]:
        report = self.reports.get(name)
        if not (report and (node := self.node(name))):
            return []
        inventory = node_inventory(report, node, self.agents(name), self.pods_on(name))
        reason = self._controller_reason(name)
        return [replace(row, free=0, reason=reason) for row in inventory] if reason else inventory

    def _controller_reason(self, name: str) -> str:
        """What the controller says of a node that this user cannot judge."""
        summary = self.reports[name].status.summary if name in self.reports else None
        return summary.reason if summary and (self.nodes is None or self.parts is None) else ""

    @cached_property
    def _inventories(self) -> dict[str, list[Inventory]]:
        return {}

    @cached_property
    def _agents(self) -> dict[str, list[Pod]]:
        return _by_node(self.part("plugin"))

    @cached_property
    def _pods(self) -> dict[str, list[PodDetails]]:
        return _by_node(self.pods or ())


def _by_node(pods: Iterable[P]) -> dict[str, list[P]]:
    grouped = defaultdict(list)
    for pod in pods:
        grouped[pod.spec.node_name].append(pod)
    return grouped
