"""The two webhook configurations, and what the controller adds to their entries.

The manifests hold none of these fields, so no tool that applies them again undoes the controller's work.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from certs import bundle
from controller.admission.cel import any_annotation, any_of, literal
from controller.admission.matches.claims import IS_CLAIM_ANNOTATION
from core.catalog.pools import Catalog
from core.kube.cache import Cache, Caches
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, LabelSelector, Object, Struct, T
from core.modules import modules_in
from core.names import CHANGES_ANNOTATION, GROUP

NAME = bundle.CONFIGURATION
CONDITION = "devices"
REQUIRED, OPTIONAL, WORKLOADS = (f"{entry}.{GROUP}" for entry in ("required", "optional", "workloads"))
UPDATES, QUOTAS = (f"{entry}.{GROUP}" for entry in ("updates", "quotas"))


def _rule(group: str, resources: list[str], operations: list[str]) -> dict[str, list[str]]:
    return {"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations}


# For the entries that are shipped with none, and so get nothing before they have their condition.
RULES = {
    REQUIRED: [_rule("", ["pods"], ["CREATE"])],
    WORKLOADS: [
        _rule("apps", ["deployments", "statefulsets", "daemonsets"], ["CREATE", "UPDATE"]),
        _rule("batch", ["jobs", "cronjobs"], ["CREATE", "UPDATE"]),
    ],
    UPDATES: [_rule("", ["pods"], ["UPDATE"])],
    QUOTAS: [_rule("", ["resourcequotas"], ["CREATE", "UPDATE"])],
}

_TEMPLATE = "(has(object.spec.template) ? object.spec.template : object.spec.jobTemplate.spec.template)"
_REWRITTEN = f"oldObject.metadata.?annotations[?{literal(CHANGES_ANNOTATION)}].hasValue()"
_EDITED = 'object.metadata.?annotations[?k].orValue("") != oldObject.metadata.?annotations[?k].orValue("")'
_UNDOES_A_REWRITE = any_of(
    [
        f"{_REWRITTEN} && object.spec != oldObject.spec",
        *(any_annotation(pod, f"({IS_CLAIM_ANNOTATION}) && {_EDITED}") for pod in ("object", "oldObject")),
    ]
)


class MatchCondition(Struct, frozen=True):
    name: str
    expression: str


class Entry(Struct, frozen=True):
    name: str
    rules: tuple[dict[str, Any], ...] = ()
    match_conditions: tuple[MatchCondition, ...] = ()
    namespace_selector: LabelSelector = LabelSelector()
    object_selector: LabelSelector = LabelSelector()

    def is_current(self, expressions: Mapping[str, str]) -> bool:
        return MatchCondition(CONDITION, expressions[self.name]) in self.match_conditions

    @property
    def lacks_rules(self) -> bool:
        return self.name in RULES and not self.rules


class Configuration(Object, frozen=True):
    webhooks: tuple[Entry, ...] = ()

    def entry(self, name: str) -> Entry | None:
        return next((entry for entry in self.webhooks if entry.name == name), None)


MUTATING = bundle.MUTATING.read_as(Configuration)
VALIDATING = bundle.VALIDATING.read_as(Configuration)

_MATCHES = modules_in("controller.admission.matches")


def watch(caches: Caches, kind: Kind[Configuration]) -> Cache[Configuration]:
    return caches.watch(kind, fields=f"metadata.name={NAME}")


def write(api: Api, kind: Kind[T], patch: Mapping[str, Any]) -> None:
    """Applies a strategic merge patch, as an update: manifests/base/controller.yaml says why."""
    try:
        stored = json.loads(api.request("GET", kind.path(NAME)))
        api.request("PUT", kind.path(NAME), merged(stored, msgspec.to_builtins(patch)))
    except ApiError as error:
        if error.code != 403:
            raise
        # Release 0.1's manifests, with a newer image.
        api.patch(kind, NAME, patch, how="strategic-merge")


def merged(stored: Any, patch: Any) -> Any:
    """Mappings merge by key, and lists of named items by name. The items that the patch names take its order."""
    match stored, patch:
        case dict(), dict():
            return stored | {key: merged(stored.get(key), value) for key, value in patch.items()}
        case list(), [{"name": _}, *_]:
            items = {item["name"]: item for item in stored}
            changed = [merged(items.get(item["name"]), item) for item in patch]
            names, in_order = {item["name"] for item in patch}, iter(changed)
            return [*(next(in_order) if item["name"] in names else item for item in stored), *in_order]
    return patch


def expressions(catalog: Catalog) -> dict[str, str]:
    """Each entry's CEL, in the order in which the entries must stand.

    An entry sees the pod as the ones before have left it. Were `optional` second, it would get each rewritten pod.
    """
    required = any_of(match.required(catalog, "object") for match in _MATCHES)
    optional = any_of(match.optional(catalog, "object") for match in _MATCHES)
    uses_dra = any(pool.spec.uses_dra for pool in catalog.pools.values())
    return {
        OPTIONAL: f"({optional}) && !({required})",
        REQUIRED: required,
        WORKLOADS: any_of(match.optional(catalog, _TEMPLATE) for match in _MATCHES),
        UPDATES: _UNDOES_A_REWRITE if catalog.pools else "false",
        QUOTAS: 'object.?spec.?hard.orValue({}).exists(k, k.contains("/"))' if uses_dra else "false",
    }
