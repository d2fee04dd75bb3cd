"""Remembers that a kubelet has rejected a pod which its node's report had room for.

That report is wrong, as when the agent has just died or cannot reach the API server. The pod's owner replaces it
within milliseconds, and each replacement would go the same way.
"""

import time

from core.kube.pods import Pod
from core.scheduling.rejections import rejected_resources

# By then the kubelet has corrected the Node itself.
_KUBELET_PERIOD_SECONDS = 10


class Rejections:
    """Its caller serializes the writes."""

    def __init__(self) -> None:
        self._unreported: dict[str, set[str]] = {}
        """By node: the UIDs of the Pending pods that were bound since its last report."""
        self._until: dict[str, dict[str, float]] = {}
        """By node and resource."""

    def recent(self, node: str, resource: str) -> bool:
        return self._until.get(node, {}).get(resource, 0) > time.monotonic()

    def reported(self, node: str) -> None:
        """Any change shows that the agent is at work, and has seen what the kubelet has."""
        self._unreported.pop(node, None)
        self._until.pop(node, None)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        was_pending, is_pending = _pending_uid(old), _pending_uid(new)
        if was_pending == is_pending:
            return
        if old and was_pending in (unreported := self._unreported.get(old.spec.node_name, set())):
            unreported.remove(was_pending)
            if new and new.metadata.uid == was_pending:
                closed = dict.fromkeys(rejected_resources(new), time.monotonic() + _KUBELET_PERIOD_SECONDS)
                self._until.setdefault(old.spec.node_name, {}).update(closed)
        if new and is_pending:
            self._unreported.setdefault(new.spec.node_name, set()).add(is_pending)


def _pending_uid(pod: Pod | None) -> str:
    return pod.metadata.uid if pod and pod.spec.node_name and pod.status.phase == "Pending" else ""
