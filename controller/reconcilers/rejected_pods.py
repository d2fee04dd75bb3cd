"""Clears away pods that a kubelet rejected over one of our resources, as it does with all of them after a reboot.

Such a pod is Failed for good. Most owners have replaced it already, but a DaemonSet backs off until it is gone. A
Job waits up to a second before it looks at a changed pod, and does not count one that has been cleared away by then.
"""

import time

from prometheus_client import Counter

from controller.cluster import Cluster
from controller.recreation import is_replaced, recreate
from core.catalog.pools import Catalog
from core.kube.meta import is_true
from core.kube.pods import PODS, Pod
from core.scheduling.rejections import is_rejected_over_a_pool

_NO_OWNER = (
    "The kubelet has rejected this pod for good, and it has no owner to replace it: create it again. "
    "A Deployment's pod is replaced at once, and a pod of a pool with `api: DRA` is never rejected"
)
_DRY_RUN = "This pod would be deleted, but for --dry-run"
_REPEATED = "The kubelet keeps rejecting this owner's pods, so this one is left to it, to count and to back off"

# Clearing their pods away takes these owners' own brakes off, so that a lasting fault would make an endless loop.
_BACKING_OFF = ("DaemonSet", "Job")
_MOST_CLEARED = 5
_COUNTED_SECONDS = 600

_CLEARED = Counter("devwarden_rejects_cleared", "Pods that a kubelet rejected, and that were deleted.")


def register(cluster: Cluster) -> None:
    RejectedPodReconciler(cluster)


class RejectedPodReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._never_admitted: set[str] = set()
        """By UID. A Failed pod does not show whether it had run, so this is noted as it fails."""
        self._cleared: list[tuple[float, tuple[str, str]]] = []
        """When a pod that was never admitted was cleared away, with its owner's UID and its node."""
        self._queue = cluster.queue("rejects", self.reconcile)
        cluster.pods.subscribe(self._pod_changed)
        cluster.catalog.subscribe(self._enqueue_all)

    def reconcile(self, key: str) -> None:
        cluster = self._cluster
        pod, catalog = cluster.pods.get(key), cluster.catalog.current
        if pod and is_abandoned(pod, catalog):
            cluster.events.record(PODS, pod, "RejectedPod", _NO_OWNER)
        never_admitted = pod is not None and pod.metadata.uid in self._never_admitted
        if not (pod and (owner := pod.metadata.controller)):
            return
        if not is_collectable(pod, catalog, never_admitted=never_admitted):
            return
        now, place = time.monotonic(), (owner.uid, pod.spec.node_name)
        self._cleared = [(at, where) for at, where in self._cleared if now < at + _COUNTED_SECONDS]
        if cluster.settings.dry_run:
            cluster.events.record(PODS, pod, "RejectedPod", _DRY_RUN, warning=False)
        elif never_admitted and sum(where == place for _, where in self._cleared) >= _MOST_CLEARED:
            cluster.events.record(PODS, pod, "RejectedPod", _REPEATED)
        elif recreate(cluster.api, pod):
            if never_admitted and owner.kind in _BACKING_OFF:
                self._cleared.append((now, place))
            _CLEARED.inc()
            cluster.events.record(PODS, pod, "RejectedPod", f"Deleted: {pod.status.message}", warning=False)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        same = old and new and old.metadata.uid == new.metadata.uid
        if old and not same:
            self._never_admitted.discard(old.metadata.uid)
        if new and new.status.phase == "Failed":
            if old and same and awaits_admission(old):
                self._never_admitted.add(new.metadata.uid)
            self._queue.add(new.metadata.key)

    def _enqueue_all(self) -> None:
        for pod in self._cluster.pods.values():
            if pod.status.phase == "Failed":
                self._queue.add(pod.metadata.key)


def awaits_admission(pod: Pod) -> bool:
    """A scheduler has bound it, and the kubelet has yet to answer. One that names its node would fail without end."""
    status = pod.status
    return status.phase == "Pending" and not status.start_time and is_true(status.conditions, "PodScheduled")


def is_collectable(pod: Pod, catalog: Catalog, *, never_admitted: bool = False) -> bool:
    metadata = pod.metadata
    # KubeVirt reads the VM's fate from its pod.
    if metadata.deletion_timestamp or not metadata.controller or pod.mirror or pod.virtual_machine:
        return False
    # A Job lifts its finalizer once it has counted the pod, as it must for one that has run.
    may_go = not metadata.finalizers or (never_admitted and is_replaced(pod))
    return may_go and is_rejected_over_a_pool(pod, catalog)


def is_abandoned(pod: Pod, catalog: Catalog) -> bool:
    """To make it anew would take the right to create any pod in the cluster, which the controller does not have."""
    return not (pod.metadata.controller or pod.metadata.deletion_timestamp) and is_rejected_over_a_pool(pod, catalog)
