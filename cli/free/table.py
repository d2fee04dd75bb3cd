"""The pools in a terminal."""

from cli.inventory.devices import SEVERAL_NODES
from cli.inventory.pools import NodeCounts, PoolCounts
from cli.output import Cell, print_table

_COUNTS = ("devices", "total", "healthy", "used", "withheld", "free", "creatable")
_RARE = ("withheld", "creatable")


def print_pools(pools: list[PoolCounts]) -> None:
    """The columns API, WITHHELD and CREATABLE are left out where they would say nothing."""
    dra = any(pool.api == "DRA" for pool in pools)
    columns = [name for name in _COUNTS if name not in _RARE or any(getattr(pool, name) for pool in pools)]

    def cells(pool: PoolCounts, node: str, counts: PoolCounts | NodeCounts, style: str = "") -> list[Cell]:
        shown = (pool.pool, pool.resource, *[pool.api] * dra, node, *(getattr(counts, name) for name in columns))
        return [(str(value), style) for value in shown]

    rows: list[list[Cell]] = []
    for pool in pools:
        waiting = f"pending pods ask for {pool.waiting}" if pool.waiting else ""
        note = waiting if pool.nodes or pool.total else "no device: see `devwarden doctor`"
        rows.append([*cells(pool, "(all)", pool, "bold"), note])
        rows += ([*cells(pool, each.node or SEVERAL_NODES, each), _note(each)] for each in pool.nodes)
    print_table(("POOL", "RESOURCE", *["API"] * dra, "NODE", *map(str.upper, columns), "NOTE"), rows)


def _note(counts: NodeCounts) -> Cell:
    if counts.reason or len(counts.numa_free) < 2:
        return counts.reason, "yellow"
    return ", ".join(f"{free} free on NUMA node {numa}" for numa, free in counts.numa_free.items())
