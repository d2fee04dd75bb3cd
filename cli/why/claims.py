"""What is wrong with a pod's claims themselves, whichever node is tried."""

from collections.abc import Iterator

from cli.inventory.claims import Ask
from cli.inventory.quotas import class_quota
from cli.inventory.snapshot import Snapshot
from cli.why.advice import DOCTOR, RECREATE, Finding
from cli.why.related import Related
from core.kube.pods import Pod
from core.kube.resource_api import ExactRequest
from core.names import DRA_DRIVER
from core.text.phrases import nearest
from core.text.quantities import whole_number


def claim_findings(pod: Pod, asks: list[Ask], snapshot: Snapshot, related: Related) -> list[Finding]:
    findings: list[Finding] = []
    for ask in asks:
        for request in () if ask.claim and ask.claim.allocated else ask.devices.requests:
            unusable = [_unusable_class(each.device_class_name, snapshot) for each in request.alternatives]
            findings += filter(None, unusable if all(unusable) else ())
        if not ask.claim and (ask.entry.resource_claim_name or ask.entry.resource_claim_template_name):
            findings += _no_claim(pod, ask, snapshot, related)
    return list(dict.fromkeys(findings))


def unchecked(asks: list[Ask], snapshot: Snapshot) -> str:
    """What this user lacks the right to check; empty if nothing."""
    requests = [each for ask in asks for each in ask.alternatives]
    foreign = any(each.device_class_name not in snapshot.pools_by_class for each in requests)
    if any(not (ask.claim or ask.devices.requests) for ask in asks):
        return "what its claims ask for is not known"
    if (snapshot.slices is None or snapshot.claims is None) and (foreign or any(each.selectors for each in requests)):
        return "its selectors cannot be checked without the right to list resourceslices and resourceclaims"
    if foreign and snapshot.classes is None:
        return "its claims cannot be checked without the right to list deviceclasses"
    return ""


def _unusable_class(name: str, snapshot: Snapshot) -> Finding | None:
    pool = snapshot.pools_by_class.get(name)
    if pool and not pool.spec.uses_dra:
        problem = f"it has a claim on the pool {pool.name}, which is served through the device plugin API"
        return Finding(problem, f"set the pool's `api: DRA`, or ask for {pool.resource} as a limit and {RECREATE}")
    if snapshot.classes is None or name in snapshot.classes:
        return None
    if pool:
        return Finding(f"the controller has not made the DeviceClass {name}", DOCTOR)
    if meant := nearest(name, snapshot.classes):
        return Finding(f"there is no DeviceClass {name}", f"did you mean {meant}?")
    ours = name.endswith(f".{DRA_DRIVER}")
    return Finding(f"there is no DeviceClass {name}", "create its DevicePool" if ours else "install its driver")


def _no_claim(pod: Pod, ask: Ask, snapshot: Snapshot, related: Related) -> Iterator[Finding]:
    namespace, template = pod.metadata.namespace, ask.entry.resource_claim_template_name
    if ask.claim_name:
        if related.claims is not None or snapshot.claims is not None:
            advice = RECREATE if template else f"create it in {namespace}"
            yield Finding(f"the ResourceClaim {ask.claim_name} does not exist", advice)
    elif related.templates is not None and f"{namespace}/{template}" not in related.templates:
        problem = f"the ResourceClaimTemplate {template} does not exist"
        if ask.entry.name not in pod.claim_requests:
            yield Finding(problem, f"create it in {namespace}")
        elif refusal := related.said("ClaimTemplateRefused"):
            yield Finding(f"{problem}: {refusal}", "the controller makes it as soon as it may")
        else:
            yield Finding(problem, f"devwarden's controller makes it: if this lasts, {DOCTOR}")
    elif exceeded := [found for request in ask.alternatives for found in _quotas(request, related)]:
        yield from exceeded
    else:
        said = related.said("FailedResourceClaimCreation")
        problem = f"no claim has been made from the template {template}" + (said and f": {said}")
        yield Finding(problem, f"see `kubectl describe pod -n {namespace} {pod.metadata.name}`")


def _quotas(request: ExactRequest, related: Related) -> Iterator[Finding]:
    """The pod was admitted all the same: such a quota is checked when its claim is made."""
    key = class_quota(request.device_class_name)
    for quota in (related.quotas or {}).values():
        hard, used = whole_number(quota.status.hard.get(key, "")), whole_number(quota.status.used.get(key, "")) or 0
        if hard is not None and used + request.count > hard:
            problem = f"the quota {quota.metadata.name} allows {hard} of {key}, {used} are used, and it needs"
            yield Finding(f"{problem} {request.count}", "raise the quota, or end a pod of this namespace that has one")
