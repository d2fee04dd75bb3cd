"""The commands on DRA pools, against a real API server, claim controller and scheduler.

There are no kubelets and no agents: the tests write the nodes, the reports and the slices.
"""

import json
from itertools import count

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from cli.main import main
from core.dra import names
from core.dra.attributes import attributes_of, slice_device
from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, write_requests
from core.kube.resource_api import API_VERSION, DEVICE_CLASSES, RESOURCE_SLICES
from core.names import DRA_DRIVER, NAMESPACE
from lab.testing import workloads
from lab.testing.client import Client
from lab.waiting import wait_for
from tests import builders
from tests.integration.dra_install import WITHOUT_DRA
from tests.snapshots import GPU, device, offering

NODES = ("node-a", "node-b")
CARDS = {"small": 8, "large": 24}
SPEC = {"api": "DRA", "groups": [{"gpu": [{"driver": "amdgpu"}]}]}
CLASS, OTHER = names.class_name("gpu"), "fpga.example.com"
LARGE = 'device.capacity["devwarden.io"].memory.compareTo(quantity("16Gi")) >= 0'
USERS = count()


def manifest(kind, name, version=API_VERSION, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def selected_by(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def claim_template(name, device_class, *selectors):
    request = {"name": "one", "exactly": {"deviceClassName": device_class, "selectors": selected_by(*selectors)}}
    return manifest("ResourceClaimTemplate", name, spec={"spec": {"devices": {"requests": [request]}}})


class Cluster(Client):
    def apply(self, *manifests):
        self.plane.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(manifests))

    def add_node(self, name):
        room = {"cpu": "8", "memory": "16Gi", "pods": "110"}
        status = {"allocatable": room, "conditions": builders.READY, "nodeInfo": {"bootID": builders.BOOT_ID}}
        self.create(manifest("Node", name, "v1", status=status), manifest("NodeDevices", name, "devwarden.io/v1alpha1"))
        self.patch("Node", name, {"spec": {"taints": None}})
        agent = workloads.pod(f"agent-{name}", {}, nodeName=name)
        labels = {"app.kubernetes.io/name": "devwarden", "app.kubernetes.io/component": "plugin"}
        agent["metadata"] |= {"namespace": NAMESPACE, "labels": labels}
        self.create(agent)
        self.patch("Pod", f"agent-{name}/status", {"status": {"conditions": builders.READY}}, NAMESPACE)

    def publish(self, node, driver, pool, devices):
        spec = {"driver": driver, "nodeName": node, "devices": devices}
        spec["pool"] = {"name": pool, "generation": 1, "resourceSliceCount": 1}
        self.apply(manifest("ResourceSlice", f"{node}-{driver}", spec=spec))

    def serve(self, node, quarantined=(), **fields):
        """As the node's agent would."""
        health = {card: "Quarantined" if card in quarantined else "Healthy" for card in CARDS}
        cards = [device(card, health=health[card], reason="fan" * (card in quarantined)) for card in CARDS]
        report = offering(*cards, api="DRA", **fields)
        self.patch("NodeDevices", f"{node}/status", {"status": {"bootId": builders.BOOT_ID, "resources": [report]}})
        attributes = attributes_of(builders.pool("gpu", **SPEC).spec)
        devices = [
            slice_device(card, attributes, {"pool": "gpu", "id": card, "memory": str(size << 30)})
            for card, size in CARDS.items()
            if card not in quarantined and report["serving"]
        ]
        self.publish(node, DRA_DRIVER, names.slice_pool(node, GPU), msgspec.to_builtins(devices))

    def ask(self, name, *selectors, device_class=CLASS, template=True, **spec):
        if template:
            self.create(claim_template(name, device_class, *selectors))
        self.create(
            workloads.pod(name, {}, resourceClaims=[{"name": "one", "resourceClaimTemplateName": name}], **spec)
        )

    def ask_as_rewritten(self, name):
        """As the webhook and the controller would leave it."""
        request = ClaimRequest("gpu", GPU, 1)
        self.create(claim_template(request.template_name, CLASS))
        pod = workloads.pod(
            name, {}, resourceClaims=[{"name": "one", "resourceClaimTemplateName": request.template_name}]
        )
        pod["metadata"]["annotations"] = {REQUESTS_ANNOTATION: write_requests([request])}
        self.create(pod)

    def verdict(self, name):
        """The node that the scheduler has given the pod, or nothing once it has refused."""

        def judged():
            pod = self.get("Pod", name)
            said = [each for each in pod["status"].get("conditions", ()) if each["type"] == "PodScheduled"]
            return (
                said
                and (
                    pod["spec"].get("nodeName")
                    or "claims" in said[0].get("message", "")
                    or said[0].get("reason") == "SchedulerError"
                )
                and pod
            )

        return wait_for(f"the scheduler's verdict on {name}", judged)["spec"].get("nodeName")

    def run(self, *args, kubeconfig=None):
        flag = f"--kubeconfig={kubeconfig or self.plane.kubeconfig}"
        return CliRunner().invoke(main, [*args, flag], catch_exceptions=False)

    def data(self, *args, **options):
        return json.loads(self.run(*args, "-ojson", **options).stdout)

    def doctor(self, check):
        found = [each for each in self.data("doctor")["checks"] if each["check"] in (check, "cluster")]
        return [f"{each['status']}: {each['message']} -> {each['advice']}" for each in found]

    def user(self, folder, *resources):
        """The kubeconfig of someone who may read only these."""
        name, kubectl = f"user-{next(USERS)}", self.plane.kubectl
        kubectl("create", "clusterrole", name, "--verb=get,list", f"--resource={','.join(resources)}")
        kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount=default:{name}")
        kubectl("create", "serviceaccount", name)
        config = yaml.safe_load(self.plane.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": kubectl("create", "token", name).stdout.strip()}
        (file := folder / name).write_text(yaml.safe_dump(config))
        wait_for(f"{name}'s rights", lambda: self.run("devices", kubeconfig=file).exit_code == 0)
        return file


@pytest.fixture(scope="module")
def installed(own_plane):
    if own_plane.kubectl("get", "--raw", f"/apis/{API_VERSION}", check=False).returncode:
        pytest.skip(f"this Kubernetes has no {API_VERSION}")
    # The nodes send no heartbeats.
    own_plane.start("kube-controller-manager", ["--controllers=*,-nodelifecycle"])
    cluster = Cluster(own_plane)
    own_plane.kubectl("apply", "--filename=manifests/base/crds.yaml", "--filename=manifests/base/namespace.yaml")
    own_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    account = ("get", "serviceaccount", "default", f"--namespace={NAMESPACE}", "--ignore-not-found")
    wait_for("the namespace to take pods", lambda: own_plane.kubectl(*account).stdout)
    for node in NODES:
        cluster.add_node(node)
    cluster.publish(
        "node-a", OTHER, "node-a", [{"name": f"fpga-{n}", "attributes": {"gen": {"int": n}}} for n in (1, 2)]
    )
    cluster.apply(manifest("DeviceClass", OTHER, spec={"selectors": selected_by(f"device.driver == '{OTHER}'")}))
    return cluster


@pytest.fixture
def cluster(installed):
    ours = manifest("DeviceClass", CLASS, spec={"selectors": selected_by(names.class_selector("gpu"))})
    installed.apply(workloads.pool("gpu", **SPEC), ours)
    for node in NODES:
        installed.serve(node)
    yield installed
    installed.delete("Pod", gracePeriodSeconds=0)
    installed.plane.kubectl("delete", "resourcequotas,resourceclaimtemplates,resourceclaims", "--all", "--timeout=60s")


def problems(explanation):
    return {each["node"]: [finding["problem"] for finding in each["findings"]] for each in explanation["nodes"]}


def test_why_names_the_selector_what_it_excluded_and_who_has_the_rest(cluster):
    holders = {}
    for name in ("first", "second"):
        cluster.ask(name, LARGE)
        holders[cluster.verdict(name)] = name
    cluster.ask("third", LARGE)
    assert not cluster.verdict("third")
    found = cluster.data("why", "third")
    assert found["summary"] == f"waits for 1 {GPU}, which no node can give it now"
    assert problems(found) == {
        node: [f"the selector `{LARGE}` excludes 1 device: small", f"1 of 1 matching {GPU} in use, by default/{name}"]
        for node, name in holders.items()
    }
    assert cluster.data("free", "gpu")["pools"][0]["waiting"] == 1


def test_why_tells_of_a_matching_device_that_is_quarantined(cluster):
    for node in NODES:
        cluster.serve(node, quarantined=["large"])
    cluster.ask("app", LARGE)
    assert not cluster.verdict("app")
    assert "`devwarden release large --node node-b` puts it back" in cluster.run("why", "app").stdout
    assert cluster.run("quarantine", "small", "--node=node-a", "--reason=fan").exit_code == 0
    assert list(cluster.get("NodeDevices", "node-a")["spec"]["quarantine"]) == ["small"]
    assert cluster.run("release", "small").exit_code == 0


@pytest.mark.parametrize(
    "selectors",
    [
        (),
        (LARGE,),
        (LARGE.replace("16Gi", "25Gi"),),
        (LARGE, 'device.attributes["devwarden.io"].id == "small"'),
        ('device.attributes["devwarden.io"].id.startsWith("sm") && device.attributes["devwarden.io"].numaNode < 0',),
    ],
)
def test_why_agrees_with_the_scheduler(cluster, selectors):
    cluster.ask("app", *selectors, schedulingGates=[{"name": "example.com/test"}])
    wait_for("the claim", lambda: cluster.get("Pod", "app")["status"].get("resourceClaimStatuses"))
    fitting = [each["node"] for each in cluster.data("why", "app")["nodes"] if each["fits"]]
    cluster.patch("Pod", "app", {"spec": {"schedulingGates": None}})
    assert cluster.verdict("app") in (fitting or [None])


def test_a_selector_that_fails_on_a_device_is_said_to_stop_the_pod(cluster):
    cluster.ask("app", 'device.attributes["devwarden.io"].modle == "x"')
    assert not cluster.verdict("app")
    [finding] = cluster.data("why", "app")["findings"]
    assert "fails on small of node-a" in finding["problem"]
    assert "modle" in finding["problem"].partition("fails on")[2]


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"template": False}, "the ResourceClaimTemplate app does not exist"),
        ({"device_class": "gpus.devwarden.io"}, f"did you mean {CLASS}?"),
        ({"nodeName": "node-a"}, "a pod with a nodeName skips the scheduler"),
    ],
)
def test_a_mistake_in_a_claim_is_named(cluster, asked, said):
    cluster.ask("app", **asked)
    wait_for(said, lambda: said in cluster.run("why", "app").stdout)


def test_a_quota_on_the_resource_is_warned_of_until_one_on_the_class_holds(cluster):
    key = f"{CLASS}.deviceclass.resource.k8s.io/devices"
    cluster.apply(manifest("ResourceQuota", "team", "v1", spec={"hard": {f"requests.{GPU}": "0"}}))
    [warning] = cluster.doctor("quotas")
    assert warning.startswith(f"warn: the quota default/team on requests.{GPU} does not see")
    assert f'add `{key}: "0"`' in warning

    cluster.apply(manifest("ResourceQuota", "team", "v1", spec={"hard": {f"requests.{GPU}": "0", key: "0"}}))
    status = ("get", "resourcequota", "team", "--output=jsonpath={.status.used}")
    wait_for("the quota to be in force", lambda: key in cluster.plane.kubectl(*status).stdout)
    assert cluster.doctor("quotas") == []
    cluster.ask("app")
    wait_for("the claim's refusal", lambda: cluster.events(cluster.get("Pod", "app"), "FailedResourceClaimCreation"))
    assert f"the quota team allows 0 of {key}" in cluster.run("why", "app").stdout


def test_another_drivers_devices_and_holders_are_in_the_inventory(cluster):
    second = f'device.attributes["{OTHER}"].gen == 2'
    cluster.ask("holder", second, device_class=OTHER)
    assert cluster.verdict("holder") == "node-a"
    rows = cluster.data("devices", OTHER)["devices"]
    assert [(row["id"], row["attributes"], [each["pod"] for each in row["holders"]]) for row in rows] == [
        ("fpga-1", {"gen": "1"}, []),
        ("fpga-2", {"gen": "2"}, ["holder"]),
    ]
    assert [cluster.run("free", OTHER, f"--need={need}").exit_code for need in (1, 2)] == [0, 1]
    assert cluster.data("why", "holder")["summary"] == "is on node-a, and holds 1 device: fpga-2"
    assert f"belongs to the DRA driver {OTHER}" in cluster.run("quarantine", "fpga-1", "--reason=x").stderr

    cluster.ask("waiter", second, device_class=OTHER)
    assert not cluster.verdict("waiter")
    assert problems(cluster.data("why", "waiter")) == {
        "node-a": [
            f"the selector `{second}` excludes 1 device: fpga-1",
            f"1 of 1 matching {OTHER} in use, by default/holder",
        ],
        "node-b": [f"the node has no device of the class {OTHER}"],
    }


def test_a_rewritten_pod_counts_as_used_before_any_agent_has_seen_it(cluster):
    cluster.ask_as_rewritten("app")
    assert cluster.verdict("app")
    [pool] = cluster.data("free", "gpu")["pools"]
    assert (pool["api"], pool["total"], pool["used"], pool["free"]) == ("DRA", 4, 1, 3)


def test_a_user_who_may_not_read_slices_still_gets_answers_and_is_told_their_limit(cluster, tmp_path):
    kubeconfig = cluster.user(tmp_path, "devicepools", "nodedevices", "nodes", "pods", "resourceclaimtemplates")
    cluster.ask("app", LARGE.replace("16Gi", "25Gi"))
    assert not cluster.verdict("app")
    listed = cluster.run("devices", kubeconfig=kubeconfig)
    assert ("large" in listed.stdout, "fpga" in listed.stdout) == (True, False)
    assert "other DRA drivers' devices are left out" in listed.stderr
    assert cluster.data("free", "gpu", kubeconfig=kubeconfig)["pools"][0]["free"] == 4
    assert "its selectors cannot be checked" in cluster.data("why", "app", kubeconfig=kubeconfig)["summary"]


def test_doctor_says_what_a_dra_pool_lacks(cluster):
    assert cluster.doctor("dra") == [f"ok: gpu: the class {CLASS}, with slices on 2 nodes -> "]
    cluster.serve("node-a", serving=False, reason="the runtime has CDI turned off")
    cluster.api.delete(RESOURCE_SLICES, f"node-b-{DRA_DRIVER}")
    cluster.api.delete(DEVICE_CLASSES, CLASS)
    assert f"fail: node-a: {GPU} is not being served: the runtime has CDI turned off -> " in cluster.doctor("pools")
    no_class, no_slice = cluster.doctor("dra")
    assert no_class.startswith(f"fail: gpu has no DeviceClass {CLASS}")
    assert no_slice.startswith("fail: node-b: no complete ResourceSlice")


def test_the_commands_work_where_the_api_server_has_no_dra(cluster):
    try:
        cluster.plane.start("kube-apiserver", WITHOUT_DRA)
        listed = cluster.run("devices")
        assert ("large" in listed.stdout, "DRA" in listed.stderr) == (True, False)
        assert cluster.run("free").exit_code == cluster.run("uninstall", "--dry-run").exit_code == 0
        [failure] = cluster.doctor("dra")
        assert failure.startswith(f"fail: gpu uses DRA, and the API server does not serve {API_VERSION} -> upgrade")
    finally:
        cluster.plane.start("kube-apiserver")


def test_uninstall_ends_our_holders_first_and_removes_only_what_is_ours(cluster):
    """Last, since it removes the installation. With no kubelet, a pod ends only when the test says so."""

    def left():
        kinds = "deviceclasses,resourceclaimtemplates,resourceslices"
        return {name.partition("/")[2] for name in cluster.plane.kubectl("get", kinds, "-oname").stdout.split()}

    cluster.apply(manifest("DeviceClass", "own.devwarden.io", spec={"selectors": selected_by(LARGE)}))
    cluster.ask_as_rewritten("rewritten")
    cluster.ask("written")
    cluster.ask("foreign", device_class=OTHER)
    assert all(map(cluster.verdict, ("rewritten", "written", "foreign")))
    listed = cluster.run("uninstall", "--dry-run").stdout
    assert [f"driver: default/{name}." in listed for name in ("rewritten", "written", "foreign")] == [True, True, False]

    stopped = cluster.run("uninstall", "--yes", "--for-helm", "--timeout=0")
    assert "the pods default/rewritten, default/written have not ended" in stopped.stderr
    ending = [pod["metadata"]["name"] for pod in cluster.items("Pod") if "deletionTimestamp" in pod["metadata"]]
    assert ending == ["rewritten", "written"]
    assert f"node-a-{DRA_DRIVER}" in left()

    for name in ending:
        cluster.delete("Pod", name, gracePeriodSeconds=0)
    assert cluster.run("uninstall", "--yes", "--for-helm", "--timeout=0").exit_code == 0
    assert left() == {"own.devwarden.io", OTHER, f"node-a-{OTHER}", "written", "foreign"}
