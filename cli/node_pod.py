"""Runs a devwarden command on a node that has no shell, in a pod that is deleted afterwards.

The pod reads /dev and /sys as the agent does. It is not the agent's own, which may be crashing or not installed yet.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from core.errors import UserError
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.nodes import NODES, Node
from core.kube.pods import PODS, Pod
from core.names import AGENT_SELECTOR, GROUP, NAMESPACE
from core.text.escaping import printable
from core.text.phrases import nearest

INPUT_FILE = "/input/data"

_Manifest = dict[str, Any]
_INPUT_ANNOTATION = f"{GROUP}/input"
_SECONDS = 180  # The image may have to be pulled.
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_AGENT: _Manifest = {
    "containers": [{}],
    "volumes": [{"name": name, "hostPath": {"path": f"/{name}", "type": "Directory"}} for name in ("dev", "sys")],
}


@dataclass(frozen=True)
class NodePod:
    api: Api
    node: Node
    namespace: str
    image: str
    agent: _Manifest
    """The spec of the agents' pods."""

    @classmethod
    def on(cls, api: Api, name: str, image: str | None, namespace: str | None) -> "NodePod":
        node, agent = _node(api, name), _agent(api)
        if not (image := image or agent["containers"][0].get("image")):
            raise UserError("devwarden is not installed, so give --image: one of devwarden's that the node can pull")
        # Talos and most managed clusters allow host folders in kube-system.
        return cls(api, node, namespace or ("kube-system" if agent is _NO_AGENT else NAMESPACE), image, agent)

    @property
    def host_root_flags(self) -> list[str]:
        return [arg for arg in self.agent["containers"][0].get("args", ()) if arg.startswith("--host-root=")]

    def run(self, args: Sequence[str], data: str = "") -> bytes:
        """The JSON object that the command prints. It gets `--root`, and finds `data` in INPUT_FILE."""
        try:
            pod = self.api.create(PODS, self._manifest(args, data))
        except ApiError as error:
            fix = "; give --namespace one in which you may create pods with hostPath volumes"
            fix *= error.code in (403, 404)
            raise UserError(f"cannot start a pod in {self.namespace}: {error}{fix}") from error
        try:
            ended = self._wait(pod)
            if not ended.status.container_statuses:
                raise UserError(f"{self.node.metadata.name} refused the pod: {ended.status.message}")
            log = self.api.request("GET", PODS.path(pod.metadata.key, "log"))
        finally:
            with suppress(ApiError):  # The error that led here says more, and the pod ends by itself.
                self.api.delete(PODS, pod.metadata.key)
        if ended.status.phase != "Succeeded":
            said = log[-1000:].decode(errors="replace").strip() or _state(ended)
            raise UserError(f"`devwarden {args[0]}` failed in the image {self.image}:\n{said}")
        # A log has standard error too.
        return log[max(log.find(b"{\n"), 0) :]

    def _wait(self, pod: Pod) -> Pod:
        deadline = time.monotonic() + _SECONDS
        while not pod.finished:
            if _state(pod) in _NO_IMAGE:
                raise UserError(f"{self.node.metadata.name} cannot pull {self.image} ({_state(pod)}): give --image")
            if time.monotonic() > deadline:
                fix = f"see `kubectl events -n {self.namespace} --for pod/{pod.metadata.name}`"
                raise UserError(f"the pod is still {_state(pod)} after {_SECONDS} s: {fix}")
            time.sleep(0.25)
            if not (now := self.api.get(PODS, pod.metadata.key)):
                raise UserError(f"the pod {pod.metadata.key} was deleted before it had ended: try again")
            pod = now
        return pod

    def _manifest(self, args: Sequence[str], data: str) -> _Manifest:
        host = [volume for volume in self.agent["volumes"] if volume["name"] in ("dev", "sys")]
        field = {"path": "data", "fieldRef": {"fieldPath": f"metadata.annotations['{_INPUT_ANNOTATION}']"}}
        container = {
            "name": "main",
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "args": [*args, "--root=/host"],
            "volumeMounts": [
                *({"name": each["name"], "mountPath": f"/host/{each['name']}", "readOnly": True} for each in host),
                {"name": "input", "mountPath": "/input"},
            ],
            "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "512Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        return {
            "metadata": {
                "generateName": f"devwarden-{args[0]}-",
                "namespace": self.namespace,
                "annotations": {_INPUT_ANNOTATION: data},
            },
            "spec": {
                "nodeName": self.node.metadata.name,
                "tolerations": [{"operator": "Exists"}],
                "restartPolicy": "Never",
                "activeDeadlineSeconds": _SECONDS,
                "terminationGracePeriodSeconds": 0,
                "automountServiceAccountToken": False,
                "imagePullSecrets": self.agent.get("imagePullSecrets", []),
                "securityContext": {
                    "runAsUser": 0,
                    "seLinuxOptions": {"type": "spc_t", "level": "s0"},
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [container],
                "volumes": [*host, {"name": "input", "downwardAPI": {"items": [field]}}],
            },
        }


def _node(api: Api, typed: str) -> Node:
    name = typed.removeprefix("node/")
    nodes = {node.metadata.name: node for node in api.list(NODES, fields=f"metadata.name={name}")}
    if name not in nodes:
        near = nearest(name, (node.metadata.name for node in api.list(NODES)))
        fix = f"did you mean {near}?" if near else "see `kubectl get nodes`"
        raise UserError(f"there is no node {printable(name)}: {fix}")
    if not nodes[name].ready:
        raise UserError(f"{name} is not Ready, so it can start no pod: see `kubectl describe node {name}`")
    return nodes[name]


def _agent(api: Api) -> _Manifest:
    pages = api.pages(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets", {"labelSelector": AGENT_SELECTOR})
    found = (msgspec.json.decode(item)["spec"]["template"]["spec"] for page in pages for item in page.items or ())
    try:
        return next(found, _NO_AGENT)
    except ApiError as error:
        if error.code != 403:
            raise
        return _NO_AGENT


def _state(pod: Pod) -> str:
    details = (each.state.waiting or each.state.terminated for each in pod.status.container_statuses)
    return next((detail.reason for detail in details if detail), pod.status.phase)
