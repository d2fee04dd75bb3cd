"""The pools that `free` was asked about, and whether more pods fit."""

from cli.free.need import Answer, answer, tenant_answer
from cli.inventory.pools import PoolCounts, count_pools, named_resource, require_node
from cli.inventory.snapshot import Snapshot
from cli.inventory.tenant_rows import pool_counts
from cli.inventory.tenant_view import TenantView
from core.apis.devicepool import PoolSpec
from core.errors import UserError


def count(
    snapshot: Snapshot | TenantView, resource: str | None, node: str | None, need: int | None, each: int | None
) -> tuple[list[PoolCounts], Answer | None]:
    if isinstance(snapshot, TenantView):
        if node:
            raise UserError("--node needs the right to list nodedevices: leave it out")
        open_pools = [snapshot.named(resource)] if resource else list(filter(snapshot.may_use, snapshot.pools))
        verdict = None if need is None else tenant_answer(open_pools[0], snapshot, need, each)
        return [pool_counts(pool, snapshot) for pool in open_pools], verdict
    require_node(snapshot, node)
    wanted = named_resource(snapshot, resource) if resource else None
    pools = [pool for pool in count_pools(snapshot, node) if wanted in (None, pool.resource)]
    chosen = snapshot.catalog.find(wanted or "")
    return pools, None if need is None else answer(pools[0], chosen.spec if chosen else PoolSpec(), need, each)
