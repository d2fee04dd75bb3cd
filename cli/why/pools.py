"""Why a pool has too few shares on one node, by its agent's report. The counts are those of `devwarden free`."""

from collections.abc import Iterator

from cli.inventory.devices import DeviceRow, absent_devices, list_devices
from cli.inventory.snapshot import Snapshot
from cli.why.advice import DOCTOR, Finding, health_finding, in_use
from core.catalog.pools import Pool
from core.kube.nodes import Node
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.inventory import Inventory
from core.text.phrases import counted, some

_DEVICES_NAMED = 3


def pool_shortage(pool: Pool, wanted: int, node: Node, snapshot: Snapshot, now: float | None) -> list[Finding]:
    inventory = _inventory(pool, node, snapshot)
    if inventory and inventory.free >= wanted:
        return []
    if (found := not_offered(pool, wanted, node, snapshot)) or unschedulable_reason(node) or not inventory:
        return [found] if found else []
    if inventory.healthy - inventory.withheld - inventory.used >= wanted:
        return [Finding(inventory.reason or "allocatable lags behind", "the kubelet catches up within 10 s")]
    return list(_taken(inventory, snapshot, now))


def not_offered(pool: Pool, wanted: int, node: Node, snapshot: Snapshot) -> Finding | None:
    """What would stand in the way even if every device were healthy and free. The node's state is said elsewhere."""
    name, resource = node.metadata.name, pool.resource
    inventory = _inventory(pool, node, snapshot)
    report = snapshot.reports[name].resource(resource) if inventory else None
    if snapshot.nodes is not None and not pool.spec.applies_to(node.metadata.labels):
        problem = f"the nodeSelector of the pool {pool.name} leaves the node out"
        return Finding(problem, "label it, if it has such devices")
    if blocked := snapshot.unavailable_reason(name):
        return None if unschedulable_reason(node) else Finding(blocked, DOCTOR)
    if not report:
        return Finding(f"the agent does not report {resource}", DOCTOR)
    if not report.total and (away := pool_devices(resource, name, snapshot)):
        return health_finding(away[0], None)
    if not report.total:
        advice = "start its plugin there" if pool.spec.external else "plug one in, or try `devwarden check` there"
        return Finding(
            ": ".join(filter(None, (f"no {resource} device is present", "; ".join(report.unmatched)))), advice
        )
    if not report.serving:
        how = "through DRA" if report.api == "DRA" else "to the kubelet"
        return Finding(f"{resource} is not being served {how}: {report.reason}", DOCTOR)
    if report.total < wanted:
        return Finding(f"the node has only {report.total} {resource}", "ask for less: a pod's devices are on one node")
    return None


def out_of_service(rows: list[DeviceRow], now: float | None) -> Iterator[Finding]:
    """Of one pool on one node."""
    unhealthy = [row for row in rows if row.health != "Healthy"]
    yield from (health_finding(row, now) for row in unhealthy[:_DEVICES_NAMED])
    if len(unhealthy) > _DEVICES_NAMED:
        advice = f"see `devwarden devices --node {rows[0].node}`"
        yield Finding(f"{len(unhealthy)} devices are out of service in all", advice)
    if withheld := [row for row in rows if row.withheld]:
        problem = f"{counted(len(withheld), 'device')} in use through another pool: "
        named = (f"{row.id} ({row.reason.removeprefix('withheld: ')})" for row in withheld)
        yield Finding(problem + some(named, _DEVICES_NAMED), "wait for a holder to end, or stop one")


def pool_devices(resource: str, node: str, snapshot: Snapshot) -> list[DeviceRow]:
    nodes = [node] if node in snapshot.reports else []
    rows = (*list_devices(snapshot, nodes), *absent_devices(snapshot, nodes))
    return [row for row in rows if row.resource == resource]


def _inventory(pool: Pool, node: Node, snapshot: Snapshot) -> Inventory | None:
    return next((row for row in snapshot.inventory(node.metadata.name) if row.resource == pool.resource), None)


def _taken(inventory: Inventory, snapshot: Snapshot, now: float | None) -> Iterator[Finding]:
    resource, node = inventory.resource, inventory.node
    rows = pool_devices(resource, node, snapshot)
    yield from (idle := list(out_of_service(rows, now)))
    if inventory.used:
        holders = {f"{holder.namespace}/{holder.pod}": str(holder) for row in rows for holder in row.holders}
        bound = [pod.metadata.key for pod in snapshot.pods_on(node) if (pod.spec.demand + pod.claimed)[resource]]
        named = [*holders.values(), *(key for key in bound if key not in holders)]
        yield in_use(resource, inventory.used, inventory.total, named)
    elif not idle:
        yield Finding(f"some {resource} shares are still held under another name", "wait for their holders to end")
