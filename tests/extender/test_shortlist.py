import pytest

from extender.shortlist import SIZE
from tests import builders
from tests.builders import container, resource
from tests.extender.harness import Extender

ZIGBEE, TUN = "devwarden.io/zigbee", "devwarden.io/tun"
IDLE, HALF, BUSY = ([f"{kind}-{number}" for number in range(60)] for kind in ("idle", "half", "busy"))
ALL = [*HALF, *IDLE, *BUSY]
PREFERRED = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}


@pytest.fixture
def extender():
    made = Extender()
    for names, used in ((IDLE, 0), (HALF, 5), (BUSY, 9)):
        for name in names:
            made.add(name, resource(healthy=10, used=used), resource(TUN, healthy=10, used=used))
    return made


def passed(extender, **spec):
    pod = {"spec": {"containers": [container({ZIGBEE: "1"})], "schedulerName": "devwarden"} | spec}
    return extender.client.post("/filter", json={"Pod": pod, "NodeNames": ALL}).json["NodeNames"]


@pytest.mark.parametrize(("wanted", "best"), [(ZIGBEE, IDLE), (TUN, BUSY)])
def test_only_the_best_placed_nodes_pass_and_the_others_are_not_called_failures(extender, wanted, best):
    reply = extender.filter({wanted: "1"}, *ALL)
    assert len(set(reply["NodeNames"])) == SIZE
    assert {*best} < {*reply["NodeNames"]} < {*best, *HALF}
    assert reply["FailedNodes"] == reply["FailedAndUnresolvableNodes"] == {}


def test_the_list_is_cut_after_the_refusals(extender):
    reply = extender.filter({TUN: "6"}, *ALL)
    assert (reply["NodeNames"], reply["FailedNodes"].keys()) == (IDLE, {*HALF, *BUSY})


def test_equal_nodes_all_have_their_turn(extender):
    replies = (extender.filter({ZIGBEE: "1"}, *ALL, uid=f"pod-{number}") for number in range(30))
    assert {name for reply in replies for name in reply["NodeNames"]} == {*IDLE, *HALF}


def test_whole_nodes_are_cut_as_names_are(extender):
    nodes = {"items": [{"metadata": {"name": name}} for name in ALL]}
    items = extender.call("filter", {ZIGBEE: "1"}, Nodes=nodes).json["Nodes"]["items"]
    assert [each["metadata"]["name"] for each in items] == extender.filter({ZIGBEE: "1"}, *ALL)["NodeNames"]


@pytest.mark.parametrize(
    "spec",
    [
        {"schedulerName": "default-scheduler"},
        {"affinity": {"nodeAffinity": PREFERRED}},
        {"affinity": {"podAffinity": PREFERRED}},
        {"affinity": {"nodeAffinity": {}, "podAntiAffinity": PREFERRED}},
        {"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]},
    ],
)
def test_every_node_passes_for_a_pod_with_preferences_or_another_scheduler(extender, spec):
    assert passed(extender, **spec) == ALL


def test_requirements_are_no_preferences(extender):
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": []}}}
    spread = [{"whenUnsatisfiable": "DoNotSchedule"}]
    assert len(passed(extender, affinity=affinity, topologySpreadConstraints=spread)) == SIZE


def test_nodes_that_are_better_avoided_do_not_crowd_out_the_others(extender):
    def taint(*taints):
        for name in (*IDLE, *HALF):
            extender.index.nodes.put(name, builders.node(name, {ZIGBEE: 10}, taints=taints))

    taint({"key": "leaving", "effect": "PreferNoSchedule"})
    assert {*BUSY, *IDLE} < set(passed(extender))
    taint()
    assert not {*BUSY} & set(passed(extender))
