"""A device pod goes to the bundled scheduler, unless its author has chosen where or how it is placed.

A pod with a DRA pool or other resource claims never does. A scheduler keeps the DRA devices that it is allocating in
its own memory, so a second one could give the same device to another pod.
"""

from core.names import GROUP, SCHEDULER
from webhook.draft import Context, Draft

ORDER = 70

ROUTE_ANNOTATION = f"{GROUP}/route"
DEFAULT_SCHEDULER = "default-scheduler"
# The scheduler makes a claim for a resource under this name.
_DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
_UNCHECKED = (
    "a pod with resource claims stays with the default scheduler, so device health and placement are not checked: "
    f'have that scheduler call the extender, or accept it with {ROUTE_ANNOTATION}: "false"'
)


def apply(pod: Draft, context: Context) -> None:
    pools = pod.pools(context.catalog)
    if uses_dra := any(pool.spec.uses_dra for pool in pools):
        # A power profile, which has no groups, has nothing for the extender to check.
        pools = [pool for pool in pools if not pool.spec.uses_dra and (pool.spec.groups or pool.spec.external)]
    has_claims = uses_dra or _has_claims(pod)
    # It was routed before another webhook added the claim, or it is a copy of a pod that was.
    if has_claims and pod.spec.get("schedulerName") == SCHEDULER:
        pod.set(("spec", "schedulerName"), DEFAULT_SCHEDULER)
        pod.note(f"set schedulerName to {DEFAULT_SCHEDULER}, for its resource claims")
    if not (pools and _wanted(pod, by_default=not all(pool.spec.external for pool in pools))):
        return
    chosen = pod.spec.get("schedulerName") or DEFAULT_SCHEDULER
    routed = chosen == DEFAULT_SCHEDULER and context.scheduler not in ("", chosen)
    if pod.spec.get("nodeName"):
        pod.warn("nodeName skips the scheduler, so device health is not checked: use a nodeSelector")
    elif routed and has_claims:
        pod.warn(_UNCHECKED)
    elif routed:
        pod.set(("spec", "schedulerName"), context.scheduler)
        pod.note(f"set schedulerName to {context.scheduler}")
    elif chosen not in (DEFAULT_SCHEDULER, context.scheduler):
        pod.warn(f"scheduler {chosen} does not check device health, unless it calls devwarden's extender")


def _has_claims(pod: Draft) -> bool:
    names = (name for container in pod.containers for name in container.demand)
    return bool(pod.claims) or any(name.startswith(_DEVICE_CLASS_PREFIX) for name in names)


def _wanted(pod: Draft, by_default: bool) -> bool:
    asked = pod.annotations.get(ROUTE_ANNOTATION)
    if asked is None:
        return by_default
    if asked.lower() not in ("true", "false"):
        pod.warn(f'the annotation {ROUTE_ANNOTATION} is ignored: write "true" or "false"')
        return by_default
    return asked.lower() == "true"
