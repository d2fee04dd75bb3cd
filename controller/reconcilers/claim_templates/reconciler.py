"""Creates a template when a pod refers to it, and deletes it when none has for a while."""

import time

from controller.cluster import Cluster
from controller.nudges import Nudges
from controller.ownership import owned_by
from controller.reconcilers.claim_templates.claims import claim_spec
from core.kube.cache import Caches
from core.kube.claim_requests import TEMPLATE_PREFIX, ClaimRequest
from core.kube.errors import ApiError
from core.kube.meta import object_key
from core.kube.pods import PODS, Pod
from core.kube.resource_api import RESOURCE_CLAIM_TEMPLATES, ResourceClaimTemplate
from core.names import PARTS_SELECTOR

# A pod's replacement, or the next of a series of Jobs, finds it there still.
UNUSED_SECONDS = 600.0
# Kubernetes retries a missing template with a doubling delay, and may see a nudge before it sees the template.
_NUDGE_AFTER_SECONDS = (0.5, 3.0)
_REFUSED_RETRY_SECONDS = 10.0


def register(cluster: Cluster) -> None:
    ClaimTemplateReconciler(cluster).caches.start(cluster.api)


class ClaimTemplateReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue = cluster.queue("claim-templates", self.reconcile)
        self._nudges = Nudges(cluster.api)
        self._users: dict[str, set[str]] = {}
        """By template: the keys of the unfinished pods that refer to it."""
        self._unused_since: dict[str, float] = {}
        self.caches = Caches()
        self._templates = self.caches.watch_on_demand(
            RESOURCE_CLAIM_TEMPLATES,
            labels=PARTS_SELECTOR,
            keep=lambda each: each.metadata.name.startswith(TEMPLATE_PREFIX) and bool(each.metadata.controller),
        )
        self._templates.subscribe_keys(self._queue.add)
        self._templates.subscribe_freshness(self._requeue_all)
        cluster.pods.subscribe(self._pod_changed)
        cluster.catalog.subscribe(self._pools_changed)

    def reconcile(self, key: str) -> float | None:
        if not self._templates.fresh:
            return None
        template = self._templates.get(key)
        pods = [pod for name in list(self._users.get(key, ())) if (pod := self._cluster.pods.get(name))]
        waiting = {pod.metadata.uid: (pod, request) for pod in pods if (request := _unclaimed(pod).get(key))}
        late = [pod for pod, _ in waiting.values() if template and _is_older(pod, template)]
        again = self._nudges.run(key, ((pod, _NUDGE_AFTER_SECONDS) for pod in late))
        if template and not pods:
            return self._expire(template)
        self._unused_since.pop(key, None)
        return self._create(list(waiting.values())) if waiting and not template else again

    def _create(self, waiting: list[tuple[Pod, ClaimRequest]]) -> float | None:
        cluster, (pod, request) = self._cluster, waiting[0]
        pool, source = cluster.catalog.current.find(request.resource), cluster.catalog.device_pools.get(request.pool)
        if not (pool and source and pool.name == request.pool and pool.spec.uses_dra):
            return None
        metadata = {"namespace": pod.metadata.namespace, "name": request.template_name, **owned_by(source)}
        try:
            cluster.api.create(RESOURCE_CLAIM_TEMPLATES, {"metadata": metadata, "spec": {"spec": claim_spec(request)}})
        except ApiError as error:
            if error.code in (400, 403, 422):
                message = f"The pod waits for the ResourceClaimTemplate for its {request.resource}: {error}"
                for pod, _ in waiting:
                    cluster.events.record(PODS, pod, "ClaimTemplateRefused", message, lasting=True)
                return _REFUSED_RETRY_SECONDS
            if error.code != 409:
                raise
        return None

    def _expire(self, template: ResourceClaimTemplate) -> float | None:
        metadata, now = template.metadata, time.monotonic()
        pool = self._cluster.catalog.device_pools.get(metadata.controller.name) if metadata.controller else None
        left = self._unused_since.setdefault(metadata.key, now) + UNUSED_SECONDS - now
        if left > 0 and pool and pool.spec.uses_dra:
            return left
        self._cluster.api.delete(RESOURCE_CLAIM_TEMPLATES, metadata.key, uid=metadata.uid)
        return None

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not (pod := new or old) or not (pod.spec.resource_claims or (old and old.spec.resource_claims)):
            return
        before, after = _templates_of(old), _templates_of(new)
        for key in before - after:
            self._users[key].discard(pod.metadata.key)
            if not self._users[key]:
                del self._users[key]
                self._queue.add(key)
        for key in after:
            self._users.setdefault(key, set()).add(pod.metadata.key)
            if key in self._unused_since or key in _unclaimed(pod):
                self._queue.add(key)
        if before != after:
            self._watch_if_needed()

    def _pools_changed(self) -> None:
        self._watch_if_needed()
        self._requeue_all()

    def _watch_if_needed(self) -> None:
        """Also for as long as pods that started under DRA outlive it, so that their templates are removed."""
        self._templates.want(self._cluster.device_classes.cache.wanted or bool(self._users))

    def _requeue_all(self) -> None:
        for key in {*list(self._users), *(each.metadata.key for each in self._templates.values())}:
            self._queue.add(key)


def _templates_of(pod: Pod | None) -> set[str]:
    if pod is None or pod.finished:
        return set()
    return {object_key(pod.metadata.namespace, request.template_name) for request in pod.claim_requests.values()}


def _unclaimed(pod: Pod) -> dict[str, ClaimRequest]:
    """By template: the requests for which Kubernetes has yet to make a claim."""
    made = {status.name for status in pod.status.resource_claim_statuses}
    return {
        object_key(pod.metadata.namespace, request.template_name): request
        for name, request in pod.claim_requests.items()
        if name not in made and not pod.metadata.deletion_timestamp
    }


def _is_older(pod: Pod, template: ResourceClaimTemplate) -> bool:
    return (pod.metadata.creation_timestamp or "") <= (template.metadata.creation_timestamp or "")
