"""Clears away pods that a kubelet rejected over one of our resources, as it does with all of them after a reboot.

Such a pod is Failed for good. Most owners have replaced it already, but a DaemonSet backs off until it is gone.
"""

from functools import partial

from prometheus_client import Counter

from controller.cluster import Cluster
from core.catalog.pools import Catalog
from core.kube.pods import PODS, Pod
from core.scheduling.rejections import is_rejected_over_a_pool

_NO_OWNER = (
    "The kubelet has rejected this pod for good, and it has no owner to replace it: create it again. "
    "A Deployment's pod is replaced at once, and a pod of a pool with `api: DRA` is never rejected"
)

_CLEARED = Counter("devwarden_rejects_cleared", "Pods that a kubelet rejected, and that were deleted.")


def register(cluster: Cluster) -> None:
    queue = cluster.queue("rejects", partial(reconcile, cluster))

    def consider(pod: Pod | None) -> None:
        if pod and pod.status.phase == "Failed":
            queue.add(pod.metadata.key)

    def consider_all() -> None:
        for pod in cluster.pods.values():
            consider(pod)

    cluster.pods.subscribe(lambda _, pod: consider(pod))
    cluster.catalog.subscribe(consider_all)


def reconcile(cluster: Cluster, key: str) -> None:
    pod, catalog = cluster.pods.get(key), cluster.catalog.current
    if pod and is_abandoned(pod, catalog):
        cluster.events.record(PODS, pod, "RejectedPod", _NO_OWNER)
    if not (pod and is_collectable(pod, catalog)):
        return
    if cluster.settings.dry_run:
        cluster.events.record(PODS, pod, "RejectedPod", "This pod would be deleted, but for --dry-run", warning=False)
    elif cluster.api.delete(PODS, key, uid=pod.metadata.uid):
        _CLEARED.inc()
        cluster.events.record(PODS, pod, "RejectedPod", f"Deleted this pod: {pod.status.message}", warning=False)


def is_collectable(pod: Pod, catalog: Catalog) -> bool:
    metadata = pod.metadata
    if metadata.deletion_timestamp or not metadata.controller or pod.mirror:
        return False
    # A Job lifts its finalizer once it has counted the pod. KubeVirt reads the VM's fate from its pod.
    return not (metadata.finalizers or pod.virtual_machine) and is_rejected_over_a_pool(pod, catalog)


def is_abandoned(pod: Pod, catalog: Catalog) -> bool:
    """To make it anew would take the right to create any pod in the cluster, which the controller does not have."""
    return not (pod.metadata.controller or pod.metadata.deletion_timestamp) and is_rejected_over_a_pool(pod, catalog)
