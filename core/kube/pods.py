"""Pods, and the devices that they ask for: as extended resources, or through resource claims."""

from collections import Counter
from typing import Any

import msgspec

from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, read_requests
from core.kube.meta import Condition, Kind, Object, Struct, is_true
from core.text.quantities import whole_number

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

Amounts = dict[str, str | int | float]


class ContainerClaim(Struct, frozen=True):
    name: str = ""
    """That of one of the pod's `resource_claims`."""
    request: str = ""
    """Empty for all of the claim's requests."""


class Resources(Struct, frozen=True):
    limits: Amounts = {}
    requests: Amounts = {}
    claims: tuple[ContainerClaim, ...] = ()


class Container(Struct, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""

    @property
    def demand(self) -> Counter[str]:
        """Its extended resources. An amount that the API server would refuse counts as none."""
        amounts = self.resources.requests | self.resources.limits
        return +Counter({name: whole_number(amount) or 0 for name, amount in amounts.items() if "/" in name})

    @property
    def has_demand(self) -> bool:
        """Whether `demand` has anything, at a fraction of its cost."""
        amounts = self.resources.requests | self.resources.limits
        return any((whole_number(amount) or 0) > 0 for name, amount in amounts.items() if "/" in name)


class ClaimSource(Struct, frozen=True):
    claim_name: str = ""


class Volume(Struct, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None


class PodClaim(Struct, frozen=True):
    """Names either a claim, or a template from which the cluster makes one for this pod."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Struct, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_name: str = ""
    node_selector: dict[str, str] = {}
    resource_claims: tuple[PodClaim, ...] = ()
    restart_policy: str = "Always"
    scheduler_name: str = ""
    security_context: dict[str, Any] = {}
    termination_grace_period_seconds: int = 30
    volumes: tuple[Volume, ...] = ()

    @property
    def demand(self) -> Counter[str]:
        """The pod's peak need, as the scheduler counts it: later containers reuse a plain init container's devices."""
        running: Counter[str] = Counter()
        peak: Counter[str] = Counter()
        for container in self.init_containers:
            if container.restart_policy == "Always":
                running += container.demand
            else:
                peak |= running + container.demand
        for container in self.containers:
            running += container.demand
        return peak | running


class StateDetail(Struct, frozen=True):
    reason: str = ""
    exit_code: int = 0
    started_at: str | None = None
    finished_at: str | None = None


class ContainerState(Struct, frozen=True):
    """One of the three is set."""

    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Struct, frozen=True):
    name: str = ""
    container_id: str = msgspec.field(default="", name="containerID")
    started: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class ClaimStatus(Struct, frozen=True):
    name: str = ""
    resource_claim_name: str = ""


class RequestMapping(Struct, frozen=True):
    resource_name: str = ""


class ExtendedClaimStatus(ClaimStatus, frozen=True):
    request_mappings: tuple[RequestMapping, ...] = ()


class PodStatus(Struct, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: str | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[ClaimStatus, ...] = ()
    extended_resource_claim_status: ExtendedClaimStatus | None = None
    """The claim that the scheduler has made for extended resources which a DeviceClass stands for."""


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def ready(self) -> bool:
        return is_true(self.status.conditions, "Ready")

    @property
    def mirror(self) -> bool:
        return MIRROR_ANNOTATION in self.metadata.annotations

    @property
    def asks_for_devices(self) -> bool:
        """Any plugin's or driver's, through either API."""
        spec = self.spec
        return bool(spec.resource_claims) or any(each.has_demand for each in (*spec.containers, *spec.init_containers))

    @property
    def claim_names(self) -> list[str]:
        """The ResourceClaims that it uses, in its own namespace. One from a template is missing until it is made."""
        status = self.status
        named = (*self.spec.resource_claims, *status.resource_claim_statuses, status.extended_resource_claim_status)
        return list(dict.fromkeys(each.resource_claim_name for each in named if each and each.resource_claim_name))

    @property
    def claim_requests(self) -> dict[str, ClaimRequest]:
        """What the webhook has turned into claims, by the claim's name in `spec.resource_claims`.

        Anyone can edit the annotation, so a request counts only if its digest is the template that the spec names.
        """
        if not self.spec.resource_claims:
            return {}
        recorded = read_requests(self.metadata.annotations.get(REQUESTS_ANNOTATION, ""))
        return {
            claim.name: recorded[template]
            for claim in self.spec.resource_claims
            if (template := claim.resource_claim_template_name) in recorded
        }

    @property
    def claimed(self) -> Counter[str]:
        """The shares that it asks of pools through the webhook's claims, by resource. No part of `spec.demand`."""
        shares: Counter[str] = Counter()
        for request in self.claim_requests.values():
            shares.update({part.resource: part.count for part in request.parts})
        return shares

    @property
    def virtual_machine(self) -> str:
        """The name of the KubeVirt VM that this pod runs, if it does. The owner tells; labels hold the hostname."""
        owner = self.metadata.controller
        launcher = owner and owner.kind == "VirtualMachineInstance" and owner.api_version.startswith("kubevirt.io/")
        return owner.name if owner and launcher else ""


PODS = Kind("v1", "Pod", "pods", Pod)
