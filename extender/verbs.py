"""filter, prioritize and preempt, answered from memory. Out of touch with the cluster, each is an error."""

from collections.abc import Callable, Sequence
from itertools import filterfalse

from msgspec.structs import replace
from prometheus_client import Counter
from werkzeug.exceptions import ServiceUnavailable

from core.catalog.pools import Catalog, LiveCatalog
from core.kube.pods import PodSpec
from core.names import REFUSAL_PREFIX, SCHEDULER
from core.scheduling.fit import JUST_DELETED, Demand, counted_demand
from extender import decisions, wire
from extender.deleted_pools import DeletedPools
from extender.index import Index
from extender.shortlist import shortlist

_STALE = f"{REFUSAL_PREFIX}the extender is out of touch with the API server"
_RECOVERING = f"{REFUSAL_PREFIX}the agents may not have reported since the API server came back"
_VICTIMS = f"{REFUSAL_PREFIX}the agent has not yet reported which NUMA nodes the preempted pods have left free"

_FILTERS = Counter("devwarden_extender_filters", "Filter calls: a node `passed`, `none` did, or `stale`.", ["outcome"])
_REFUSED = Counter("devwarden_extender_refused_nodes", "Nodes refused, over all filter calls.", ["cause"])


class Verbs:
    def __init__(self, catalog: LiveCatalog, index: Index, fresh: Callable[[], bool]) -> None:
        self._catalog, self._index, self._fresh = catalog, index, fresh
        self._deleted = DeletedPools(catalog)

    def filter(self, body: bytes) -> wire.Filtered:
        request = wire.candidates(body)
        if not self._fresh():
            # On an error the scheduler skips an ignorable extender, or else retries. A refusal would park the pod.
            _FILTERS.labels("stale").inc()
            return wire.Filtered(error=_STALE)
        catalog, index, pod, names = self._catalog.current, self._index, request.pod, request.names()
        if index.recovery.under_way and pod.spec.scheduler_name == SCHEDULER:
            # Only the bundled scheduler would retry. Any other is better off with an old answer than with none.
            _FILTERS.labels("stale").inc()
            return wire.Filtered(error=_RECOVERING)
        demand = counted_demand(pod.spec, catalog)
        # Before the nodes are looked at, so that a pod that is bound meanwhile is counted one way or the other.
        others = index.assumed.others(pod.metadata.uid)
        doubtful = decisions.doubtful(names, demand, index)
        unfit = self._unservable(pod.spec, names, demand, catalog) or decisions.unfit(doubtful, demand, index)
        full = decisions.promised(names, demand, others, index)
        full |= decisions.full(filterfalse(unfit.__contains__, doubtful), demand, index)
        misaligned = decisions.misaligned(names, demand, catalog, index)
        # The report may still name the pod's victims. Refused there, it would preempt others on another node.
        nominated = pod.status.nominated_node_name
        if full.pop(nominated, None) and nominated in misaligned and pod.spec.scheduler_name == SCHEDULER:
            _FILTERS.labels("stale").inc()
            return wire.Filtered(error=_VICTIMS)
        failed = {name: reason for name, reason in (misaligned | full).items() if name not in unfit}
        refused = unfit | failed
        fitting = list(filterfalse(refused.__contains__, names)) if refused else names
        passed = shortlist(pod, fitting, lambda some: decisions.scores(some, demand, catalog, index), index.avoided)
        index.assumed.passed(pod.metadata.uid, passed)
        _count(len(names), len(unfit), len(failed.keys() & full.keys()), len(refused))
        return replace(wire.passing(request, names, passed), failed_nodes=failed, failed_and_unresolvable_nodes=unfit)

    def prioritize(self, body: bytes) -> list[wire.HostScore]:
        request = wire.candidates(body)
        self._require_fresh()
        catalog, names = self._catalog.current, request.names()
        demand = counted_demand(request.pod.spec, catalog)
        return wire.ranking(names, decisions.scores(names, demand, catalog, self._index))

    def preempt(self, body: bytes) -> wire.Preempted:
        """Preemption does not ask filter, so it would evict pods from a node that is then refused."""
        request = wire.preemption(body)
        self._require_fresh()
        catalog, index, spec, victims = self._catalog.current, self._index, request.pod.spec, request.victims()
        names, demand = list(victims), counted_demand(spec, catalog)
        refused = self._unservable(spec, names, demand, catalog) or decisions.unfit(names, demand, index)
        unfit = refused.keys() | decisions.never_aligned(names, demand, catalog, index)
        # The scheduler fails the whole call over a node without victims.
        return wire.Preempted({name: chosen for name, chosen in victims.items() if chosen.pods and name not in unfit})

    def _unservable(self, spec: PodSpec, names: Sequence[str], demand: Demand, catalog: Catalog) -> dict[str, str]:
        """Every node, if one of the pod's pools has just been deleted or has gone over to DRA."""
        if self._deleted.any_of(spec.demand):
            return dict.fromkeys(names, REFUSAL_PREFIX + JUST_DELETED)
        return decisions.unclaimed(names, demand, catalog)

    def _require_fresh(self) -> None:
        """These two replies have no field for an error."""
        if not self._fresh():
            raise ServiceUnavailable(_STALE)


def _count(candidates: int, unfit: int, full: int, refused: int) -> None:
    _FILTERS.labels("passed" if refused < candidates else "none").inc()
    for cause, nodes in (("health", unfit), ("full", full), ("numa", refused - unfit - full)):
        _REFUSED.labels(cause).inc(nodes)
