"""Pods, read as fully as is needed to say why one waits or cannot open its files."""

from core.kube.meta import Struct
from core.kube.nodes import Taint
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


class _Gate(Struct, frozen=True):
    name: str = ""


class _Security(Struct, frozen=True):
    run_as_user: int | None = None
    run_as_group: int | None = None


class _Container(Container, frozen=True):
    security_context: _Security = _Security()


class _Spec(PodSpec, frozen=True):
    containers: tuple[_Container, ...] = ()
    tolerations: tuple[_Toleration, ...] = ()
    scheduling_gates: tuple[_Gate, ...] = ()


class PodDetails(Pod, frozen=True):
    spec: _Spec = _Spec()

    def identity(self, container: str) -> tuple[int | None, set[int]]:
        """The user and the groups that the manifest gives a container. Its image may name others."""
        own = next((found.security_context for found in self.spec.containers if found.name == container), _Security())
        shared = self.spec.security_context
        user = shared.get("runAsUser") if own.run_as_user is None else own.run_as_user
        group = shared.get("runAsGroup", 0) if own.run_as_group is None else own.run_as_group
        return user, {group, shared.get("fsGroup", group), *shared.get("supplementalGroups", ())}


POD_DETAILS = PODS.read_as(PodDetails)
