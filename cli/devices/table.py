"""The devices in a terminal."""

import time

from cli.inventory.devices import SEVERAL_NODES, DeviceRow
from cli.output import Cell, print_table
from core.text.phrases import age, some

_HEALTH_STYLES = {"Healthy": "green", "Unhealthy": "red", "Missing": "red", "Quarantined": "yellow"}


def print_devices(rows: list[DeviceRow], wide: bool) -> None:
    print_table(headings(wide), [cells(row, wide) for row in rows])


def headings(wide: bool) -> list[str]:
    more = ["API", "NUMA", "FILES", "ATTRIBUTES"] if wide else []
    return ["DEVICE", "NODE", "POOL", "HEALTH", "AGE", "USED", "HOLDERS", *more, "REASON"]


def cells(row: DeviceRow, wide: bool) -> list[Cell]:
    health = (f"{row.health}?", "yellow") if row.stale else (row.health, _HEALTH_STYLES[row.health])
    holders = some(map(str, row.holders), limit=len(row.holders) if wide else 3)
    shown: list[Cell] = [row.id, row.node or SEVERAL_NODES, row.pool, health, age(row.since, time.time()) or "-"]
    shown += ["-" if row.withheld else f"{row.used}/{row.shares}", holders or "-"]
    if wide:
        files = ", ".join(" ".join(filter(None, (path.host, path.mode, path.owner))) for path in row.paths)
        attributes = ",".join(f"{name}={value}" for name, value in row.attributes.items())
        shown += [row.api, "-" if row.numa_node is None else row.numa_node, files or "-", attributes or "-"]
    reason = row.reason if row.reason or row.health != "Healthy" else _repair(row)
    return [*shown, "; ".join(filter(None, (row.stale, reason)))]


def _repair(row: DeviceRow) -> str:
    if any(holder.state == "AtRisk" for holder in row.holders):
        return "it is back, and a container still has its old files"
    ago = age(max((holder.repaired for holder in row.holders), default=""), time.time())
    return ago and f"its holder was repaired in place {ago} ago"
