"""Tells for which resources the kubelet is probably about to admit a pod."""

from collections.abc import Iterable

from core.kube.pods import Pod
from core.scheduling.arrivals import arriving
from plugin.evaluation.verdict import Verdict

# From the report that a share is free, until the kubelet has the pod that was waiting for it.
_SUCCESSION_SECONDS = 3


def awaited(verdict: Verdict, pods: Iterable[Pod], now: float) -> set[str]:
    """Those of a pod that is bound here and holds nothing yet, and those whose holder has just left."""
    return arriving(verdict.reports.values(), pods).keys() | {
        resource
        for resource, grants in verdict.memory.grants.items()
        for grant in grants.values()
        if grant.uid and grant.unheld_since is not None and now < grant.unheld_since + _SUCCESSION_SECONDS
    }
