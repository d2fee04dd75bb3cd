"""Writes each node's summary and each pool's status: the counts, whether it is accepted, and its last good spec."""

import time
from collections.abc import Mapping

import msgspec

from controller.attempts import attempt_each
from controller.cluster import Cluster
from controller.leader_gauge import LeaderGauge
from controller.reconcilers.status import node_messages
from controller.reconcilers.status.availability import AvailabilityReconciler
from controller.reconcilers.status.inventory_cache import InventoryCache
from controller.restrictions import Restriction
from controller.serial_index import OVERLAP_SECONDS, SerialIndex
from controller.statuses import accepted_condition, write_status
from core.apis.devicepool import DEVICE_POOLS, DevicePool, PoolStatus
from core.apis.nodedevices import NODE_DEVICES, ResourceReport
from core.apis.validation import problems
from core.catalog.pools import Catalog
from core.kube.meta import Condition, LabelSelector, find_condition
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.inventory import Inventory, summarize
from core.text.escaping import printable
from core.text.timestamps import timestamp

# A pod's start changes the pod and the report a moment apart, and a busy cluster changes all the time.
_COALESCE_SECONDS = 0.25
_SHARE_COUNTS = ("total", "healthy", "used", "withheld", "free")

_SHARES = LeaderGauge("devwarden_pool_shares", "A pool's shares in the whole cluster.", ["pool", "resource", "state"])
_DEVICES = LeaderGauge(
    "devwarden_pool_devices", "A pool's physical devices in the whole cluster.", ["pool", "resource"]
)


def register(cluster: Cluster) -> None:
    StatusReconciler(cluster)


class StatusReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._nodes = cluster.queue("node-sums", self.reconcile_node)
        self._pools = cluster.queue("pool-sums", self.reconcile_pools)
        self._inventories = InventoryCache(cluster, self._inventory_changed)
        self._availability = AvailabilityReconciler(cluster, self._inventories)
        self._serials = SerialIndex(cluster, lambda: self._pools.add(after=_COALESCE_SECONDS))
        self._measured: set[str] = set()
        cluster.restrictions.subscribe(self._pools.add)
        cluster.subscribe_dra(self._pools.add)
        cluster.catalog.device_pools.subscribe_keys(lambda _: self._pools.add(after=0.05))

    def reconcile_node(self, name: str) -> None:
        node, report = self._cluster.nodes.get(name), self._cluster.reports.get(name)
        if node and report:
            reason = unschedulable_reason(node) or self._cluster.stale_report_reason(name)
            summary = summarize(self._inventories.of(name), reason)
            if summary != report.status.summary:
                # Zeros are written out, or kubectl would show blanks.
                body = {"status": {"summary": msgspec.structs.asdict(summary)}}
                self._cluster.api.patch(NODE_DEVICES, name, body, "status")

    def reconcile_pools(self, _: str) -> float | None:
        """All pools in one pass over the nodes."""
        catalog, unsettled = self._cluster.catalog.current, self._serials.unsettled()
        inventory: dict[str, list[Inventory]] = {}
        serials: dict[str, set[str]] = {}
        reports: dict[str, dict[str, ResourceReport]] = {}
        for report in self._cluster.reports.values():
            node = report.metadata.name
            for row in self._inventories.of(node):
                inventory.setdefault(row.resource, []).append(row)
            for resource in report.status.resources:
                if resource.shared_serials:
                    serials.setdefault(resource.resource, set()).update(resource.shared_serials)
            for resource in () if self._cluster.stale_report_reason(node) else report.status.resources:
                reports.setdefault(resource.resource, {})[node] = resource
        statuses, now = [], timestamp(time.time())
        for pool in self._cluster.catalog.device_pools.values():
            name = pool.resource
            duplicates = serials.get(name, set()) | self._serials.duplicates(name)
            status = pool_status(
                pool,
                catalog,
                inventory.get(name, []),
                reports.get(name, {}),
                duplicates,
                now,
                lacks_dra=self._cluster.lacks_dra,
                restriction=self._cluster.restrictions.by_pool.get(pool.metadata.name),
            )
            statuses.append((pool, status))
        self._measure(statuses)
        outdated = [(pool, status) for pool, status in statuses if status != pool.status]
        attempt_each(outdated, lambda each: self._write(*each))
        return OVERLAP_SECONDS if unsettled else None

    def _inventory_changed(self, name: str) -> None:
        self._nodes.add(name, after=_COALESCE_SECONDS)
        self._pools.add(after=_COALESCE_SECONDS)
        self._availability.enqueue()

    def _write(self, pool: DevicePool, status: PoolStatus) -> None:
        accepted, before = status.conditions[0], find_condition(pool.status.conditions, "Accepted")
        if accepted.status == "False" and not (
            before and (before.status, before.message) == ("False", accepted.message)
        ):
            # First, because the new status is what tells any controller that this has been said.
            occasion = f"{pool.metadata.generation} {before.last_transition_time if before else ''}"
            self._cluster.events.record(DEVICE_POOLS, pool, accepted.reason, accepted.message, occasion=occasion)
        write_status(self._cluster.api, DEVICE_POOLS, pool, status)

    def _measure(self, statuses: list[tuple[DevicePool, PoolStatus]]) -> None:
        names = {pool.metadata.name for pool, _ in statuses}
        for gone in self._measured - names:
            _SHARES.remove_by_labels({"pool": gone})
            _DEVICES.remove_by_labels({"pool": gone})
        self._measured = names
        for pool, status in statuses:
            _DEVICES.labels(pool.metadata.name, status.resource).set(status.devices)
            for count in _SHARE_COUNTS:
                _SHARES.labels(pool.metadata.name, status.resource, count).set(getattr(status, count))


def pool_status(
    pool: DevicePool,
    catalog: Catalog,
    inventory: list[Inventory],
    reports: Mapping[str, ResourceReport],
    duplicates: set[str],
    now: str,
    *,
    lacks_dra: bool = False,
    restriction: Restriction | None = None,
) -> PoolStatus:
    """`reports` are those that count, by node."""
    conditions, in_force = [_accepted(pool, catalog, now)], catalog.pools.get(pool.resource)
    if not (in_force and in_force.name == pool.metadata.name):
        in_force, inventory, reports, duplicates = None, [], {}, set()
    if in_force and in_force.spec.uses_dra:
        conditions.append(node_messages.served_condition(pool, reports, lacks_dra, now))
    if in_force and in_force.spec.is_restricted:
        conditions.append(_restricted(pool, in_force.spec.namespace_selector, restriction, now))
    totals = summarize(inventory)
    return PoolStatus(
        resource=pool.resource,
        nodes=sum(1 for row in inventory if row.devices),
        devices=totals.devices,
        total=totals.total,
        healthy=totals.healthy,
        used=totals.used,
        withheld=sum(row.withheld for row in inventory),
        free=totals.free,
        conditions=tuple(conditions),
        warnings=node_messages.warnings(reports),
        # Not from the catalog, which may be a moment older or newer than this pool.
        last_good_spec=pool.status.last_good_spec if problems(pool) else pool.spec,
        shared_serials=tuple(sorted(duplicates.union(pool.status.shared_serials))),
        outside_holders=restriction.outsiders if restriction else (),
    )


def _accepted(pool: DevicePool, catalog: Catalog, now: str) -> Condition:
    reason, message = "Accepted", ""
    if invalid := catalog.invalid.get(pool.metadata.name):
        serving = "The last good spec is still served" if pool.status.last_good_spec else "Nothing is served"
        reason, message = "Invalid", f"{printable(invalid, limit=2000)}. {serving}"
    elif conflict := catalog.conflicts.get(pool.metadata.name):
        reason, message = "Conflict", conflict
    return accepted_condition(pool, pool.status.conditions, reason, message, now)


def _restricted(pool: DevicePool, selector: LabelSelector, restriction: Restriction | None, now: str) -> Condition:
    error = restriction.error if restriction and restriction.selector == selector else "the policy is being written"
    status, old = "False" if error else "True", find_condition(pool.status.conditions, "Restricted")
    since, reason = (
        old.last_transition_time if old and old.status == status else now,
        "NotEnforced" if error else "Enforced",
    )
    return Condition("Restricted", status, reason, printable(error, limit=2000), since, pool.metadata.generation)
