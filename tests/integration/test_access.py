"""`namespaceSelector` on a real API server. The controller and the webhook run with their shipped rights."""

import json

import pytest

from core.kube.errors import ApiError
from core.kube.resource_api import API_VERSION
from lab.testing import workloads
from lab.waiting import wait_for, wait_for_value
from tests import access
from tests.integration.dra_install import GPUS, installed

TEAM_A = {"matchLabels": {"team": "a"}}
POLICY = "validatingadmissionpolicy/devwarden-access"


@pytest.fixture(scope="module")
def install(own_plane, tmp_path_factory):
    with installed(own_plane, tmp_path_factory.mktemp("tls")) as made:
        for name, labels in {"team-a": {"team": "a"}, "team-b": {"team": "b"}}.items():
            made.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        made.add_pool("plain", api="DevicePlugin", aliases=["example.com/old"])
        made.add_pool("claimed")
        made.add_pool("open", api="DevicePlugin")
        for name in ("plain", "claimed"):
            restrict(made, name, TEAM_A)
        yield made


def refusal(install, manifest, namespace):
    try:
        install.create(manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def restrict(install, name, selector, outside="team-b", inside="team-a"):
    install.patch("DevicePool", name, [{"op": "add", "path": "/spec/namespaceSelector", "value": selector}])
    probe = workloads.pod("probe", {f"devwarden.io/{name}": 1})
    wait_for("the policy", lambda: refusal(install, probe, outside) and not refusal(install, probe, inside), 30)


@pytest.mark.parametrize("way", access.WAYS)
def test_each_way_to_a_pool_is_open_to_its_namespaces_alone(install, way):
    pool, manifest = access.WAYS[way]("plain", "example.com/old", "claimed")
    assert refusal(install, manifest, "team-a") == ""
    assert f"the pool {pool} (devwarden.io/{pool}) is not open to the namespace team-b" in refusal(
        install, manifest, "team-b"
    )


def test_what_asks_for_no_restricted_pool_is_admitted(install):
    for limits in ({}, {"devwarden.io/open": 1}, {"example.org/other": 1}, {"devwarden.io/plain": 0}):
        for make in (workloads.pod, workloads.deployment, workloads.stateful_set, access.cron_job):
            assert refusal(install, make("app", limits), "team-b") == ""
    assert refusal(install, access.claim({"exactly": {"deviceClassName": "other.example.org"}}), "team-b") == ""
    assert refusal(install, access.claim({}) | {"spec": {"devices": {}}}, "team-b") == ""
    [condition] = [
        each for each in install.get("DevicePool", "plain")["status"]["conditions"] if each["type"] == "Restricted"
    ]
    assert condition["status"] == "True"


def test_a_class_of_the_administrators_gives_no_device_of_the_pool_either(install):
    claim = access.claim({"exactly": {"deviceClassName": "anything"}})
    install.create(claim | {"metadata": {"name": "wide", "namespace": "team-b"}})
    result = {"request": "one", "driver": "devwarden.io", "pool": "node-a/devwarden.io/claimed", "device": "card"}
    status = {"status": {"allocation": {"devices": {"results": [result]}}}}
    with pytest.raises(ApiError, match=r"the pool claimed .* is not open"):
        install.patch("ResourceClaim", "wide/status", status, "team-b")
    assert (
        json.loads(install.api.request("GET", f"/apis/{API_VERSION}/namespaces/team-b/resourceclaims/wide"))["status"]
        == {}
    )


@pytest.mark.extended
@pytest.mark.parametrize(
    ("requirement", "outside", "inside"),
    [
        ({"key": "team", "operator": "In", "values": ["b", "c"]}, "default", "team-b"),
        ({"key": "team", "operator": "NotIn", "values": ["b"]}, "team-b", "default"),
        ({"key": "team", "operator": "Exists"}, "default", "team-a"),
        ({"key": "team", "operator": "DoesNotExist"}, "team-a", "default"),
    ],
)
def test_every_operator_means_what_it_does_in_a_selector(install, requirement, outside, inside):
    name = requirement["operator"].lower()
    install.add_pool(name, api="DevicePlugin")
    restrict(install, name, {"matchExpressions": [requirement]}, outside, inside)
    install.delete("DevicePool", name)
    wait_for(
        "the pool to leave the policy",
        lambda: f"pool {name} " not in install.plane.kubectl("get", POLICY, "-oyaml").stdout,
    )


def test_narrowing_lists_the_holders_outside_and_their_workloads_can_still_be_changed(install):
    resource = install.add_pool("narrowed", GPUS, api="DevicePlugin")
    app = workloads.deployment("app", {resource: 1}, replicas=0)
    install.create(app | {"metadata": {"name": "app", "namespace": "team-b"}})
    install.add_node("node-a")
    holders = [{"namespace": namespace, "name": "app-1", "container": "main"} for namespace in ("team-a", "team-b")]
    report = {"resource": resource, "used": 2, "devices": [{"id": "card", "health": "Healthy", "holders": holders}]}
    install.patch("NodeDevices", "node-a/status", {"status": {"resources": [report]}})
    restrict(install, "narrowed", TEAM_A)
    wait_for_value(
        "the list", lambda: install.get("DevicePool", "narrowed")["status"].get("outsideHolders"), ["team-b/app-1"]
    )

    install.patch("Deployment", "app", {"spec": {"minReadySeconds": 1}}, "team-b")
    more = [{"op": "add", "path": "/spec/template/spec/containers/0/resources/limits/devwarden.io~1plain", "value": 1}]
    with pytest.raises(ApiError, match="the pool plain"):
        install.patch("Deployment", "app", more, "team-b")


def test_a_claim_that_is_now_outside_takes_no_new_pod_and_lets_its_pods_go(install):
    def reserve(*pods):
        # The cluster would drop the entry of a pod that does not exist.
        reserved = [{"apiGroup": "example.com", "resource": "tasks", "name": pod, "uid": pod} for pod in pods]
        result = {"request": "one", "driver": "devwarden.io", "pool": f"node-a/{resource}", "device": "card"}
        status = {"allocation": {"devices": {"results": [result]}}, "reservedFor": reserved}
        install.patch("ResourceClaim", "kept/status", {"status": status}, "team-b")

    resource = install.add_pool("shrunk")
    claim = access.claim({"exactly": {"deviceClassName": "anything"}})
    install.create(claim | {"metadata": {"name": "kept", "namespace": "team-b"}})
    reserve("first", "second")
    restrict(install, "shrunk", TEAM_A)
    with pytest.raises(ApiError, match="the pool shrunk"):
        reserve("first", "second", "third")
    reserve("first")


def test_the_policy_comes_back_when_it_is_deleted_and_goes_with_the_last_selector(install):
    def exists():
        return install.plane.kubectl("get", POLICY, check=False).returncode == 0

    install.plane.kubectl("delete", "--wait=false", POLICY)
    wait_for("the policy", exists)
    for pool in install.items("DevicePool"):
        install.patch("DevicePool", pool["metadata"]["name"], {"spec": {"namespaceSelector": None}})
    wait_for_value("the policy", exists, False)
