"""Who is repaired in place, who is replaced, and what a container gets meanwhile."""

import json
import random

import msgspec
import pytest

from core.names import EVICT_ANNOTATION
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from plugin.evaluation.memory import Memory
from plugin.model.errors import UnavailableError
from tests.plugin.agent.repairing import STICKS, RepairingNode
from tests.plugin.evaluation.world import RESOURCE, stick

SN1, SN2 = "usb-10c4-ea60-SN1", "usb-10c4-ea60-SN2"
A2 = {"mdev": [{"type": "nvidia-745"}]}
CORALS = {"usb": [{"vendor": "1a6e", "product": "089a"}]}, {"usb": [{"vendor": "18d1", "product": "9302"}]}


@pytest.fixture
def node(tmp_path):
    node = RepairingNode(tmp_path)
    node.tree.plug(stick())
    return node


@pytest.fixture(params=["DevicePlugin", "DRA"])
def api(request, node):
    node.configure(STICKS, api=request.param)
    return request.param


def renumber(node):
    node.tree.plug(stick(tty="ttyUSB1"))
    return node.look()


def assert_repaired(node, name):
    holder = node.look(after=3600).holder(name)
    assert (holder.at_risk, holder.lost) == (False, None)
    assert holder.repaired.reason.startswith("it came back as /dev/")


def test_a_container_that_exits_gets_nothing_until_its_device_is_back_and_then_the_new_file(node, api):
    assert node.admit("app", SN1, api).files("app") == {"/dev/stick": "/dev/ttyUSB0"}
    node.tree.unplug("1-1")
    node.tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    assert node.exit("app").files("app") == {}
    assert "is away" in node.obstacle("app")
    assert renumber(node.look(after=5)).files("app") == {"/dev/stick": "/dev/ttyUSB1"}
    assert api == "DRA" or node.obstacle("app") == ""
    assert node.holder("app").at_risk
    assert node.repairs.follows_pods
    assert_repaired(node.start("app"), "app")
    assert not node.repairs.follows_pods


def test_a_container_that_began_unseen_just_before_a_brief_absence_is_not_taken_for_repaired(node, api):
    node.may_stop = True
    node.admit("app", SN1, api).exit("app").look(after=10)
    # The kubelet creates the next container now, with ttyUSB0, and tells of it only after the stick is back.
    node.tree.unplug("1-1")
    renumber(node.look().look(after=0.5)).start("app")
    assert not node.holder("app").repaired
    assert [stop.container_id for stop in node.verdict.stops] == ["app-1"]
    assert node.exit("app").look(after=1.5).files("app") == {"/dev/stick": "/dev/ttyUSB1"}
    assert_repaired(node.look(after=1).start("app"), "app")


def test_the_gate_sees_a_stranger_before_the_next_scan_does(node):
    node.admit("app", SN1)
    node.tree.plug(stick("SN2"))
    assert "has just changed" in node.obstacle("app")


def test_the_gate_lets_go_of_a_pod_that_is_being_deleted(node):
    node.admit("app", SN1).tree.unplug("1-1")
    node.pods["app"]["metadata"]["deletionTimestamp"] = "2024-01-01T00:00:00Z"
    with pytest.raises(UnavailableError, match="being deleted"):
        node.exit("app").obstacle("app")


def test_a_holder_that_is_lost_already_is_repaired_when_its_device_returns(node, api):
    node.admit("app", SN1, api).tree.unplug("1-1")
    assert node.exit("app").look(after=600).holder("app").lost
    assert not renumber(node).holder("app").lost
    assert_repaired(node.start("app"), "app")


def test_a_hung_container_is_stopped_only_once_its_device_is_back(node, api):
    node.may_stop = True
    node.admit("app", SN1, api).tree.unplug("1-1")
    assert not node.look().verdict.stops
    assert [(stop.container_id, stop.grace_seconds) for stop in renumber(node).verdict.stops] == [("app-0", 10)]
    assert not node.exit("app").start("app").verdict.stops
    assert_repaired(node, "app")


def test_under_on_failure_it_is_killed_so_that_it_cannot_pass_for_finished(node):
    node.may_stop = True
    node.admit("app", SN1, restartPolicy="OnFailure")
    assert [stop.grace_seconds for stop in renumber(node).verdict.stops] == [0]


@pytest.mark.parametrize(
    ("may_stop", "pod", "reason"),
    [
        (False, {}, "stopping it takes the `repair` component"),
        (True, {"restartPolicy": "Never"}, "may not restart"),
        (True, {"metadata": {"annotations": {EVICT_ANNOTATION: "false"}}}, "opts out"),
        (True, {"metadata": {"ownerReferences": [{"kind": "Job", "controller": True}]}}, "backoffLimit"),
    ],
)
def test_a_container_that_must_not_be_stopped_is_lost_after_the_grace_period(node, api, may_stop, pod, reason):
    node.may_stop = may_stop
    node.admit("app", SN1, api, **pod)
    assert not renumber(node).verdict.stops
    assert not node.look(after=9).holder("app").lost
    assert reason in node.look(after=1).holder("app").lost.reason


def test_a_repair_that_does_not_take_ends_in_a_loss(node, api):
    renumber(node.admit("app", SN1, api)).exit("app")
    assert node.verdict.deadline == node.now + 30
    assert not node.look(after=29).holder("app").lost
    assert "has not come back up" in node.look(after=1).holder("app").lost.reason


@pytest.mark.parametrize(("ran_for", "lost"), [(5, True), (601, False)])
def test_a_long_back_off_is_not_waited_for(node, ran_for, lost):
    node.admit("app", SN1).exit("app").start("app").exit("app").start("app").look(after=ran_for).exit("app")
    loss = renumber(node).look(after=10).holder("app").lost
    assert bool(loss and "back-off" in loss.reason) == lost


@pytest.mark.parametrize("stopping_takes", [0, 8])
def test_a_restart_that_comes_at_once_despite_the_expected_back_off_is_waited_for(node, api, stopping_takes):
    node.may_stop = True
    node.admit("app", SN1, api).exit("app").start("app").exit("app").start("app").tree.unplug("1-1")
    renumber(node.look().look(after=9))
    assert not node.look(after=stopping_takes).holder("app").lost
    assert not node.exit("app").look(after=4).holder("app").lost
    assert "back-off" in node.look(after=1).holder("app").lost.reason


def test_a_repair_is_not_given_up_for_want_of_a_status_that_an_outage_holds_back(node, api):
    renumber(node.admit("app", SN1, api)).exit("app")
    node.in_touch = False
    assert not node.look().look(after=600).holder("app").lost
    assert node.files("app") == {"/dev/stick": "/dev/ttyUSB1"}
    node.in_touch = True
    assert not node.look(after=5).look(after=29).holder("app").lost
    assert node.look(after=1).holder("app").lost


def test_nor_while_the_kubelet_is_away_and_its_last_status_shows_the_old_container(node, api):
    node.admit("app", SN1, api).kubelet_is_up = False
    assert not renumber(node).look(after=600).holder("app").lost
    node.kubelet_is_up = True
    assert not node.look(after=1).look(after=20).holder("app").lost
    assert_repaired(node.exit("app").start("app"), "app")


def test_a_container_that_started_just_before_a_second_renumbering_does_not_pass_for_repaired(node, api):
    node.may_stop = True
    renumber(node.admit("app", SN1, api)).exit("app").look(after=1.5).tree.plug(stick(tty="ttyUSB2"))
    assert node.look().files("app") == {}
    assert node.verdict.deadline == node.now + 2
    assert [stop.container_id for stop in node.look(after=0.4).start("app").verdict.stops] == ["app-1"]
    assert node.exit("app").look(after=2).files("app") == {"/dev/stick": "/dev/ttyUSB2"}
    assert_repaired(node.start("app"), "app")


def test_a_container_that_was_told_to_stop_is_followed_although_its_device_is_back_at_its_old_number(node, api):
    node.may_stop = True
    renumber(node.admit("app", SN1, api)).look(after=3).tree.plug(stick())
    assert [stop.container_id for stop in node.look().start("app").verdict.stops] == ["app-1"]


def two_holders(node, api):
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    node.admit("one", SN1, api).admit("two", SN2, api).tree.unplug("1-2")


def test_a_repair_waits_while_another_devices_holder_can_still_open_the_new_number(node, api):
    two_holders(node, api)
    assert renumber(node).exit("one").files("one") == {}
    assert node.exit("two").files("one") == {"/dev/stick": "/dev/ttyUSB1"}


def test_holders_that_swap_numbers_and_are_both_being_stopped_do_not_wait_for_each_other(node, api):
    node.may_stop = True
    two_holders(node, api)
    renumber(node).tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    assert [node.look().files(name)["/dev/stick"] for name in ("one", "two")] == ["/dev/ttyUSB1", "/dev/ttyUSB0"]


def test_a_number_that_was_handed_out_during_an_outage_is_withheld_until_the_status_tells_more(node, api):
    node.may_stop = True
    node.admit("app", SN1, api).in_touch = False
    renumber(node).tree.plug(stick(tty="ttyUSB2"))
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    assert not node.look(after=5).verdict.offers[RESOURCE][SN2].healthy
    node.in_touch = True
    assert node.look(after=5).exit("app").start("app").verdict.offers[RESOURCE][SN2].healthy


def test_a_device_that_returns_to_its_old_number_needs_no_repair(node, api):
    renumber(node.admit("app", SN1, api)).tree.plug(stick())
    holder = node.look().look(after=3600).holder("app")
    assert (holder.lost, holder.repaired, node.files("app")) == (None, None, {"/dev/stick": "/dev/ttyUSB0"})


@pytest.mark.parametrize(
    ("selector", "runtime", "reason"),
    [
        ({"expose": ["bus"]}, "containerd://2.1.4", "under its new number"),
        ({"expose": ["bus"], "mountPath": "/dev/stick"}, "containerd://2.1.4", "its variables"),
        ({"expose": ["tty"]}, "cri-o://1.34.0", "needs a `mountPath`"),
    ],
)
def test_no_link_is_given_where_it_would_be_wrong_and_the_gate_still_keeps_strangers_out(
    node, selector, runtime, reason
):
    node.runtime = runtime
    node.configure({"usb": [{"vendor": "10c4", "product": "ea60", **selector}]})
    [file] = node.admit("app", SN1).answers["app"].files
    assert file.host.startswith("/dev/")
    node.tree.plug(UsbDevice("1-1", "10c4", "ea60", "SN1", devnum=9, tty="ttyUSB1"))
    assert "is away" in node.exit("app").obstacle("app")
    assert reason in node.look(after=10).holder("app").lost.reason


def test_a_state_folder_that_cannot_be_written_costs_only_the_repair(node):
    node.state.write_text("not a folder")
    assert node.admit("app", SN1).files("app") == {"/dev/stick": "/dev/ttyUSB0"}
    assert "no link" in renumber(node).look(after=10).holder("app").lost.reason


@pytest.mark.parametrize(("serial", "share"), [("", "usb-port-2-2"), ("S", "usb-1a6e-089a-S")])
def test_through_dra_a_device_that_changes_its_ids_is_repaired_with_new_paths(node, serial, share):
    node.configure(*CORALS, api="DRA")
    node.tree.plug(UsbDevice("2-2", "1a6e", "089a", serial, devnum=3))
    node.admit("app", share, "DRA").tree.plug(UsbDevice("2-2", "18d1", "9302", serial, devnum=4))
    assert node.exit("app").files("app") == {"/dev/bus/usb/002/004": "/dev/bus/usb/002/004"}
    assert [each.primary for each in node.allocator.handout(RESOURCE, share).variables] == [("2:4",)]
    assert_repaired(node.start("app"), "app")
    assert list(node.verdict.offers[RESOURCE]) == [share]


@pytest.mark.parametrize(
    ("hardware", "group"),
    [
        (PciFunction("0000:03:00.0"), {"pci": [{"vendor": "10de"}]}),
        (
            PciFunction("0000:03:00.0", driver="apex", files=("apex/apex_0",)),
            {"pci": [{"vendor": "10de", "expose": ["apex"]}]},
        ),
        *((VgpuCard("0000:08:00.0", instances=1, style=style), A2) for style in ("mdev", "mdev-vf", "vf")),
        (Card(0, "1002", "744c", "amdgpu"), {"gpu": [{}]}),
    ],
)
def test_a_claim_of_any_kind_has_all_its_devices_files_until_that_goes(node, hardware, group):
    node.configure(group, api="DRA")
    node.tree.plug(hardware)
    [(share, offer)] = node.look().verdict.offers[RESOURCE].items()
    assert list(node.admit("app", share, "DRA").files("app").values()) == [file.host for file in offer.device.files]
    node.tree.unplug(hardware.default_name)
    assert node.look().files("app") == {}


def test_claims_that_are_not_prepared_yet_follow_their_devices(node):
    node.configure(STICKS, api="DRA")
    node.admit("app", SN1, "DRA")
    node.holdings["app"] = msgspec.structs.replace(node.holdings["app"], unprepared=True)
    holder = renumber(node).look(after=3600).holder("app")
    assert (holder.lost, holder.repaired) == (None, None)
    node.tree.unplug("1-1")
    assert node.look().look(after=10).holder("app").lost


def share_a_claim(node):
    node.configure(STICKS, api="DRA")
    return node.admit("one", SN1, "DRA").join("two", "one").start("two").look(after=5)


@pytest.mark.parametrize(("leaves", "stays"), [("one", "two"), ("two", "one")])
def test_a_pod_with_a_claims_old_file_stays_lost_when_the_claims_other_pod_leaves(node, leaves, stays):
    assert renumber(share_a_claim(node)).look(after=10).leave(leaves).holder(stays).lost
    node.tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    assert not node.look().verdict.offers[RESOURCE][SN2].healthy


def test_a_pod_that_has_restarted_is_not_lost_with_the_claims_other_pod(node):
    renumber(share_a_claim(node)).exit("one").start("one").look(after=60)
    assert (node.holder("one").lost, bool(node.holder("two").lost)) == (None, True)
    assert_repaired(node.leave("two"), "one")


def test_a_lost_pods_replacement_is_not_lost_for_sharing_its_claim(node):
    node.configure(STICKS, api="DRA")
    renumber(node.admit("old", SN1, "DRA")).look(after=60).join("new", "old")
    assert (node.holder("new").lost, bool(node.holder("old").lost)) == (None, True)
    assert not node.leave("old").look(after=60).holder("new").lost
    assert not node.start("new").holder("new").at_risk
    node.tree.unplug("1-1")
    assert node.look().holder("new").at_risk


def test_the_replacement_has_the_whole_grace_period_if_the_device_goes_before_it_has_started(node):
    node.configure(STICKS, api="DRA")
    renumber(node.admit("old", SN1, "DRA")).look(after=60).join("new", "old").leave("old").tree.unplug("1-1")
    assert not node.look().look(after=9).holder("new").lost
    assert node.look(after=1).holder("new").lost


def test_a_holder_whose_pool_is_deleted_keeps_its_own_file_and_never_gets_a_strangers(node, api):
    node.admit("app", SN1, api).pools = []
    assert node.look().look(after=3600).exit("app").files("app") == {"/dev/stick": "/dev/ttyUSB0"}
    node.tree.plug(stick("SN2"))
    assert node.look().files("app") == {}


def test_a_repair_waits_for_a_file_with_which_another_holder_may_just_have_restarted(node, api):
    node.tree.plug(stick("SN2", "1-2", "ttyUSB2"))
    node.admit("one", SN1, api).admit("two", SN2, api)
    assert renumber(node).exit("one").files("one") == {"/dev/stick": "/dev/ttyUSB1"}
    # Its next container starts now, and its status does not show that yet.
    node.tree.plug(stick(tty="ttyUSB3"))
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    assert node.look().exit("two").files("two") == {}
    node.look(after=5).start("one")
    assert node.look().files("two") == {"/dev/stick": "/dev/ttyUSB1"}


def test_a_repair_carries_on_in_the_next_agent(node, api):
    renumber(node.admit("app", SN1, api)).exit("app")
    node.start_agent(msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(node.allocator.memory))), Memory))
    assert node.look().files("app") == {"/dev/stick": "/dev/ttyUSB1"}
    assert_repaired(node.start("app"), "app")


def test_an_agent_that_has_lost_its_state_keeps_the_links_right(node):
    node.admit("app", SN1).start_agent(Memory())
    assert node.look().files("app") == {"/dev/stick": "/dev/ttyUSB0"}
    node.tree.plug(stick("SN2"))
    assert node.look().files("app") == {}


def test_links_go_a_while_after_their_holder_but_outlast_a_slow_init_container(node):
    node.look()
    node.answers["app"] = node.repairs.allocate(RESOURCE, [SN1])
    init = {"name": "flash", "resources": {"limits": {RESOURCE: 1}}}
    node.pods["app"] = {"spec": {"initContainers": [init]}, "status": {"phase": "Pending"}}
    assert node.look().look(after=3600).files("app")
    node.pods.clear()
    node.look(after=60)
    assert list((node.state / "links").iterdir()) == []


def test_only_a_pool_with_usb_devices_has_a_gate(node):
    for group, guarded in ((STICKS, True), ({"paths": [{"path": "/dev/ttyUSB*"}]}, True)):
        node.configure(group)
        assert node.look().repairs.gate.guards(RESOURCE) == guarded
    node.configure({"paths": [{"path": "/dev/fuse"}]})
    assert not node.look().repairs.gate.guards(RESOURCE)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_plugged_a_container_gets_its_own_stick_or_nothing(node, api, seed):
    chance, ttys = random.Random(seed), {"SN1": "ttyUSB0", "SN2": "ttyUSB1"}
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    node.admit("SN1", SN1, api).admit("SN2", SN2, api)
    running = ["SN1", "SN2"]
    for _ in range(40):
        serial = chance.choice(["SN1", "SN2", "SN3"])
        if ttys.pop(serial, None):
            node.tree.unplug(f"1-{serial[-1]}")
        else:
            ttys[serial] = chance.choice(sorted({f"ttyUSB{number}" for number in range(4)} - set(ttys.values())))
            node.tree.plug(stick(serial, f"1-{serial[-1]}", ttys[serial]))
        if chance.random() < 0.4:
            continue
        node.look(after=chance.choice([0.1, 2, 60]))
        own = {name: {"/dev/stick": f"/dev/{ttys[name]}"} if name in ttys else {} for name in ("SN1", "SN2")}
        assert all(node.files(name) in ({}, own[name]) for name in own)
        if chance.random() < 0.5:
            for name in running:
                node.exit(name)
            node.look(after=2)
            assert {name: node.files(name) for name in own} == own
            running = [name for name in own if own[name]]
            assert not any(node.start(name).holder(name).at_risk for name in running)
