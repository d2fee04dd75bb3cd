"""A limit on a DRA pool becomes a claim, from a template that the controller creates.

Each container has one claim for each pool, and all of it, because a container's variables come from one claim. Pools
that must share a NUMA node share a claim too, because a constraint holds only within one.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from core.catalog.pools import Pool
from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, write_requests
from core.kube.resource_api import API_VERSION, MAX_CLAIM_DEVICES
from webhook import selectors
from webhook.draft import Context, Draft, DraftContainer, RefusalError, WorkloadRefusalError

ORDER = 85

# Each is an object in the API server for as long as the pod lives.
MAX_CLAIMS = 64
_ON_NUMA_NODES = {"cpus", "gpu", "mdev", "pci"}


@dataclass(frozen=True)
class _Claim:
    request: ClaimRequest
    containers: list[DraftContainer]


def apply(pod: Draft, context: Context) -> None:
    chosen = selectors.by_resource(pod, context.catalog)
    pools = pod.pools(context.catalog)
    aligned = _aligned(pools)
    claims: list[_Claim] = []
    for pool in pools:
        if pool.spec.uses_dra:
            _check(pod, pool, context)
            selector = chosen.get(pool.resource, "")
            if pool in aligned or _request(pool, 1, selector).is_constrained or not context.classes.maps(pool):
                claims += _claims(pod, pool, selector)
    if len(claims) > MAX_CLAIMS:
        raise WorkloadRefusalError(f"the pod needs {len(claims)} claims, and the limit is {MAX_CLAIMS}: split it")
    if any(pool.spec.uses_dra for pool in aligned):
        claims = _joined(claims, aligned)
    if claims:
        _rewrite(pod, claims)


def _check(pod: Draft, pool: Pool, context: Context) -> None:
    # An API server without DRA drops a pod's claims, and the pod would then start with no device.
    if context.classes.served is None:
        raise RefusalError(
            f"the pool {pool.name} uses DRA, and the webhook has yet to read the DeviceClasses: "
            "try again, and if that fails see its log"
        )
    if not context.classes.served:
        raise WorkloadRefusalError(
            f"the pool {pool.name} uses DRA, and this cluster has no {API_VERSION}: "
            "upgrade to Kubernetes 1.34, or set `api: DevicePlugin` in the pool"
        )
    if node := pod.spec.get("nodeName"):
        raise WorkloadRefusalError(
            f"nodeName skips the scheduler, which alone allocates the devices of the DRA pool {pool.name}: "
            f"write nodeSelector: {{kubernetes.io/hostname: {node}}} instead"
        )
    if len({each.threads_per_core if each.whole_cores else 1 for each in pool.spec.cpu_selectors}) > 1:
        raise WorkloadRefusalError(
            f"a claim has one size of core, and the groups of the DRA pool {pool.name} differ in wholeCores or "
            "threadsPerCore: make a pool for each, or set `api: DevicePlugin` in it"
        )
    for container in pod.containers:
        if (count := container.demand.get(pool.resource, 0)) > MAX_CLAIM_DEVICES:
            raise WorkloadRefusalError(
                f"container {container.name} asks for {count} {pool.resource}, and a DRA claim holds at most "
                f"{MAX_CLAIM_DEVICES}: ask for fewer, or set `api: DevicePlugin` in the pool {pool.name}"
            )


def _aligned(pools: list[Pool]) -> list[Pool]:
    """Those whose devices must be on one NUMA node. The first has `singleNumaNode`, which speaks of the whole pod."""
    placed = (p for p in pools if p.spec.external or any(_ON_NUMA_NODES & {*group.kinds} for group in p.spec.groups))
    ordered = sorted(placed, key=lambda pool: (not pool.spec.single_numa_node, pool.resource))
    return ordered if any(pool.spec.single_numa_node for pool in ordered) else []


def _joined(claims: list[_Claim], aligned: list[Pool]) -> list[_Claim]:
    first, *others = joined = [claim for pool in aligned for claim in claims if claim.request.pool == pool.name]
    cause = f"the pool {aligned[0].name} has singleNumaNode, which"
    if other := next((pool for pool in aligned if pool.spec.api != aligned[0].spec.api), None):
        raise WorkloadRefusalError(f"{cause} cannot be kept across two APIs: give it and {other.name} the same `api`")
    if any(claim.containers != first.containers for claim in others):
        raise WorkloadRefusalError(
            f"{cause} DRA can keep only for one container: write one claim for all the devices, "
            "with `matchAttribute: devwarden.io/numaNode`, or use pools with `api: DevicePlugin`"
        )
    if (count := sum(claim.request.count for claim in joined)) > MAX_CLAIM_DEVICES:
        raise WorkloadRefusalError(
            f"{cause} puts the pod's {count} devices in one DRA claim, and that holds at most {MAX_CLAIM_DEVICES}: "
            "ask for fewer, or use pools with `api: DevicePlugin`"
        )
    whole = _Claim(replace(first.request, aligned_with=tuple(claim.request for claim in others)), first.containers)
    return [whole if claim is first else claim for claim in claims if claim not in others]


def _request(pool: Pool, count: int, selector: str) -> ClaimRequest:
    return ClaimRequest(pool.name, pool.resource, count, selector, pool.spec.whole_core, pool.spec.single_numa_node)


def _claims(pod: Draft, pool: Pool, selector: str) -> list[_Claim]:
    """As with the device plugin API, a plain init container borrows the devices of one that starts after it."""
    claims: list[_Claim] = []
    for container in _last_to_start_first(pod):
        if not (count := container.demand.get(pool.resource, 0)):
            continue
        enough = [claim for claim in claims if claim.request.count >= count]
        if container.plain_init and enough:
            min(enough, key=lambda claim: claim.request.count).containers.append(container)
            continue
        if container.plain_init and claims:
            pod.warn(
                f"init container {container.name} asks for more {pool.resource} than any later container, so the "
                "pod holds these besides theirs for as long as it runs: ask for no more than one of them does"
            )
        claims.append(_Claim(_request(pool, count, selector), [container]))
    return claims


def _last_to_start_first(pod: Draft) -> list[DraftContainer]:
    apps = [container for container in pod.containers if container.path[1] == "containers"]
    return apps + pod.containers[len(apps) :][::-1]


def _rewrite(pod: Draft, claims: list[_Claim]) -> None:
    entries = pod.claims
    for name, claim in zip(_free_names(pod), claims, strict=False):
        request = claim.request
        entries.append({"name": name, "resourceClaimTemplateName": request.template_name})
        for container in claim.containers:
            pod.set((*container.path, "resources", "claims"), [*container.claims, {"name": name}])
            for part in request.parts:
                pod.remove_amount(container, part.resource)
                pod.note(f"{container.name}: replaced {part.resource} with the claim {name}")
    pod.set(("spec", "resourceClaims"), entries)
    pod.set(("metadata", "annotations", REQUESTS_ANNOTATION), write_requests(claim.request for claim in claims))


def _free_names(pod: Draft) -> Iterator[str]:
    taken = {claim.get("name") for claim in pod.claims}
    return (name for number in itertools.count() if (name := f"devwarden-{number}") not in taken)
