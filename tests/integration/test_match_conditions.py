"""The shipped webhook configurations, their two reconcilers and the webhook, against a real API server."""

import base64
import json
import re
import ssl
import threading
from http.client import HTTPSConnection

import pytest
import yaml

from controller.admission import webhooks
from controller.cluster import Cluster, Settings
from controller.reconcilers import aliased_pods, match_conditions
from core.apis.devicepool import DEVICE_POOLS
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.pods import PODS
from lab.paths import CHECKOUT
from lab.simulation.local_control_plane import free_ports
from lab.testing.client import Client
from lab.testing.workloads import pod
from lab.waiting import wait_for, wait_for_value
from manifests import TREE
from tests.serving import accepts, python, write_certificate

BASE = TREE / "base"
ZIGBEE, ALIAS = "devwarden.io/zigbee", "squat.ai/zigbee"


def container(name="main", **resources):
    return {"name": name, "image": "busybox", "resources": resources}


def workload(kind, name, resource, **spec):
    pod = {"containers": [container(limits={resource: 1})], "restartPolicy": "Never" if kind == "Job" else "Always"}
    spec["template"] = {"metadata": {"labels": {"app": name}}, "spec": pod}
    if kind != "Job":
        spec["selector"] = {"matchLabels": {"app": name}}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return json.dumps({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})


class Install:
    def __init__(self, plane, port, certificate):
        self.plane, self.port, self.certificate = plane, port, certificate
        self.api = Api.connect(str(plane.kubeconfig))
        self.cluster = Cluster(self.api, Settings())

    def apply_configurations(self):
        documents = [each for each in yaml.safe_load_all((BASE / "webhook.yaml").read_text()) if "webhooks" in each]
        for entry in (entry for document in documents for entry in document["webhooks"]):
            url = f"https://127.0.0.1:{self.port}{entry['clientConfig']['service']['path']}"
            entry["clientConfig"] = {"url": url, "caBundle": base64.b64encode(self.certificate.encode()).decode()}
        self.plane.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(documents))

    def add_pool(self, name, alias):
        spec = {"aliases": [alias], "groups": [{"paths": [{"path": "/dev/ttyACM*"}]}]}
        self.api.create(DEVICE_POOLS, {"metadata": {"name": name}, "spec": spec})

    def admit(self, **spec):
        return self.api.create(
            PODS, {"metadata": {"name": "probe", "namespace": "default"}, "spec": spec}, dry_run=True
        )

    def rewrites(self):
        return ZIGBEE in self.admit(containers=[container(limits={ALIAS: 1})]).spec.demand

    def get(self, path):
        connection = HTTPSConnection(
            "127.0.0.1", self.port, context=ssl.create_default_context(cadata=self.certificate)
        )
        connection.request("GET", path)
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    def calls(self):
        """By entry, as the API server counts them."""
        lines = re.findall(
            r'^apiserver_admission_webhook_request_total\{.*name="(\w+)\.devwarden\.io".*\} (\d+)$',
            self.api.request("GET", "/metrics").decode(),
            re.MULTILINE,
        )
        return {entry: sum(int(n) for name, n in lines if name == entry) for entry in ("required", "optional")}


@pytest.fixture(scope="module")
def install(shared_plane, tmp_path_factory):
    folder, port, stopped = tmp_path_factory.mktemp("tls"), free_ports(1)[0], threading.Event()
    made = Install(shared_plane, port, write_certificate(folder))
    shared_plane.kubectl("apply", "--server-side", "-f", BASE / "crds.yaml")
    shared_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    options = [f"--listen=127.0.0.1:{port}", f"--tls-dir={folder}", f"--kubeconfig={shared_plane.kubeconfig}"]
    with python("-m", "cli", "webhook", *options):
        wait_for("the webhook", lambda: accepts("127.0.0.1", port) and made.get("/ready")[0] == 200, 30)
        for reconciler in (match_conditions, aliased_pods):
            reconciler.register(made.cluster)
        made.cluster.caches.start(made.api)
        for queue in made.cluster.queues:
            queue.start(may_act=lambda: made.cluster.caches.fresh and not stopped.is_set())
        earlier = made.calls()["required"]
        made.apply_configurations()
        made.add_pool("zigbee", ALIAS)
        # The optional entry rewrites it too, until the controller has written.
        wait_for("the required entry", lambda: made.rewrites() and made.calls()["required"] > earlier, 30)
        yield made
        stopped.set()
        made.cluster.caches.stop()


@pytest.mark.parametrize(
    ("spec", "entry"),
    [
        ({"containers": [{"name": "main", "image": "busybox"}]}, None),
        ({"containers": [container(requests={"cpu": 1})], "initContainers": [container("init")]}, None),
        ({"containers": [container(limits={"example.com/widget": 1, "hugepages-2Mi": "2Mi", "cpu": 1})]}, None),
        ({"containers": [container(f"c{n}", limits={"example.com/widget": 1, "cpu": 1}) for n in range(500)]}, None),
        ({"containers": [container(limits={ALIAS: 1})]}, "required"),
        ({"containers": [container(requests={ZIGBEE: 1})]}, "required"),
        (
            {"containers": [container(limits={ZIGBEE: 1})], "initContainers": [container("i", limits={ALIAS: 1})]},
            "required",
        ),
        ({"containers": [container(limits={ZIGBEE: 1})]}, "optional"),
        ({"containers": [container()], "initContainers": [container("init", limits={ZIGBEE: 1})]}, "optional"),
        ({"containers": [container(limits={"devic.es/Zigbee": 1})]}, "optional"),
    ],
)
def test_a_pod_is_sent_to_the_one_entry_that_it_needs(install, spec, entry):
    before = install.calls()
    assert ALIAS not in install.admit(**spec).spec.demand
    assert {name for name, count in install.calls().items() if count > before[name]} == {entry} - {None}


def test_no_expression_ever_failed_to_evaluate(install):
    with pytest.raises(ApiError, match=r"spec\.containers: Required"):
        install.admit()
    install.plane.kubectl("create", "--dry-run=server", "deployment", "plain", "--image=busybox")
    metrics = install.api.request("GET", "/metrics").decode()
    assert "apiserver_admission_match_condition_exclusions_total{" in metrics
    assert "apiserver_admission_match_condition_evaluation_errors_total{" not in metrics


@pytest.mark.parametrize("resource", [ALIAS, ZIGBEE])
def test_a_fractional_amount_is_refused_with_the_fix(install, resource):
    with pytest.raises(ApiError, match=f"container main asks for 500m of {resource}: write a whole number") as refused:
        install.admit(containers=[container(limits={resource: 0.5})])
    assert 'devwarden.io" denied' in str(refused.value)


def test_a_pod_with_resource_claims_stays_with_the_default_scheduler(install):
    def scheduler(**spec):
        return Client(install.plane).create(pod("app", {ZIGBEE: 1}, **spec), dry_run=True)["spec"]["schedulerName"]

    assert scheduler() == "devwarden"
    claims = [{"name": "gpu", "resourceClaimName": "gpu"}]
    assert scheduler(resourceClaims=claims) == "default-scheduler"
    assert scheduler(resourceClaims=claims, schedulerName="devwarden") == "default-scheduler"


def test_the_example_and_the_manuals_manifests_for_power_are_admitted(install):
    page = (CHECKOUT / "docs/power.md").read_text()
    for manifests in (*re.findall("```yaml\n(.*?)```", page, re.DOTALL), (TREE / "examples/power.yaml").read_text()):
        install.plane.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", stdin=manifests)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_kubectl_prints_the_likely_name_for_a_workload(install, kind):
    manifest = workload(kind, "near", "devic.es/zigbee")
    result = install.plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=manifest)
    assert f"Warning: no device pool has devic.es/zigbee: did you mean {ZIGBEE}?" in result.stderr


def test_pods_made_before_their_pool_are_recreated_and_cost_a_job_no_failure(install):
    for kind, spec in (("Deployment", {}), ("Job", {"backoffLimit": 0})):
        install.plane.kubectl("create", "-f", "-", stdin=workload(kind, kind.lower(), "squat.ai/late", **spec))

    def demands():
        return [set(pod.spec.demand) for pod in install.api.list(PODS, namespace="default")]

    wait_for_value("what the pods ask for", demands, [{"squat.ai/late"}] * 2)
    install.add_pool("late", "squat.ai/late")
    wait_for_value("what the pods ask for", demands, [{"devwarden.io/late"}] * 2)
    status = json.loads(install.plane.kubectl("get", "job", "job", "-o", "json").stdout)["status"]
    assert (status.get("failed", 0), status.get("conditions", [])) == (0, [])


@pytest.mark.parametrize("recreate", [False, True])
def test_the_conditions_come_back_after_the_manifests_are_applied_again(install, recreate):
    if recreate:
        for kind in (webhooks.MUTATING, webhooks.VALIDATING):
            install.api.delete(kind, webhooks.NAME)
    install.apply_configurations()
    for kind in (webhooks.MUTATING, webhooks.VALIDATING):
        wait_for(
            "the conditions",
            lambda k=kind: (
                not match_conditions.correction(install.api.get(k, webhooks.NAME), install.cluster.catalog.current)
            ),
            timeout=30,
        )
    wait_for("the alias to be rewritten", install.rewrites, 30)
