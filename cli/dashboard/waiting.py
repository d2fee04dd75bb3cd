"""The pods that wait for a node, with the answer of `devwarden why` in short."""

from cli.inventory.claims import wanted
from cli.inventory.pods import PodDetails
from cli.inventory.snapshot import Snapshot
from cli.why.advice import Finding
from cli.why.explanation import explain
from core.kube.meta import Struct, oldest_first
from core.text.phrases import some

# An answer looks at every node, and is worked out again at each change of the cluster.
_NODES_EXAMINED = 3000
_FINDINGS_SHOWN = 4


class FindingRow(Struct, frozen=True):
    nodes: str
    problem: str
    advice: str


class WaitingPods(Struct, frozen=True):
    """Those of one owner. The first has waited longest, and stands for all."""

    pods: list[str]
    since: str
    resources: list[str]
    summary: str
    findings: list[FindingRow]


def waiting_pods(snapshot: Snapshot) -> list[WaitingPods]:
    by_owner: dict[str, list[PodDetails]] = {}
    for pod in oldest_first(snapshot.pods_on("")):
        if not pod.metadata.deletion_timestamp:
            owner = pod.metadata.controller
            by_owner.setdefault(owner.uid if owner else pod.metadata.key, []).append(pod)
    explained = max(3, _NODES_EXAMINED // max(1, len(snapshot.nodes or snapshot.reports)))
    return [_row(pods, snapshot, explained=index < explained) for index, pods in enumerate(by_owner.values())]


def _row(pods: list[PodDetails], snapshot: Snapshot, *, explained: bool) -> WaitingPods:
    first = pods[0].metadata
    summary, findings = f"waits: run `devwarden why {first.name} -n {first.namespace}`", []
    if explained:
        explanation = explain(pods[0], snapshot, now=None)
        summary, alike = explanation.summary, dict[Finding, list[str]]((each, []) for each in explanation.findings)
        for verdict in explanation.nodes:
            for finding in verdict.findings:
                alike.setdefault(finding, []).append(verdict.node)
        ordered = sorted(alike.items(), key=lambda item: len(item[1]))
        findings = [FindingRow(some(nodes, 3), each.problem, each.advice) for each, nodes in ordered[:_FINDINGS_SHOWN]]
        if len(ordered) > _FINDINGS_SHOWN:
            findings.append(FindingRow("", f"`devwarden why {first.name} -n {first.namespace}` has the rest", ""))
    keys = [pod.metadata.key for pod in pods]
    return WaitingPods(keys, first.creation_timestamp or "", sorted(wanted(pods[0], snapshot)), summary, findings)
