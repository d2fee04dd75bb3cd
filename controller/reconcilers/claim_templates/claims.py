"""The claim that a request stands for. A template never changes, so a new meaning needs a new field in the request."""

from core.dra.names import class_name
from core.kube.claim_requests import ClaimRequest
from core.kube.resource_api import (
    CelSelector,
    DeviceClaim,
    DeviceConstraint,
    DeviceRequest,
    DeviceSelector,
    ExactRequest,
    ResourceClaimSpec,
)
from core.names import DRA_DRIVER


def claim_spec(request: ClaimRequest) -> ResourceClaimSpec:
    requests, constraints = [], []
    for index, part in enumerate(request.parts):
        prefix = f"aligned-{index}-" if index else ""
        counts = {f"{prefix}devices": part.count}
        if part.threads_per_core > 1:
            cores = range(part.count // part.threads_per_core)
            counts = {f"{prefix}core-{core}": part.threads_per_core for core in cores}
            constraints += [DeviceConstraint((name,), f"{DRA_DRIVER}/core") for name in counts]
        selectors = (DeviceSelector(CelSelector(part.selector)),) if part.selector else ()
        requests += [
            DeviceRequest(name, ExactRequest(class_name(part.pool), selectors, count=count))
            for name, count in counts.items()
        ]
    if request.single_numa_node:
        constraints.append(DeviceConstraint(match_attribute=f"{DRA_DRIVER}/numaNode"))
    return ResourceClaimSpec(DeviceClaim(tuple(requests), tuple(constraints)))
