"""What keeps one node from giving a pod its devices."""

from collections.abc import Iterator

from cli.inventory.claims import Ask
from cli.inventory.pods import PodDetails
from cli.inventory.snapshot import Snapshot
from cli.why.advice import Finding, in_use
from cli.why.allocation import Allocation
from cli.why.pools import pool_shortage
from core.apis.nodedevices import NodeDevices
from core.kube.nodes import Node
from core.scheduling import numa
from core.scheduling.eligibility import unschedulable_reason
from core.scheduling.fit import Demand, NodeState
from core.text.phrases import some


def node_findings(
    pod: PodDetails, name: str, snapshot: Snapshot, now: float | None, asks: list[Ask] | None = None
) -> list[Finding]:
    """Empty if the node could serve the pod. Pod affinity, CPU, memory and volumes are left to the scheduler."""
    node, demand = snapshot.node(name), snapshot.plugin_demand(pod)
    if node is None:
        return [Finding("the node is gone", "")]
    if snapshot.nodes is not None and not pod.spec.affinity.node_affinity.admits(node):
        return [Finding("the pod's node affinity leaves the node out", "")]
    findings = list(_placement(pod, node)) if snapshot.nodes is not None else []
    for resource, wanted in demand.items():
        if pool := snapshot.catalog.pools.get(resource):
            findings += pool_shortage(pool, wanted, node, snapshot, now)
        else:
            findings += _foreign_shortage(resource, wanted, node, snapshot)
    findings += Allocation(node, snapshot, now).obstacles(asks or [])
    if not findings and (reason := _refusal(node, snapshot.catalog.pooled(demand), snapshot)):
        findings.append(Finding(reason, "ask for less, or wait for a holder to end"))
    return list(dict.fromkeys(findings))


def _refusal(node: Node, demand: Demand, snapshot: Snapshot) -> str:
    """What the extender says. Each pool has enough free shares by now, so this is about NUMA nodes or overlaps."""
    name = node.metadata.name
    status = snapshot.reports.get(name, NodeDevices()).status
    state = NodeState.of(node, status.boot_id, status.resources, snapshot.agents(name))
    return state.refusal(demand, single_numa_node=numa.needs_single_node(demand, snapshot.catalog))


def _placement(pod: PodDetails, node: Node) -> Iterator[Finding]:
    if unschedulable := unschedulable_reason(node):
        yield Finding(unschedulable, "`kubectl uncordon` it" if node.ready else "see `kubectl describe node`")
        return
    if lacking := [f"{key}={value}" for key, value in pod.spec.node_selector.items() - node.metadata.labels.items()]:
        yield Finding(f"the pod's nodeSelector wants {some(sorted(lacking))}", "label the node, or change the selector")
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not pod.tolerates(taint):
            advice = "add a toleration to the pod, or to the pool's inject.tolerations"
            yield Finding(f"the pod does not tolerate the taint {taint.key}:{taint.effect}", advice)


def _foreign_shortage(resource: str, wanted: int, node: Node, snapshot: Snapshot) -> Iterator[Finding]:
    holders = [pod for pod in snapshot.pods_on(node.metadata.name) if pod.spec.demand[resource]]
    used, total = sum(pod.spec.demand[resource] for pod in holders), node.allocatable(resource)
    if total < wanted:
        yield Finding(f"the node offers {total} {resource}", "that is up to another plugin: see its log")
    elif total - used < wanted:
        yield in_use(resource, used, total, [pod.metadata.key for pod in holders])
