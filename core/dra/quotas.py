"""A quota on a pool's resource does not see a pod whose limit has become a claim."""

from collections.abc import Iterator

from core.catalog.pools import Catalog, Pool
from core.dra.names import class_name
from core.kube.meta import Kind, Object, Struct
from core.kube.pods import Amounts


class QuotaSpec(Struct, frozen=True):
    hard: Amounts = {}


class ResourceQuota(Object, frozen=True):
    spec: QuotaSpec = QuotaSpec()


RESOURCE_QUOTAS = Kind("v1", "ResourceQuota", "resourcequotas", ResourceQuota)


def bypassed(quota: ResourceQuota, catalog: Catalog) -> Iterator[tuple[Pool, str]]:
    """Each DRA pool that the quota is meant to limit and does not, with the fix."""
    for key, amount in quota.spec.hard.items():
        pool = catalog.find(key.removeprefix("requests.")) if key.startswith("requests.") else None
        if pool and pool.spec.uses_dra and (replacement := class_quota(pool)) not in quota.spec.hard:
            yield pool, f"{key} does not limit the DRA pool {pool.name}: add {replacement}: {amount}"


def class_quota(pool: Pool) -> str:
    return f"{class_name(pool.name)}.deviceclass.resource.k8s.io/devices"
