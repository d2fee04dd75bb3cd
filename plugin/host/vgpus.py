"""What sysfs says of vGPUs: mediated devices, and the virtual functions that NVIDIA's newer drivers use instead."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TypeVar

from plugin.host.hardware import Host
from plugin.host.pci_bus import Function, functions
from plugin.model.errors import UnreadableError

Item = TypeVar("Item")
Result = TypeVar("Result")

MEDIATED = "/sys/bus/mdev/devices"
CURRENT_TYPE = "nvidia/current_vgpu_type"
_PARENTS = "/sys/class/mdev_bus"
_NVIDIA_ROW = re.compile(r"^ *(\d+)\s*: *(\S.*?) *$", re.MULTILINE)
# A model, and the gigabytes of one vGPU.
_NVIDIA_NAME = re.compile(r"(.+)-([1-9][0-9]{0,3})[A-Z]")


@dataclass(frozen=True, order=True)
class Type:
    id: str
    name: str
    """Empty if the driver does not tell."""

    def is_called(self, text: str) -> bool:
        """KubeVirt's selectors and resource names have `_` for a space, so both spellings count."""
        wanted = "_".join(text.split())
        return wanted in ("_".join(self.name.split()), self.id) or f"nvidia-{wanted}" == self.id


@dataclass(frozen=True)
class Vgpu:
    type: Type
    sysfs: str
    parent: str
    """The address that it lives at."""
    uuid: str = ""
    """Empty if the virtual function itself is the vGPU."""


@dataclass(frozen=True)
class Room:
    """How many more of one type a parent says that it can take."""

    type: Type
    parent: str
    instances: int
    most: int | None = None
    """How many the whole card can have. Its virtual functions share its memory, and yet each says that it has room."""
    mediated: bool = True


@dataclass(frozen=True)
class Survey:
    vgpus: list[Vgpu] = field(default_factory=list)
    rooms: list[Room] = field(default_factory=list)
    errors: list[UnreadableError] = field(default_factory=list)
    """One for each vGPU or card that could not be read."""

    def on_card(self, host: Host, card: str) -> "Survey":
        return Survey(
            [each for each in self.vgpus if card_of(host, each.parent).address == card],
            [each for each in self.rooms if card_of(host, each.parent).address == card],
        )


def survey(host: Host) -> Survey:
    found = Survey()
    found.vgpus.extend(_from_each(host.list(MEDIATED), partial(_mediated, host), found.errors))
    found.rooms.extend(_from_each(host.list(_PARENTS), partial(_mediated_rooms, host), found.errors))
    creatable = dict(_from_each(functions(host), _creatable, found.errors))
    names = dict(host.past.vgpu_names) | {id_: name for types in creatable.values() for id_, name in types.items()}
    for function, current in _from_each(creatable, lambda each: [(each, current_type(each))], found.errors):
        if current:
            kind = Type(f"nvidia-{current}", names.get(current, ""))
            found.vgpus.append(Vgpu(kind, function.sysfs, function.address))
        else:
            for id_, name in creatable[function].items():
                most = _most_by_size(name, frozenset(names.values()))
                found.rooms.append(Room(Type(f"nvidia-{id_}", name), function.address, 1, most, mediated=False))
    return found


def card_of(host: Host, parent: str) -> Function:
    return Function(host, Function(host, parent).link("physfn") or parent)


def room_on_card(rooms: Iterable[Room], card: Survey) -> int:
    """How many more vGPUs fit into these rooms of one card. Types compete for its memory, so they do not add up."""
    by_type: dict[Type, list[Room]] = {}
    for room in rooms:
        by_type.setdefault(room.type, []).append(room)

    def fitting(kind: Type, alike: list[Room]) -> int:
        offered, most = sum(room.instances for room in alike), alike[0].most
        existing = sum(vgpu.type.id == kind.id for vgpu in card.vgpus)
        # Whatever else is known, a driver that offers one more can make it.
        return min(offered, max(1, most - existing)) if most and len(alike) > 1 else offered

    return max((fitting(kind, alike) for kind, alike in by_type.items()), default=0)


def types_folder(parent: str) -> str:
    return f"{_PARENTS}/{parent}/mdev_supported_types"


def nvidia_names(host: Host) -> dict[str, str]:
    """By type id. The driver names only what could still be created, so a full card names nothing."""
    return {id_: name for _, types in _from_each(functions(host), _creatable, []) for id_, name in types.items()}


def current_type(function: Function) -> str:
    """NVIDIA's id of the vGPU that a virtual function is. Empty if it is none."""
    current = function.read(CURRENT_TYPE)
    return current if _count(current) else ""


def _from_each(
    items: Iterable[Item], read: Callable[[Item], Iterable[Result]], errors: list[UnreadableError]
) -> Iterator[Result]:
    for item in items:
        try:
            yield from read(item)
        except UnreadableError as error:
            errors.append(error)


def _creatable(function: Function) -> Iterator[tuple[Function, dict[str, str]]]:
    if function.sysfs and function.host.resolve(f"{function.sysfs}/nvidia"):
        yield function, dict(_NVIDIA_ROW.findall(function.read("nvidia/creatable_vgpu_types")))


def _mediated(host: Host, uuid: str) -> Iterator[Vgpu]:
    sysfs = host.resolve(f"{MEDIATED}/{uuid}")
    if sysfs and (type_folder := host.resolve(f"{sysfs}/mdev_type")):
        yield Vgpu(_type(host, type_folder), sysfs, posixpath.basename(posixpath.dirname(sysfs)), uuid)


def _mediated_rooms(host: Host, parent: str) -> Iterator[Room]:
    types = types_folder(parent)
    for folder in (f"{types}/{name}" for name in host.list(types)):
        instances = _count(host.read(f"{folder}/available_instances") or "")
        description = host.describe(f"{folder}/description") or ""
        most = re.search("max_instance=([0-9]{1,9})", description)
        yield Room(_type(host, folder), parent, instances, int(most[1]) if most else None)


@lru_cache(maxsize=256)
def _most_by_size(name: str, known: frozenset[str]) -> int | None:
    """Without mdev, NVIDIA's driver tells only names. The largest type of a model takes all of the card's memory."""
    own = _NVIDIA_NAME.fullmatch(name)
    sizes = {int(other[2]) for other in map(_NVIDIA_NAME.fullmatch, known) if own and other and other[1] == own[1]}
    return max(sizes) // int(own[2]) if own and len(sizes) > 1 else None


def _type(host: Host, folder: str) -> Type:
    return Type(posixpath.basename(folder), host.read(f"{folder}/name") or "")


def _count(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else 0
