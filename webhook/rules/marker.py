"""A device pod gets the limit of zero that makes a scheduler call the extender for it. DRA needs no extender."""

from core.names import MANAGED_RESOURCE
from webhook.draft import Context, Draft

ORDER = 65


def apply(pod: Draft, context: Context) -> None:
    resources = {pool.resource for pool in pod.pools(context.catalog) if not pool.spec.uses_dra}
    holders = [container for container in pod.containers if container.demand.keys() & resources]
    if holders and not any(MANAGED_RESOURCE in container.limits for container in pod.containers):
        pod.set(holders[0].place("limits", MANAGED_RESOURCE), "0")
        pod.note(f"{holders[0].name}: added the marker {MANAGED_RESOURCE}")
