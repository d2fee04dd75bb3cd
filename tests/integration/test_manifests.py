"""The shipped manifests against a real API server that has no nodes, and against kustomize."""

import json
import re
import sys

import pytest
import yaml

from certs.bundle import MUTATING, VALIDATING
from core.apis.devicepool import DEVICE_POOLS
from core.apis.nodedevices import NODE_DEVICES
from core.kube.client import Api
from core.kube.errors import ApiError
from lab.waiting import wait_for
from manifests import TREE, component_names
from manifests.render import assemble

GROUPS = [{"paths": [{"path": "/dev/null"}]}]


@pytest.fixture(scope="module")
def plane(own_plane):
    assert own_plane.kubectl("apply", "-f", "-", stdin=rendered(own_plane)).stderr == ""
    own_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return own_plane


@pytest.fixture
def api(plane):
    return Api.connect(str(plane.kubeconfig))


def devwarden(plane, *args, check=True):
    return plane.run(sys.executable, "-m", "cli", *args, check=check)


def rendered(plane, *args):
    return devwarden(plane, "manifests", "--image=devwarden", *args).stdout


def by_identity(text):
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.load_all(text, yaml.CSafeLoader)}


def test_the_scheduler_has_the_version_of_the_cluster(plane):
    deployment = plane.kubectl("get", "-n", "devwarden-system", "deployment/devwarden-scheduler", "-o", "yaml").stdout
    assert f"image: registry.k8s.io/kube-scheduler:v{plane.kube_version}\n" in deployment


@pytest.mark.parametrize("component", [None, *component_names()])
def test_the_command_prints_what_kustomize_builds(plane, component):
    folder = TREE / (f"overlays/{component}" if component else "base")
    ours = rendered(plane, "--kube-version=1.34.3", *(["--with", component] if component else []))
    assert by_identity(ours) == by_identity(plane.kubectl("kustomize", folder).stdout)


def test_the_api_server_accepts_every_component_and_example(plane):
    served = plane.kubectl("api-versions").stdout.split()
    objects = [item for item in assemble(component_names()) if item["apiVersion"] in served]
    plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(objects))
    plane.kubectl("apply", "--dry-run=server", "-f", TREE / "examples")


def test_all_but_the_plugin_meet_the_restricted_level(plane):
    plane.kubectl("create", "namespace", "strict")
    plane.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
    plane.kubectl("create", "-n", "strict", "serviceaccount", "part")
    refused = {}
    for item in (*assemble(), *assemble(["own-scheduler"])):
        if item["kind"] in ("Deployment", "DaemonSet"):
            spec = item["spec"]["template"]["spec"] | {"serviceAccountName": "part"}
            pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "part"}, "spec": spec})
            result = plane.kubectl("create", "-n", "strict", "--dry-run=server", "-f", "-", stdin=pod, check=False)
            if result.returncode:
                refused[item["metadata"]["name"]] = result.stderr
    assert refused.keys() == {"devwarden-plugin"}
    assert "hostPath" in refused["devwarden-plugin"]


def test_applying_again_keeps_the_bundle(plane, api):
    for kind in (MUTATING, VALIDATING):
        api.patch(kind, "devwarden", api.get(kind, "devwarden").patch_for(b"PEM"), how="strategic-merge")
    plane.kubectl("apply", "-f", "-", stdin=rendered(plane))
    assert [api.get(kind, "devwarden").patch_for(b"PEM") for kind in (MUTATING, VALIDATING)] == [None, None]


def test_the_documented_pool_is_stored_as_it_was_written(plane):
    example = re.search(r"```yaml\n(.*?)```", (TREE.parent / "docs/pools.md").read_text(), re.S)[1]
    stored = plane.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=example).stdout
    assert json.loads(stored)["spec"] == yaml.safe_load(example)["spec"]


def test_null_is_taken_for_any_optional_field(api):
    spec = {"groups": [GROUPS[0] | {"cpus": None}], "onLoss": {"action": None, "forceAfter": None}}
    assert api.create(DEVICE_POOLS, {"metadata": {"name": "nulls"}, "spec": spec}).spec.loss_action == "Evict"


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        ({"groups": [{"usb": [{"vendor": 6790, "product": "7523"}]}]}, "spec.groups[0].usb[0].vendor"),
        ({"groups": [{"paths": [{}]}]}, "spec.groups[0].paths[0].path"),
        ({"groups": [GROUPS[0] | {"count": -1}]}, "spec.groups[0].count"),
        ({"onLoss": {"after": "10"}}, "spec.onLoss.after"),
        ({"placement": "pack"}, "spec.placement"),
    ],
)
def test_a_pool_that_the_parts_could_not_decode_is_refused(api, spec, place):
    with pytest.raises(ApiError, match=re.escape(place)):
        api.create(DEVICE_POOLS, {"metadata": {"name": "bad"}, "spec": spec}, dry_run=True)


@pytest.mark.parametrize(
    ("name", "before", "after", "allowed"),
    [
        ("changed", "a.io/x", "a.io/y", False),
        ("added", None, "a.io/x", False),
        ("removed", "a.io/x", None, False),
        ("emptied", "a.io/x", "", False),
        ("kept", "a.io/x", "a.io/x", True),
        ("spelt", None, "devwarden.io/spelt", True),
        ("unspelt", "devwarden.io/unspelt", None, True),
    ],
)
def test_the_resource_of_a_pool_never_changes(api, name, before, after, allowed):
    api.create(DEVICE_POOLS, {"metadata": {"name": name}, "spec": {"resource": before, "groups": GROUPS}})
    edit = {"spec": {"resource": after, "placement": "Pack"}}
    if allowed:
        assert api.patch(DEVICE_POOLS, name, edit).spec.placement == "Pack"
    else:
        with pytest.raises(ApiError, match=r"spec\.resource.*immutable"):
            api.patch(DEVICE_POOLS, name, edit)


def test_kubectl_get_shows_the_sums(plane, api):
    sums = {"devices": 2, "total": 6, "healthy": 5, "used": 1, "free": 4}
    status = sums | {"resource": "a.io/x", "nodes": 3, "conditions": [{"type": "Accepted", "status": "True"}]}
    api.create(DEVICE_POOLS, {"metadata": {"name": "shown"}, "spec": {"resource": "a.io/x", "groups": GROUPS}})
    api.patch(DEVICE_POOLS, "shown", {"status": status}, "status")
    api.create(NODE_DEVICES, {"metadata": {"name": "shown"}})
    api.patch(NODE_DEVICES, "shown", {"status": {"summary": sums}}, "status")
    assert plane.kubectl("get", "devicepool/shown", "--no-headers").stdout.split()[1:-1] == [
        "a.io/x",
        *"326514",
        "True",
    ]
    assert plane.kubectl("get", "nodedevices/shown", "--no-headers").stdout.split()[1:-1] == [*"26514"]


def test_the_policy_agrees_with_the_schema(plane):
    def status():
        found = plane.kubectl("get", "validatingadmissionpolicy/devwarden-plugin", "-o", "json").stdout
        return json.loads(found).get("status")

    assert wait_for("the policy to be type-checked", status)["typeChecking"] == {}


def test_scheduler_config_says_what_to_install_first(plane):
    result = devwarden(plane, "scheduler-config", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "--with own-scheduler" in result.stderr
