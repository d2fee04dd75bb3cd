"""Lets a rewritten pod's manifest be applied again.

That puts back what the rules took out, in fields that cannot change, and the API server would refuse it. So whatever
only undoes a rewrite is dropped from the update. A real edit is left for the API server to judge.
"""

import msgspec

from core.catalog.pools import Catalog
from core.kube.claim_requests import REQUESTS_ANNOTATION
from webhook import selectors
from webhook.cpus import amount_of, requests_of
from webhook.draft import Draft, DraftContainer, RefusalError
from webhook.rules.cpu_accounting import ACCOUNTED_ANNOTATION, MILLICORE
from webhook.rules.inject import meaning


def keep_rewrites(pod: Draft, old: Draft, catalog: Catalog) -> None:
    for key, expression in selectors.annotated(pod.annotations).items():
        if expression != old.annotations.get(key):
            raise RefusalError(f"{key} counts only when a pod is created: delete the pod, and create it again")
    record = old.annotations.get(REQUESTS_ANNOTATION)
    if old.claim_requests and pod.annotations.get(REQUESTS_ANNOTATION) != record:
        pod.set(("metadata", "annotations", REQUESTS_ANNOTATION), record)
    requests, earlier = old.claim_requests, {container.name: container for container in old.containers}
    resources: set[str] = set()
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
            _keep_cpu(pod, container, before, held, catalog)
    _keep_injected(pod, old, resources, catalog)


def _keep_devices(
    pod: Draft, container: DraftContainer, before: DraftContainer, held: dict[str, int], catalog: Catalog
) -> None:
    for name, count in container.demand.items():
        has = held.get(catalog.aliases.get(name, name), 0)
        # A plain init container may have borrowed a larger claim.
        if name not in before.demand and (count == has or (container.plain_init and count < has)):
            pod.remove_amount(container, name)


def _keep_cpu(
    pod: Draft, container: DraftContainer, before: DraftContainer, held: dict[str, int], catalog: Catalog
) -> None:
    devices = catalog.power.cpu_devices(catalog.aliases) if catalog.power else ()
    count = sum(held.get(name, 0) for name in devices)
    for section, amounts in (("limits", container.limits), ("requests", requests_of(container))):
        raised = before.amounts(section)
        if count and 0 <= amount_of("cpu", raised) - amount_of("cpu", amounts) - count <= MILLICORE:
            pod.set(container.place(section, "cpu"), raised["cpu"])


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
