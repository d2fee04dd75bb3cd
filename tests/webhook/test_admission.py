import base64
import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.catalog.pools import LiveCatalog
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from tests.builders import device_pool
from tests.serving import damaged, seeded
from webhook.main import MAX_BODY, application

ZIGBEE, ALIAS, CORAL, GPU = "devwarden.io/zigbee", "squat.ai/zigbee", "devwarden.io/coral", "nvidia.com/gpu"
MANAGED = {"devwarden.io/managed": "0"}
TOLERATION = {"key": "tpu", "value": "yes", "effect": "NoSchedule"}
INJECT = {"tolerations": [TOLERATION], "runtimeClassName": "edge", "supplementalGroups": [20, 46]}
POOLS = [
    device_pool("zigbee", aliases=[ALIAS, "devic.es/zigbee"], status={"total": 1, "nodes": 1}),
    device_pool("coral", inject=INJECT, status={"total": 4, "nodes": 2}),
    device_pool("gpu", resource=GPU, external=True),
]


def webhook(scheduler="devwarden", synced=True, fresh=True):
    catalog = LiveCatalog(Caches())
    for pool in POOLS:
        catalog.device_pools.put(pool.metadata.name, pool)
    for source in (catalog.device_pools, catalog.power_configs, catalog.power_profiles):
        source.synced = synced
    return application(catalog, DeviceClasses(catalog), scheduler, lambda: fresh).test_client()


BUNDLED = webhook()


def container(limits=None, requests=None, name="main", **fields):
    """As the API server shows it to a webhook: each limit has been copied to a missing request."""
    sections = {"limits": limits, "requests": (limits or {}) | (requests or {})}
    return {"name": name, "resources": {section: found for section, found in sections.items() if found}, **fields}


def pod(limits=None, requests=None, annotations=None, **spec):
    metadata = {"generateName": "app-", "creationTimestamp": None} | (
        {"annotations": annotations} if annotations else {}
    )
    spec = {"containers": [container(limits, requests)], "schedulerName": "default-scheduler"} | spec
    return {"metadata": metadata, "spec": spec}


def workload(kind, template, **spec):
    return {"kind": kind, "spec": {"template": template, **spec}}


def review(subject, path="/mutate", client=BUNDLED, **request):
    reply = client.post(path, json={"request": {"uid": "u-1", "operation": "CREATE", "object": subject} | request}).json
    assert (reply["apiVersion"], reply["kind"]) == ("admission.k8s.io/v1", "AdmissionReview")
    assert reply["response"].pop("uid") == "u-1"
    assert ("patch" in reply["response"]) == ("patchType" in reply["response"])
    return reply["response"]


def admitted(subject, client=BUNDLED):
    response = review(subject, client=client)
    assert response["allowed"]
    return jsonpatch.apply_patch(subject, json.loads(base64.b64decode(response.get("patch", "W10="))))


@pytest.mark.parametrize(
    ("limits", "requests"),
    [
        ({ZIGBEE: "1"}, None),
        ({ALIAS: "1"}, None),
        (None, {ZIGBEE: "1"}),
        (None, {ALIAS: "1"}),
        ({ZIGBEE: "1"}, {ALIAS: "1"}),
        ({ALIAS: "1", "devic.es/zigbee": "1", ZIGBEE: "1"}, None),
    ],
)
def test_every_way_to_ask_ends_as_a_limit_on_the_pools_resource(limits, requests):
    resources = admitted(pod(limits, requests))["spec"]["containers"][0]["resources"]
    assert resources == {"limits": {ZIGBEE: "1"} | MANAGED, "requests": {ZIGBEE: "1"}}


def test_init_sidecar_and_privileged_containers_are_treated_alike():
    init = [container({ALIAS: "1k"}, name="setup"), container({ALIAS: "2"}, name="side", restartPolicy="Always")]
    app = [container(name="plain"), container({ALIAS: "3"}, securityContext={"privileged": True})]
    spec = admitted(pod(containers=app, initContainers=init))["spec"]
    limits = [each["resources"].get("limits") for each in spec["initContainers"] + spec["containers"]]
    assert limits == [{ZIGBEE: "1k"}, {ZIGBEE: "2"}, None, {ZIGBEE: "3"} | MANAGED]


def test_the_pod_records_what_was_changed_also_in_a_second_round():
    first = admitted(pod({ALIAS: "1"}))
    first["spec"]["containers"].append(container(requests={ZIGBEE: "1"}, name="injected"))
    assert admitted(first)["metadata"]["annotations"]["devwarden.io/changes"].split("; ") == [
        f"main: renamed {ALIAS} to {ZIGBEE}",
        "main: added the marker devwarden.io/managed",
        "set schedulerName to devwarden",
        f"injected: set the limit on {ZIGBEE} to 1",
    ]


@pytest.mark.parametrize(
    "subject",
    [
        pod({"cpu": "500m", "example.com/widget": "500m"}),
        pod({ZIGBEE: "0"}),
        pod({ALIAS: "1"}, annotations={"kubernetes.io/config.mirror": "x"}),
        pod(containers=None),
    ],
)
def test_other_pods_pass_untouched(subject):
    assert review(subject) == {"allowed": True}


def test_an_update_is_never_changed():
    assert review(pod({ALIAS: "1"}), operation="UPDATE") == {"allowed": True}


@pytest.mark.parametrize(
    ("limits", "requests", "message"),
    [
        ({ALIAS: "500m"}, None, f"asks for 500m of {ALIAS}: write a whole number; to share a device, set `count`"),
        ({ZIGBEE: "-1"}, None, f"asks for -1 of {ZIGBEE}: write a whole number, such as 1"),
        ({ZIGBEE: "2"}, {ZIGBEE: "1"}, f"asks for 2 {ZIGBEE} in limits but 1 {ZIGBEE} in requests"),
        ({ZIGBEE: "2", ALIAS: "1"}, None, f"must agree: keep only the limit on {ZIGBEE}"),
    ],
)
def test_a_fractional_or_contradictory_amount_is_refused_with_the_fix(limits, requests, message):
    response = review(pod(limits, requests))
    assert (response["allowed"], response["status"]["code"], "patch" in response) == (False, 400, False)
    assert response["status"]["message"].startswith("container main ")
    assert message in response["status"]["message"]


def test_inject_adds_to_what_the_pod_has():
    own = {"key": "own", "operator": "Exists"}
    context = {"runAsUser": 7, "supplementalGroups": [46]}
    spec = admitted(pod({CORAL: "1"}, tolerations=[own], securityContext=context))["spec"]
    assert spec["tolerations"] == [own, TOLERATION]
    assert spec["securityContext"] == {"runAsUser": 7, "supplementalGroups": [46, 20]}
    assert spec["runtimeClassName"] == "edge"


def test_inject_overrides_and_repeats_nothing():
    spelled_out = TOLERATION | {"operator": "Equal"}
    spec = admitted(pod({CORAL: "1"}, tolerations=[spelled_out], runtimeClassName="kata"))["spec"]
    assert (spec["tolerations"], spec["runtimeClassName"]) == ([spelled_out], "kata")


@pytest.mark.parametrize(
    ("subject", "scheduler"),
    [
        (pod({ZIGBEE: "1"}), "devwarden"),
        (pod({ZIGBEE: "1"}, schedulerName="volcano"), "volcano"),
        (pod({ZIGBEE: "1"}, nodeName="node-a"), "default-scheduler"),
        (pod({ZIGBEE: "1"}, annotations={"devwarden.io/route": "false"}), "default-scheduler"),
        (pod({GPU: "1"}), "default-scheduler"),
        (pod({GPU: "1"}, annotations={"devwarden.io/route": "True"}), "devwarden"),
        (pod({GPU: "1", ZIGBEE: "1"}), "devwarden"),
    ],
)
def test_a_pod_is_routed_unless_its_author_chose_otherwise(subject, scheduler):
    assert admitted(subject)["spec"]["schedulerName"] == scheduler


CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]


@pytest.mark.parametrize(
    "subject",
    [
        pod({ALIAS: "1"}, resourceClaims=CLAIMS),
        pod({ALIAS: "1"}, resourceClaims=CLAIMS, annotations={"devwarden.io/route": "true"}),
        pod({ALIAS: "1"}, resourceClaims=CLAIMS, schedulerName="devwarden"),
        pod({ALIAS: "1", "deviceclass.resource.kubernetes.io/big": "1"}),
    ],
)
def test_a_pod_with_claims_stays_with_the_default_scheduler_and_is_told_what_it_loses(subject):
    spec = admitted(subject)["spec"]
    assert spec["schedulerName"] == "default-scheduler"
    assert spec["containers"][0]["resources"]["limits"].items() >= ({ZIGBEE: "1"} | MANAGED).items()
    for response in (review(subject), review(workload("Job", subject), "/warn")):
        [warning] = response["warnings"]
        assert "resource claims" in warning
        assert warning.endswith('devwarden.io/route: "false"')


def test_a_pod_with_claims_leaves_the_bundled_scheduler_even_if_it_would_not_have_been_routed():
    subject = pod({GPU: "1"}, resourceClaims=CLAIMS, schedulerName="devwarden")
    assert admitted(subject)["spec"]["schedulerName"] == "default-scheduler"


def test_claims_cost_nothing_with_the_clusters_own_scheduler_and_an_empty_list_is_none():
    assert "warnings" not in review(pod({ZIGBEE: "1"}, resourceClaims=CLAIMS), client=webhook(""))
    assert admitted(pod({ZIGBEE: "1"}, resourceClaims=[]))["spec"]["schedulerName"] == "devwarden"


def test_out_of_touch_it_goes_by_the_last_pools_and_says_so():
    stale, sound = webhook(fresh=False), pod({ALIAS: "1"})
    assert (stale.get("/ready").status_code, admitted(sound, stale)) == (200, admitted(sound))
    assert "out of touch" in review(sound, client=stale)["warnings"][0]
    assert "out of touch" in review(workload("Job", sound), "/warn", stale)["warnings"][0]
    assert "out of touch" in review(pod({ALIAS: "0.5"}), client=stale)["status"]["message"]


def test_with_the_clusters_own_scheduler_a_pod_is_marked_and_not_routed():
    spec = admitted(pod({ZIGBEE: "1"}), webhook(scheduler=""))["spec"]
    assert spec["schedulerName"] == "default-scheduler"
    assert spec["containers"][0]["resources"]["limits"] == {ZIGBEE: "1"} | MANAGED


@pytest.mark.parametrize(
    ("subject", "warning"),
    [
        (pod({"example.com/Coral": "1"}), f"no device pool has example.com/Coral: did you mean {CORAL}?"),
        (pod({"devwarden.io/zigbe": "1"}), f"did you mean {ZIGBEE}?"),
        (pod({"devic.es/zigbe": "1"}), f"did you mean {ZIGBEE}?"),
        (pod(initContainers=[container({ALIAS: "1"}, name="setup")]), "init container setup has a device"),
        (pod({ZIGBEE: "1"}, nodeName="node-a"), "nodeName skips the scheduler"),
        (pod({ZIGBEE: "1"}, schedulerName="vol\x1bcano"), r"scheduler vol\x1bcano does not check device health"),
        (pod({CORAL: "1"}, runtimeClassName="kata"), "wants runtimeClassName edge, but the pod has kata"),
        (pod({GPU: "1"}, annotations={"devwarden.io/route": "yes"}), 'write "true" or "false"'),
    ],
)
def test_a_pod_and_its_workload_get_the_same_warning(subject, warning):
    [said] = review(subject)["warnings"]
    assert warning in said
    assert review(workload("Job", subject), "/warn") == {"allowed": True, "warnings": [said]}


@pytest.mark.parametrize(
    "subject",
    [
        pod({"example.com/zigbe": "1", "devwarden.io/printer": "1"}),
        pod(initContainers=[container({ZIGBEE: "1"}, restartPolicy="Always")]),
        pod({ZIGBEE: "1"}, schedulerName="devwarden"),
        pod({GPU: "1"}, schedulerName="volcano"),
    ],
)
def test_a_sound_pod_gets_no_warning(subject):
    assert "warnings" not in review(subject)


def test_a_workload_whose_pods_will_be_refused_is_only_warned():
    response = review(workload("StatefulSet", pod({ZIGBEE: "500m"})), "/warn")
    assert response["allowed"]
    assert response["warnings"][0].startswith("its pods will be refused: container main asks for 500m")


def rolling(surge="25%", unavailable="25%"):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(
    ("kind", "limits", "spec", "stalls"),
    [
        ("Deployment", {ALIAS: "1"}, {"strategy": rolling()}, True),
        ("Deployment", {ALIAS: "1"}, {"strategy": {"type": "Recreate"}}, False),
        ("Deployment", {ALIAS: "1"}, {"strategy": rolling(unavailable=1)}, False),
        ("Deployment", {ALIAS: "1"}, {"strategy": rolling(surge=0)}, False),
        ("Deployment", {ALIAS: "1"}, {"strategy": rolling(), "replicas": 0}, False),
        ("Deployment", {CORAL: "1"}, {"strategy": rolling(), "replicas": 3}, False),
        ("Deployment", {CORAL: "2"}, {"strategy": rolling(), "replicas": 2}, True),
        ("Deployment", {CORAL: "1"}, {"strategy": rolling(), "replicas": 4}, False),
        ("Deployment", {CORAL: "1"}, {"strategy": rolling(1, 0), "replicas": 4}, True),
        ("Deployment", {GPU: "1"}, {"strategy": rolling()}, False),
        ("DaemonSet", {ZIGBEE: "1"}, {"updateStrategy": rolling(1, 0)}, True),
        ("DaemonSet", {ZIGBEE: "1"}, {"updateStrategy": rolling(0, 1)}, False),
        ("DaemonSet", {CORAL: "1"}, {"updateStrategy": rolling("10%", 0)}, False),
        ("StatefulSet", {ZIGBEE: "1"}, {"updateStrategy": {"rollingUpdate": {"partition": 0}}}, False),
    ],
)
def test_a_rolling_update_is_warned_of_only_if_it_would_wait_for_ever(kind, limits, spec, stalls):
    warnings = review(workload(kind, pod(limits), **spec), "/warn").get("warnings", [])
    assert ["wait for ever" in warning for warning in warnings] == [True] * stalls


def test_before_the_pools_are_read_the_failure_policy_decides():
    client = webhook(synced=False)
    assert client.get("/ready").status_code == 503
    assert client.post("/mutate", json={"request": {"uid": "u", "object": pod({ALIAS: "1"})}}).status_code == 503


def test_a_review_may_hold_two_objects_of_the_largest_size_and_no_more():
    large = pod({ALIAS: "1"}, padding="x" * 3 * 2**20)
    assert review(large, oldObject=large)["patch"]
    assert BUNDLED.post("/mutate", data=b" " * (MAX_BODY + 1)).status_code == 413


FUTURE = {"from/the~future": {"deep": [None, 1.5, "é"]}}
amounts = st.dictionaries(st.sampled_from([ZIGBEE, ALIAS, CORAL, GPU, "cpu"]), st.just("1"), max_size=3)
containers = st.lists(st.builds(container, amounts, amounts).map(lambda made: made | FUTURE), max_size=2)
optional = {
    "initContainers": containers,
    "nodeName": st.just("node-a"),
    "tolerations": st.just([{"key": "own", "fromTheFuture": "kept"}]),
    "securityContext": st.just(FUTURE),
}
specs = st.fixed_dictionaries({"containers": containers}, optional=optional)


@seeded
@given(specs, st.sampled_from([{}, {"metadata": {}}, {"metadata": {"annotations": {"own": "kept"}}}]))
def test_every_patch_applies_keeps_unknown_fields_and_leaves_nothing_for_a_second_pass(spec, metadata):
    subject = {"spec": spec | FUTURE} | metadata | FUTURE
    once = admitted(subject)
    assert "patch" not in review(once)
    assert ALIAS not in json.dumps(once["spec"])
    for kept in (json.dumps(FUTURE)[1:-1], '"kept"'):
        assert json.dumps(once).count(kept) == json.dumps(subject).count(kept)


RICH = pod(
    {ALIAS: "1", CORAL: "1"},
    annotations={"devwarden.io/route": "true", "devwarden.io/changes": "earlier"},
    initContainers=[container(requests={ZIGBEE: "1"}, restartPolicy="Always")],
    tolerations=[{"key": "own"}],
    securityContext={"supplementalGroups": [1]},
    runtimeClassName="kata",
    nodeName="",
)


@pytest.mark.parametrize(
    ("path", "subject"), [("/mutate", RICH), ("/warn", workload("Deployment", RICH, replicas=1, strategy=rolling()))]
)
@seeded
@given(st.data())
def test_junk_never_gets_a_server_error(path, subject, data):
    body = data.draw(damaged({"request": {"uid": "u", "operation": "CREATE", "object": subject}}))
    assert BUNDLED.post(path, data=json.dumps(body)).status_code in (200, 400)
