"""Builds what `kubectl kustomize` would from the shipped tree, for users who have no checkout.

The tree keeps to the little of kustomize that is read here: `resources` (files), `components`, `patches`
(JSON 6902 or deletes) and, in the base, `images`. Anything more is an error, so the two cannot drift apart.
"""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import jsonpatch
import yaml

from core.errors import UserError
from manifests import TREE, component_names
from manifests.folders import HOST_STATE_FLAG, Folders

Manifest = dict[str, Any]

SCHEDULER_IMAGE = "registry.k8s.io/kube-scheduler"
# AKS numbers its long-term support releases from here. Upstream has no such tags, and always has `.0`.
FIRST_VENDOR_PATCH = 100
# The tree has the beta, which is all that Kubernetes serves of mutating policies before this minor release.
BETA_POLICIES, STABLE_POLICIES = (f"admissionregistration.k8s.io/{version}" for version in ("v1beta1", "v1"))
STABLE_POLICIES_FROM = 36
_COMPONENT_FIELDS = {"apiVersion", "kind", "resources", "components", "patches"}
# What others need comes first; webhooks come last, as they act at once.
_FIRST = ("Namespace", "CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
_LAST = ("DaemonSet", "Deployment", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def assemble(components: Iterable[str] = ()) -> list[Manifest]:
    """The base with these components, each applied once, in the order in which to create the objects.

    Every patch sees the objects of every component. With kustomize, that takes listing them in the right order.
    """
    names = in_order(components)
    folders = [TREE / "base", *(TREE / "components" / name for name in names)]
    objects = [item for folder in folders for items in resource_files(folder).values() for item in items]
    for name in names:
        for target, patch in patches(name):
            objects = _patched(objects, target, patch)
    ranks = {kind: rank for rank, kind in enumerate((*_FIRST, "", *_LAST))}
    return sorted(objects, key=lambda manifest: ranks.get(manifest["kind"], ranks[""]))


def in_order(components: Iterable[str]) -> list[str]:
    """Each once, and after those that it includes."""
    return list(dict.fromkeys(needed for asked in components for needed in _with_needs(asked)))


def resource_files(folder: Path) -> dict[str, list[Manifest]]:
    files = _kustomization(folder).get("resources", ())
    return {file: list(filter(None, yaml.load_all((folder / file).read_bytes(), _LOADER))) for file in files}


def patches(component: str) -> Iterator[tuple[dict[str, str], list[Manifest] | None]]:
    """Each target, with its JSON 6902 operations, or with None if it is to be deleted."""
    folder = TREE / "components" / component
    for entry in _kustomization(folder).get("patches", ()):
        patch = yaml.load(entry.get("patch") or (folder / entry["path"]).read_bytes(), _LOADER)
        if not isinstance(patch, list) and patch.get("$patch") != "delete":
            raise ValueError(f"a patch of the component {component} is neither JSON 6902 nor a delete")
        target = entry.get("target") or {"kind": patch["kind"], "name": patch["metadata"]["name"]}
        yield target, patch if isinstance(patch, list) else None


def matches(manifest: Manifest, target: dict[str, str]) -> bool:
    group, _, version = manifest["apiVersion"].rpartition("/")
    identity = {"group": group, "version": version, "kind": manifest["kind"], "namespace": "", **manifest["metadata"]}
    return all(re.fullmatch(pattern, identity[field]) for field, pattern in target.items())


def needs_kube_version(objects: list[Manifest]) -> bool:
    return any(container["image"] == SCHEDULER_IMAGE for container in _containers(objects))


def set_images(objects: list[Manifest], image: str, kube_version: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9\[][-\w.:/@\]]*", image, re.A):
        raise UserError(f"{image!r} is not an image: write it like registry.example.com/devwarden:0.2.0")
    for container in _containers(objects):
        if container["image"] == "devwarden":
            container["image"] = image
        elif container["image"] == SCHEDULER_IMAGE:
            container["image"] += f":{scheduler_tag(kube_version)}"


def set_api_versions(objects: list[Manifest], kube_version: str) -> None:
    for manifest in (each for each in objects if each["apiVersion"] == BETA_POLICIES):
        if int(scheduler_tag(kube_version).split(".")[1]) >= STABLE_POLICIES_FROM:
            manifest["apiVersion"] = STABLE_POLICIES


def scheduler_tag(kube_version: str) -> str:
    """An upstream release for a version such as `1.34`, `v1.33.5+k3s1` or `v1.32.9-eks-113cf36`.

    The chart's `devwarden.schedulerImage` must choose the same.
    """
    match = re.fullmatch(
        r"v?(1\.\d+)(?:\.(\d{1,9}))?(?:(-(?:alpha|beta|rc)\.\d+).*|[-+].*)?", kube_version.strip(), re.A
    )
    if not match:
        raise UserError(f"{kube_version!r} is not a Kubernetes version: write it like 1.34.3")
    patch = int(match[2] or 0)
    if patch >= FIRST_VENDOR_PATCH:
        return f"v{match[1]}.0"
    return f"v{match[1]}.{patch}" if patch else f"v{match[1]}.0{match[3] or ''}"


def set_folders(objects: list[Manifest], folders: Folders) -> None:
    paths, pod = folders.by_volume(), find(objects, "DaemonSet", "devwarden-plugin")["spec"]["template"]["spec"]
    for volume in pod["volumes"]:
        if volume["name"] in paths and "hostPath" in volume:
            volume["hostPath"]["path"] = paths[volume["name"]]
    args = pod["containers"][0]["args"]
    args[:] = [f"{HOST_STATE_FLAG}={folders.state}" if arg.startswith(HOST_STATE_FLAG) else arg for arg in args]


def find(objects: Iterable[Manifest], kind: str, name: str) -> Manifest:
    return next(manifest for manifest in objects if (manifest["kind"], manifest["metadata"]["name"]) == (kind, name))


def _with_needs(name: str) -> Iterator[str]:
    if name not in component_names():
        raise UserError(f"there is no component {name!r}: choose from {', '.join(component_names())}")
    kustomization = _kustomization(TREE / "components" / name)
    if unknown := kustomization.keys() - _COMPONENT_FIELDS:
        raise ValueError(f"the component {name} uses {sorted(unknown)}, which only kustomize can read")
    for path in kustomization.get("components", ()):
        yield from _with_needs(Path(path).name)
    yield name


def _kustomization(folder: Path) -> Manifest:
    kustomization: Manifest = yaml.load((folder / "kustomization.yaml").read_bytes(), _LOADER)
    return kustomization


def _patched(objects: list[Manifest], target: dict[str, str], patch: list[Manifest] | None) -> list[Manifest]:
    if patch is None:
        return [item for item in objects if not matches(item, target)]
    return [jsonpatch.apply_patch(item, deepcopy(patch)) if matches(item, target) else item for item in objects]


def _containers(objects: list[Manifest]) -> Iterator[Manifest]:
    for manifest in objects:
        pod = manifest.get("spec", {}).get("template", {}).get("spec", {})
        yield from pod.get("initContainers", ())
        yield from pod.get("containers", ())
