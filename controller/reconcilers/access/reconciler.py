"""Keeps the access policy in step with the pools, and finds the holders that are outside it. It evicts nothing.

While no pool is restricted there is no policy, and nothing is watched.
"""

from typing import Any

from msgspec.structs import replace

from controller.cluster import Cluster
from controller.ownership import owner_reference
from controller.reconcilers.access.policy import NAME, policy_spec
from controller.restrictions import Restriction
from core.catalog.pools import Pool
from core.kube.cache import Caches
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object
from core.kube.namespaces import NAMESPACES

_VERSION = "admissionregistration.k8s.io/v1"
POLICIES = Kind(_VERSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", Object)
BINDINGS = Kind(_VERSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", Object)

_COALESCE_SECONDS = 1.0
_OUTSIDERS_NAMED = 20


def register(cluster: Cluster) -> None:
    AccessReconciler(cluster).caches.start(cluster.api)


class AccessReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue = cluster.queue("access", self.reconcile)
        self.caches = Caches()
        self._stored = [
            self.caches.watch_on_demand(kind, fields=f"metadata.name={NAME}") for kind in (POLICIES, BINDINGS)
        ]
        self._namespaces = self.caches.watch_on_demand(NAMESPACES)
        self._applied: dict[str, object] = {}
        """By kind: what was last applied, and the UID and generation that the object then had."""
        self._cleared = False
        cluster.catalog.subscribe(self._queue.add)
        self.caches.subscribe_freshness(self._queue.add)
        for cache in self._stored:
            cache.subscribe_keys(lambda _: self._queue.add())
        for changing in (cluster.reports, self._namespaces):
            changing.subscribe_keys(self._holders_changed)

    def reconcile(self, _: str = "") -> None:
        cluster = self._cluster
        pools = [pool for pool in cluster.catalog.current.pools.values() if pool.spec.is_restricted]
        for cache in (*self._stored, self._namespaces):
            cache.want(bool(pools))
        error = ""
        try:
            self._enforce(pools) if pools else self._clear()
        except ApiError as refusal:
            error = str(refusal)
            raise
        finally:
            found = {
                pool.name: Restriction(pool.spec.namespace_selector, error, self._outsiders(pool)) for pool in pools
            }
            cluster.restrictions.update(found)

    def _holders_changed(self, _: str) -> None:
        if self._namespaces.wanted:
            self._queue.add(after=_COALESCE_SECONDS)

    def _enforce(self, pools: list[Pool]) -> None:
        self._cleared = False
        sources = filter(None, (self._cluster.catalog.device_pools.get(pool.name) for pool in pools))
        # The cluster deletes both objects with the last of these pools, controller or not.
        owners = [replace(owner_reference(source), controller=False) for source in sources]
        metadata = {"name": NAME, "ownerReferences": owners}
        specs: list[dict[str, Any]] = [policy_spec(pools), {"policyName": NAME, "validationActions": ["Deny"]}]
        for cache, spec in zip(self._stored, specs, strict=True):
            if self._applied.get(cache.kind.name) != (metadata, spec, _identity(cache.get(NAME))):
                stored = self._cluster.api.apply(cache.kind, metadata, spec=spec)
                self._applied[cache.kind.name] = metadata, spec, _identity(stored)

    def _clear(self) -> None:
        """Once, since nothing is watched now. The last pool may have been opened while no controller ran."""
        for kind in () if self._cleared else (BINDINGS, POLICIES):
            try:
                if self._cluster.api.get(kind, NAME):
                    self._cluster.api.delete(kind, NAME)
            except ApiError as error:
                if error.code != 403:  # Release 0.1's manifests, with a newer image.
                    raise
        self._cleared = True

    def _outsiders(self, pool: Pool) -> tuple[str, ...]:
        selector = pool.spec.namespace_selector
        outside = {
            each.metadata.name for each in self._namespaces.values() if not selector.matches(each.metadata.labels)
        }
        reports = filter(None, (report.resource(pool.resource) for report in self._cluster.reports.values()))
        holders = (holder for report in reports if report.used for each in report.devices for holder in each.holders)
        return tuple(sorted({holder.pod_key for holder in holders if holder.namespace in outside})[:_OUTSIDERS_NAMED])


def _identity(found: Object | None) -> tuple[str, int] | None:
    return (found.metadata.uid, found.metadata.generation) if found else None
