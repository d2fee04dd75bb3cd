"""Keeps a device to the holders of one pool, and a share to those of one API.

The kubelet counts each resource apart, and DRA knows nothing of the kubelet's count, so either would give away what is
held through the other. Three things prevent that. A verdict withholds what is taken, `shortlist` steers the kubelet
round what was granted since the verdict, and `refuse_taken` is the last word, under the allocator's lock.

A withheld device is not broken. The kubelet is told that its shares are unhealthy, having no other word for it,
but the report says Healthy, and nothing is remembered against it.
"""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import ResourceReport
from core.kube.pods import Pod
from core.text.escaping import printable
from plugin.evaluation.memory import Grant, Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.model.devices import Device
from plugin.model.errors import UnavailableError
from plugin.model.findings import DeviceKey, Findings
from plugin.model.holdings import Holding
from plugin.model.offers import Offer

# A new holder is in the kubelet's records within the two calls that read them, of 5 s each at most.
_UNCONFIRMED_SECONDS = 10
# So that a report grows with the number of pools, and not with its square.
_MAX_OVERLAPS = 16
_STARTING = "a pod that is starting"
_API_NAMES = {"DevicePlugin": "the device plugin API", "DRA": "DRA"}


def withhold_taken(verdict: Verdict, snapshot: Snapshot) -> Verdict:
    """The verdict, less the shares that are taken through another pool, or through the API that their pool has left."""
    offers, reports, deadlines = dict(verdict.offers), dict(verdict.reports), [verdict.deadline]
    overlapping = {key[0] for each in snapshot.findings.values() for keys in each.rivals.values() for key in keys}
    holders = dict(_holders(overlapping, verdict, snapshot))
    by_old_api: dict[str, dict[str, str]] = defaultdict(dict)
    for resource, share, grant, until in _unconfirmed(verdict.memory, snapshot):
        if resource in reports and grant.api != reports[resource].api:
            by_old_api[resource][share] = _through(_STARTING, grant.api)
        if resource in overlapping or resource in by_old_api:
            holders.setdefault((resource, grant.device.id), _STARTING)
            deadlines.append(until if until > snapshot.uptime else None)
    for holding in snapshot.holdings:
        if holding.resource in reports and _api(holding) != reports[holding.resource].api:
            by_old_api[holding.resource][holding.share] = _through(holding.pod_key, _api(holding))

    for resource, report in verdict.reports.items():
        findings = snapshot.findings[resource]
        by_rivals = {
            device_id: f"{holders[min(taken)]} holds it as {min(taken)[0]}"
            for device_id, rivals in findings.rivals.items()
            if (taken := rivals & holders.keys())
        }
        if by_rivals or resource in by_old_api:
            devices = ((share, offer.device.id) for share, offer in offers[resource].items())
            reasons = by_old_api[resource] | {share: by_rivals[key] for share, key in devices if key in by_rivals}
            offers[resource], reports[resource] = _without(reasons, offers[resource], report, snapshot)
        if findings.units:
            reports[resource] = _with_overlaps(reports[resource], findings, by_rivals)
    deadline = min((moment for moment in deadlines if moment is not None), default=None)
    return dataclasses.replace(verdict, offers=offers, reports=reports, deadline=deadline)


def shortlist(free: Mapping[str, Device], wanted: int, findings: Findings, memory: Memory) -> Mapping[str, Device]:
    """The free shares that are not taken, and of those the ones that the fewest other pools would miss."""
    if not findings.rivals:
        return free
    costs = {
        device_id: len(findings.rivals.get(device_id, ()))
        for device_id in {device.id for device in free.values()}
        if not _taken_as(device_id, findings, memory)
    }
    limit = max(sorted(costs.values())[:wanted], default=0)
    return {share: device for share, device in free.items() if device.id in costs and costs[device.id] <= limit}


def refuse_taken(resource: str, grants: Mapping[str, Grant], snapshot: Snapshot, memory: Memory) -> None:
    """Raises UnavailableError. `memory` has the grants that were made since the last verdict."""
    api = next(pool.spec.api for pool in snapshot.pools if pool.resource == resource)
    for share, grant in grants.items():
        if grant.api != api:
            raise UnavailableError(f"{resource} is now served through {_API_NAMES[api]}")
        last = memory.grants.get(resource, {}).get(share)
        if last and last.api != api and last.unheld_since is None and not last.uid:
            raise UnavailableError(f"{share} is held through {_API_NAMES[last.api]}")
        if other := _taken_as(grant.device.id, snapshot.findings[resource], memory):
            raise UnavailableError(f"{grant.device.id} is held as {other}")


def _api(holding: Holding) -> KubeletApi:
    return "DRA" if holding.claim else "DevicePlugin"


def _through(holder: str, api: KubeletApi) -> str:
    return f"{holder} holds it through {_API_NAMES[api]}"


def _taken_as(device_id: str, findings: Findings, memory: Memory) -> str:
    """The resource through which a rival is held or has just been granted; empty if there is none."""
    for resource, rival in sorted(findings.rivals.get(device_id, ())):
        grants = memory.grants.get(resource, {}).values()
        if any(grant.device.id == rival and grant.unheld_since is None for grant in grants):
            return resource
    return ""


def _unconfirmed(memory: Memory, snapshot: Snapshot) -> Iterator[tuple[str, str, Grant, float]]:
    """The shares that were granted to a pod which the kubelet has not named yet, each with how long to wait for it."""
    for resource, grants in memory.grants.items():
        for share, grant in grants.items():
            if grant.unheld_since is not None and not grant.uid:
                until = grant.unheld_since + _UNCONFIRMED_SECONDS
                if snapshot.uptime < until or not snapshot.certain:
                    yield resource, share, grant, until


def _holders(resources: set[str], verdict: Verdict, snapshot: Snapshot) -> Iterator[tuple[DeviceKey, str]]:
    for resource in resources:
        # The kubelet does not tell which device a plain init container has, so it may be any.
        unlisted = next((key for key, pod in snapshot.cluster.pods.items() if _holds_unlisted(pod, resource)), "")
        for device in verdict.reports[resource].devices:
            if device.holders or unlisted:
                name = device.holders[0].pod_key if device.holders else f"an init container of {unlisted} possibly"
                yield (resource, device.id), name


def _holds_unlisted(pod: Pod, resource: str) -> bool:
    """Whether its init containers are running, and have devices that its later containers do not take over."""
    if not (pod.spec.init_containers and pod.status.phase == "Pending" and pod.status.start_time):
        return False
    sidecars = (container for container in pod.spec.init_containers if container.restart_policy == "Always")
    return pod.spec.demand[resource] > sum(each.demand[resource] for each in (*sidecars, *pod.spec.containers))


def _without(
    reasons: Mapping[str, str], offers: dict[str, Offer], report: ResourceReport, snapshot: Snapshot
) -> tuple[dict[str, Offer], ResourceReport]:
    """`reasons` are by share. `used` counts only the holders through the present API, as its scheduler does."""
    holdings = [holding for holding in snapshot.holdings if holding.resource == report.resource]
    held = {holding.share for holding in holdings}
    # Such a share stays healthy, or a kubelet that restarts would reject its pod.
    own = {holding.share for holding in holdings if _api(holding) == report.api and not holding.unprepared}
    reasons = {share: reason for share, reason in reasons.items() if share not in own}
    withheld = {share: offers[share].device for share in reasons if share in offers and offers[share].healthy}
    by_device = {device.id: printable(f"withheld: {reasons[share]}") for share, device in withheld.items()}
    by_node = Counter(str(device.numa_node) for share, device in withheld.items() if share not in held)
    return offers | {share: Offer(device, False) for share, device in withheld.items()}, replace(
        report,
        healthy=report.healthy - len(withheld),
        used=len(held - reasons.keys()),
        withheld=len(withheld),
        numa_free={node: shares - by_node[node] for node, shares in report.numa_free.items()},
        devices=tuple(
            replace(device, withheld=True, reason=by_device[device.id]) if device.id in by_device else device
            for device in report.devices
        ),
    )


def _with_overlaps(report: ResourceReport, findings: Findings, taken: Mapping[str, str]) -> ResourceReport:
    overlaps = Counter(resource for rivals in findings.rivals.values() for resource in {each for each, _ in rivals})
    doubly_held = (device.id for device in report.devices if device.holders and device.id in taken)
    return replace(
        report,
        overlaps=dict(sorted(overlaps.items())[:_MAX_OVERLAPS]),
        warnings=(*report.warnings, *(f"{each} is held through two pools: delete one holder" for each in doubly_held)),
        devices=tuple(replace(device, unit=findings.units.get(device.id, "")) for device in report.devices),
    )
