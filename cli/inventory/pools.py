"""Free shares by pool and node. These structs are the JSON of `devwarden free`, so every field is always written."""

from collections import Counter, defaultdict

from cli.inventory.claims import wanted
from cli.inventory.devices import DeviceRow
from cli.inventory.drivers import other_drivers_devices
from cli.inventory.snapshot import Snapshot
from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import ResourceReport
from core.catalog.pools import Pool
from core.errors import UserError
from core.kube.meta import Struct
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.inventory import Inventory, summarize
from core.text.phrases import nearest, some


class NodeCounts(Struct, frozen=True):
    node: str
    devices: int
    total: int
    healthy: int
    used: int
    withheld: int
    free: int
    creatable: int
    numa_free: dict[str, int]
    """Free shares by NUMA node. Empty if the devices have none."""
    reason: str


class PoolCounts(Struct, frozen=True):
    pool: str
    resource: str
    """For another DRA driver, this and `pool` are the driver's name."""
    api: KubeletApi
    external: bool
    devices: int
    total: int
    healthy: int
    used: int
    withheld: int
    """Healthy shares whose device is held through another pool."""
    free: int
    creatable: int
    waiting: int
    """Shares that pods without a node ask for."""
    nodes: list[NodeCounts]


def count_pools(snapshot: Snapshot, node: str | None = None) -> list[PoolCounts]:
    """The pools, and then the other DRA drivers."""
    inventory: dict[str, list[Inventory]] = defaultdict(list)
    for name in [node] if node else snapshot.reports:
        for row in snapshot.inventory(name):
            inventory[row.resource].append(row)
    by_driver: dict[str, dict[str, list[DeviceRow]]] = {driver: {} for driver in snapshot.other_drivers}
    for device in other_drivers_devices(snapshot):
        if node in (None, device.node):
            by_driver[device.resource].setdefault(device.node, []).append(device)
    waiting: Counter[str] = Counter()
    for pod in snapshot.pods_on(""):
        waiting.update(wanted(pod, snapshot))
    pools = sorted(snapshot.catalog.pools.values(), key=lambda pool: pool.name)
    return [
        *(_count(pool, inventory[pool.resource], waiting[pool.resource], snapshot) for pool in pools),
        *(_count_driver(driver, nodes, waiting[driver], snapshot) for driver, nodes in by_driver.items()),
    ]


def count_devices(snapshot: Snapshot, pools: list[PoolCounts]) -> int:
    """In the whole cluster. One that is in several pools counts once."""
    rows = (row for name in snapshot.reports for row in snapshot.inventory(name))
    ours = summarize(row for row in rows if row.resource in snapshot.catalog.pools).devices
    return ours + sum(pool.devices for pool in pools if pool.resource in snapshot.other_drivers)


def named_resource(snapshot: Snapshot, name: str) -> str:
    """The resource of the pool that goes by this name, or the name itself if it is another DRA driver's."""
    catalog = snapshot.catalog
    if pool := snapshot.find_pool(name):
        return pool.resource
    if name in snapshot.other_drivers:
        return name
    if problem := catalog.invalid.get(name) or catalog.conflicts.get(name):
        raise UserError(f"the pool {name} is not in force: {problem}")
    if any(name in node.status.capacity for node in (snapshot.nodes or {}).values()):
        raise UserError(f"no pool has {name}: to count it, create a DevicePool for it with `external: true`")
    known = [*catalog.pools, *snapshot.other_drivers]
    if meant := nearest(name, [*known, *catalog.aliases]):
        raise UserError(f"no pool has {name}: did you mean {meant}?")
    raise UserError(f"no pool has {name}: " + (f"choose from {some(known)}" if known else "create one"))


def require_node(snapshot: Snapshot, name: str | None) -> None:
    if name and not any(name in known for known in (snapshot.reports, snapshot.nodes or (), snapshot.published)):
        raise UserError(f"no agent reports from a node named {name}: see `kubectl get nodedevices`")


def _count(pool: Pool, inventory: list[Inventory], waiting: int, snapshot: Snapshot) -> PoolCounts:
    nodes = []
    for row in inventory:
        report = snapshot.reports[row.node].resource(pool.resource) or ResourceReport(pool.resource)
        if row.total or row.used or report.creatable:
            counts = (row.devices, row.total, row.healthy, row.used, row.withheld, row.free)
            numa_free = {numa: min(free, row.free) for numa, free in report.numa_free.items()}
            nodes.append(NodeCounts(row.node, *counts, report.creatable, numa_free, row.reason))
    totals = summarize(inventory)
    return PoolCounts(
        pool.name,
        pool.resource,
        pool.spec.api,
        pool.spec.external,
        *(totals.devices, totals.total, totals.healthy, totals.used, sum(node.withheld for node in nodes), totals.free),
        creatable=sum(node.creatable for node in nodes),
        waiting=waiting,
        nodes=nodes,
    )


def _count_driver(driver: str, by_node: dict[str, list[DeviceRow]], waiting: int, snapshot: Snapshot) -> PoolCounts:
    nodes = []
    for name, rows in by_node.items():
        node = (snapshot.nodes or {}).get(name)
        reason = unschedulable_reason(node) if node else ""
        healthy = [row for row in rows if row.health == "Healthy"]
        used, free = sum(row.used for row in rows), 0 if reason else sum(not row.used for row in healthy)
        nodes.append(NodeCounts(name, len(rows), len(rows), len(healthy), used, 0, free, 0, {}, reason))
    devices, total, in_service, used, free = (
        sum(getattr(each, count) for each in nodes) for count in ("devices", "total", "healthy", "used", "free")
    )
    return PoolCounts(driver, driver, "DRA", True, devices, total, in_service, used, 0, free, 0, waiting, nodes)
