"""Which nodes a pod must not go to, and which of the others suit it best."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse, repeat
from operator import add

from core.catalog.pools import Catalog
from core.names import REFUSAL_PREFIX
from core.scheduling import numa
from core.scheduling.fit import BEING_PLACED, JUST_REJECTED, Demand, no_claim_reason
from extender.assumed import AssumedPod
from extender.index import MAX_SCORE, Index


def doubtful(names: Sequence[str], demand: Demand, index: Index) -> list[str]:
    """The index passes most nodes at once. These are the others, which must be checked in full."""
    found: dict[str, None] = {}
    for resource, wanted in demand.items():
        found |= dict.fromkeys(_short_of(wanted, names, index.room(resource)))
    if len(demand) > 1 and index.overlapping:
        found |= dict.fromkeys(filter(index.overlapping.__contains__, names))
    return list(found)


def _short_of(wanted: int, names: Sequence[str], room: Mapping[str, int]) -> Iterable[str]:
    if wanted == 1:  # As most pods do. Every node with room has one, and this loop runs in C.
        return filterfalse(room.__contains__, names)
    return [name for name in names if room.get(name, 0) < wanted]


def unfit(names: Sequence[str], demand: Demand, index: Index) -> dict[str, str]:
    """The nodes that cannot serve the pod whoever is preempted, each with its reason."""
    reasons = ((name, _unfit_reason(name, demand, index)) for name in names)
    return {name: REFUSAL_PREFIX + reason for name, reason in reasons if reason}


def _unfit_reason(name: str, demand: Demand, index: Index) -> str:
    if not (state := index.states.get(name)):
        return "the node is not known yet" if demand else ""
    if reason := state.api_reason(demand) or state.unavailable_reason(demand):
        return reason
    return JUST_REJECTED if any(index.rejections.recent(name, resource) for resource in demand) else ""


def unclaimed(names: Sequence[str], demand: Demand, catalog: Catalog) -> dict[str, str]:
    """Every node, if a pool has gone over to DRA. An agent withdraws it from the kubelet before its report says so."""
    moved = next((name for name in demand if catalog.pools[name].spec.uses_dra), None)
    return dict.fromkeys(names, REFUSAL_PREFIX + no_claim_reason(moved)) if moved else {}


def full(names: Iterable[str], demand: Demand, index: Index) -> dict[str, str]:
    """The nodes whose free shares do not cover the pod, until a holder leaves."""
    reasons = ((name, state.shortage_reason(demand)) for name in names if (state := index.states.get(name)))
    return {name: REFUSAL_PREFIX + reason for name, reason in reasons if reason}


def promised(names: Sequence[str], demand: Demand, others: Sequence[AssumedPod], index: Index) -> dict[str, str]:
    """The nodes that would be full if the pods that are being bound all went there."""
    refused = {}
    for name in frozenset().union(*(pod.nodes for pod in others)).intersection(names) if others else ():
        assumed = sum((pod.demand for pod in others if name in pod.nodes), Counter())
        if (state := index.states.get(name)) and state.shortage_reason(demand, assumed):
            refused[name] = REFUSAL_PREFIX + BEING_PLACED
    return refused


def misaligned(names: Sequence[str], demand: Demand, catalog: Catalog, index: Index) -> dict[str, str]:
    """The nodes where a pod that needs a single NUMA node finds none with room, until a holder leaves."""
    if not numa.needs_single_node(demand, catalog):
        return {}
    reasons = {name: found.numa_reason(demand) for name in names if (found := index.states.get(name))}
    return {name: REFUSAL_PREFIX + reason for name, reason in reasons.items() if reason}


def never_aligned(names: Sequence[str], demand: Demand, catalog: Catalog, index: Index) -> set[str]:
    """The nodes where a pod that needs a single NUMA node finds none that is large enough, whoever is preempted."""
    states = {name: index.states.get(name) for name in names} if numa.needs_single_node(demand, catalog) else {}
    return {name for name, state in states.items() if state and not numa.could_serve(demand, state.counts)}


def scores(names: Sequence[str], demand: Demand, catalog: Catalog, index: Index) -> list[int]:
    """For each node, the mean over the pod's pools: Pack favours the fullest node, and Spread the emptiest."""
    totals: list[int] = []
    for resource in demand:
        fullness = index.fullness(resource).get
        if catalog.pools[resource].spec.placement == "Pack":
            column = list(map(fullness, names, repeat(0)))
        else:
            column = [MAX_SCORE - held for held in map(fullness, names, repeat(MAX_SCORE))]
        totals = list(map(add, totals, column)) if totals else column
    if len(demand) > 1:
        return [total // len(demand) for total in totals]
    return totals or [0] * len(names)
