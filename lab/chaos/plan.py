"""What a seed decides: each storm's faults, plugs and deletions, with their seconds from its start."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lab.chaos.cast import APPS, NODES, ROAMING
from lab.chaos.history import Place

STORM_SECONDS = 24
FAULTS_PER_STORM = 7
# Few, so that a stick often gets a tty that another has just left.
_TTYS = [f"ttyUSB{number}" for number in range(len(ROAMING) + 1)]
_BLIP_SECONDS = 0.5
# Longer than the 50 s after which a silent node turns NotReady.
_LONG_OUTAGE_SECONDS = 55

START = {serial: Place(NODES[index % 2], _TTYS[index // 2]) for index, serial in enumerate(ROAMING)}


@dataclass(frozen=True)
class Fault:
    at: float
    name: str
    node: str
    seconds: float
    """How long it lasts, if that is the run's to say."""
    pick: int
    """Makes its other choices. It is the same for all of a storm's faults, so that they can avoid one another."""


@dataclass(frozen=True)
class Plug:
    at: float
    serial: str
    place: Place | None
    """None pulls it out."""


@dataclass(frozen=True)
class Deletion:
    at: float
    app: str
    pick: int


@dataclass(frozen=True)
class Storm:
    faults: list[Fault]
    plugs: list[Plug]
    deletions: list[Deletion]


def storms(seed: int, faults: Sequence[str]) -> Iterator[Storm]:
    """Faults are dealt like cards, so each has come once before any comes twice. The first deck's are all short."""
    chance, places = random.Random(seed), dict(START)
    for deck in itertools.count():
        names = chance.sample(faults, len(faults))
        for first in range(0, len(names), FAULTS_PER_STORM):
            pick = chance.randrange(120)
            yield Storm(
                [_fault(chance, name, deck > 0, pick) for name in names[first : first + FAULTS_PER_STORM]],
                list(_plugs(chance, places)),
                [Deletion(at, chance.choice(APPS), chance.randrange(100)) for at in _moments(chance, 1.3, 4)],
            )


def _fault(chance: random.Random, name: str, may_be_long: bool, pick: int) -> Fault:
    seconds = _LONG_OUTAGE_SECONDS if may_be_long and chance.random() < 0.15 else chance.uniform(1, 14)
    return Fault(chance.uniform(0, STORM_SECONDS / 2), name, chance.choice(NODES), seconds, pick)


def _moments(chance: random.Random, shortest: float, longest: float) -> Iterator[float]:
    at = 0.0
    while (at := at + chance.uniform(shortest, longest)) < STORM_SECONDS:
        yield at


def _plugs(chance: random.Random, places: dict[str, Place]) -> Iterator[Plug]:
    """Keeps `places` up to date."""
    blipped: set[str] = set()
    # Further apart than a blip lasts, so each begins when the last is over.
    for at in _moments(chance, 0.8, 2.2):
        absent = sorted(set(ROAMING) - places.keys())
        if absent and (len(absent) > 2 or chance.random() < 0.4):
            arrivals = {chance.choice(absent): _vacancy(chance, places, chance.choice(NODES))}
        else:
            serial = chance.choice(sorted(places))
            leavers, arrivals = _disturb(chance, places, serial, blipped)
            for leaver in leavers:
                del places[leaver]
                yield Plug(at, leaver, None)
        places |= arrivals
        yield from (Plug(at + _BLIP_SECONDS, *arrival) for arrival in arrivals.items())


def _disturb(
    chance: random.Random, places: dict[str, Place], serial: str, blipped: set[str]
) -> tuple[list[str], dict[str, Place]]:
    """The sticks to pull out, and where those go that are put back."""
    here = places[serial]
    neighbours = [other for other in sorted(places) if other != serial and places[other].node == here.node]
    match chance.choice(["blip", "blip", "move", "renumber", "swap", "take over", "pull"]):
        case "blip" if serial not in blipped:
            blipped.add(serial)
            return [serial], {serial: here}
        case "move":
            return [serial], {serial: _vacancy(chance, places, next(node for node in NODES if node != here.node))}
        case "swap" if neighbours:
            other = chance.choice(neighbours)
            return [serial, other], {serial: places[other], other: here}
        case "take over" if neighbours:
            other = chance.choice(neighbours)
            return [serial, other], {other: here}
        case "pull":
            return [serial], {}
    return [serial], {serial: _vacancy(chance, places, here.node)}


def _vacancy(chance: random.Random, places: dict[str, Place], node: str) -> Place:
    vacant = [place for tty in _TTYS if (place := Place(node, tty)) not in places.values()]
    return chance.choice(vacant[:2])
