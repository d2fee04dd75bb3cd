"""Tools that apply the manifests again, on a real API server where the controller and AKS write to the same objects.

No controller runs: the test makes its writes, with its account. So nothing repairs what a sync undoes.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import yaml

from certs import bundle
from controller.admission import webhooks
from controller.reconcilers.match_conditions import correction
from core.apis.devicepool import DEVICE_POOLS
from core.catalog.pools import Catalog
from core.kube.client import Api
from core.kube.errors import ApiError
from core.names import NAMESPACE
from lab.simulation.local_control_plane import free_ports
from lab.testing import workloads
from lab.testing.client import Client
from lab.waiting import wait_for, wait_for_value
from manifests import TREE
from manifests.charting import CHART
from tests import helm
from tests.admitting import admission, constantly
from tests.serving import accepts, python, write_certificate

ALIAS = "squat.ai/zigbee"
KINDS = (webhooks.MUTATING, webhooks.VALIDATING)
FIRST_RELEASE = Path(__file__).with_name("webhooks-0.1.yaml")
AKS = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}
SPECIFIED = "daemonsets,deployments,mutatingwebhookconfigurations,validatingwebhookconfigurations"


class Install(Client):
    def __init__(self, plane, folder):
        super().__init__(plane)
        self.port, self.certificate = free_ports(1)[0], write_certificate(folder).encode()
        self.charts = {"0.1": folder / "first", "present": shutil.copytree(CHART, folder / "present")}
        (folder / "first/templates").mkdir(parents=True)
        shutil.copy(CHART / "Chart.yaml", folder / "first")
        shutil.copy(FIRST_RELEASE, folder / "first/templates")
        self.texts = {"0.1": FIRST_RELEASE.read_text()}
        self.texts["present"] = self.devwarden("manifests", "--image=devwarden:0.1.0").stdout
        for file in (
            folder / "first/templates" / FIRST_RELEASE.name,
            folder / "present/templates/generated/webhook.yaml",
        ):
            file.write_text(self.on_loopback(file.read_text()))

    def on_loopback(self, text):
        """With no nodes, no Service leads to the webhook."""
        service = r"service:[\s{]+namespace: devwarden-system,?\s+name: devwarden-webhook,?\s+path: (/\w+)\}?"
        return re.sub(service, rf"url: https://127.0.0.1:{self.port}\1", text)

    def kubectl(self, release, options):
        self.plane.kubectl("apply", *options, "--filename=-", stdin=self.on_loopback(self.texts[release]))

    def helm(self, release, major):
        options = ("--namespace=kube-system", "--set=image.repository=devwarden", "--no-hooks", "--skip-crds")
        chart = self.charts[release]
        self.plane.run(helm.program(major), "upgrade", "--install", "--take-ownership", "devwarden", chart, *options)

    def connect_controller(self, file):
        token = self.plane.kubectl("create", "token", "devwarden-controller", "--namespace", NAMESPACE).stdout
        config = json.loads(self.plane.kubectl("config", "view", "--flatten", "--minify", "-o", "json").stdout)
        config["users"][0]["user"] = {"token": token.strip()}
        file.write_text(json.dumps(config))
        self.controller = Api.connect(str(file))

    @property
    def catalog(self):
        return Catalog.of(self.api.list(DEVICE_POOLS))

    def reconcile(self):
        """Returns whether there was anything to write."""
        patches = []
        for kind in (bundle.MUTATING, bundle.VALIDATING):
            if patch := self.api.get(kind, webhooks.NAME).patch_for(self.certificate):
                webhooks.write(self.controller, kind, patch)
                patches.append(patch)
        for kind in KINDS:
            if patch := correction(self.api.get(kind, webhooks.NAME), self.catalog):
                webhooks.write(self.controller, kind, patch)
                patches.append(patch)
        return bool(patches)

    def controller_may_patch(self):
        """Which is how release 0.1's controller writes."""
        try:
            return bool(self.controller.patch(webhooks.MUTATING, webhooks.NAME, {}))
        except ApiError as error:
            if error.code != 403:
                raise
            return False

    def add_the_selector_of_aks(self):
        for kind in KINDS:
            stored = self.get(kind.name, webhooks.NAME)
            for entry in stored["webhooks"]:
                if AKS not in (selector := entry["namespaceSelector"].setdefault("matchExpressions", [])):
                    selector.append(AKS)
            self.api.request("PUT", kind.path(webhooks.NAME), stored, query={"fieldManager": "admissionsenforcer"})

    def specified(self):
        """A generation counts every change, also one that was undone."""
        found = json.loads(self.plane.kubectl("get", SPECIFIED, "--all-namespaces", "-o", "json").stdout)["items"]
        return {(each["kind"], each["metadata"]["name"]): each["metadata"]["generation"] for each in found}

    def remove_webhooks(self):
        for kind in KINDS:
            self.delete(kind.name, webhooks.NAME)
        self.delete("Secret", namespace="kube-system")
        wait_for_value("the webhooks to go", lambda: admission(self, ALIAS), "untouched")


@pytest.fixture(scope="module")
def install(own_plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    made = Install(own_plane, folder)
    made.kubectl("present", ["--server-side"])
    own_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    made.connect_controller(folder / "controller.conf")
    spec = {"aliases": [ALIAS], "groups": [{"paths": [{"path": "/dev/ttyACM*"}]}]}
    made.api.create(DEVICE_POOLS, {"metadata": {"name": "zigbee"}, "spec": spec})
    options = [f"--listen=127.0.0.1:{made.port}", f"--tls-dir={folder}", f"--kubeconfig={own_plane.kubeconfig}"]
    with python("-m", "cli", "webhook", *options):
        wait_for("the webhook", lambda: accepts("127.0.0.1", made.port))
        yield made


# Argo CD renders the chart without the cluster, and applies it in the first way or, forced, in the second.
TOOLS = {
    "kubectl": partial(Install.kubectl, options=[]),
    "kubectl-server-side": partial(Install.kubectl, options=["--server-side"]),
    "as-flux-does": partial(
        Install.kubectl, options=["--server-side", "--force-conflicts", "--field-manager=kustomize-controller"]
    ),
    "helm-3": partial(Install.helm, major=3),
    "helm-4": partial(Install.helm, major=4),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_an_upgrade_from_the_first_release_opens_no_gap_and_a_sync_changes_nothing(install, tool):
    sync = partial(TOOLS[tool], install)
    install.remove_webhooks()
    install.plane.kubectl("delete", "clusterrole", "devwarden-controller")
    sync("0.1")
    wait_for("the role of 0.1", install.controller_may_patch)
    install.reconcile()
    install.add_the_selector_of_aks()
    wait_for_value("a pod with an alias", lambda: admission(install, ALIAS), "rewritten")

    with constantly(lambda: admission(install, ALIAS)) as outcomes:
        sync("present")
        install.add_the_selector_of_aks()
        # It outlives the upgrade by some seconds, and would take such pods from the one entry that is in force.
        assert not install.controller_may_patch()
        assert admission(install, ALIAS) == "rewritten"
        install.reconcile()
        before = install.specified()
        sync("present")
        assert install.specified() == before
        assert not install.reconcile()
    assert outcomes.keys() == {"rewritten"}
    assert all(entry["rules"] for kind in KINDS for entry in install.get(kind.name, webhooks.NAME)["webhooks"])


def test_until_the_controller_has_run_no_pod_is_refused_and_only_those_with_some_device_are_sent(install):
    def failed_calls():
        metrics = install.api.request("GET", "/metrics").decode()
        return sum(map(int, re.findall(r"^apiserver_admission_webhook_fail_open_count.* (\d+)$", metrics, re.M)))

    def is_sent(manifest):
        before = failed_calls()
        install.create(manifest, dry_run=True)
        return failed_calls() > before

    install.remove_webhooks()
    install.create(
        *(each for each in yaml.safe_load_all((TREE / "base/webhook.yaml").read_text()) if "webhooks" in each)
    )
    wait_for("the entries to be in force", lambda: is_sent(workloads.pod("theirs", {"example.com/widget": 1})))
    own = workloads.pod("own", {ALIAS: 1})
    own["metadata"]["namespace"] = NAMESPACE
    assert not any(map(is_sent, [workloads.pod("plain", {"cpu": 1}), workloads.deployment("plain", {}), own]))


def test_the_parts_may_have_their_priority_where_that_needs_a_quota(install, tmp_path):
    """The API server is configured as GKE's is."""
    classes = ["system-node-critical", "system-cluster-critical"]
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": classes}
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    limit = version | {"kind": "ResourceQuotaConfiguration"}
    limit["limitedResources"] = [{"resource": "pods", "matchScopes": [scope]}]
    config = version | {
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ResourceQuota", "configuration": limit}],
    }
    (tmp_path / "admission.json").write_text(json.dumps(config))
    install.plane.start("kube-apiserver", [f"--admission-control-config-file={tmp_path}/admission.json"])

    with pytest.raises(ApiError, match="insufficient quota"):
        install.create(workloads.pod("theirs", {}, priorityClassName=classes[0]), dry_run=True)
    parts = [each for kind in ("DaemonSet", "Deployment") for each in install.items(kind, namespace=NAMESPACE)]
    pods = [{"apiVersion": "v1", "kind": "Pod", "spec": part["spec"]["template"]["spec"]} for part in parts]
    admitted = [install.create(pod | {"metadata": {"name": "a", "namespace": NAMESPACE}}, dry_run=True) for pod in pods]
    assert {pod["spec"]["priorityClassName"] for pod in admitted} == set(classes)
