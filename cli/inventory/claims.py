"""What a pod asks for through claims, whether the webhook or its author wrote them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cli.inventory.snapshot import Snapshot
from core.dra.names import class_name
from core.kube.claim_requests import ClaimRequest
from core.kube.pods import Pod, PodClaim
from core.kube.resource_api import (
    CelSelector,
    DeviceClaim,
    DeviceRequest,
    DeviceSelector,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
)


@dataclass(frozen=True)
class Ask:
    """One of a pod's claims."""

    entry: PodClaim
    claim_name: str
    """Empty until the claim has been made from its template."""
    claim: ResourceClaim | None
    devices: DeviceClaim
    """What it asks for. Empty if neither the claim, its template nor the webhook's record can be read."""

    @property
    def alternatives(self) -> list[ExactRequest]:
        """Of all its requests."""
        return [each for request in self.devices.requests for each in request.alternatives]


def asks(
    pod: Pod,
    snapshot: Snapshot,
    claims: Mapping[str, ResourceClaim] | None = None,
    templates: Mapping[str, ResourceClaimTemplate] | None = None,
) -> Iterator[Ask]:
    """`claims` and `templates` are by key. A user may be allowed to read them in the pod's namespace alone."""
    namespace, recorded = pod.metadata.namespace, pod.claim_requests
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    for entry in pod.spec.resource_claims:
        name = entry.resource_claim_name or made.get(entry.name, "")
        claim = (claims or snapshot.claims or {}).get(f"{namespace}/{name}")
        template = (templates or {}).get(f"{namespace}/{entry.resource_claim_template_name}")
        if spec := claim.spec if claim else template.spec.spec if template else None:
            yield Ask(entry, name, claim, spec.devices)
        else:
            yield Ask(entry, name, None, _recorded(recorded[entry.name]) if entry.name in recorded else DeviceClaim())
    for resource, count in pod.spec.demand.items():
        if mapped := snapshot.mapped_resources.get(resource):
            yield Ask(PodClaim(resource), "", None, _claim_of(ExactRequest(mapped, count=count)))


def wanted(pod: Pod, snapshot: Snapshot) -> Counter[str]:
    """The shares that a pod without a node has yet to get, by resource or by another driver's name."""
    shares = Counter(snapshot.plugin_demand(pod))
    for ask in asks(pod, snapshot):
        for request in () if ask.claim and ask.claim.allocated else ask.devices.requests:
            for first in request.alternatives[:1]:
                if resource := snapshot.resource_of_class(first.device_class_name):
                    shares[resource] += first.count
    return shares


def _recorded(request: ClaimRequest) -> DeviceClaim:
    return _claim_of(*map(_exactly, request.parts))


def _exactly(part: ClaimRequest) -> ExactRequest:
    selectors = (DeviceSelector(CelSelector(part.selector)),) if part.selector else ()
    return ExactRequest(class_name(part.pool), selectors, count=part.count)


def _claim_of(*requests: ExactRequest) -> DeviceClaim:
    return DeviceClaim(tuple(DeviceRequest("", exactly) for exactly in requests))
