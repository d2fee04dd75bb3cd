"""How long each holder has waited for its claim to be prepared. Nothing in Kubernetes moves such a pod."""

import time

from controller.allocations import Allocation
from core.catalog.pools import Pool
from core.text.quantities import seconds

# Well past the last nudge, and past a restart of the kubelet or the agent.
SHORTEST_WAIT_SECONDS = 30.0


class UnpreparedHolders:
    def __init__(self) -> None:
        self._since: dict[str, dict[str, float]] = {}
        """By node, then pod UID."""

    def track(self, node: str, allocations: list[Allocation]) -> None:
        """While the node's report does not count there are no allocations, so the wait starts again."""
        before, now = self._since.pop(node, {}), time.monotonic()
        if uids := {each.holder.uid for each in allocations if _waits(each)}:
            self._since[node] = {uid: before.get(uid, now) for uid in uids}

    def seconds_left(self, allocation: Allocation, pool: Pool) -> float | None:
        """None unless it waits."""
        since = self._since.get(allocation.pod.spec.node_name, {}).get(allocation.holder.uid)
        if since is None or not _waits(allocation):
            return None
        return max(0.0, since + max(SHORTEST_WAIT_SECONDS, seconds(pool.spec.on_loss.after)) - time.monotonic())


def _waits(allocation: Allocation) -> bool:
    """The grace period of a device that is gone is the agent's to end."""
    holder = allocation.holder
    return holder.unprepared and not (holder.at_risk or holder.lost)
