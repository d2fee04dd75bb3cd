"""The ValidatingAdmissionPolicy that keeps each restricted pool to its namespaces.

The pools are written into it, and are not its parameters. An API server that has just started may not know a custom
kind yet, and would then refuse every pod or check none.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from controller.admission.cel import literal
from core.catalog.pools import Pool
from core.dra.names import class_name, slice_pool
from core.kube.claim_requests import REQUESTS_ANNOTATION
from core.kube.meta import LabelSelector
from core.names import DRA_DRIVER

NAME = "devwarden-access"

_LABELS = "namespaceObject.metadata.?labels.orValue({})"
# An allocated claim would otherwise go on serving new pods.
_NEW_CONSUMER = (
    'request.kind.kind == "ResourceClaim" && object.?status.?reservedFor.orValue([]).exists(new, '
    "!oldObject.?status.?reservedFor.orValue([]).exists(old, old.uid == new.uid))"
)
_RULES = (
    ("", ["pods"], ["CREATE"]),
    ("", ["replicationcontrollers"], ["CREATE", "UPDATE"]),
    ("apps", ["deployments", "replicasets", "statefulsets", "daemonsets"], ["CREATE", "UPDATE"]),
    ("batch", ["jobs", "cronjobs"], ["CREATE", "UPDATE"]),
    ("resource.k8s.io", ["resourceclaims", "resourceclaimtemplates"], ["CREATE"]),
    ("resource.k8s.io", ["resourceclaims/status"], ["UPDATE"]),
)


def policy_spec(pools: Sequence[Pool]) -> dict[str, Any]:
    """An update is refused only for what it adds, so that a workload that is now outside can still be scaled down."""
    rules = [
        {"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations}
        for group, resources, operations in _RULES
    ]
    added = "map(names, names.filter(name, !variables.before.exists(old, name in old)))"
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "devices", "expression": f"{_names('object')}.exists(names, size(names) > 0)"}],
        "variables": [
            {"name": "before", "expression": f"oldObject == null || {_NEW_CONSUMER} ? [] : {_names('oldObject')}"},
            {"name": "added", "expression": f"{_names('object')}.{added}"},
        ],
        "validations": [_validation(pool) for pool in pools],
    }


def _validation(pool: Pool) -> dict[str, str]:
    device_class = class_name(pool.name)
    names = [pool.resource, *pool.spec.aliases, f"deviceclass.resource.kubernetes.io/{device_class}"]
    names += [f"class {device_class}", f"slice {slice_pool('', pool.resource)}"]
    recorded = literal(f'"resource":"{pool.resource}"')
    asks = f"variables.added.exists(names, names.exists(name, name in {literal(names)} || name.contains({recorded})))"
    start, end = f"the pool {pool.name} ({pool.resource}) is not open to the namespace ", ": see its namespaceSelector"
    return {
        "expression": f"!{asks} || {' && '.join(_selects(pool.spec.namespace_selector))}",
        "messageExpression": f"{literal(start)} + request.namespace + {literal(end)}",
        "reason": "Forbidden",
    }


def _selects(selector: LabelSelector) -> Iterator[str]:
    for key, value in selector.match_labels.items():
        yield f"{_LABELS}[?{literal(key)}] == optional.of({literal(value)})"
    for each in selector.match_expressions:
        test = f"{literal(each.key)} in {_LABELS}"
        if each.operator in ("In", "NotIn"):
            test += f" && {_LABELS}[{literal(each.key)}] in {literal(list(each.values))}"
        yield f"({test})" if each.operator in ("In", "Exists") else f"!({test})"


def _names(subject: str) -> str:
    """Lists of the names by which the object asks for a device, or has been allocated one."""
    kind, spec = "request.kind.kind", f"{subject}.spec"
    template = f'{kind} == "CronJob" ? {spec}.jobTemplate.spec.template : {spec}.template'
    of_pod = _of_pod(f'{kind} == "Pod" ? {subject} : {template}')
    of_claim = _of_claim(f'({kind} == "ResourceClaim" ? {spec} : {spec}.spec)', subject)
    return f'dyn(request.kind.group == "resource.k8s.io" ? dyn({of_claim}) : dyn({of_pod}))'


def _of_pod(pod: str) -> str:
    """Its extended resources, and the webhook's record of those that it has turned into claims."""
    containers = "(pod.spec.containers + pod.spec.?initContainers.orValue([]))"
    amounts = " + ".join(
        f'c.?resources.?{section}.orValue({{}}).filter(k, c.resources.{section}[k] != "0")'
        for section in ("limits", "requests")
    )
    record = f'[[pod.?metadata.?annotations[?{literal(REQUESTS_ANNOTATION)}].orValue("")]]'
    names = f'({containers}.map(c, {amounts}) + {record}).map(names, names.filter(k, k.contains("/")))'
    return f"[{pod}].map(pod, {names})[0]"


def _of_claim(spec: str, claim: str) -> str:
    """Its classes, and the pools of its devices, which covers a class that an administrator has written."""
    alternatives = "(has(r.exactly) ? [r.exactly] : r.?firstAvailable.orValue([]))"
    requests = f"[{spec}.?devices.?requests.orValue([])].map(all, all == null ? [] : all)[0]"
    classes = f'{requests}.map(r, {alternatives}.map(a, "class " + a.deviceClassName))'
    results = f"{claim}.?status.?allocation.?devices.?results.orValue([])"
    pools = f'{results}.map(r, r.driver == {literal(DRA_DRIVER)}, "slice /" + r.pool.split("/", 2)[1])'
    return f"{classes} + [{pools}]"
