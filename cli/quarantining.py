"""Takes a device out of service and puts it back. A name must lead to exactly one device, or nothing is changed."""

from collections.abc import Iterable

from cli.inspecting.devices import DeviceRow, list_devices
from cli.inspecting.pools import require_node
from cli.inspecting.snapshot import Snapshot
from core.api import Api
from core.errors import UserError
from core.reports import NODE_DEVICES, Quarantine
from core.wording import nearest, some


def to_quarantine(snapshot: Snapshot, name: str, node: str | None) -> list[DeviceRow]:
    """The device with this id or host path, once for each pool that has it."""
    require_node(snapshot, node)
    rows = list_devices(snapshot, _nodes(snapshot, node))
    named = _named(rows, name)
    if not named:
        meant = nearest(name, (row.id for row in rows))
        fix = f"did you mean {meant}?" if meant else "see `devwarden devices`"
        raise UserError(f"there is no device {name}{f' on {node}' if node else ''}: {fix}")
    ours = [row for row in named if not ((pool := snapshot.catalog.find(row.resource)) and pool.spec.external)]
    if not ours:
        raise UserError(
            f"{name} is in the external pool {named[0].pool}, whose plugin would go on offering it: "
            f"use that plugin's tools, or `kubectl cordon {named[0].node}`"
        )
    _only(name, ((row.node, row.id) for row in ours))
    return ours


def to_release(snapshot: Snapshot, name: str, node: str | None) -> tuple[str, str]:
    """The node and id of a quarantined device. By its id, it need not be there any more."""
    require_node(snapshot, node)
    nodes = _nodes(snapshot, node)
    entries = [(where, device) for where in nodes for device in snapshot.reports[where].spec.quarantine]
    named = [entry for entry in entries if entry[1] == name]
    named = named or [(r.node, r.id) for r in _named(list_devices(snapshot, nodes), name) if (r.node, r.id) in entries]
    if not named:
        others = some(f"{device} on {where}" for where, device in entries)
        raise UserError(f"{name} is not quarantined: " + (f"choose from {others}" if others else "no device is"))
    return _only(name, named)


def write(api: Api, node: str, device: str, quarantine: Quarantine | None) -> None:
    # Both fields always: a merge patch would keep an earlier `drain`.
    entry = quarantine and {"reason": quarantine.reason, "drain": quarantine.drain}
    api.patch(NODE_DEVICES, node, {"spec": {"quarantine": {device: entry}}})


def _nodes(snapshot: Snapshot, node: str | None) -> list[str]:
    return [name for name in snapshot.reports if node in (None, name)]


def _named(rows: list[DeviceRow], name: str) -> list[DeviceRow]:
    by_id = [row for row in rows if row.id == name]
    return by_id or [row for row in rows if any(path.host == name for path in row.paths)]


def _only(name: str, candidates: Iterable[tuple[str, str]]) -> tuple[str, str]:
    found = sorted(set(candidates))
    if len(nodes := {node for node, _ in found}) > 1:
        raise UserError(f"{name} is on {some(sorted(nodes))}: choose one with --node")
    if len(found) > 1:
        raise UserError(f"{name} is part of {some(device for _, device in found)}: name one of them")
    return found[0]
