"""Tells whether a kubelet has rejected a pod over a pool's devices."""

from core.catalog.pools import Catalog
from core.kube.pods import Pod


def rejected_resources(pod: Pod) -> set[str]:
    """The extended resources that the kubelet may have rejected this pod for. Empty if it was not rejected for any."""
    status = pod.status
    if status.phase != "Failed":
        return set()
    asked = set(pod.spec.demand)
    if status.reason != "UnexpectedAdmissionError":
        return {name for name in asked if status.reason == f"OutOf{name}"}
    named = asked & {word.rstrip(".,:;") for word in status.message.split()}
    # When a plugin does not answer, the kubelet's message names no resource.
    return named or (asked if "rpc error" in status.message else set())


def is_rejected_over_a_pool(pod: Pod, catalog: Catalog) -> bool:
    """Another plugin's pool counts only if devwarden may evict its holders."""
    pools = [catalog.find(name) for name in rejected_resources(pod)]
    return bool(pools) and all(pool and (not pool.spec.external or pool.spec.loss_action == "Evict") for pool in pools)
