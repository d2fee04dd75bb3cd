"""What the nodes say of a pool, gathered for its status. Each function takes the reports that count, by node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from core.apis.devicepool import DevicePool
from core.apis.nodedevices import ResourceReport
from core.kube.meta import Condition, find_condition
from core.text.escaping import printable
from core.text.phrases import some

_NODES_NAMED = 3
_MESSAGES_NAMED = 5
_NO_DRA = "this cluster has no resource.k8s.io/v1: upgrade to Kubernetes 1.34, or set `api: DevicePlugin`"
_OLD_API = "its agent still serves the pool through the device plugin API"


def served_condition(pool: DevicePool, reports: Mapping[str, ResourceReport], lacks_dra: bool, now: str) -> Condition:
    """For a DRA pool. A node without the pool's devices matters only if no node has any."""
    relevant = {node: report for node, report in reports.items() if report.total} or reports
    causes = _gathered(
        (node, report.reason if report.api == "DRA" else _OLD_API)
        for node, report in relevant.items()
        if report.api != "DRA" or not report.serving
    )
    if lacks_dra:
        reason, message = "NoDRA", _NO_DRA
    elif reports:
        reason, message = "NotServed" if causes else "Served", "; ".join(causes)
    else:
        reason, message = "NoAgent", "no running agent reports the pool: check its node selectors"
    status, old = "False" if message else "True", find_condition(pool.status.conditions, "Served")
    since = old.last_transition_time if old and old.status == status else now
    return Condition("Served", status, reason, message, since, pool.metadata.generation)


def warnings(reports: Mapping[str, ResourceReport]) -> tuple[str, ...]:
    """A selector that matches nothing on a node is no news, unless the pool has no device anywhere."""
    is_empty = not any(report.total for report in reports.values())
    return _gathered(
        (node, text) for node, report in reports.items() for text in report.warnings + report.unmatched * is_empty
    )


def _gathered(messages: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """Each text once, after the nodes that say it. Those that the most nodes say come first."""
    nodes = defaultdict(list)
    for node, text in messages:
        nodes[text].append(node)
    commonest = sorted(nodes, key=lambda text: (-len(nodes[text]), text))[:_MESSAGES_NAMED]
    return tuple(f"{some(sorted(nodes[text]), _NODES_NAMED)}: {printable(text, limit=512)}" for text in commonest)
