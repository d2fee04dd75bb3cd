"""Explains a pod, or a workload that is named as kubectl names it, such as `deploy/frigate`."""

from msgspec.structs import replace

from cli.inventory.pods import POD_DETAILS, PodDetails
from cli.inventory.reading import if_allowed
from cli.inventory.snapshot import Snapshot
from cli.inventory.tenant_view import TenantView
from cli.why import tenant
from cli.why.advice import Finding
from cli.why.explanation import Explanation, explain
from cli.why.related import events_of, related_to
from core.errors import UserError
from core.kube.client import Api
from core.kube.kubevirt import INSTANCES, MACHINES
from core.kube.meta import Kind, Object, oldest_first

_REPLICA_SETS = Kind("apps/v1", "ReplicaSet", "replicasets", Object)
_JOBS = Kind("batch/v1", "Job", "jobs", Object)
# By short name: the kind, and the kind through which it owns its pods.
_KINDS: dict[str, tuple[Kind[Object], Kind[Object] | None]] = {
    "deploy": (Kind("apps/v1", "Deployment", "deployments", Object), _REPLICA_SETS),
    "sts": (Kind("apps/v1", "StatefulSet", "statefulsets", Object), None),
    "ds": (Kind("apps/v1", "DaemonSet", "daemonsets", Object), None),
    "rs": (_REPLICA_SETS, None),
    "job": (_JOBS, None),
    "cj": (Kind("batch/v1", "CronJob", "cronjobs", Object), _JOBS),
    "vm": (MACHINES, INSTANCES),
    "vmi": (INSTANCES, None),
}


def explain_pod(api: Api, snapshot: Snapshot | TenantView, pod: PodDetails, now: float) -> Explanation:
    if isinstance(snapshot, TenantView):
        return tenant.explain(pod, snapshot, api, related_to(api, pod))
    return explain(pod, snapshot, now, related_to(api, pod))


def explain_workload(api: Api, snapshot: Snapshot | TenantView, word: str, key: str, now: float) -> Explanation:
    """By its newest pod that waits; failing that, by one that has lost a device, or is not Ready."""
    (kind, between), (namespace, _, name) = _kinds(word), key.partition("/")
    if not (found := api.get(kind, key)):
        raise UserError(f"there is no {kind.name} {name} in {namespace}: try -n")
    children = if_allowed(api, between, namespace=namespace) if between else None
    owners = [found, *(each for each in children or () if _owned(each, [found]))]
    pods = [pod for pod in api.list(POD_DETAILS, namespace=namespace) if _owned(pod, owners)]
    if pods:
        reports = snapshot.reports.values() if isinstance(snapshot, Snapshot) else ()
        offered = (resource for report in reports for resource in report.status.resources)
        troubled = {h.pod_key for each in offered for device in each.devices for h in device.holders if h.lost}
        pod = min(
            reversed(oldest_first(pods)),
            key=lambda pod: (pod.finished, bool(pod.spec.node_name), pod.metadata.key not in troubled, pod.ready),
        )
        explanation = explain_pod(api, snapshot, pod, now)
    else:
        explanation = Explanation("", "", {}, [], "has no pod", "", [], [], snapshot.warnings, "")
    # A pod that was refused is reported only by its owner.
    events = events_of(api, owners) if all(pod.finished for pod in pods) else ()
    warnings = [Finding(event.message, "") for event in events if event.type == "Warning"]
    return replace(explanation, workload=f"{kind.name.lower()}/{name}", findings=[*warnings[:1], *explanation.findings])


def _kinds(word: str) -> tuple[Kind[Object], Kind[Object] | None]:
    for short, kinds in _KINDS.items():
        if word.lower().partition(".")[0] in (short, f"{short}s", kinds[0].name.lower(), kinds[0].plural):
            return kinds
    raise UserError(f"cannot explain a {word!r}: name a pod, or write one of {'/, '.join(_KINDS)}/ before the name")


def _owned(found: Object, owners: list[Object]) -> bool:
    return any(each.uid == owner.metadata.uid for each in found.metadata.owner_references for owner in owners)
