"""What a pod's own namespace says about its claims. Its owner may read that, and often nothing of the cluster."""

from collections.abc import Iterable
from dataclasses import dataclass

from cli.inventory.quotas import QUOTAS, Quota
from cli.inventory.reading import if_allowed
from core.kube.client import Api
from core.kube.events import EVENTS, Event
from core.kube.meta import Kind, Object, T
from core.kube.pods import Pod
from core.kube.resource_api import RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, ResourceClaim, ResourceClaimTemplate


@dataclass(frozen=True)
class Related:
    """Each is by key, and None if it was not read."""

    claims: dict[str, ResourceClaim] | None = None
    templates: dict[str, ResourceClaimTemplate] | None = None
    quotas: dict[str, Quota] | None = None
    events: tuple[Event, ...] = ()
    """The pod's, the latest first."""

    def said(self, *reasons: str) -> str:
        return next((event.message for event in self.events if event.reason in reasons), "")


def related_to(api: Api, pod: Pod) -> Related:
    def by_key(kind: Kind[T]) -> dict[str, T] | None:
        found = if_allowed(api, kind, namespace=pod.metadata.namespace)
        return None if found is None else {each.metadata.key: each for each in found}

    if not pod.spec.resource_claims:
        return Related()
    return Related(by_key(RESOURCE_CLAIMS), by_key(RESOURCE_CLAIM_TEMPLATES), by_key(QUOTAS), events_of(api, [pod]))


def events_of(api: Api, objects: Iterable[Object]) -> tuple[Event, ...]:
    found: list[Event] = []
    for metadata in (each.metadata for each in objects):
        found += (
            if_allowed(api, EVENTS, namespace=metadata.namespace, fields=f"involvedObject.uid={metadata.uid}") or ()
        )
    return tuple(sorted(found, key=lambda event: event.time, reverse=True))
