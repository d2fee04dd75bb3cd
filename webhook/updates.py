"""Lets a rewritten pod's manifest be applied again.

That puts back what the rules took out, in fields that cannot change, and the API server would refuse it. So whatever
only undoes a rewrite is dropped from the update. A real edit is left for the API server to judge.
"""

from fractions import Fraction

import msgspec

from core.catalog.pools import Catalog
from core.kube.claim_requests import REQUESTS_ANNOTATION
from core.names import SCHEDULER
from webhook import selectors
from webhook.cpus import amount_of, requests_of
from webhook.draft import Context, Draft, DraftContainer, RefusalError
from webhook.rules.cpu_accounting import ACCOUNTED_ANNOTATION, MILLICORE
from webhook.rules.inject import meaning
from webhook.rules.routing import DEFAULT_SCHEDULER


def keep_rewrites(pod: Draft, old: Draft, context: Context) -> None:
    catalog = context.catalog
    for key, expression in selectors.annotated(pod.annotations).items():
        if expression != old.annotations.get(key):
            raise RefusalError(f"{key} counts only when a pod is created: delete the pod, and create it again")
    record = old.annotations.get(REQUESTS_ANNOTATION)
    if old.claim_requests and pod.annotations.get(REQUESTS_ANNOTATION) != record:
        pod.set(("metadata", "annotations", REQUESTS_ANNOTATION), record)
    requests, earlier = old.claim_requests, {container.name: container for container in old.containers}
    resources: set[str] = set()
    accounted: list[int] = []
    for container in pod.containers:
        if not (before := earlier.get(container.name)):
            continue
        claimed = (requests.get(claim.get("name", "")) for claim in before.claims)
        held = before.demand | {part.resource: part.count for request in claimed if request for part in request.parts}
        resources |= held.keys()
        _keep_devices(pod, container, before, held, catalog)
        if container.claims != before.claims and container.claims == [
            claim for claim in before.claims if claim.get("name") not in requests
        ]:
            pod.set((*container.path, "resources", "claims"), before.claims)
        if container.name in old.annotations.get(ACCOUNTED_ANNOTATION, "").split(","):
            devices = catalog.power.cpu_devices(catalog.aliases) if catalog.power else ()
            accounted.append(sum(held.get(name, 0) for name in devices))
            _keep_cpu(pod, container, before, accounted[-1])
    _keep_pod_cpu(pod, old, accounted)
    _keep_injected(pod, old, resources, catalog)
    _keep_scheduler(pod, old, context.scheduler)


def _keep_devices(
    pod: Draft, container: DraftContainer, before: DraftContainer, held: dict[str, int], catalog: Catalog
) -> None:
    for name, count in container.demand.items():
        has = held.get(catalog.aliases.get(name, name), 0)
        # A plain init container may have borrowed a larger claim.
        if name not in before.demand and (count == has or (container.plain_init and count < has)):
            pod.remove_amount(container, name)


def _keep_cpu(pod: Draft, container: DraftContainer, before: DraftContainer, count: int) -> None:
    for section, amounts in (("limits", container.limits), ("requests", requests_of(container))):
        raised = before.amounts(section)
        if _is_raise(amount_of("cpu", raised) - amount_of("cpu", amounts), [count]):
            pod.set(container.place(section, "cpu"), raised["cpu"])


def _keep_pod_cpu(pod: Draft, old: Draft, counts: list[int]) -> None:
    for section in ("limits", "requests"):
        amounts, raised = pod.amounts(section), old.amounts(section)
        if _is_raise(amount_of("cpu", raised) - amount_of("cpu", amounts), counts):
            pod.set(("spec", "resources", section, "cpu"), raised["cpu"])


def _is_raise(difference: Fraction, counts: list[int]) -> bool:
    """Whether accounting adds this much for containers that have these numbers of custom devices."""
    return any(counts) and 0 <= difference - sum(counts) <= MILLICORE * len(counts)


def _keep_scheduler(pod: Draft, old: Draft, routed_to: str) -> None:
    asked, has = (each.spec.get("schedulerName") for each in (pod, old))
    was_routed = (asked, has) == (DEFAULT_SCHEDULER, routed_to) and asked != has
    if was_routed or ((asked, has) == (SCHEDULER, DEFAULT_SCHEDULER) and old.claims):
        pod.set(("spec", "schedulerName"), has)


def _keep_injected(pod: Draft, old: Draft, resources: set[str], catalog: Catalog) -> None:
    """A manifest replaces these lists whole."""
    injects = [catalog.pools[resource].spec.inject for resource in resources & catalog.pools.keys()]
    tolerations = pod.spec.get("tolerations", [])
    missing = {meaning(msgspec.to_builtins(each)) for inject in injects for each in inject.tolerations}
    missing -= set(map(meaning, tolerations))
    if dropped := [each for each in old.spec.get("tolerations", []) if meaning(each) in missing]:
        pod.set(("spec", "tolerations"), [*tolerations, *dropped])
    groups, before = (each.spec.get("securityContext", {}).get("supplementalGroups", []) for each in (pod, old))
    injected = {group for inject in injects for group in inject.supplemental_groups}
    if groups != before and groups == before[: len(groups)] and injected.issuperset(before[len(groups) :]):
        pod.set(("spec", "securityContext", "supplementalGroups"), before)
