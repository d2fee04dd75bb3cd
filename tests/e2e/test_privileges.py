"""What the token in an agent's pod is good for. Writes are dry runs, which RBAC and admission judge alike."""

import json

import pytest

from core.apis.nodedevices import NODE_DEVICES
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.pods import PODS
from core.kube.resource_api import RESOURCE_SLICES
from core.names import AGENT_SELECTOR, DRA_DRIVER, NAMESPACE
from lab.waiting import wait_for

REPORTS = NODE_DEVICES.path()
OWN, OTHER = NODE_DEVICES.path("node-a"), NODE_DEVICES.path("node-b")
REPORT = {"status": {"agentVersion": "test"}}
QUARANTINE = {"spec": {"quarantine": {"ttyACM0": {"drain": True}}}}
NO_RIGHT = "cannot (get|list|create|patch|delete) resource"


def new_report(name, **fields):
    return {"apiVersion": NODE_DEVICES.api_version, "kind": NODE_DEVICES.name, "metadata": {"name": name}, **fields}


def attempt(api, method, path, body=None):
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    return json.loads(api.request(method, path, body, query={"dryRun": "All"}, content_type=content_type))


@pytest.fixture(scope="module")
def cluster(lab):
    """Nothing here changes the cluster, so the tests share it."""
    with lab.cluster.network():
        lab.install()
        yield lab.cluster


@pytest.fixture(scope="module")
def connect(cluster, tmp_path_factory):
    def connect(token):
        config = json.loads(cluster.kubectl("config", "view", "--flatten", "--minify", "-o", "json").stdout)
        config["users"][0]["user"] = {"token": token.strip()}
        file = tmp_path_factory.mktemp("agent") / "kubeconfig"
        file.write_text(json.dumps(config))
        return Api.connect(str(file))

    return connect


@pytest.fixture(scope="module")
def agent_pod(cluster):
    admin = Api.connect(str(cluster.kubeconfig))
    wait_for("both reports", lambda: admin.get(NODE_DEVICES, "node-a") and admin.get(NODE_DEVICES, "node-b"))
    [pod] = admin.list(PODS, namespace=NAMESPACE, labels=AGENT_SELECTOR, fields="spec.nodeName=node-a")
    return pod.metadata


@pytest.fixture(scope="module")
def agent(cluster, connect, agent_pod):
    token = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    return connect(cluster.kubectl("exec", "-n", NAMESPACE, agent_pod.name, "-c", "plugin", "--", "cat", token).stdout)


def test_an_agent_writes_its_own_report(agent):
    assert attempt(agent, "PATCH", f"{OWN}/status", REPORT)["status"]["agentVersion"] == "test"


@pytest.mark.parametrize(
    ("method", "path", "body", "refusal"),
    [
        pytest.param("PATCH", f"{OTHER}/status", REPORT, "its own node", id="write another node's report"),
        pytest.param("POST", REPORTS, new_report("node-c"), "its own node", id="create another node's report"),
        pytest.param("DELETE", OTHER, None, NO_RIGHT, id="delete a report"),
        pytest.param("PATCH", OWN, QUARANTINE, NO_RIGHT, id="quarantine"),
        pytest.param("POST", REPORTS, new_report("node-a", **QUARANTINE), "write spec", id="create a quarantine"),
        pytest.param("PATCH", f"{OWN}/status", {"status": {"summary": {"free": 99}}}, "summary", id="write the sums"),
        pytest.param("POST", "/apis/devwarden.io/v1alpha1/devicepools", {}, NO_RIGHT, id="create a pool"),
        pytest.param("PATCH", "/api/v1/nodes/node-a", {}, NO_RIGHT, id="write its Node"),
        pytest.param("PATCH", "/api/v1/nodes/node-a/status", {}, NO_RIGHT, id="write its Node's status"),
        pytest.param("GET", f"/api/v1/namespaces/{NAMESPACE}/secrets/devwarden-certificates", None, NO_RIGHT, id="CA"),
        pytest.param("GET", "/api/v1/secrets", None, NO_RIGHT, id="list Secrets"),
    ],
)
def test_an_agent_cannot(agent, method, path, body, refusal):
    with pytest.raises(ApiError, match=refusal) as refused:
        attempt(agent, method, path, body)
    assert refused.value.code == 403


@pytest.mark.parametrize(("method", "subresource"), [("POST", "eviction"), ("DELETE", ""), ("PATCH", "")])
def test_an_agent_cannot_evict_or_change_a_pod(agent, agent_pod, method, subresource):
    with pytest.raises(ApiError, match=NO_RIGHT):
        attempt(agent, method, PODS.path(agent_pod.key, subresource), {})


def test_a_quarantine_sent_along_with_a_report_is_dropped(agent):
    assert "ttyACM0" not in json.dumps(attempt(agent, "PATCH", f"{OWN}/status", REPORT | QUARANTINE).get("spec"))


def test_a_token_that_names_no_node_writes_no_report(cluster, connect):
    unbound = connect(cluster.kubectl("create", "token", "-n", NAMESPACE, "devwarden-plugin").stdout)
    with pytest.raises(ApiError, match="its own node"):
        attempt(unbound, "PATCH", f"{OWN}/status", REPORT)


def new_slice(node="node-a", driver=DRA_DRIVER, pool=""):
    header = {"name": pool or f"{node}/test", "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "pool": header} | ({"nodeName": node} if node else {"allNodes": True})
    kind = {"apiVersion": RESOURCE_SLICES.api_version, "kind": RESOURCE_SLICES.name}
    return kind | {"metadata": {"generateName": "test-"}, "spec": spec}


@pytest.fixture
def admin(cluster):
    api = Api.connect(str(cluster.kubeconfig))
    if cluster.kube_version < "1.34":
        pytest.skip("ResourceSlices need Kubernetes 1.34")
    return api


@pytest.mark.usefixtures("admin")
def test_an_agent_writes_its_own_slices(agent):
    assert attempt(agent, "POST", RESOURCE_SLICES.path(), new_slice())["spec"]["nodeName"] == "node-a"


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        pytest.param(new_slice("node-c"), "ResourceSlices of its own node", id="another node's"),
        pytest.param(new_slice("", pool="node-a/test"), "ResourceSlices of its own node", id="every node's"),
        pytest.param(new_slice(driver="example.com"), "of the driver devwarden.io", id="another driver's"),
    ],
)
def test_an_agent_cannot_create_change_or_delete_a_slice_that_is(agent, admin, body, refusal):
    name = admin.create(RESOURCE_SLICES, body).metadata.name
    edit = {"spec": {"pool": {"generation": 2}}}
    try:
        for method, key, sent in [("POST", "", body), ("PATCH", name, edit), ("DELETE", name, None)]:
            with pytest.raises(ApiError, match=refusal):
                attempt(agent, method, RESOURCE_SLICES.path(key), sent)
    finally:
        admin.delete(RESOURCE_SLICES, name)


@pytest.mark.usefixtures("admin")
def test_an_agent_cannot_name_its_slice_after_another_nodes_pool(agent):
    with pytest.raises(ApiError, match="named after its own node"):
        attempt(agent, "POST", RESOURCE_SLICES.path(), new_slice(pool="node-b/test"))
