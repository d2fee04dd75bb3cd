"""Pods that name a pool, an alias, or something close to one."""

from controller.admission.cel import any_container, literal
from core.catalog.pools import Catalog

_LIMITS = "c.?resources.?limits.orValue({})"
_REQUESTS = "c.?resources.?requests.orValue({})"


def required(catalog: Catalog, pod: str) -> str:
    """No node offers an alias or a DRA pool's resource, and the API server refuses a request that has no limit."""
    if not catalog.pools:
        return ""
    test = f"!(k in {_LIMITS}) && k in {literal(sorted(catalog.pools))}"
    if unoffered := [*catalog.aliases, *(name for name, pool in catalog.pools.items() if pool.spec.uses_dra)]:
        test += f" || k in {literal(sorted(unoffered))}"
    return _any_resource(pod, test)


def optional(catalog: Catalog, pod: str) -> str:
    """A pool's name under any domain, and any name under a domain that is served."""
    if not catalog.pools:
        return ""
    stems = sorted({name.partition("/")[2].lower() for name in (*catalog.pools, *catalog.aliases)})
    domains = literal(sorted(catalog.served_domains))
    return _any_resource(pod, f'k.split("/")[0] in {domains} || k.split("/")[1].lowerAscii() in {literal(stems)}')


def _any_resource(pod: str, test: str) -> str:
    """Whether `test` holds for the name, `k`, of an extended resource."""
    return any_container(pod, f'[{_LIMITS}, {_REQUESTS}].exists(m, m.exists(k, k.contains("/") && ({test})))')
