"""What each card should gain and lose, for the pools that say `create`. Nothing here writes.

A card follows one group, which is the first that matches it in the oldest pool. Only what is on record is ever
removed, and what someone else has created counts towards the number.
"""

import itertools
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from core.apis.devicepool import Group, MdevSelector
from core.apis.selectors.pci import full_address
from core.catalog.pools import Pool
from core.names import GROUP
from core.text.phrases import counted
from plugin.discovery import mdev, pci
from plugin.features.vfio.creation.changes import AUTOPROBE, folders
from plugin.features.vfio.creation.records import Record, Vgpu, VirtualFunctions
from plugin.host import sriov, vgpus
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.host.vgpus import Room, Survey

# A vGPU's UUID follows from this, and so it must never change.
_UUIDS = uuid.uuid5(uuid.NAMESPACE_DNS, GROUP)
# On another node, the same address may be a network card's, or that of a GPU which has no vGPUs.
_NVIDIA, _DISPLAY = "10de", "03"


@dataclass(frozen=True)
class Removal:
    record: Record
    folders: list[str]
    """Of the devices that go with it. Without any, only the record is left to clear up."""
    returning: int = 0
    """How many of the first of those are made again afterwards."""


@dataclass
class CardPlan:
    card: str
    resource: str = ""
    """Of the pool that the card follows, if any does."""
    removals: list[Removal] = field(default_factory=list)
    additions: list[Record] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """Each with its resource."""

    def warn(self, text: str) -> None:
        self.warnings.append((self.resource, text))


@dataclass(frozen=True)
class _Wish:
    pool: Pool
    group: Group
    selector: MdevSelector | None = None

    def number(self, most: int) -> int:
        return most if self.group.create == "all" else int(self.group.create or 0)


def creating(pools: Sequence[Pool]) -> list[Pool]:
    return [pool for pool in pools if any(group.creates for group in pool.spec.groups)]


def plans(pools: Sequence[Pool], records: Collection[Record], host: Host, node: str) -> list[CardPlan]:
    """`pools` come oldest first. Raises UnreadableError, since a card that cannot be read may still be wanted."""
    has_vgpus = any(group.mdev and group.creates for pool in pools for group in pool.spec.groups)
    survey = vgpus.survey(host) if has_vgpus else Survey()
    if survey.errors:
        raise survey.errors[0]
    found: dict[str, CardPlan] = {}
    wishes: dict[str, _Wish] = {}
    for card, wish in _wishes(pools, survey, host):
        first = wishes.setdefault(card, wish)
        plan = found.setdefault(card, CardPlan(card, first.pool.resource))
        if first.group is not wish.group:
            owner = "an earlier group" if first.pool is wish.pool else f"the older pool {first.pool.name}"
            text = f"nothing is created on {card}, which follows {owner}: give each its own cards, with `parent`"
            plan.warnings.append((wish.pool.resource, text))
    for card in sorted({*found, *(record.card for record in records)}):
        plan = found.setdefault(card, CardPlan(card))
        own = {record: folders(record, host) for record in records if record.card == card}
        present = [record for record in own if own[record]]
        kept = _fulfil(plan, wishes[card], present, survey, host, node) if card in wishes else []
        returning = next((each.asked for each in plan.additions if isinstance(each, VirtualFunctions)), 0)
        # A card's virtual functions go after the vGPUs on them.
        for record in sorted(own.keys() - kept, key=_age, reverse=True):
            plan.removals.append(Removal(record, own[record], returning if isinstance(record, VirtualFunctions) else 0))
    return [found[card] for card in sorted(found)]


def describe(plan: CardPlan) -> Iterator[str]:
    """For a card on which nothing is on record."""
    if types := [record.type_id for record in plan.additions if isinstance(record, Vgpu)]:
        yield f"would create {counted(len(types), 'vGPU')} of type {types[0]} on {plan.card}"
    else:
        yield from (f"would create {record}" for record in plan.additions)


def _wishes(pools: Sequence[Pool], survey: Survey, host: Host) -> Iterator[tuple[str, _Wish]]:
    for pool in pools:
        for group in (group for group in pool.spec.groups if group.creates):
            yield from ((card.address, _Wish(pool, group)) for card in pci.cards(group, host))
            for selector in group.mdev:
                parents = {each.parent for each in mdev.selected(selector, survey.vgpus, host)}
                parents |= {each.parent for each in mdev.selected(selector, survey.rooms, host)}
                cards = {vgpus.card_of(host, parent).address for parent in parents}
                # NVIDIA's newer cards tell their types only once they have virtual functions.
                named = Function(host, full_address(selector.parent)) if selector.parent else None
                if named and named.vendor == _NVIDIA and named.class_id.startswith(_DISPLAY) and sriov.capacity(named):
                    cards.add(named.address)
                yield from ((card, _Wish(pool, group, selector)) for card in sorted(cards))


def _fulfil(plan: CardPlan, wish: _Wish, own: list[Record], survey: Survey, host: Host, node: str) -> list[Record]:
    """Adds to the plan what is missing, and returns those of `own` that stay."""
    card = Function(host, plan.card)
    functions = next((record for record in own if isinstance(record, VirtualFunctions)), None)
    if wish.selector is None:
        return _plan_functions(plan, card, wish.number(sriov.capacity(card)), functions, wish.pool.spec.prepare)
    on_card = survey.on_card(host, plan.card)
    if not (on_card.rooms or on_card.vgpus or functions or sriov.virtual_functions(host, plan.card)):
        return _plan_functions(plan, card, sriov.capacity(card) if wish.number(1) else 0, None, driverless=False)
    instances = sorted((record for record in own if isinstance(record, Vgpu)), key=_age)
    return [*([functions] if functions else []), *_plan_vgpus(plan, wish, instances, on_card, host, node)]


def _plan_functions(
    plan: CardPlan, card: Function, wanted: int, own: VirtualFunctions | None, driverless: bool
) -> list[Record]:
    if wanted > (most := sriov.capacity(card)):
        plan.warn(f"{card.address} can have only {counted(most, 'virtual function')}, and not {wanted}")
        wanted = most
    if own and own.asked == wanted and (driverless or not own.driverless):
        if own.made < wanted:
            plan.warn(f"the driver of {card.address} made only {own.made} of {wanted} virtual functions")
        return [own]
    if not own and (foreign := len(sriov.virtual_functions(card.host, card.address))):
        if foreign != wanted:
            theirs = f"{card.address} has {counted(foreign, 'virtual function')} that something else created"
            plan.warn(f"{theirs}, and is left alone: remove them to get {wanted}")
    elif wanted and (card.on_vfio or not card.driver):
        plan.warn(f"{card.address} is on {card.driver or 'no driver'}: only its own driver can make virtual functions")
    elif wanted:
        driverless = driverless and (card.read(AUTOPROBE) == "1" or bool(own and own.driverless))
        plan.additions.append(VirtualFunctions(plan.resource, card.address, wanted, wanted, driverless))
    return []


def _plan_vgpus(plan: CardPlan, wish: _Wish, own: list[Vgpu], card: Survey, host: Host, node: str) -> list[Vgpu]:
    assert wish.selector
    existing = {each.uuid or each.parent for each in mdev.selected(wish.selector, card.vgpus, host)}
    rooms = mdev.selected(wish.selector, card.rooms, host)
    room = vgpus.room_on_card(rooms, card)
    wanted = wish.number(len(existing) + room)
    if (possible := len(existing) + room) < wanted:
        plan.warn(f"{plan.card} has room for {possible} of type {wish.selector.type}, and not {wanted}")
    vacancies = _vacancies(plan, rooms, {each.uuid for each in card.vgpus}, node)
    plan.additions += itertools.islice(vacancies, max(0, min(wanted, possible) - len(existing)))
    of_type = [record for record in own if (record.uuid or record.parent) in existing]
    foreign = len(existing) - len(of_type)
    if foreign > wanted:
        plan.warn(f"{plan.card} has {counted(foreign, 'vGPU')} that something else created, which are left alone")
    return of_type[: max(0, wanted - foreign)]


def _vacancies(plan: CardPlan, rooms: list[Room], taken: set[str], node: str) -> Iterator[Vgpu]:
    """In an order, and with UUIDs, that are the same after each boot."""
    for room in sorted(rooms, key=lambda room: room.parent):
        place = plan.resource, plan.card, room.parent, room.type.id
        if not room.mediated:
            yield Vgpu(*place)
            continue
        uuids = ((uuid.uuid5(_UUIDS, f"{node}/{room.parent}/{room.type.id}/{i}"), i) for i in itertools.count())
        free = (Vgpu(*place, str(name), index) for name, index in uuids if str(name) not in taken)
        yield from itertools.islice(free, room.instances)


def _age(record: Record) -> tuple[str, int]:
    """Sorts a card's records in the order in which a new boot would create them."""
    return ("", 0) if isinstance(record, VirtualFunctions) else (record.parent, record.index)
