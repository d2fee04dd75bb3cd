"""What all Kubernetes objects have in common.

Structs declare only the fields that devwarden reads. The rest is skipped while decoding, which keeps
caches small and tolerates fields from newer releases. So never write a decoded object back: patch it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import msgspec


class Struct(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """An immutable value that is camelCase on the wire.

    It must not be part of a reference cycle, because the garbage collector ignores it. Going over a large cluster's
    objects again and again would be a third of the work of filling the caches.
    """


class OwnerReference(Struct, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Struct, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Struct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()


class Condition(Struct, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int = 0


class LabelRequirement(Struct, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class LabelSelector(Struct, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[LabelRequirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(e.matches(labels) for e in self.match_expressions)


T = TypeVar("T", bound=Object)
T_co = TypeVar("T_co", bound=Object, covariant=True)


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    """Where the API serves a kind of object, and the struct to read it as."""

    api_version: str
    name: str
    plural: str
    struct: type[T_co]

    def path(self, key: str = "", subresource: str = "", *, namespace: str = "") -> str:
        """The URL path of the object with this key, or of the collection when there is no key."""
        scope, _, name = key.rpartition("/")
        scope = scope or namespace
        root = "apis" if "/" in self.api_version else "api"
        parts = (root, self.api_version, scope and f"namespaces/{scope}", self.plural, name, subresource)
        return "/" + "/".join(part for part in parts if part)

    def read_as(self, struct: type[T]) -> "Kind[T]":
        """The same objects, decoded into another struct."""
        return Kind(self.api_version, self.name, self.plural, struct)


def object_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def oldest_first(objects: Iterable[T]) -> list[T]:
    return sorted(objects, key=lambda each: (each.metadata.creation_timestamp or "", each.metadata.name))


def find_condition(conditions: tuple[Condition, ...], kind: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == kind), None)


def is_true(conditions: tuple[Condition, ...], kind: str) -> bool:
    return any(condition.type == kind and condition.status == "True" for condition in conditions)
