"""Takes a device out of service and puts it back. A name must lead to exactly one device, or nothing is changed."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from cli.inventory.devices import DeviceRow, list_devices
from cli.inventory.drivers import other_drivers_devices
from cli.inventory.pools import require_node
from cli.inventory.snapshot import Snapshot
from core.apis import quarantines
from core.apis.nodedevices import NODE_DEVICES, NodeDevices, Quarantine
from core.apis.selectors.pci import ADDRESS, full_address
from core.errors import UserError
from core.kube.client import Api
from core.text.phrases import nearest, some
from core.text.timestamps import timestamp


@dataclass(frozen=True)
class Target:
    key: str
    """A device's id, or a card's address."""
    rows: list[DeviceRow]
    """All that it covers now, each once for each pool that has it."""

    @property
    def serial(self) -> str:
        """Only that of a whole card, since its parts have the same."""
        facts, card = self.rows[0].attributes, _card_of(self.rows[0])
        is_whole = self.key == card or (self.key == f"gpu-{card}" and "partition" not in facts)
        return facts.get(quarantines.CARD_SERIAL, "") if is_whole else ""

    @property
    def caveat(self) -> str:
        """When the quarantine would stop covering this hardware."""
        facts = self.rows[0].attributes
        if self.key == facts.get("uuid"):
            return f"this lapses if the vGPU gets another UUID: to cover its card, quarantine {facts.get('parent')}"
        if self.serial or "address" not in facts:
            return ""
        return "it tells no serial number, so the quarantine stays with the slot, and does not follow it to another"


def to_quarantine(snapshot: Snapshot, name: str, node: str | None) -> Target:
    """The device with this id or host path, or the card at this address."""
    require_node(snapshot, node)
    rows = list_devices(snapshot, _nodes(snapshot, node))
    named = _named(rows, name)
    card = full_address(name) if not named and ADDRESS.fullmatch(full_address(name)) else ""
    if card and not (named := _covered(rows, card)):
        cards = some(sorted({_card_of(row) for row in rows} - {""}))
        fix = f"the cards are {cards}" if cards else "see `devwarden devices`"
        raise UserError(f"no pool has a device on {card}: {fix}")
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
    where, key = _only(name, ((row.node, card or row.id) for row in ours))
    covered = _covered([row for row in rows if row.node == where and not row.external], key)
    return Target(key, sorted(covered, key=lambda row: row.id != key))


def to_release(snapshot: Snapshot, name: str, node: str | None) -> tuple[str, str]:
    """The node and id of a device that is quarantined or on hold. By its id, it need not be there any more."""
    require_node(snapshot, node)
    nodes = _nodes(snapshot, node)
    reports = ((where, snapshot.reports[where]) for where in nodes)
    entries = [(where, device) for where, each in reports for device in each.out_of_service]
    named = [entry for entry in entries if entry[1] in (name, full_address(name))]
    for row in () if named else _named(list_devices(snapshot, nodes), name):
        entered = snapshot.reports[row.node].spec.quarantine
        keys = quarantines.covering(entered, row.id, row.attributes)
        if cards := [key for key in keys if key != row.id and not entered[key].serial]:
            raise UserError(f"{name} is quarantined with its card: release {cards[0]}")
        named += [(row.node, key) for key in keys or [row.id] if (row.node, key) in entries]
    if not named:
        others = some(f"{device} on {where}" for where, device in entries)
        raise UserError(f"{name} is not quarantined: " + (f"choose from {others}" if others else "no device is"))
    return _only(name, named)


def quarantine(api: Api, target: Target, reason: str, drain: bool) -> None:
    first = target.rows[0]
    # Every field always: a merge patch would keep an earlier one's.
    entry = {"reason": reason, "drain": drain, "serial": target.serial or None, "resource": first.resource}
    api.patch(NODE_DEVICES, first.node, {"spec": {"quarantine": {target.key: entry}}})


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


def _card_of(row: DeviceRow) -> str:
    return row.attributes.get("parent") or row.attributes.get("address", "")


def _covered(rows: list[DeviceRow], key: str) -> list[DeviceRow]:
    return [row for row in rows if quarantines.covering({key: Quarantine()}, row.id, row.attributes)]


def _only(name: str, candidates: Iterable[tuple[str, str]]) -> tuple[str, str]:
    found = sorted(set(candidates))
    if len(nodes := {node for node, _ in found}) > 1:
        raise UserError(f"{name} is on {some(sorted(nodes))}: choose one with --node")
    if len(found) > 1:
        raise UserError(f"{name} is part of {some(device for _, device in found)}: name one of them")
    return found[0]
