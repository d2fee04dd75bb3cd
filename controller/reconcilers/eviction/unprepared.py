"""How long each holder has had a claim that cannot be prepared. Nothing in Kubernetes moves such a pod.

Waiting alone is no evidence: a kubelet prepares a claim only once the network is up and the pod's volumes are mounted.
"""

import time

from controller.allocations import Allocation
from controller.cluster import Cluster
from core.catalog.pools import Pool
from core.kube.meta import is_true
from core.text.quantities import seconds

# Well past the last nudge, and past a restart of the kubelet or the agent.
SHORTEST_WAIT_SECONDS = 30.0


class UnpreparedHolders:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._since: dict[str, dict[str, float]] = {}
        """By node, then pod UID."""

    def track(self, node: str, allocations: list[Allocation]) -> None:
        """While the node's report does not count there are no allocations, so the wait starts again."""
        before, now = self._since.pop(node, {}), time.monotonic()
        if uids := {each.holder.uid for each in allocations if self._is_stuck(each)}:
            self._since[node] = {uid: before.get(uid, now) for uid in uids}

    def seconds_left(self, allocation: Allocation, pool: Pool) -> float | None:
        """None unless it is stuck."""
        since = self._since.get(allocation.pod.spec.node_name, {}).get(allocation.holder.uid)
        if since is None or not self._is_stuck(allocation):
            return None
        return max(0.0, since + max(SHORTEST_WAIT_SECONDS, seconds(pool.spec.on_loss.after)) - time.monotonic())

    def _is_stuck(self, allocation: Allocation) -> bool:
        """The grace period of a device that is gone is the agent's to end."""
        pod, device, holder = allocation.pod, allocation.device, allocation.holder
        if not holder.unprepared or holder.at_risk or holder.lost:
            return False
        # A kubelet that has made the pod's sandbox takes the claim to be prepared, and does not ask again.
        is_past_preparing = is_true(pod.status.conditions, "PodReadyToStartContainers")
        return is_past_preparing or device.health != "Healthy" or device.withheld or not self._is_served(allocation)

    def _is_served(self, allocation: Allocation) -> bool:
        report = self._cluster.reports.get(allocation.pod.spec.node_name)
        resources = report.status.resources if report else ()
        return any(each.resource == allocation.resource and each.serving and each.api == "DRA" for each in resources)
