"""`free` and `devices` for one namespace."""

from collections.abc import Iterator

import msgspec

from cli.inventory.devices import DeviceRow, HolderRow
from cli.inventory.pools import PoolCounts
from cli.inventory.tenant_view import TenantView
from core.kube.pods import Pod
from core.names import DEVICES_ANNOTATION
from core.scheduling.availability import Availability

_NO_HEALTH = "only the pod's Events tell this namespace of a device's health"


def pool_counts(pool: Availability, view: TenantView) -> PoolCounts:
    counts = pool.devices, pool.total, pool.healthy, pool.used, pool.withheld, pool.free if view.may_use(pool) else 0
    return PoolCounts(pool.pool, pool.resource, pool.api, pool.external, *counts, pool.creatable, waiting=0, nodes=[])


def held_devices(pods: list[Pod], view: TenantView) -> list[DeviceRow]:
    """By the annotation that the controller puts on each holder."""
    rows: dict[tuple[str, str, str], DeviceRow] = {}
    for pod in (pod for pod in pods if not pod.finished):
        metadata, node = pod.metadata, pod.spec.node_name
        for container, resource, id_ in annotated(pod):
            pool = view.find(resource) or Availability("", resource)
            row = rows.setdefault((node, resource, id_), _row(id_, node, pool))
            names = metadata.namespace, metadata.name, container, pod.virtual_machine
            row.holders.append(HolderRow(*names, 1, "Holding", reason="", claim="", unprepared=False, repaired=""))
    return [
        msgspec.structs.replace(row, shares=len(row.holders), used=len(row.holders)) for _, row in sorted(rows.items())
    ]


def annotated(pod: Pod) -> Iterator[tuple[str, str, str]]:
    """Each container, resource and device id. None if someone has damaged the annotation."""
    try:
        text = pod.metadata.annotations.get(DEVICES_ANNOTATION, "{}")
        containers = msgspec.json.decode(text, type=dict[str, dict[str, list[str]]])
    except msgspec.DecodeError:
        return
    for container, resources in containers.items():
        yield from ((container, resource, id_) for resource, ids in resources.items() for id_ in ids)


def _row(id_: str, node: str, pool: Availability) -> DeviceRow:
    return DeviceRow(
        *(id_, node, pool.pool, pool.resource, pool.api, pool.external),
        health="Healthy",
        withheld=False,
        unit="",
        reason="",
        since="",
        stale=_NO_HEALTH,
        shares=0,
        used=0,
        numa_node=None,
        attributes={},
        paths=[],
        holders=[],
    )
