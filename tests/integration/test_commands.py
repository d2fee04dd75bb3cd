"""What `why` and `doctor` read from a real API server, beyond devwarden's own objects."""

import json

import pytest
from click.testing import CliRunner

from cli.main import main
from lab.testing import workloads
from lab.testing.client import Client
from lab.waiting import wait_for

LIMITS = {"devwarden.io/stick": 1}


@pytest.fixture(scope="module")
def client(shared_plane):
    shared_plane.kubectl("apply", "--filename=manifests/base/crds.yaml")
    for kind in ("KubeVirt", "VirtualMachine", "VirtualMachineInstance"):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {"group": "kubevirt.io", "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"}}
        spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        definition["metadata"] = {"name": f"{kind.lower()}s.kubevirt.io"}
        shared_plane.kubectl("create", "--filename=-", stdin=json.dumps(definition))
    shared_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    client = Client(shared_plane)
    client.create(workloads.pool("stick", {"usb": [{"vendor": "10c4", "product": "ea60"}]}))
    return client


def run(client, *args):
    return CliRunner().invoke(main, [*args, f"--kubeconfig={client.plane.kubeconfig}"], catch_exceptions=False).output


def kubevirt(kind, name, **fields):
    return {"apiVersion": "kubevirt.io/v1", "kind": kind, "metadata": {"name": name}, **fields}


def owned_by(owner, manifest):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    manifest["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return manifest


@pytest.mark.parametrize("word", ["deploy", "deployment.apps", "Deployments"])
def test_why_answers_for_a_deployments_pod(client, word):
    name = word.lower().replace(".", "-")
    client.create(workloads.deployment(name, LIMITS))
    [pod] = wait_for("its pod", lambda: client.pods(name))
    said = f"default/{pod['metadata']['name']}, of deployment/{name}, waits for 1 devwarden.io/stick"
    assert said in run(client, "why", f"{word}/{name}")


def test_why_answers_for_a_vms_launcher(client):
    machine = client.create(kubevirt("VirtualMachine", "win"))
    assert "virtualmachine/win has no pod" in run(client, "why", "vm/win")
    instance = client.create(owned_by(machine, kubevirt("VirtualMachineInstance", "win")))
    client.create(owned_by(instance, workloads.pod("launcher", LIMITS)))
    assert "default/launcher, of virtualmachine/win, waits for 1" in run(client, "why", "vm/win")


def test_why_quotes_the_refusal_of_a_workloads_pods(client):
    client.create(workloads.deployment("refused", LIMITS, serviceAccountName="absent"))
    wait_for("the refusal", lambda: 'serviceaccount "absent" not found' in run(client, "why", "deploy/refused"))


@pytest.mark.parametrize(("asked", "said"), [("deploy/none", "there is no Deployment none"), ("svc/x", "name a pod")])
def test_what_why_cannot_explain_is_a_clear_error(client, asked, said):
    assert said in run(client, "why", asked)


def test_doctor_warns_of_a_pool_that_kubevirt_also_serves(client):
    assert "KubeVirt" not in run(client, "doctor")
    permitted = {"usb": [{"resourceName": "kubevirt.io/stick", "selectors": [{"vendor": "10c4", "product": "ea60"}]}]}
    client.create(kubevirt("KubeVirt", "kubevirt", spec={"configuration": {"permittedHostDevices": permitted}}))
    assert "stick: KubeVirt's own plugin also serves USB 10c4:ea60" in run(client, "doctor")
