from copy import deepcopy

import jsonpatch
import msgspec
import pytest
from hypothesis import given

from core.apis.devicepool import PoolStatus
from core.catalog.pools import Catalog, LiveCatalog
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from core.kube.claim_requests import REQUESTS_ANNOTATION
from core.kube.pods import Pod
from tests.builders import device_pool
from tests.power import config
from tests.serving import damaged, seeded
from webhook.draft import Context
from webhook.rules.claims import MAX_CLAIMS
from webhook.verdicts import on_pod, on_update, on_workload

GPU, ALIAS, STICK, PLAIN = "devwarden.io/gpu", "example.com/gpu", "devwarden.io/stick", "devwarden.io/plain"
CPUS, CORES, MIXED = "devwarden.io/cpus", "devwarden.io/cores", "devwarden.io/mixed"
SELECTOR, PROFILE = "devwarden.io/selector", "devwarden.io/power-profile"
LARGE = 'device.capacity["devwarden.io"].memory.compareTo(quantity("16Gi")) >= 0'
SERIAL = 'device.attributes["devwarden.io"].serial == "SN1"'
WHOLE = {"cpus": {"list": "4-7", "wholeCores": True, "singleNumaNode": True}}
INJECT = {"tolerations": [{"key": "gpu", "operator": "Exists"}], "supplementalGroups": [44]}


def context(gpu_api="DRA"):
    pools = [
        device_pool("gpu", api=gpu_api, groups=[{"gpu": [{}]}], aliases=[ALIAS], inject=INJECT),
        device_pool("stick", api="DRA"),
        device_pool("plain"),
        device_pool("cpus", api="DRA", groups=[{"cpus": {"isolated": True}}]),
        device_pool("cores", api="DRA", groups=[WHOLE]),
        device_pool("mixed", api="DRA", groups=[WHOLE, {"cpus": {"list": "8-9"}}]),
    ]
    classes = DeviceClasses(LiveCatalog(Caches()))
    classes.cache.want(True)
    catalog = Catalog.of(pools, [config(customDevices=[CPUS], cpuAccounting="Request")])
    assert not catalog.invalid
    return Context(catalog, "devwarden", lambda _: PoolStatus(), classes)


CONTEXT = context()


def container(limits, name="main", **fields):
    return {"name": name, "resources": {"limits": dict(limits), "requests": dict(limits)}, **fields}


def pod(limits=None, annotations=None, **spec):
    spec = {"containers": [container(limits or {})], "schedulerName": "default-scheduler"} | spec
    return {"metadata": {"annotations": annotations or {}}, "spec": spec}


def admitted(subject, within=CONTEXT):
    verdict = on_pod(deepcopy(subject), within)
    assert not verdict.refusal
    return jsonpatch.apply_patch(subject, list(verdict.patch))


def claims(subject):
    """By container: the resource, count and selector of each of its claims."""
    read = msgspec.convert(subject, Pod)
    requests = read.claim_requests
    return {
        each.name: [(r.resource, r.count, r.selector) for r in (requests[c.name] for c in each.resources.claims)]
        for each in (*read.spec.containers, *read.spec.init_containers)
    }


@pytest.mark.parametrize("resources", [{"limits": {GPU: "2"}}, {"requests": {GPU: "2"}}, {"limits": {ALIAS: "2"}}])
def test_every_way_to_ask_ends_as_one_claim_with_the_default_scheduler(resources):
    result = admitted(pod(containers=[{"name": "main", "resources": resources}]))
    assert claims(result) == {"main": [(GPU, 2, "")]}
    assert result["spec"]["containers"][0]["resources"] == {"claims": [{"name": "devwarden-0"}]}
    assert (result["spec"]["schedulerName"], result["spec"]["tolerations"][0]["key"]) == ("default-scheduler", "gpu")


def test_a_second_pass_changes_nothing():
    first = admitted(pod({ALIAS: "1", CPUS: "2"}, {f"{SELECTOR}.gpu": LARGE, PROFILE: "performance"}))
    assert list(on_pod(first, CONTEXT).patch) == []


def test_a_copy_of_a_pod_follows_its_pools_present_api():
    copy = admitted(admitted(pod({GPU: "2"})), context("DevicePlugin"))
    assert copy["spec"]["containers"][0]["resources"]["limits"][GPU] == "2"
    assert ("resourceClaims" in copy["spec"], REQUESTS_ANNOTATION in copy["metadata"]["annotations"]) == (False, False)


def test_a_plain_init_container_borrows_and_a_sidecar_has_its_own():
    init = [container({GPU: "1"}, "setup"), container({GPU: "1"}, "side", restartPolicy="Always")]
    result = admitted(pod({GPU: "2"}, initContainers=init))
    assert msgspec.convert(result, Pod).claimed == {GPU: 3}
    assert claims(result) == {"main": [(GPU, 2, "")], "setup": [(GPU, 1, "")], "side": [(GPU, 1, "")]}


def test_an_init_container_that_needs_more_is_warned_that_it_keeps_them():
    [warning] = on_pod(pod({GPU: "1"}, initContainers=[container({GPU: "2"}, "setup")]), CONTEXT).warnings
    assert "for as long as it runs" in warning


def test_a_pods_own_claims_are_kept_whatever_their_names():
    own = {"name": "devwarden-0", "resourceClaimName": "theirs"}
    first, second = admitted(pod({GPU: "1"}, resourceClaims=[own]))["spec"]["resourceClaims"]
    assert (first, second["name"]) == (own, "devwarden-1")


def test_each_of_several_pools_has_its_own_selector():
    result = admitted(pod({GPU: "1", STICK: "1"}, {f"{SELECTOR}.gpu": f"{LARGE}\n", f"{SELECTOR}.stick": SERIAL}))
    assert claims(result) == {"main": [(GPU, 1, LARGE), (STICK, 1, SERIAL)]}


def test_a_pod_of_both_apis_is_marked_but_stays_with_the_default_scheduler():
    subject = pod({GPU: "1", PLAIN: "1"})
    spec = admitted(subject)["spec"]
    assert spec["containers"][0]["resources"]["limits"] == {PLAIN: "1", "devwarden.io/managed": "0"}
    assert spec["schedulerName"] == "default-scheduler"
    assert "stays with the default scheduler" in on_pod(subject, CONTEXT).warnings[0]


def test_claimed_cpus_count_for_a_power_profile_and_the_cpu_request():
    subject = pod({CPUS: "3"}, {PROFILE: "performance"})
    result = admitted(subject)
    resources = result["spec"]["containers"][0]["resources"]
    assert (resources["limits"]["power.devwarden.io/performance"], resources["requests"]["cpu"]) == ("3", "3")
    assert claims(result) == {"main": [(CPUS, 3, "")]}
    assert on_pod(subject, CONTEXT).warnings == []


@pytest.mark.parametrize(
    ("subject", "fix"),
    [
        (pod({GPU: "1", STICK: "1"}, {SELECTOR: LARGE}), f"write {SELECTOR}.gpu or {SELECTOR}.stick"),
        (pod({GPU: "1"}, {f"{SELECTOR}s": LARGE}), f"write {SELECTOR}.gpu"),
        (pod({GPU: "1"}, {SELECTOR: LARGE, f"{SELECTOR}.gpu": LARGE}), "join them with &&"),
        (pod({GPU: "1"}, {SELECTOR: " "}), "it is empty"),
        (pod({GPU: "1"}, {SELECTOR: SERIAL}), "line 1, column 34: the pool's devices have no serial"),
        (pod({PLAIN: "1"}, {SELECTOR: SERIAL}), "set `api: DRA` in the pool"),
        (pod({CORES: "3"}), "ask for 2 or 4"),
        (pod(containers=[container({CORES: "2"}, "a"), container({GPU: "1"}, "b")]), "matchAttribute: devwarden.io"),
        (pod({CORES: "32", GPU: "1"}), "33 devices in one DRA claim"),
        (pod(containers=[container({CORES: "2"}, name) for name in "ab"]), "only for one container"),
        (pod({MIXED: "2"}), "make a pool for each"),
        (pod(containers=[container({GPU: "1"}, f"c{n}") for n in range(MAX_CLAIMS + 1)]), "split it"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(subject, fix):
    assert fix in on_pod(deepcopy(subject), CONTEXT).refusal


def test_aligned_cpus_and_a_card_share_a_claim_which_a_second_pass_and_a_second_apply_leave_alone():
    stored = admitted(pod({GPU: "1", CORES: "4"}, {f"{SELECTOR}.gpu": LARGE}))
    [request] = msgspec.convert(stored, Pod).claim_requests.values()
    assert [(part.resource, part.count, part.selector) for part in request.parts] == [(CORES, 4, ""), (GPU, 1, LARGE)]
    assert request.single_numa_node
    assert stored["spec"]["containers"][0]["resources"] == {"claims": [{"name": "devwarden-0"}]}
    assert admitted(stored) == stored
    again = deepcopy(stored)
    again["spec"]["containers"][0]["resources"]["limits"] = {GPU: "1", CORES: "4"}
    kept = jsonpatch.apply_patch(again, list(on_update(deepcopy(again), stored, CONTEXT).patch))
    assert not kept["spec"]["containers"][0]["resources"].get("limits")


def test_alignment_across_both_apis_is_refused():
    assert "give it and gpu the same `api`" in on_pod(pod({CORES: "2", GPU: "1"}), context("DevicePlugin")).refusal


def test_a_device_without_a_numa_node_fits_beside_aligned_cpus():
    assert claims(admitted(pod({CORES: "2", STICK: "1"}))) == {"main": [(CORES, 2, ""), (STICK, 1, "")]}


def test_a_workload_is_refused_only_for_an_edit_that_brings_the_mistake():
    def deployment(replicas, limits):
        return {"kind": "Deployment", "spec": {"replicas": replicas, "template": pod(limits, {SELECTOR: SERIAL})}}

    assert "no serial" in on_workload(deployment(1, {GPU: "1"}), None, CONTEXT).refusal
    scaled = on_workload(deployment(0, {GPU: "1"}), deployment(1, {GPU: "1"}), CONTEXT)
    ahead_of_its_pool = on_workload(deployment(1, {"devwarden.io/later": "1"}), None, CONTEXT)
    for verdict in (scaled, ahead_of_its_pool):
        assert not verdict.refusal
        assert "its pods will be refused" in verdict.warnings[0]


def test_an_update_that_only_undoes_the_rewrites_comes_to_nothing():
    stored = admitted(pod({ALIAS: "1", CPUS: "2", "cpu": "500m"}, tolerations=[{"key": "own"}]))
    again = deepcopy(stored)
    again["spec"] |= {"tolerations": [{"key": "own"}], "securityContext": {"supplementalGroups": []}}
    for section in ("limits", "requests"):
        again["spec"]["containers"][0]["resources"][section] |= {ALIAS: "1", CPUS: "2", "cpu": "500m"}
    del again["metadata"]["annotations"][REQUESTS_ANNOTATION]
    assert jsonpatch.apply_patch(again, list(on_update(deepcopy(again), stored, CONTEXT).patch)) == stored


REWRITTEN = admitted(pod({ALIAS: "1", CPUS: "2"}, {f"{SELECTOR}.gpu": LARGE}))


@seeded
@given(damaged(REWRITTEN))
def test_junk_in_a_rewritten_pod_is_rejected_or_gives_a_patch_that_applies(subject):
    for judge in (lambda each: on_pod(each, CONTEXT), lambda each: on_update(each, deepcopy(REWRITTEN), CONTEXT)):
        try:
            verdict = judge(deepcopy(subject))
        except msgspec.ValidationError:
            continue
        jsonpatch.apply_patch(subject, list(verdict.patch))
