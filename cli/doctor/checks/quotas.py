"""No ResourceQuota counts on seeing the resource of a DRA pool, which the webhook takes out of each pod."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome
from cli.inventory.quotas import QUOTAS, class_quota
from core.dra.names import class_name

ORDER = 67


def check(context: CheckContext) -> Iterator[Outcome]:
    pools = [pool for pool in context.snapshot.catalog.pools.values() if pool.spec.uses_dra]
    quotas = context.api.list(QUOTAS) if pools else []
    limited = {(quota.metadata.namespace, key) for quota in quotas for key in quota.spec.hard}
    for pool in pools:
        old, new = f"requests.{pool.resource}", class_quota(class_name(pool.name))
        for quota in quotas:
            if old in quota.spec.hard and (quota.metadata.namespace, new) not in limited:
                message = f"the quota {quota.metadata.key} on {old} does not see the pods of the DRA pool {pool.name}"
                yield Outcome("warn", message, f'add `{new}: "{quota.spec.hard[old]}"` to its spec.hard')
