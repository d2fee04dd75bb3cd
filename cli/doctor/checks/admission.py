"""The API server reaches the webhook, and the webhook rewrites a pod for each API in use. These are only dry runs."""

from collections.abc import Iterator
from typing import Any

from cli.doctor.results import CheckContext, Outcome
from core.apis.validation import DOMAIN
from core.catalog.pools import Pool
from core.kube.errors import ApiError
from core.kube.pods import PODS
from core.names import GROUP, MANAGED_RESOURCE, NAMESPACE

ORDER = 50

_NOT_CALLED = "the controller keeps the webhook's match conditions: check it, and the webhook's namespaceSelector"
_UNREACHABLE = (
    "the API server must reach port 8443 of the webhook's pods, and trust it; a managed cluster may need a firewall"
    " rule, or the host-network component"
)


def check(context: CheckContext) -> Iterator[Outcome]:
    # The webhook leaves its own namespace alone.
    namespace = "default" if context.namespace == NAMESPACE else context.namespace
    oldest = {pool.spec.api: pool for pool in reversed(context.snapshot.catalog.pools.values())}
    if not oldest:
        yield Outcome("skip", "the webhook is called only once there is a pool")
    elif not DOMAIN.fullmatch(namespace):
        yield Outcome("skip", f"{namespace!r} is not a namespace", "choose one with -n")
    else:
        yield from (_try(context, pool, namespace) for pool in oldest.values())


def _try(context: CheckContext, pool: Pool, namespace: str) -> Outcome:
    asking = f"a pod that asks for {pool.resource}"
    try:
        spec = context.api.create(PODS, _trial(pool.resource, namespace), dry_run=True).spec
    except ApiError as error:
        return refusal(error)
    if spec.resource_claims:
        return Outcome("ok", f"{asking} is given a claim")
    if pool.spec.uses_dra and pool.resource in context.snapshot.mapped_resources:
        return Outcome("ok", f"{asking} is admitted, and the scheduler makes its claim")
    if not pool.spec.uses_dra and MANAGED_RESOURCE in spec.containers[0].resources.limits:
        return Outcome("ok", f"{asking} is rewritten, and goes to the scheduler {spec.scheduler_name}")
    return Outcome("fail", f"{asking} is not rewritten", _NOT_CALLED)


def refusal(error: ApiError) -> Outcome:
    message = str(error)
    if "failed calling webhook" in message:
        return Outcome("fail", message, _UNREACHABLE)
    if f'.{GROUP}" denied' in message:
        return Outcome("ok", f"the webhook answers: {message}")
    if "Limit must be set" in message:
        return Outcome("fail", "the API server does not send device pods to the webhook", _NOT_CALLED)
    if 400 <= error.code < 500:
        return Outcome("skip", message, "choose another namespace with -n")
    return Outcome("fail", message)


def _trial(resource: str, namespace: str) -> dict[str, Any]:
    """It has a request and no limit, so the webhook is required, and the API server tells why a call fails."""
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    resources = {"requests": {resource: "1"}, "limits": {"cpu": "100m", "memory": "64Mi"}}
    container = {"name": "trial", "image": "never-pulled:1", "resources": resources, "securityContext": restricted}
    return {
        "metadata": {"generateName": "devwarden-doctor-", "namespace": namespace},
        "spec": {"containers": [container]},
    }
