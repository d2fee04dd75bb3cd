"""The webhook and the controller as processes, with their shipped rights, and nodes that have no kubelet."""

import base64
import json
from contextlib import contextmanager

import yaml

from core.dra.attributes import attributes_of, slice_device
from core.dra.names import device_name, slice_name, slice_pool
from core.kube.errors import ApiError
from core.kube.resource_api import API_VERSION, RESOURCE_SLICES
from core.names import DRA_DRIVER, NAMESPACE
from lab.simulation.local_control_plane import free_ports
from lab.testing import workloads
from lab.testing.client import Client
from lab.waiting import wait_for
from manifests import TREE
from tests.builders import BOOT_ID, READY, device_pool
from tests.serving import python, write_certificate

# With the API alone turned off, the API server waits for ever for its own cache of slices.
WITHOUT_DRA = ("--runtime-config=resource.k8s.io/v1=false", "--feature-gates=DynamicResourceAllocation=false")
GPUS = {"gpu": [{}]}
SELECTOR = "devwarden.io/selector"
LARGE = 'device.capacity["devwarden.io"].memory.compareTo(quantity("16Gi")) >= 0'


class Install(Client):
    def apply(self, manifest, *options):
        """What kubectl says on stderr, and whether it succeeded."""
        result = self.plane.kubectl("apply", *options, "-f", "-", stdin=json.dumps(manifest), check=False)
        return result.returncode == 0, result.stderr

    def add_pool(self, name, group=GPUS, api="DRA", **spec):
        self.create(workloads.pool(name, group, api=api, **spec))
        self.wait_for_api(name, api)
        return f"devwarden.io/{name}"

    def switch(self, name, api):
        self.patch("DevicePool", name, {"spec": {"api": api}})
        self.wait_for_api(name, api)

    def wait_for_api(self, name, api):
        def follows():
            try:
                pod = self.create(workloads.pod("probe", {f"devwarden.io/{name}": 2}), dry_run=True)
            except ApiError:
                return False
            return ("resourceClaims" if api == "DRA" else "devwarden.io/managed") in str(pod["spec"])

        wait_for(f"the webhook to take {name} for {api}", follows, 30)

    def add_node(self, name):
        """With an agent's pod that is Ready, so that a report on it counts."""
        room = {"cpu": "64", "memory": "64Gi", "pods": "200"}
        self.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
        status = {"allocatable": room, "capacity": room, "conditions": READY, "nodeInfo": {"bootID": BOOT_ID}}
        self.patch("Node", f"{name}/status", {"status": status})
        self.patch("Node", name, {"spec": {"taints": None}})
        agent = workloads.pod(f"agent-{name}", {}, nodeName=name)
        labels = {"app.kubernetes.io/name": "devwarden", "app.kubernetes.io/component": "plugin"}
        agent["metadata"] |= {"namespace": NAMESPACE, "labels": labels}
        self.create(agent)
        self.patch("Pod", f"agent-{name}/status", {"status": {"conditions": READY}}, NAMESPACE)
        self.create({"apiVersion": "devwarden.io/v1alpha1", "kind": "NodeDevices", "metadata": {"name": name}})

    def publish(self, node, pool, devices, group=GPUS):
        """A slice as the agent would write it. `devices` are their facts, by id."""
        spec = device_pool(groups=[group]).spec
        resource, attributes = f"devwarden.io/{pool}", attributes_of(spec)
        listed = [
            slice_device(device_name(name), attributes, {"pool": pool, "id": name, "share": "0"} | facts)
            for name, facts in devices.items()
        ]
        part = {"name": slice_pool(node, resource), "generation": 1, "resourceSliceCount": 1}
        body = {"driver": DRA_DRIVER, "nodeName": node, "pool": part, "devices": listed}
        self.api.create(RESOURCE_SLICES, {"metadata": {"name": slice_name(node, resource, 0)}, "spec": body})

    def dra(self, plural):
        return json.loads(self.api.request("GET", f"/apis/{API_VERSION}/{plural}"))["items"]

    def bound(self, app):
        return [
            pod for pod in self.pods(app) if "nodeName" in pod["spec"] and "deletionTimestamp" not in pod["metadata"]
        ]

    def allocated(self, pod):
        """The names of its devices."""
        names = {status["resourceClaimName"] for status in pod["status"]["resourceClaimStatuses"]}
        claims = [claim for claim in self.dra("resourceclaims") if claim["metadata"]["name"] in names]
        return [each["device"] for claim in claims for each in claim["status"]["allocation"]["devices"]["results"]]


def choosing(manifest, selector, key=SELECTOR):
    manifest["spec"].get("template", manifest)["metadata"]["annotations"] = {key: selector}
    return manifest


@contextmanager
def installed(plane, folder):
    webhook_port, status_port = free_ports(2)
    bundle = base64.b64encode(write_certificate(folder).encode()).decode()
    files = ("namespace.yaml", "crds.yaml", "controller.yaml", "webhook.yaml")
    objects = [each for name in files for each in yaml.safe_load_all((TREE / "base" / name).read_text())]
    for entry in (entry for each in objects for entry in each.get("webhooks", ())):
        url = f"https://127.0.0.1:{webhook_port}{entry['clientConfig']['service']['path']}"
        entry["clientConfig"] = {"url": url, "caBundle": bundle}
    kept = [each for each in objects if each["kind"] not in ("Deployment", "Service")]
    plane.kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump_all(kept))
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    webhook = ("webhook", f"--listen=127.0.0.1:{webhook_port}", f"--tls-dir={folder}")
    controller = ("controller", f"--listen=127.0.0.1:{status_port}", "--no-certificates")
    with (
        python("-m", "cli", *webhook, f"--kubeconfig={_account(plane, 'webhook', folder)}"),
        python("-m", "cli", *controller, f"--kubeconfig={_account(plane, 'controller', folder)}"),
    ):
        yield Install(plane)


def _account(plane, part, folder):
    config = json.loads(plane.kubectl("config", "view", "--flatten", "--output=json").stdout)
    token = plane.kubectl("create", "token", f"devwarden-{part}", f"--namespace={NAMESPACE}").stdout.strip()
    config["users"][0]["user"] = {"token": token}
    (folder / part).write_text(json.dumps(config))
    return folder / part
