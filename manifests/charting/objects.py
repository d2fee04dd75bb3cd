"""The kustomize tree as templates: each component becomes a condition, and each setting a reference to a value."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from jsonpatch import JsonPointer

from core.names import NAMESPACE
from manifests import TREE, component_names, render
from manifests.charting.template import ABSENT, Choice, Data, Text, write
from manifests.charting.values import key_of
from manifests.folders import HOST_STATE_FLAG
from manifests.render import Manifest

_IMAGES = {
    "devwarden": ("devwarden.image", ".Values.image.pullPolicy"),
    render.SCHEDULER_IMAGE: (
        "devwarden.schedulerImage",
        ".Values.schedulerImage.pullPolicy | default .Values.image.pullPolicy",
    ),
}
_HOST_PATHS = {
    "/var/lib/kubelet/device-plugins": ".Values.hostPaths.devicePlugins",
    "/var/lib/kubelet/pod-resources": 'printf "%s/pod-resources" .Values.hostPaths.kubelet | clean',
    "/var/lib/kubelet/plugins_registry": 'printf "%s/plugins_registry" .Values.hostPaths.kubelet | clean',
    "/run/containerd": ".Values.hostPaths.runtime",
    "/var/lib/devwarden": ".Values.hostPaths.state",
}
_HOST_STATE = Text(f'printf "{HOST_STATE_FLAG}=%s" .Values.hostPaths.state')
_LABELLED_FOR_PROMETHEUS = "monitoring.coreos.com/v1"


def templates() -> dict[str, str]:
    """By file name. Helm installs the CRDs from a folder of their own."""
    sources = [("", TREE / "base"), *((name, TREE / "components" / name) for name in component_names())]
    found = {}
    for component, folder in sources:
        for file, manifests in render.resource_files(folder).items():
            if file != "crds.yaml":
                documents = [write(_templated(manifest, component)) for manifest in manifests]
                found[str(Path(component, file))] = "---\n".join(documents)
    return found


def _templated(original: Manifest, component: str) -> Any:
    manifest, deleters = deepcopy(original), []
    for name in render.in_order(component_names()):
        for target, patch in render.patches(name):
            if not render.matches(original, target):
                continue
            if patch is None:
                deleters.append(name)
            for operation in patch or ():
                _patch(manifest, operation, _condition(name))
    _refer_to_values(manifest)
    document: Any = manifest
    for name in deleters:
        document = Choice(_condition(name), ABSENT, document)
    if manifest["kind"] == "Namespace":
        # Helm keeps its record in the release's namespace, and so cannot own that one.
        return Choice(f'ne .Release.Namespace "{NAMESPACE}"', document)
    return Choice(_condition(component), document) if component else document


def _condition(component: str) -> str:
    askers = [name for name in component_names() if component in render.in_order([name])]
    switches = [f".Values.components.{key_of(name)}" for name in askers]
    return " ".join(["or", *switches]) if len(switches) > 1 else switches[0]


def _patch(manifest: Manifest, operation: Manifest, condition: str) -> None:
    """Applies a JSON 6902 operation under a condition."""
    last: Any
    parent, last = JsonPointer(operation["path"]).to_last(manifest)
    value = operation.get("value", ABSENT)
    match operation["op"], parent:
        case "test", _:
            pass
        case "add", list():
            parent.insert(len(parent) if last == "-" else last, Choice(condition, value))
        case "replace" | "remove", list():
            parent[last] = Choice(condition, value, parent[last])
        case "add" | "replace" | "remove", dict():
            parent[last] = Choice(condition, value, parent.get(last, ABSENT))
        case _:
            raise ValueError(f"the chart cannot follow the patch {operation}")


def _refer_to_values(manifest: Manifest) -> None:
    if manifest["apiVersion"] == _LABELLED_FOR_PROMETHEUS:
        labels = " ".join(f'"{key}" "{value}"' for key, value in manifest["metadata"]["labels"].items())
        manifest["metadata"]["labels"] = Data(f"merge (dict {labels}) .Values.monitoringLabels")
    if manifest["apiVersion"] == render.BETA_POLICIES:
        is_stable = f'semverCompare ">=1.{render.STABLE_POLICIES_FROM}.0-0" .Capabilities.KubeVersion.Version'
        manifest["apiVersion"] = Choice(is_stable, render.STABLE_POLICIES, render.BETA_POLICIES)
    if manifest["kind"] in ("Deployment", "DaemonSet"):
        _refer_in_pod(manifest["spec"]["template"]["spec"], manifest["metadata"]["name"].removeprefix("devwarden-"))


def _refer_in_pod(pod: Manifest, part: str) -> None:
    pod["imagePullSecrets"] = _if_set(".Values.imagePullSecrets")
    pod["nodeSelector"] = Data(f".Values.{part}.nodeSelector")
    pod["tolerations"] = _if_set(f".Values.{part}.tolerations")
    for container in pod["containers"]:
        settings = f".Values.{container['name'].removeprefix('kube-')}"
        container["resources"] = Data(f"{settings}.resources")
        args = [_HOST_STATE if str(arg).startswith(HOST_STATE_FLAG) else arg for arg in container["args"]]
        container["args"] = [*args, _if_set(f"{settings}.extraArgs")]
    for mapping in list(_mappings(pod)):
        if "image" in mapping:
            template, pull_policy = _IMAGES[mapping["image"]]
            mapping["image"], mapping["imagePullPolicy"] = Text(f'include "{template}" .'), Text(pull_policy)
        if "type" in mapping and mapping.get("path") in _HOST_PATHS:
            mapping["path"] = Text(_HOST_PATHS[mapping["path"]])


def _if_set(pipeline: str) -> Choice:
    return Choice(pipeline, Data(pipeline))


def _mappings(node: Any) -> Iterator[Manifest]:
    match node:
        case dict():
            yield node
            yield from _mappings(list(node.values()))
        case list():
            for item in node:
                yield from _mappings(item)
        case Choice():
            yield from _mappings([node.then, node.otherwise])
