"""What every user of the cluster may know of a pool. It names no pod, namespace, node or device.

The controller keeps it in a ConfigMap, for those who have rights in their own namespace alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from core.apis import quarantines
from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import NodeDevices
from core.catalog.pools import Pool
from core.kube.meta import Kind, LabelSelector, Object, Struct
from core.names import NAMESPACE
from core.scheduling.inventory import Inventory, summarize
from core.text.escaping import printable
from core.text.phrases import counted, some

NAME = "devwarden-availability"
KEY = f"{NAMESPACE}/{NAME}"
FILE = "pools.json"

_REASONS_NAMED = 3


class ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps", ConfigMap)


class Availability(Struct, frozen=True):
    pool: str
    resource: str
    aliases: tuple[str, ...] = ()
    api: KubeletApi = "DevicePlugin"
    external: bool = False
    namespace_selector: LabelSelector = LabelSelector()
    whole_core: int = 1
    """A request must be a multiple of this."""
    devices: int = 0
    total: int = 0
    healthy: int = 0
    used: int = 0
    withheld: int = 0
    free: int = 0
    creatable: int = 0
    room: dict[int, int] = {}
    """By number of free shares: how many nodes have that many, or NUMA nodes if a pod must fit one."""
    out_of_service: dict[str, int] = {}
    """Devices, by health. A quarantined one counts while it is unplugged too."""
    quarantine_reasons: tuple[str, ...] = ()
    closed_nodes: int = 0
    """Nodes with healthy devices that are cordoned, not Ready or without an agent."""

    def pods_that_fit(self, size: int) -> int:
        return sum(free // size * places for free, places in self.room.items())

    def troubles(self) -> Iterator[str]:
        """What keeps devices from pods, other than being in use."""
        for health, count in sorted(self.out_of_service.items()):
            why = f" ({some(self.quarantine_reasons)})" if health == "Quarantined" and self.quarantine_reasons else ""
            yield f"{counted(count, 'device')} of {self.resource} {'is' if count == 1 else 'are'} {health.lower()}{why}"
        if self.closed_nodes:
            yield f"{self.resource} has devices on {counted(self.closed_nodes, 'node')} that no pod can be placed on"


def availability(pool: Pool, nodes: Iterable[tuple[Inventory, NodeDevices, bool]]) -> Availability:
    """Each node comes with the pool's inventory there, its report, and whether it is closed to pods."""
    selectors, rows = pool.spec.cpu_selectors, []
    room, healths = Counter[int](), Counter[str]()
    reasons, creatable, closed = set(), 0, 0
    for row, node, is_closed in nodes:
        rows.append(row)
        if not (report := node.resource(pool.resource)):
            continue
        by_numa = report.numa_free.values() if any(each.single_numa_node for each in selectors) else ()
        room.update(filter(None, (min(free, row.free) for free in by_numa or [row.free])))
        creatable, closed = creatable + report.creatable, closed + bool(is_closed and report.healthy)
        troubled = (
            [each for each in report.devices if each.health != "Healthy"] if report.healthy < report.total else []
        )
        away = [each for each in quarantines.absent(node).values() if each.resource == pool.resource]
        healths.update([*(each.health for each in troubled), *["Quarantined"] * len(away)])
        # Another health's reason may name a holder.
        reasons |= {each.reason for each in troubled if each.health == "Quarantined"} | {each.reason for each in away}
    totals, spec = summarize(rows), pool.spec
    return Availability(
        *(pool.name, pool.resource, spec.aliases, spec.api, spec.external, spec.namespace_selector),
        whole_core=spec.whole_core,
        devices=totals.devices,
        total=totals.total,
        healthy=totals.healthy,
        used=totals.used,
        withheld=sum(row.withheld for row in rows),
        free=totals.free,
        creatable=creatable,
        room=dict(sorted(room.items())),
        out_of_service=dict(sorted(healths.items())),
        quarantine_reasons=tuple(printable(each, limit=120) for each in sorted(reasons - {""})[:_REASONS_NAMED]),
        closed_nodes=closed,
    )
