"""What a pod that has a node holds, and what is wrong with that."""

from collections.abc import Iterator

from cli.inventory.access import permission_problem, widest_permissions
from cli.inventory.claims import Ask
from cli.inventory.devices import DeviceRow, HolderRow, list_devices
from cli.inventory.drivers import other_drivers_devices
from cli.inventory.pods import PodDetails
from cli.inventory.snapshot import Snapshot
from cli.why.advice import DOCTOR, Finding, health_finding
from cli.why.related import Related


def holdings(pod: PodDetails, snapshot: Snapshot) -> list[tuple[DeviceRow, HolderRow]]:
    node, identity = pod.spec.node_name, (pod.metadata.namespace, pod.metadata.name)
    rows = (*list_devices(snapshot, [node] if node in snapshot.reports else []), *other_drivers_devices(snapshot))
    found = ((row, next((h for h in row.holders if (h.namespace, h.pod) == identity), None)) for row in rows)
    return [(row, holder) for row, holder in found if holder]


def holding_findings(
    pod: PodDetails, row: DeviceRow, holder: HolderRow, snapshot: Snapshot, now: float | None
) -> Iterator[Finding]:
    describe = f"`kubectl describe pod -n {holder.namespace} {holder.pod}`"
    if holder.state == "Lost":
        yield Finding(f"it has lost {row.id}: {holder.reason}", f"{describe} says whether it will be moved")
    elif holder.claim and row.health != "Healthy":
        yield Finding(f"{row.id} is {row.health}: {row.reason}", f"see the log of the driver {row.pool}")
    elif row.health != "Healthy":
        yield health_finding(row, now)
        waits = [each.state.waiting.reason for each in pod.status.container_statuses if each.state.waiting]
        if row.health == "Missing" and any(reason.startswith("CreateContainer") for reason in waits):
            yield Finding(f"its container cannot start without {row.id}", "it starts by itself once that is back")
    elif holder.state == "AtRisk":
        advice = "its container is to start again with the new ones; failing that, the pod counts as having lost it"
        yield Finding(f"{row.id} is back, and the container still has its old files", advice)
    user, groups = pod.identity(holder.container)
    pool = snapshot.catalog.find(row.resource)
    for path in row.paths if user else ():
        if found := permission_problem(path, groups, user, widest_permissions(pool.spec) if pool else "rw"):
            yield Finding(f"it runs as user {user}, and {found[0]}", found[1])


def preparation_findings(
    pod: PodDetails, asks: list[Ask], held: list[HolderRow], related: Related
) -> Iterator[Finding]:
    """Why a pod with claims has a node and does not start. The kubelet keeps trying, and never rejects it."""
    failure = related.said("FailedPrepareDynamicResources")
    if unallocated := [ask.claim_name for ask in asks if ask.claim and not ask.claim.status.allocation]:
        problem = f"its claim {unallocated[0]} is not allocated: a pod with a nodeName skips the scheduler"
        yield Finding(problem, "create it again, with a nodeSelector in place of nodeName")
    elif failure and not pod.ready and not any(each.state.running for each in pod.status.container_statuses):
        yield Finding(f"the kubelet cannot prepare its claims: {failure}", "it tries again every 60 to 90 s")
    elif any(holder.unprepared for holder in held):
        yield Finding("the kubelet has not had its claims prepared yet", f"if this lasts, {DOCTOR}")
