"""The annotations by which a pod chooses among a pool's devices. None is ever ignored.

`devwarden.io/selector` is for a pod with one pool, and `devwarden.io/selector.POOL` for one pool of several.
"""

from collections.abc import Mapping

from core.catalog.pools import Catalog, Pool
from core.dra.selectors import SelectorError, check
from core.names import MANAGED_RESOURCE, SELECTOR_ANNOTATION
from core.text.phrases import some
from webhook.draft import Draft, RefusalError, WorkloadRefusalError


def annotated(annotations: Mapping[str, str]) -> dict[str, str]:
    """With those that are only nearly right, such as `devwarden.io/selectors`."""
    return {key: value for key, value in annotations.items() if key.startswith(SELECTOR_ANNOTATION)}


def by_resource(pod: Draft, catalog: Catalog) -> dict[str, str]:
    """The pod's selectors, each checked against its pool."""
    selectors: dict[str, str] = {}
    for key, expression in annotated(pod.annotations).items():
        pool = _pool_for(key, pod, catalog)
        if pool.resource in selectors:
            raise WorkloadRefusalError(f"the pod has two selectors for the pool {pool.name}: join them with &&")
        if not pool.spec.uses_dra:
            fix = "remove the annotation" if pool.spec.external else "set `api: DRA` in the pool, or remove it"
            raise WorkloadRefusalError(f"{key} needs a DRA pool, and {pool.name} uses the device plugin API: {fix}")
        try:
            check(expression, pool.spec)
        except SelectorError as error:
            raise WorkloadRefusalError(f"the annotation {key}, for the pool {pool.name}: {error}") from None
        selectors[pool.resource] = expression.strip()
    return selectors


def _pool_for(key: str, pod: Draft, catalog: Catalog) -> Pool:
    # A power profile is a pool too, but has no devices to choose among.
    pools = [pool for pool in pod.pools(catalog) if pool.spec.groups or pool.spec.external]
    by_key = {f"{SELECTOR_ANNOTATION}.{pool.name}": pool for pool in pools}
    if key in by_key:
        return by_key[key]
    if key == SELECTOR_ANNOTATION and len(pools) == 1:
        return pools[0]
    names = (name for container in pod.containers for name in container.demand)
    unknown = [name for name in names if name != MANAGED_RESOURCE and not catalog.find(name)]
    if unknown and not (pools and key == SELECTOR_ANNOTATION):
        # Helm, for one, creates a workload before the pool that is in the same chart.
        raise RefusalError(f"{key} needs a DRA pool, and no pool has {some(unknown)}: create it, or fix the name")
    if not pools:
        raise WorkloadRefusalError(f"{key} chooses among a pool's devices: add a limit on a DRA pool, or remove it")
    raise WorkloadRefusalError(f"{key} does not name one of the pod's pools: write {' or '.join(by_key)}")
