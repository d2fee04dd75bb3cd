"""A limit on a DRA pool becomes a claim, from a template that the controller creates.

Each container has one claim for each pool, and all of it, because a container's variables come from one claim.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from core.catalog.pools import Pool
from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, write_requests
from core.kube.resource_api import API_VERSION, MAX_CLAIM_DEVICES
from webhook import selectors
from webhook.cpus import core_size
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
    claims: list[_Claim] = []
    for pool in pod.pools(context.catalog):
        if pool.spec.uses_dra:
            _check(pod, pool, context)
            selector = chosen.get(pool.resource, "")
            if _request(pool, 1, selector).is_constrained or not context.classes.maps(pool):
                claims += _claims(pod, pool, selector)
    if len(claims) > MAX_CLAIMS:
        raise WorkloadRefusalError(f"the pod needs {len(claims)} claims, and the limit is {MAX_CLAIMS}: split it")
    _check_numa(pod.pools(context.catalog), claims)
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


def _check_numa(pools: list[Pool], claims: list[_Claim]) -> None:
    """`singleNumaNode` speaks of the whole pod, but a constraint holds only within one claim."""
    aligned = next((pool for pool in pools if _needs_single_numa_node(pool)), None)
    placed = [
        pool for pool in pools if pool.spec.external or any(_ON_NUMA_NODES & {*g.kinds} for g in pool.spec.groups)
    ]
    if not (aligned and any(pool.spec.uses_dra for pool in placed)):
        return
    if len(placed) > 1 or sum(claim.request.pool == aligned.name for claim in claims) > 1:
        raise WorkloadRefusalError(
            f"the pool {aligned.name} has singleNumaNode, which DRA can keep only for one container and one pool: "
            "write one claim for all the devices, with `matchAttribute: devwarden.io/numaNode`, "
            "or use pools with `api: DevicePlugin`"
        )


def _needs_single_numa_node(pool: Pool) -> bool:
    return any(each.single_numa_node for each in pool.spec.cpu_selectors)


def _request(pool: Pool, count: int, selector: str) -> ClaimRequest:
    return ClaimRequest(pool.name, pool.resource, count, selector, core_size(pool), _needs_single_numa_node(pool))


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
            pod.remove_amount(container, request.resource)
            pod.note(f"{container.name}: replaced {request.resource} with the claim {name}")
    pod.set(("spec", "resourceClaims"), entries)
    pod.set(("metadata", "annotations", REQUESTS_ANNOTATION), write_requests(claim.request for claim in claims))


def _free_names(pod: Draft) -> Iterator[str]:
    taken = {claim.get("name") for claim in pod.claims}
    return (name for number in itertools.count() if (name := f"devwarden-{number}") not in taken)
