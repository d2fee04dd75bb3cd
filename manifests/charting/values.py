"""The chart's values: the defaults that follow from the manifests, and a schema that refuses a misspelt key."""

import json
import re
from typing import Any

import msgspec

from core.apis.devicepool import PoolSpec
from core.apis.power import PowerConfigSpec, PowerProfileSpec
from core.yamlfile import dump
from manifests import TREE, component_names, render
from manifests.render import Manifest
from manifests.schema import Schema, schema_of

_PULL_POLICIES = ["Always", "IfNotPresent", "Never"]
_TEXT = {"type": "string"}
_FOLDER = {"type": "string", "pattern": "^/"}
_LABELS = {"type": "object", "additionalProperties": _TEXT}
_OBJECTS = {"type": "array", "items": {"type": "object"}}
_INT_OR_STRING = "x-kubernetes-int-or-string"
_NAME = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"


def key_of(component: str) -> str:
    return re.sub("-(.)", lambda match: match[1].upper(), component)


def defaults(present: str, notice: str) -> str:
    """Keeps what is written by hand, above the notice."""
    mark = f"# From here on: {notice}\n"
    lines = ["", "components:"]
    for name in component_names():
        purpose = (TREE / "components" / name / "kustomization.yaml").read_text().partition("\n")[0]
        lines += [f"  {purpose}", f"  {key_of(name)}: false"]
    lines += ["", "# The parts. The extender's nodeSelector and tolerations count only with components.ownScheduler."]
    lines += ["# `devwarden PART --help` lists what extraArgs may hold, as in controller.extraArgs: [--dry-run]."]
    parts = "\n".join(dump([{name: settings}]) for name, settings in _parts().items())
    return present.partition(mark)[0] + mark + "\n".join([*lines, parts])


def schema() -> str:
    part = _closed(
        extraArgs={"type": "array", "items": _TEXT},
        resources={"type": "object"},
        nodeSelector=_LABELS,
        tolerations=_OBJECTS,
    )
    values = _closed(
        image=_closed(
            repository=_TEXT,
            tag=_TEXT,
            digest={"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
            pullPolicy={"enum": _PULL_POLICIES},
        ),
        schedulerImage=_closed(repository=_TEXT, tag=_TEXT, pullPolicy={"enum": ["", *_PULL_POLICIES]}),
        imagePullSecrets=_OBJECTS,
        pools=_by_name(PoolSpec),
        powerConfig=_spec(PowerConfigSpec),
        powerProfiles=_by_name(PowerProfileSpec),
        hostPaths=_closed(kubelet=_FOLDER, devicePlugins=_FOLDER, runtime=_FOLDER, state=_FOLDER),
        extenderClientCA=_TEXT,
        monitoringLabels=_LABELS,
        components=_closed(**{key_of(name): {"type": "boolean"} for name in component_names()}),
        **dict.fromkeys(_parts(), part),
        # Helm adds these to the values of a chart that another one depends on.
        **{"global": {"type": "object"}, "enabled": {"type": "boolean"}},
    )
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **values}, indent=2) + "\n"


def _parts() -> dict[str, Manifest]:
    parts = {}
    for manifest in (*render.assemble(), *render.assemble(["own-scheduler"])):
        if manifest["kind"] in ("Deployment", "DaemonSet"):
            pod = manifest["spec"]["template"]["spec"]
            parts[manifest["metadata"]["name"].removeprefix("devwarden-")] = {
                "extraArgs": [],
                "resources": pod["containers"][0]["resources"],
                "nodeSelector": pod["nodeSelector"],
                "tolerations": pod.get("tolerations", []),
            }
    return parts


def _closed(**properties: Any) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _by_name(struct: type[msgspec.Struct]) -> Schema:
    return {"type": "object", "propertyNames": {"pattern": _NAME}, "additionalProperties": _spec(struct)}


def _spec(struct: type[msgspec.Struct]) -> Schema:
    return _json_schema(schema_of(struct))


def _json_schema(structural: Schema) -> Schema:
    """The API server drops a field that it does not know, and a null. Helm refuses the first, and allows the second."""
    converted = {key: value for key, value in structural.items() if key not in ("nullable", "format", _INT_OR_STRING)}
    converted["type"] = ["integer", "string", "null"] if _INT_OR_STRING in structural else [structural["type"], "null"]
    if "enum" in structural:
        converted["enum"] = [*structural["enum"], None]
    for key in structural.keys() & {"items", "additionalProperties"}:
        converted[key] = _json_schema(structural[key])
    if "properties" in structural:
        converted["properties"] = {name: _json_schema(field) for name, field in structural["properties"].items()}
        converted["additionalProperties"] = False
    return converted
