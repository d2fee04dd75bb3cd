"""Why a pod does not have its devices. These structs are the JSON of `devwarden why`."""

from collections import Counter
from collections.abc import Iterator

from cli.inventory.claims import Ask, asks
from cli.inventory.pods import PodDetails
from cli.inventory.snapshot import Snapshot
from cli.why.advice import DOCTOR, RECREATE, Finding
from cli.why.allocation import BrokenSelectorError
from cli.why.claims import claim_findings, unchecked
from cli.why.findings import node_findings
from cli.why.holding import holding_findings, holdings, preparation_findings
from cli.why.related import Related
from core.kube.meta import Struct, find_condition
from core.kube.nodes import Taint
from core.kube.pods import Pod
from core.names import SCHEDULER
from core.text.phrases import counted, nearest, some

# Every pod of a DaemonSet tolerates it.
_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class ClaimRow(Struct, frozen=True):
    """One request of one claim. Of several alternatives, the first."""

    claim: str
    device_class: str
    count: int
    selectors: list[str]


class NodeVerdict(Struct, frozen=True):
    node: str
    fits: bool
    findings: list[Finding]


class Explanation(Struct, frozen=True):
    pod: str
    node: str
    demand: dict[str, int]
    """Its limits, and the shares that its claims ask of pools."""
    claims: list[ClaimRow]
    summary: str
    scheduler: str
    """The scheduler's own last word."""
    findings: list[Finding]
    nodes: list[NodeVerdict]
    warnings: list[str]
    workload: str
    """What was asked about, if that was the pod's owner."""


def explain(pod: PodDetails, snapshot: Snapshot, now: float | None, related: Related | None = None) -> Explanation:
    related, node = related or Related(), pod.spec.node_name
    claims = list(asks(pod, snapshot, related.claims, related.templates))
    rows = [row for ask in claims for row in _claim_rows(ask)]
    demand, others = Counter(snapshot.plugin_demand(pod)), Counter[str]()
    for row in rows:
        if pool := snapshot.pools_by_class.get(row.device_class):
            demand[pool.resource] += row.count
        else:
            others[f"of the class {row.device_class}"] += row.count
    verdicts: list[NodeVerdict] = []
    if not pod.asks_for_devices:
        summary, findings = "asks for no device", []
    elif pod.finished:
        summary, findings = f"has {pod.status.phase.lower()}, and holds nothing", list(ending(pod))
    elif node:
        summary, findings = _bound(pod, claims, snapshot, now, related)
    else:
        findings, verdicts = _unbound(pod, claims, snapshot, now, related)
        asked = " and ".join(f"{count} {what}" for what, count in (*sorted(demand.items()), *others.items()))
        summary = _waiting(asked or "its claims", verdicts, unchecked(claims, snapshot))
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return Explanation(
        pod=pod.metadata.key,
        node=node,
        demand=dict(sorted((demand | pod.spec.demand).items())),
        claims=rows,
        summary=summary,
        scheduler=scheduled.message if scheduled and not node else "",
        findings=findings,
        nodes=verdicts,
        warnings=snapshot.warnings,
        workload="",
    )


def _claim_rows(ask: Ask) -> Iterator[ClaimRow]:
    for first in (each for request in ask.devices.requests for each in request.alternatives[:1]):
        selectors = [each.cel.expression for each in first.selectors if each.cel]
        yield ClaimRow(ask.claim_name, first.device_class_name, first.count, selectors)


def _unbound(
    pod: PodDetails, claims: list[Ask], snapshot: Snapshot, now: float | None, related: Related
) -> tuple[list[Finding], list[NodeVerdict]]:
    """The nodes are looked at only if nothing rules them all out."""
    if pod.tolerates(_CORDON):
        snapshot = snapshot.uncordoned()
    findings = [found for resource in snapshot.plugin_demand(pod) for found in _naming(resource, snapshot)]
    findings += claim_findings(pod, claims, snapshot, related)
    verdicts = []
    try:
        for name in () if findings else snapshot.reports if snapshot.nodes is None else snapshot.nodes:
            found = node_findings(pod, name, snapshot, now, claims)
            verdicts.append(NodeVerdict(name, not found, found))
    except BrokenSelectorError as error:
        findings, verdicts = [error.finding], []
    return [*findings, *_scheduling(pod, snapshot)], verdicts


def _bound(
    pod: PodDetails, claims: list[Ask], snapshot: Snapshot, now: float | None, related: Related
) -> tuple[str, list[Finding]]:
    node, held = pod.spec.node_name, holdings(pod, snapshot)
    findings = list(preparation_findings(pod, claims, [holder for _, holder in held], related))
    only_others = held and all(holder.claim for _, holder in held)
    if not only_others and (stale := snapshot.stale_report_reason(node)):
        findings.append(Finding(f"what {node} reports may be out of date: {stale}", DOCTOR))
    findings += (found for row, holder in held for found in holding_findings(pod, row, holder, snapshot, now))
    if ids := [row.id for row, _ in held]:
        return f"is on {node}, and holds {counted(len(ids), 'device')}: {some(ids, 16)}", findings
    findings += (found for resource in snapshot.plugin_demand(pod) for found in _naming(resource, snapshot))
    findings += claim_findings(pod, claims, snapshot, related)
    return f"is on {node}, whose agent reports no device of it", findings


def _waiting(asked: str, verdicts: list[NodeVerdict], doubt: str) -> str:
    fitting = [verdict.node for verdict in verdicts if verdict.fits]
    if fitting and doubt:
        return f"waits for {asked}, which {some(fitting)} may have: {doubt}"
    if fitting:
        return f"waits, but not for devices: {some(fitting)} could give it {asked}"
    return f"waits for {asked}, which no node can give it now"


def _naming(resource: str, snapshot: Snapshot) -> Iterator[Finding]:
    """A name that no node will ever offer."""
    catalog, offered = snapshot.catalog, snapshot.offered
    if (served := catalog.pools.get(resource)) and served.spec.uses_dra:
        problem = f"{resource} is served through DRA, and the webhook did not turn the limit into a claim"
        yield Finding(f"{problem}: it was down, or the pod is older", RECREATE)
    elif served or resource in offered:
        return
    elif resource in catalog.aliases:
        problem = f"{resource} is an alias that the webhook did not rewrite: it was down, or the pod is older"
        yield Finding(problem, f"{RECREATE}, or ask for {catalog.aliases[resource]}")
    elif mistake := catalog.invalid.get(pool := resource.partition("/")[2]):
        yield Finding(f"the pool {pool} is not in force: {mistake}", f"mend it with `kubectl edit devicepool {pool}`")
    else:
        meant = nearest(resource, {*catalog.pools, *catalog.aliases, *(name for name in offered if "/" in name)})
        advice = f"did you mean {meant}?" if meant else "create a DevicePool for it, or start its plugin"
        yield Finding(f"no pool has {resource}" + ("" if snapshot.nodes is None else ", and no node offers it"), advice)


def _scheduling(pod: PodDetails, snapshot: Snapshot) -> Iterator[Finding]:
    name = pod.spec.scheduler_name
    if gates := [gate.name for gate in pod.spec.scheduling_gates]:
        yield Finding(f"it is held by the scheduling gates {some(gates)}", "see to whatever is to remove them")
    elif name == SCHEDULER and snapshot.part("extender") and not snapshot.part("scheduler"):
        yield Finding(
            "it asks for the bundled scheduler, which is not installed", f"leave schedulerName out, {RECREATE}"
        )
    elif name == SCHEDULER and snapshot.is_down("scheduler"):
        yield Finding("devwarden's scheduler is not running", DOCTOR)
    elif not find_condition(pod.status.conditions, "PodScheduled"):
        yield Finding(f"the scheduler {name} has not looked at it yet", "if this lasts, check that it is running")


def ending(pod: Pod) -> Iterator[Finding]:
    status = pod.status
    if status.reason == "UnexpectedAdmissionError" or status.reason.startswith("OutOf"):
        advice = "the controller makes a new pod" if pod.metadata.controller else f"no node will retry it: {RECREATE}"
        yield Finding(f"the kubelet of {pod.spec.node_name} rejected it: {status.message or status.reason}", advice)
