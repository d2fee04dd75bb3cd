"""The CustomResourceDefinitions. A new kind is one entry in `DEFINITIONS`."""

from dataclasses import dataclass
from typing import Any

from core.apis.devicepool import DEVICE_POOLS
from core.apis.nodedevices import NODE_DEVICES
from core.apis.power import POWER_CONFIGS, POWER_PROFILES
from core.kube.meta import Kind, Object
from core.names import GROUP
from manifests.schema import schema_of


@dataclass(frozen=True)
class Column:
    """One column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"


@dataclass(frozen=True)
class Definition:
    kind: Kind[Object]
    columns: tuple[Column, ...] = ()
    rules: tuple[dict[str, str], ...] = ()
    """CEL validations of the whole object."""


def _counts(parent: str, *fields: str) -> tuple[Column, ...]:
    return tuple(Column(field.title(), f"{parent}.{field}", "integer") for field in fields)


def _resource_of(pool: str) -> str:
    """`DevicePool.resource` in CEL, so that spelling the default out, or leaving it out, is no change."""
    return f"({pool}.?spec.?resource.orValue('') != '' ? {pool}.spec.resource : '{GROUP}/' + {pool}.metadata.name)"


_ACCEPTED = Column("Accepted", '.status.conditions[?(@.type=="Accepted")].status')

DEFINITIONS = (
    Definition(
        DEVICE_POOLS,
        columns=(
            Column("Resource", ".status.resource"),
            *_counts(".status", "nodes", "devices", "total", "healthy", "used", "free"),
            _ACCEPTED,
            Column("Served", '.status.conditions[?(@.type=="Served")].status'),
        ),
        rules=(
            {
                "rule": f"{_resource_of('self')} == {_resource_of('oldSelf')}",
                "fieldPath": ".spec.resource",
                "message": "is immutable, because pods hold devices under it: add an alias, or make a new pool",
            },
        ),
    ),
    Definition(
        NODE_DEVICES,
        columns=(
            *_counts(".status.summary", "devices", "total", "healthy", "used", "free"),
            Column("Reason", ".status.summary.reason"),
        ),
    ),
    Definition(POWER_CONFIGS, columns=(*_counts(".status", "nodes"), _ACCEPTED)),
    Definition(
        POWER_PROFILES, columns=(Column("Resource", ".status.resource"), *_counts(".status", "nodes"), _ACCEPTED)
    ),
)


def crd(definition: Definition) -> dict[str, Any]:
    kind = definition.kind
    schema = schema_of(kind.struct)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    if definition.rules:
        schema["x-kubernetes-validations"] = list(definition.rules)
    columns = (*definition.columns, Column("Age", ".metadata.creationTimestamp", "date"))
    version = {
        "name": kind.api_version.removeprefix(f"{GROUP}/"),
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if "status" in schema["properties"] else {},
        "additionalPrinterColumns": [{"name": c.name, "type": c.type, "jsonPath": c.path} for c in columns],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower(), "categories": ["devwarden"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "labels": {"app.kubernetes.io/name": "devwarden"}},
        "spec": {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]},
    }
