"""Why an unscheduled pod would wait for ever as it was admitted, and would not if it were admitted now."""

from dataclasses import dataclass

from core.catalog.pools import Catalog
from core.dra.device_classes import DeviceClasses
from core.kube.pods import Pod
from core.names import SCHEDULER


@dataclass(frozen=True)
class Mismatch:
    cause: str
    without_webhook: str
    """How to write the pod where the webhook does not see it."""
    recreated: str = "RecreatedForApi"
    """This and `left` are the reasons of its Events."""
    left: str = "ApiMismatch"


def mismatch(pod: Pod, catalog: Catalog, classes: DeviceClasses) -> Mismatch | None:
    if pod.spec.node_name or pod.finished or pod.metadata.deletion_timestamp:
        return None
    demand = pod.spec.demand
    if alias := min(demand.keys() & catalog.aliases.keys(), default=""):
        cause = f"The pod asks for {alias}, an alias that was not rewritten when it was created"
        return Mismatch(cause, "with the pool's own name", "RecreatedForAlias", "AliasNotRewritten")
    # In a cluster without DRA, its replacement would be refused.
    for pool in map(catalog.pools.get, sorted(demand) if classes.served else ()):
        is_unmapped = pool and classes.cache.fresh and not classes.maps(pool)
        if pool and pool.spec.uses_dra and (pod.spec.scheduler_name == SCHEDULER or is_unmapped):
            return Mismatch(f"The pod was created before {pool.resource} was served through DRA", "with a claim")
    for request in (part for each in pod.claim_requests.values() for part in each.parts):
        pool = catalog.find(request.resource)
        if pool and not (pool.spec.uses_dra and pool.name == request.pool):
            cause = f"The pod has a claim on the pool {request.pool}, which no longer serves it through DRA"
            return Mismatch(cause, f"with a limit on {pool.resource}")
    return None
