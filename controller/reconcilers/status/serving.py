"""The `Served` condition of a DRA pool, which not every cluster and container runtime can serve."""

from collections import defaultdict
from collections.abc import Mapping

from core.apis.devicepool import DevicePool
from core.apis.nodedevices import ResourceReport
from core.kube.meta import Condition, find_condition
from core.text.escaping import printable
from core.text.phrases import some

_NODES_NAMED = 3
_REASONS_NAMED = 5


def served_condition(pool: DevicePool, reports: Mapping[str, ResourceReport], now: str) -> Condition:
    """`reports` are those that count, by node. A node without the pool's devices matters only if no node has any."""
    with_devices = {node: report for node, report in reports.items() if report.total}
    nodes_by_reason = defaultdict(list)
    for node, report in sorted((with_devices or reports).items()):
        if report.api != "DRA":
            nodes_by_reason["its agent still serves the pool through the device plugin API"].append(node)
        elif not report.serving:
            nodes_by_reason[printable(report.reason, limit=400)].append(node)
    causes = [f"{some(nodes, _NODES_NAMED)}: {reason}" for reason, nodes in nodes_by_reason.items()]
    if reports:
        reason, message = "NotServed" if causes else "Served", "; ".join(causes[:_REASONS_NAMED])
    else:
        reason, message = "NoAgent", "no running agent reports the pool: check its node selectors"
    old = find_condition(pool.status.conditions, "Served")
    status = "False" if message else "True"
    since = old.last_transition_time if old and old.status == status else now
    return Condition("Served", status, reason, message, since, pool.metadata.generation)
