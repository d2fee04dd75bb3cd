"""All that the page shows, made from the same rows as the commands' tables."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec.structs import asdict, replace

from cli.dashboard.waiting import WaitingPods, waiting_pods
from cli.inventory.devices import DeviceRow
from cli.inventory.filtering import Filter
from cli.inventory.pools import NodeCounts, PoolCounts, count_devices, count_pools
from cli.inventory.snapshot import Snapshot
from core.kube.events import Event
from core.kube.meta import Struct, object_key
from core.text.phrases import counted, some

State = Literal["free", "shared", "used", "withheld", "unavailable", "quarantined", "unhealthy", "missing"]

_EVENTS_SHOWN = 50
_OUT_OF_TOUCH = "out of touch with the API server: this is the last that was seen"
_OWED = "owed to pods that are starting, or that hold a dead device"
_OUT_OF_SERVICE: dict[str, State] = {"Unhealthy": "unhealthy", "Missing": "missing", "Quarantined": "quarantined"}


class Tile(Struct, frozen=True):
    state: State
    device: DeviceRow


class NodeCard(Struct, frozen=True):
    reason: str
    free: dict[str, int]
    """By resource."""
    tiles: list[Tile]


class PoolCard(PoolCounts, frozen=True):
    notices: list[str]


class RefusedPool(Struct, frozen=True):
    pool: str
    reason: str


class EventRow(Struct, frozen=True):
    time: str
    warning: bool
    reason: str
    about: str
    message: str


class Board(Struct, frozen=True):
    fresh: bool
    warnings: list[str]
    devices: int
    """One that is in several pools counts once."""
    pools: list[PoolCard]
    refused: list[RefusedPool]
    waiting: list[WaitingPods]
    events: list[EventRow] | None
    """None if the user may not list them."""
    nodes: dict[str, NodeCard | None]
    """In an update, only those that changed, and None for one that has left."""

    def since(self, earlier: "Board") -> "Board":
        changed = {name: card for name, card in self.nodes.items() if earlier.nodes.get(name) != card}
        return replace(self, nodes=dict.fromkeys(earlier.nodes.keys() - self.nodes.keys()) | changed)


def board_of(snapshot: Snapshot, events: Iterable[Event] | None, fresh: bool) -> Board:
    pools = count_pools(snapshot)
    counts: dict[str, dict[str, NodeCounts]] = defaultdict(dict)
    for pool in pools:
        for each in pool.nodes:
            counts[each.node][pool.resource] = each
    tiles: dict[str, list[Tile]] = {name: [] for name in counts}
    for row in Filter().apply(snapshot):
        if here := counts.get(row.node, {}).get(row.resource):
            tiles[row.node].append(Tile(_state(row, here.free), row))
    owed = {name: _owed(tiles[name], counts[name]) for name in counts}
    all_owed = sum(owed.values(), Counter[str]())
    problems, in_force = snapshot.catalog.conflicts | snapshot.catalog.invalid, {pool.pool for pool in pools}
    return Board(
        fresh,
        ([] if fresh else [_OUT_OF_TOUCH]) + snapshot.warnings,
        count_devices(snapshot, pools),
        [_pool_card(pool, all_owed[pool.resource], snapshot) for pool in pools],
        [RefusedPool(name, reason) for name, reason in sorted(problems.items()) if name not in in_force],
        waiting_pods(snapshot),
        None if events is None else _latest(events),
        {name: _card(tiles[name], counts[name], owed[name]) for name in counts},
    )


def _state(row: DeviceRow, free_on_node: int) -> State:
    if row.health != "Healthy":
        return _OUT_OF_SERVICE[row.health]
    if row.used >= row.shares:
        return "used"
    if row.withheld:
        return "withheld"
    if not free_on_node:
        return "unavailable"
    return "shared" if row.used else "free"


def _owed(tiles: list[Tile], counts: dict[str, NodeCounts]) -> Counter[str]:
    """By resource: the shares that a node's tiles show as free, beyond what the scheduler would give out."""
    idle: Counter[str] = Counter()
    for tile in tiles:
        if tile.state in ("free", "shared"):
            idle[tile.device.resource] += tile.device.shares - tile.device.used
    return idle - Counter({resource: each.free for resource, each in counts.items()})


def _card(tiles: list[Tile], counts: dict[str, NodeCounts], owed: Counter[str]) -> NodeCard:
    unavailable = [counts[tile.device.resource] for tile in tiles if tile.state == "unavailable"]
    reasons = [each.reason or f"what is idle is {_OWED}" for each in unavailable]
    reasons += [each.reason for each in counts.values() if each.healthy] + [tile.device.stale for tile in tiles]
    reason = next(filter(None, reasons), _idle(owed.total()) if owed else "")
    return NodeCard(reason, {name: each.free for name, each in counts.items()}, tiles)


def _pool_card(pool: PoolCounts, owed: int, snapshot: Snapshot) -> PoolCard:
    return PoolCard(**asdict(replace(pool, nodes=[])), notices=list(_notices(pool, owed, snapshot)))


def _notices(pool: PoolCounts, owed: int, snapshot: Snapshot) -> Iterator[str]:
    if problem := snapshot.catalog.invalid.get(pool.pool):
        yield f"its last edit is not in force: {problem}"
    if problem := snapshot.catalog.conflicts.get(pool.pool):
        yield problem
    reports = [found for each in snapshot.reports.values() if (found := each.resource(pool.resource))]
    if not pool.total and pool.resource in snapshot.catalog.pools:
        unmatched = some((text for report in reports for text in report.unmatched), 2)
        yield f"it matches nothing{unmatched and f': {unmatched}'}" if reports else "no agent reports it"
    if unserved := [report.reason for report in reports if report.total and not report.serving]:
        yield f"it is not served on {counted(len(unserved), 'node')}: {unserved[0]}"
    if owed:
        yield _idle(owed)


def _idle(shares: int) -> str:
    return f"{counted(shares, 'more share')} idle, and {_OWED}"


def _latest(events: Iterable[Event]) -> list[EventRow]:
    latest = heapq.nlargest(_EVENTS_SHOWN, events, lambda event: (event.time, event.metadata.resource_version))
    return [
        EventRow(each.time, each.type == "Warning", each.reason, object_key(about.namespace, about.name), each.message)
        for each in latest
        for about in [each.involved_object]
    ]
