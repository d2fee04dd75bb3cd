"""`why` from the pools' published counts, and from what the pod's own namespace says."""

from collections import Counter
from collections.abc import Iterator

from cli.inventory.tenant_rows import annotated
from cli.inventory.tenant_view import UNPUBLISHED, UNPUBLISHED_ADVICE, TenantView
from cli.why.advice import WAIT, Finding
from cli.why.explanation import Explanation, ending
from cli.why.related import Related, events_of
from core.dra.names import class_name
from core.kube.client import Api
from core.kube.events import Event
from core.kube.meta import find_condition
from core.kube.pods import Pod
from core.text.phrases import counted, some

_ASK = "ask the cluster's administrator"


def explain(pod: Pod, view: TenantView, api: Api, related: Related) -> Explanation:
    node, demand = pod.spec.node_name, _demand(pod, view, related)
    events = related.events or events_of(api, [pod])
    if not pod.asks_for_devices:
        summary, findings = "asks for no device", []
    elif pod.finished:
        summary, findings = f"has {pod.status.phase.lower()}, and holds nothing", list(ending(pod))
    elif node:
        ids = sorted({id_ for _, _, id_ in annotated(pod)})
        held = f"holds {counted(len(ids), 'device')}: {some(ids, 16)}" if ids else "no device of it is reported yet"
        summary, findings = f"is on {node}, and {held}", _last_warning(events)
    else:
        findings = [found for resource, count in demand.items() for found in _shortage(resource, count, view)]
        if pod.spec.resource_claims and (said := related.said("WaitingForDevice")):
            findings.append(Finding(f"the controller last said: {said}", ""))
        asked = " and ".join(f"{count} {resource}" for resource, count in demand.items())
        enough = ", of which some node has enough free" if asked and not findings else ""
        summary = f"waits for {asked or 'its claims'}{enough}"
    scheduled = None if node else find_condition(pod.status.conditions, "PodScheduled")
    said = scheduled.message if scheduled else ""
    return Explanation(pod.metadata.key, node, demand, [], summary, said, findings, [], view.warnings, "")


def _demand(pod: Pod, view: TenantView, related: Related) -> dict[str, int]:
    """Its limits, and what the webhook's claims and its own ask of pools."""
    demand, classes = Counter(pod.spec.demand), {class_name(pool.pool): pool.resource for pool in view.pools}
    claims = ((related.claims or {}).get(f"{pod.metadata.namespace}/{name}") for name in pod.claim_names)
    requests = (request for claim in claims if claim for request in claim.spec.devices.requests)
    for first in (each for request in requests for each in request.alternatives[:1]):
        if resource := classes.get(first.device_class_name):
            demand[resource] += first.count
    return dict(sorted((demand | pod.claimed).items()))


def _shortage(resource: str, wanted: int, view: TenantView) -> Iterator[Finding]:
    if not view.published:
        yield Finding(f"nothing is known of {resource}, since {UNPUBLISHED}", UNPUBLISHED_ADVICE)
        return
    if not (pool := view.find(resource)):
        yield Finding(f"no pool has {resource}, though another plugin may serve it", view.suggestion(resource))
        return
    if not view.may_use(pool):
        yield Finding(f"the pool {pool.pool} is not open to the namespace {view.namespace}", _ASK)
    yield from (Finding(trouble, _ASK) for trouble in pool.troubles())
    if pool.pods_that_fit(wanted):
        return
    if not pool.total:
        yield Finding(f"no node has a {resource} device", _ASK)
    elif pool.free >= wanted:
        yield Finding(f"{pool.free} {resource} are free, and no node has {wanted}", "ask for less, or wait")
    elif pool.used or pool.withheld:
        yield Finding(f"{pool.used + pool.withheld} of {pool.total} {resource} in use", WAIT)
    elif not any(pool.troubles()):
        yield Finding(f"only {pool.free} {resource} can be given out now", _ASK)


def _last_warning(events: tuple[Event, ...]) -> list[Finding]:
    """Unless a later Event, such as a repair, has ended it. Those of the time before it had a node do not count."""
    ours = (
        each
        for each in events
        if each.reason.startswith(("Device", "Eviction")) and each.reason != "DevicesOutOfService"
    )
    last = next(ours, None)
    return [Finding(f"the controller last said: {last.message}", "")] if last and last.type == "Warning" else []
