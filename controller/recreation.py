"""Has a pod that never ran made anew by its owner, at no cost to that owner."""

from core.kube.client import Api
from core.kube.pods import PODS, Pod

# Others, such as a VM or a workflow, take the loss of a pod for their own failure.
_REPLACING_OWNERS = {
    ("v1", "ReplicationController"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
}
_JOB_FINALIZER = "batch.kubernetes.io/job-tracking"


def is_replaced(pod: Pod) -> bool:
    """Whether its owner replaces pods as a matter of course."""
    owner = pod.metadata.controller
    return owner is not None and (owner.api_version, owner.kind) in _REPLACING_OWNERS


def recreate(api: Api, pod: Pod) -> bool:
    """Deletes the pod. False if it was already gone."""
    metadata = pod.metadata
    if _JOB_FINALIZER in metadata.finalizers:
        # A Job counts a deleted pod against its backoffLimit only while the pod has this finalizer. The Job
        # controller lifts it in the same way from pods that it deletes itself.
        kept = [finalizer for finalizer in metadata.finalizers if finalizer != _JOB_FINALIZER]
        api.patch(PODS, metadata.key, {"metadata": {"resourceVersion": metadata.resource_version, "finalizers": kept}})
    return api.delete(PODS, metadata.key, uid=metadata.uid)
