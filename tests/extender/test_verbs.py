import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.apis.devicepool import CpuSelector, Group, PoolSpec
from core.catalog.pools import Pool
from tests.builders import container, device_pool, resource
from tests.extender.harness import Extender
from tests.serving import damaged, seeded

ZIGBEE, TUN, CORES = "devwarden.io/zigbee", "devwarden.io/tun", "devwarden.io/cores"


@pytest.fixture
def extender():
    made = Extender()
    made.add("good", resource(healthy=2))
    made.add("bare")
    return made


def nodes(*names):
    return {"metadata": {}, "items": [{"metadata": {"name": name}, "future": [name]} for name in names]}


@pytest.mark.parametrize(
    ("counts", "options", "reason"),
    [
        (resource(TUN), {}, f"no {ZIGBEE} device is present"),
        (resource(healthy=0, total=2), {"allocatable": {ZIGBEE: 2}}, f"too few {ZIGBEE} devices are healthy"),
        (resource(healthy=1, total=2), {}, f"too few {ZIGBEE} devices are healthy"),
        (resource(healthy=3), {"allocatable": {ZIGBEE: 4}}, f"allocatable still counts a {ZIGBEE} device that is gone"),
        (resource(healthy=1, total=2, withheld=1), {}, f"the {ZIGBEE} devices are held through another pool"),
        (resource(healthy=2, api="DRA"), {}, f"{ZIGBEE} is served through DRA, and the pod has no claim"),
        (resource(healthy=2, serving=False), {}, f"{ZIGBEE} is not being served to the kubelet"),
        (resource(healthy=2), {"boot_id": "earlier"}, "the agent has not reported since the node started"),
    ],
)
def test_a_node_that_cannot_serve_the_pod_is_closed_to_it_with_the_reason(extender, counts, options, reason):
    extender.add("bad", counts, **options)
    assert extender.filter({ZIGBEE: "2"}, "bad", "good") == {
        "NodeNames": ["good"],
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": {"bad": f"devwarden: {reason}"},
    }


@pytest.mark.parametrize(
    ("cache", "key", "reason"),
    [
        ("agents", "default/good", "the agent is not running"),
        ("reports", "good", "the agent has not reported since the node started"),
        ("nodes", "good", "the node is not known yet"),
    ],
)
def test_the_answer_follows_each_watch(extender, cache, key, reason):
    cache = getattr(extender.index, cache)
    before = cache.get(key)
    cache.put(key, None)
    reply = extender.filter({ZIGBEE: "1"}, "good")
    assert (reply["NodeNames"], reply["FailedAndUnresolvableNodes"]) == ([], {"good": f"devwarden: {reason}"})
    cache.put(key, before)
    assert extender.filter({ZIGBEE: "1"}, "good")["NodeNames"] == ["good"]


def test_a_node_must_serve_each_of_the_pods_pools(extender):
    extender.add("both", resource(), resource(TUN))
    extender.add("other", resource(TUN))
    assert extender.filter({ZIGBEE: "1", TUN: "1"}, "good", "both", "other")["NodeNames"] == ["both"]


def test_a_resource_that_no_pool_has_is_not_filtered_on(extender):
    limits = {"example.com/widget": "1", "devwarden.io/managed": "0", ZIGBEE: "0"}
    assert extender.filter(limits, "bare", "unknown")["NodeNames"] == ["bare", "unknown"]
    assert extender.scores(limits, "bare", "good") == [0, 0]


def test_whole_nodes_are_answered_with_the_same_whole_nodes(extender):
    arguments = {"Nodes": nodes("bare", "good"), "NodeNames": None}
    reply = extender.call("filter", {ZIGBEE: "1"}, **arguments).json
    assert (reply["Nodes"]["items"], "NodeNames" in reply) == (nodes("good")["items"], False)
    scores = extender.call("prioritize", {ZIGBEE: "1"}, **arguments).json
    assert scores == [{"Host": "good", "Score": 10}]


def test_a_large_call_is_read_as_a_small_one_is(extender):
    many = ["good", *(f"node-{number}" for number in range(30_000))]
    reply = extender.filter({ZIGBEE: "1"}, *many)
    assert (reply["NodeNames"], len(reply["FailedAndUnresolvableNodes"])) == (["good"], 30_000)
    reply = extender.call("filter", {ZIGBEE: "1"}, Nodes=nodes(*many), NodeNames=None).json
    assert reply["Nodes"]["items"] == nodes("good")["items"]


def test_spread_favours_the_emptiest_node_and_pack_the_fullest(extender):
    held = {"idle": 0, "touched": 1, "half": 500, "full": 1000}
    for name, used in held.items():
        extender.add(name, resource(healthy=1000, used=used), resource(TUN, healthy=1000, used=used))
    assert extender.scores({ZIGBEE: "1"}, *held, "bare") == [10, 9, 5, 0, 0]
    assert extender.scores({TUN: "1"}, *held, "bare") == [0, 1, 5, 10, 0]
    assert extender.scores({ZIGBEE: "1", TUN: "1"}, *held, "bare") == [5, 5, 5, 5, 0]


def test_only_the_nodes_that_lead_the_lowest_are_named(extender):
    for name, used in {"idle": 0, "half": 5, "also-half": 5}.items():
        extender.add(name, resource(healthy=10, used=used))
    ask = {"Nodes": None, "NodeNames": ["half", "idle", "also-half"]}
    assert extender.call("prioritize", {ZIGBEE: "1"}, **ask).json == [{"Host": "idle", "Score": 5}]


@pytest.mark.parametrize(
    ("field", "victim"),
    [("NodeNameToMetaVictims", {"UID": "u-1"}), ("NodeNameToVictims", {"metadata": {"uid": "u-1"}, "spec": {}})],
)
def test_nobody_is_preempted_from_a_node_that_would_then_be_refused(extender, field, victim):
    extender.add("spared", resource())
    victims = {name: {"Pods": [victim], "NumPDBViolations": 1} for name in ("good", "bare")}
    victims["spared"] = {"Pods": None, "NumPDBViolations": 0}
    arguments = {"NodeNameToVictims": None, "NodeNameToMetaVictims": None, field: victims}
    kept = {"good": {"Pods": [{"UID": "u-1"}], "NumPDBViolations": 1}}
    assert extender.call("preempt", {ZIGBEE: "1"}, **arguments).json == {"NodeNameToMetaVictims": kept}


@pytest.mark.parametrize("single", [True, False])
def test_a_numa_refusal_leaves_the_node_open_to_preemption(single):
    group = Group(cpus=CpuSelector(isolated=True, single_numa_node=single))
    extender = Extender(Pool("cores", CORES, PoolSpec(groups=(group,))))
    extender.add("split", resource(CORES, healthy=12, used=4, numaFree={"0": 4, "1": 4}))
    extender.add("whole", resource(CORES, healthy=12, used=4, numaFree={"0": 2, "1": 6}))
    extender.add("small", resource(CORES, healthy=2, numaFree={"0": 2}))
    reply = extender.filter({CORES: "6"}, "split", "whole", "small")
    assert reply["NodeNames"] == (["whole"] if single else ["split", "whole"])
    assert reply["FailedNodes"] == ({"split": f"devwarden: no single NUMA node has 6 {CORES} free"} if single else {})
    assert list(reply["FailedAndUnresolvableNodes"]) == ["small"]


def spared(extender, limits, *names):
    victims = {name: {"Pods": [{"UID": "victim"}], "NumPDBViolations": 0} for name in names}
    reply = extender.call("preempt", limits, NodeNameToMetaVictims=victims).json
    return [name for name in names if name not in reply["NodeNameToMetaVictims"]]


def with_aligned_cores():
    group = Group(cpus=CpuSelector(isolated=True, single_numa_node=True))
    return Extender(Pool("cores", CORES, PoolSpec(groups=(group,))))


def test_nobody_is_preempted_where_every_numa_node_is_too_small():
    extender, free = with_aligned_cores(), {"0": 2, "1": 2}
    extender.add("small", resource(CORES, healthy=8, used=4, numaFree=free, numaHealthy={"0": 4, "1": 4}))
    extender.add("large", resource(CORES, healthy=8, used=4, numaFree=free, numaHealthy={"0": 2, "1": 6}))
    extender.add("earlier", resource(CORES, healthy=8, used=4, numaFree=free))
    assert spared(extender, {CORES: "6"}, "small", "large", "earlier") == ["small"]


def test_a_numa_pod_is_tried_again_and_not_refused_while_the_report_names_its_victims():
    extender = with_aligned_cores()
    extender.add("a", resource(CORES, healthy=8, used=8, numaFree={"0": 0, "1": 0}))
    assert list(extender.filter({CORES: "4"}, "a", nominated="a")) == ["Error"]
    assert list(extender.filter({CORES: "4"}, "a", nominated="a", scheduler="other")["FailedNodes"]) == ["a"]
    extender.add("a", resource(CORES, healthy=8, used=4, numaFree={"0": 2, "1": 2}))
    assert list(extender.filter({CORES: "4"}, "a", nominated="a")["FailedNodes"]) == ["a"]
    extender.add("a", resource(CORES, healthy=8, used=4, numaFree={"0": 4, "1": 0}))
    assert extender.filter({CORES: "4"}, "a", nominated="a")["NodeNames"] == ["a"]


def test_nobody_is_preempted_for_a_pool_that_has_just_been_deleted(extender):
    assert spared(extender, {ZIGBEE: "1"}, "good") == []
    extender.catalog.device_pools.put("zigbee", device_pool())
    extender.catalog.device_pools.put("zigbee", None)
    del extender.catalog.current.pools[ZIGBEE]
    assert spared(extender, {ZIGBEE: "1"}, "good") == ["good"]


def test_a_stale_cache_is_an_error_and_never_an_answer(extender):
    extender.fresh = False
    assert list(extender.filter({ZIGBEE: "1"}, "good")) == ["Error"]
    assert extender.call("prioritize", {ZIGBEE: "1"}, NodeNames=["good"]).status_code == 503
    assert extender.call("preempt", {ZIGBEE: "1"}, NodeNameToMetaVictims={}).status_code == 503
    assert extender.client.get("/ready").status_code == 503


POD = {"Pod": {"spec": {"containers": [container({ZIGBEE: "1"})]}}}


@seeded
@given(
    st.tuples(st.sampled_from(["/filter", "/prioritize"]), damaged(POD | {"NodeNames": ["good", "bare"]}))
    | st.tuples(st.sampled_from(["/filter", "/prioritize"]), damaged(POD | {"Nodes": nodes("good", "bare")}))
    | st.tuples(st.just("/preempt"), damaged(POD | {"NodeNameToMetaVictims": {"good": {"Pods": [{"UID": "u"}]}}}))
    | st.tuples(st.just("/preempt"), damaged(POD | {"NodeNameToVictims": {"good": {"Pods": [{"metadata": {}}]}}}))
)
def test_junk_never_gets_a_server_error(extender, call):
    path, body = call
    assert extender.client.post(path, data=json.dumps(body)).status_code in (200, 400)
