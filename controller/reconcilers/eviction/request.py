"""Asks the API server to remove one pod. Only the pod with that UID can be hit."""

from enum import Enum

from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.pods import PODS, Pod
from core.text.timestamps import timestamp


class Outcome(Enum):
    EVICTED = "evicted"
    GONE = "gone"
    BLOCKED = "blocked"
    MIGRATING = "migrating"


def evict(api: Api, pod: Pod) -> tuple[Outcome, str]:
    """The outcome, and the API server's words for a refusal."""
    metadata = pod.metadata
    # The API server debits the disruption budget before it looks at the UID, so look first.
    current = api.get(PODS, metadata.key)
    if current is None or current.metadata.uid != metadata.uid or current.metadata.deletion_timestamp:
        return Outcome.GONE, ""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": metadata.namespace, "name": metadata.name},
        "deleteOptions": {"preconditions": {"uid": metadata.uid}},
    }
    try:
        api.request("POST", PODS.path(metadata.key, "eviction"), eviction)
    except ApiError as error:
        return read_refusal(error, pod), str(error)
    return Outcome.EVICTED, ""


def read_refusal(error: ApiError, pod: Pod) -> Outcome:
    """Raises the error again if it is no verdict on this pod, such as throttling or an outage."""
    message = str(error).lower()
    if error.code in (404, 409):
        return Outcome.GONE
    if error.code == 429 and pod.virtual_machine and "triggered evacuation" in message:
        return Outcome.MIGRATING
    budget = "DisruptionBudget" in error.causes or "disruptionbudget" in message.replace(" ", "")
    if budget or "denied" in message:
        return Outcome.BLOCKED
    raise error


def force(api: Api, pod: Pod, why: str, now: float) -> bool:
    """Deletes the pod past its budget, marked as an eviction would mark it so that a Job can tell."""
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "DeviceLost",
        "message": why,
        "lastTransitionTime": timestamp(now),
    }
    body = {"metadata": {"uid": pod.metadata.uid}, "status": {"conditions": [condition]}}
    api.patch(PODS, pod.metadata.key, body, "status", "strategic-merge")
    return api.delete(PODS, pod.metadata.key, uid=pod.metadata.uid)
