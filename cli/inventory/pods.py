"""Pods, read as fully as is needed to say why one waits or cannot open its files."""

from collections.abc import Mapping

import msgspec

from core.kube.meta import LabelRequirement, Struct
from core.kube.nodes import Node, Taint
from core.kube.pods import PODS, Container, Pod, PodSpec


class _Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        # Only the scheduler knows whether it takes the numeric operators.
        by_value = self.operator != "Equal" or self.value == taint.value
        return self.key in ("", taint.key) and self.effect in ("", taint.effect) and by_value


class _Requirement(Struct, frozen=True):
    key: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def admits(self, labels: Mapping[str, str]) -> bool:
        """The numeric operators are left to the scheduler."""
        if self.operator in ("Gt", "Lt"):
            return self.key in labels
        return msgspec.convert(self, LabelRequirement, from_attributes=True).matches(labels)


class _Term(Struct, frozen=True):
    match_expressions: tuple[_Requirement, ...] = ()
    match_fields: tuple[_Requirement, ...] = ()

    def admits(self, node: Node) -> bool:
        by_name = all(each.admits({"metadata.name": node.metadata.name}) for each in self.match_fields)
        return by_name and all(each.admits(node.metadata.labels) for each in self.match_expressions)


class _Terms(Struct, frozen=True):
    node_selector_terms: tuple[_Term, ...] = ()


class _NodeAffinity(Struct, frozen=True, rename={"required": "requiredDuringSchedulingIgnoredDuringExecution"}):
    required: _Terms = _Terms()

    def admits(self, node: Node) -> bool:
        terms = self.required.node_selector_terms
        return not terms or any(term.admits(node) for term in terms)


class _Affinity(Struct, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _Gate(Struct, frozen=True):
    name: str = ""


class _Security(Struct, frozen=True):
    run_as_user: int | None = None
    run_as_group: int | None = None


class _Container(Container, frozen=True):
    security_context: _Security = _Security()


class _Spec(PodSpec, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    affinity: _Affinity = _Affinity()
    tolerations: tuple[_Toleration, ...] = ()
    scheduling_gates: tuple[_Gate, ...] = ()


class PodDetails(Pod, frozen=True):
    spec: _Spec = _Spec()

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.spec.tolerations)

    def identity(self, container: str) -> tuple[int | None, set[int]]:
        """The user and the groups that the manifest gives a container. Its image may name others."""
        containers = (*self.spec.containers, *self.spec.init_containers)
        own = next((found.security_context for found in containers if found.name == container), _Security())
        shared = self.spec.security_context
        user = shared.get("runAsUser") if own.run_as_user is None else own.run_as_user
        group = shared.get("runAsGroup", 0) if own.run_as_group is None else own.run_as_group
        return user, {group, shared.get("fsGroup", group), *shared.get("supplementalGroups", ())}


POD_DETAILS = PODS.read_as(PodDetails)
