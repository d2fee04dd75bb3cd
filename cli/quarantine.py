"""Takes a device out of service and puts it back. A name must lead to exactly one device, or nothing is changed."""

import time
from collections.abc import Iterable

from cli.inventory.devices import DeviceRow, list_devices
from cli.inventory.drivers import other_drivers_devices
from cli.inventory.pools import require_node
from cli.inventory.snapshot import Snapshot
from core.apis.nodedevices import NODE_DEVICES, NodeDevices
from core.errors import UserError
from core.kube.client import Api
from core.text.phrases import nearest, some
from core.text.timestamps import timestamp


def to_quarantine(snapshot: Snapshot, name: str, node: str | None) -> list[DeviceRow]:
    """The device with this id or host path, once for each pool that has it."""
    require_node(snapshot, node)
    rows = list_devices(snapshot, _nodes(snapshot, node))
    named = _named(rows, name)
    if not named:
        if other := _named([row for row in other_drivers_devices(snapshot) if node in (None, row.node)], name):
            raise UserError(f"{name} belongs to the DRA driver {other[0].pool}: use that driver's tools, or a taint")
        meant = nearest(name, (row.id for row in rows))
        fix = f"did you mean {meant}?" if meant else "see `devwarden devices`"
        raise UserError(f"there is no device {name}{f' on {node}' if node else ''}: {fix}")
    ours = [row for row in named if not row.external]
    if not ours:
        raise UserError(
            f"{name} is in the external pool {named[0].pool}, whose plugin would go on offering it: "
            f"use that plugin's tools, or `kubectl cordon {named[0].node}`"
        )
    _only(name, ((row.node, row.id) for row in ours))
    return ours


def to_release(snapshot: Snapshot, name: str, node: str | None) -> tuple[str, str]:
    """The node and id of a device that is quarantined or on hold. By its id, it need not be there any more."""
    require_node(snapshot, node)
    nodes = _nodes(snapshot, node)
    reports = ((where, snapshot.reports[where]) for where in nodes)
    entries = [(where, device) for where, each in reports for device in each.out_of_service]
    named = [entry for entry in entries if entry[1] == name]
    named = named or [(r.node, r.id) for r in _named(list_devices(snapshot, nodes), name) if (r.node, r.id) in entries]
    if not named:
        others = some(f"{device} on {where}" for where, device in entries)
        raise UserError(f"{name} is not quarantined: " + (f"choose from {others}" if others else "no device is"))
    return _only(name, named)


def quarantine(api: Api, node: str, device: str, reason: str, drain: bool) -> None:
    # Both fields always: a merge patch would keep an earlier `drain`.
    api.patch(NODE_DEVICES, node, {"spec": {"quarantine": {device: {"reason": reason, "drain": drain}}}})


def release(api: Api, report: NodeDevices, device: str) -> None:
    spec: dict[str, dict[str, str | None]] = {"quarantine": {device: None}}
    if device in report.on_hold:
        # The agent is done with the entries of devices that are no longer on hold.
        spent = dict.fromkeys(report.spec.released.keys() - set(report.on_hold))
        spec["released"] = {**spent, device: timestamp(time.time(), "milliseconds")}
    api.patch(NODE_DEVICES, report.metadata.name, {"spec": spec})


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
