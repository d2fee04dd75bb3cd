import hashlib

import pytest

from core.apis.nodedevices import Quarantine
from fakedev.files import DeviceFile
from plugin.evaluation.memory import Grant
from plugin.model.findings import Unknown
from tests import builders
from tests.plugin.evaluation.world import RESOURCE, STICKS, World, stick

SN1, SN2 = "usb-10c4-ea60-SN1", "usb-10c4-ea60-SN2"
PROBES = {"probes": [{"path": "authorized", "equals": "1"}]}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "host")


@pytest.fixture
def held(world):
    world.tree.plug(stick())
    return world.hold("app")


def test_a_held_device_that_vanishes_stays_listed_and_is_lost_only_after_the_grace_period(held):
    held.tree.unplug("1-1")
    assert (held.look().offers, held.devices[SN1].health, held.verdict.deadline) == ({SN1: False}, "Missing", 1010)
    held.restart()
    assert held.look(after=9.9).lost == {}
    assert held.look(after=0.1).lost == {"app": "it is no longer on the node"}
    assert held.release("app").offers == {}


def test_a_reboot_starts_the_grace_period_again(held):
    held.tree.unplug("1-1")
    held.look()
    held.memory, held.now = held.memory.after_reboot(), 5000
    assert held.look().lost == {}
    assert held.look(after=10).lost.keys() == {"app"}


def test_a_device_that_returns_under_its_number_disturbs_nothing_even_in_another_port(held):
    held.tree.unplug("1-1")
    held.look().look(after=9)
    held.tree.plug(stick(port="1-3"))
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: True})


def test_two_devices_that_swap_numbers_cost_both_holders_and_are_withheld_until_those_have_gone(held):
    held.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    held.hold("other")
    held.tree.unplug("1-2")
    held.tree.plug(stick(tty="ttyUSB1"))
    held.tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    assert held.lost_in_the_end().keys() == {"app", "other"}
    assert held.release("app").free == []
    assert "default/other still has /dev/ttyUSB1" in held.devices[SN1].reason
    assert held.release("other").free == [SN1, SN2]


def test_a_twin_with_the_same_serial_changes_nothing_for_the_holder(held):
    held.tree.plug(stick(port="1-2", tty="ttyUSB1"))
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: True, "usb-port-1-2": True})
    held.tree.unplug("1-2")
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: True})
    assert held.devices[SN1].fingerprint == ""


def test_the_twin_that_stays_is_not_taken_for_the_one_that_left(held):
    held.tree.plug(stick(port="1-2", tty="ttyUSB1"))
    held.look()
    held.tree.unplug("1-1")
    assert held.lost_in_the_end().keys() == {"app"}
    assert held.release("app").free == [SN1]


@pytest.mark.parametrize(
    "groups",
    [
        [{"usb": [{"vendor": "ffff", "product": "ffff"}]}],
        [{"usb": [{"vendor": "10c4", "product": "ea60"}]}],
        [{"usb": [{"vendor": "10c4", "product": "ea60"}]}, STICKS],
        [{"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["video"]}]}],
        [{"paths": [{"path": "/dev/ttyUSB*"}]}],
        [STICKS | {"count": 5}],
    ],
)
def test_no_edit_of_the_pool_is_a_loss(held, groups):
    held.configure(*groups)
    assert held.lost_in_the_end() == {}
    assert held.verdict.reports[RESOURCE].used == 1


def test_a_loss_after_an_edit_is_still_a_loss(held):
    held.configure({"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/stick"}]})
    held.look().tree.unplug("1-1")
    assert held.lost_in_the_end().keys() == {"app"}


def test_a_device_that_is_held_under_a_deleted_pool_is_withheld_from_its_successor(held):
    held.pools = [builders.pool("successor", groups=[STICKS])]
    assert (held.lost_in_the_end(), held.free) == ({}, [])
    assert held.release("app").free == [SN1]


@pytest.mark.parametrize(
    ("resource", "count"), [(RESOURCE, 1), (RESOURCE, 3), ("squat.ai/zigbee", 1), ("squat.ai/zigbee", 3)]
)
def test_a_share_that_generic_device_plugin_handed_out_is_not_offered_again(world, resource, count):
    world.tree.plug(DeviceFile("/dev/fuse"))
    world.configure({"paths": [{"path": "/dev/fuse"}], "count": count}, aliases=["squat.ai/zigbee"])
    old_id = hashlib.sha1(b"0/dev/fuse").hexdigest()
    world.hold("app", old_id, resource)
    assert (len(world.offers), len(world.free), old_id in world.offers) == (count, count - 1, resource == RESOURCE)
    assert [holder.name for holder in world.devices["fuse"].holders] == ["app"]
    assert len(world.release("app").free) == count
    assert (len(world.look(after=60).free), old_id in world.offers) == (count, False)


def test_an_earlier_id_is_not_changed_under_the_pod_that_was_waiting_for_it(world):
    world.tree.plug(DeviceFile("/dev/fuse"))
    world.configure({"paths": [{"path": "/dev/fuse"}]})
    old_id = hashlib.sha1(b"0/dev/fuse").hexdigest()
    assert world.hold("old", old_id).release("old").offers == {old_id: True}
    assert world.hold("next", old_id).look(after=3600).free == []
    assert [holder.name for holder in world.devices["fuse"].holders] == ["next"]

    assert world.release("next").verdict.deadline == world.now + 60
    assert world.look(after=59).offers == {old_id: True}
    assert (world.look(after=1).offers, world.verdict.deadline) == ({"fuse": True}, None)


def test_an_earlier_id_goes_back_to_the_device_that_has_it_now(held):
    held.tree.plug(stick(port="1-2", tty="ttyUSB1"))
    assert held.look().release("app").offers == {SN1: True, "usb-port-1-2": True}
    held.tree.unplug("1-1")
    assert held.look().offers == {SN1: True}
    assert held.verdict.offers[RESOURCE][SN1].device.files[0].host == "/dev/ttyUSB1"


def test_an_id_that_no_device_has_is_counted_and_is_never_a_loss(world):
    world.hold("app", "from-another-plugin")
    assert (world.lost_in_the_end(), world.verdict.reports[RESOURCE].used) == ({}, 1)


@pytest.mark.parametrize("gone", ["a0", "b0", "extra"])
def test_a_shifted_glob_or_an_optional_path_is_not_a_loss(world, gone):
    for name in ("a0", "a1", "b0", "b1", "extra"):
        world.tree.plug(DeviceFile(f"/dev/{name}"))
    optional = {"path": "/dev/extra", "optional": True, "limit": 2}
    world.configure({"paths": [{"path": "/dev/a*"}, {"path": "/dev/b*"}, optional]})
    world.hold("app", world.look().free[1])
    world.tree.unplug(gone)
    assert world.lost_in_the_end() == {}
    assert len(world.free) == (gone == "extra")
    world.tree.unplug("b1")
    assert world.lost_in_the_end().keys() == {"app"}


def test_a_change_inside_a_directory_is_not_a_loss(world):
    world.tree.plug(DeviceFile("/dev/input/event0"))
    world.tree.plug(DeviceFile("/dev/input/event1"))
    world.configure({"paths": [{"path": "/dev/input"}]})
    world.hold("app").tree.unplug("input/event0")
    assert world.lost_in_the_end() == {}


def test_a_probe_that_never_passed_takes_the_device_out_of_service_and_evicts_nothing(held):
    held.configure(STICKS, health=PROBES)
    held.probes[SN1] = "authorized cannot be read"
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: False})


def test_a_probe_that_has_passed_is_believed_and_so_is_the_recovery(held):
    held.configure(STICKS, health=PROBES)
    held.look().probes[SN1] = "authorized is not 1"
    assert held.lost_in_the_end() == {"app": "authorized is not 1"}
    held.restart()
    held.probes[SN1] = None
    assert (held.look().lost, held.offers) == ({}, {SN1: False})
    held.probes[SN1] = ""
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: True})


def replug(world, times):
    for _ in range(times):
        assert world.look().offers == {SN1: True}
        world.tree.unplug("1-1")
        world.look(after=1).tree.plug("1-1")
        world.look(after=1)


@pytest.mark.parametrize(("health", "replugs"), [({"flap": {}}, 3), ({}, 10)], ids=["flap", "no flap"])
def test_a_device_that_flaps_is_held_out_of_service_across_a_restart_and_its_holder_stays(held, health, replugs):
    held.configure(STICKS, health=health)
    replug(held, replugs)
    held.restart()
    assert (held.look(after=299).offers, held.lost, held.verdict.deadline) == ({SN1: False}, {}, held.now + 1)
    assert held.look(after=1).offers == {SN1: True}


def test_each_release_lifts_one_hold_and_the_reason_says_so(held):
    for value in ("first", "second"):
        replug(held, 10)
        held.restart()
        assert (held.look().offers, held.devices[SN1].on_hold) == ({SN1: False}, True)
        assert f"`devwarden release {SN1}`" in held.devices[SN1].reason
        held.released[SN1] = value
        assert (held.look().offers, held.devices[SN1].on_hold) == ({SN1: True}, False)


def test_both_holders_of_one_id_are_shown_and_both_lose_it(held):
    held.hold("second", SN1)
    assert ([holder.name for holder in held.devices[SN1].holders], held.offers) == (["app", "second"], {SN1: True})
    assert "default/app and default/second at once" in held.verdict.reports[RESOURCE].warnings[0]
    held.tree.plug(stick(tty="ttyUSB1"))
    assert held.lost_in_the_end().keys() == {"app", "second"}


def test_a_device_that_went_while_its_pool_was_deleted_is_a_loss_once_the_pool_is_back(held):
    held.pools = []
    held.look().tree.unplug("1-1")
    assert held.lost_in_the_end() == {}
    held.configure(STICKS)
    assert held.lost_in_the_end().keys() == {"app"}


def test_only_a_quarantine_with_drain_is_a_loss_and_that_needs_no_grace(held):
    held.quarantine[SN1] = Quarantine("smoke")
    assert (held.lost_in_the_end(), held.offers, held.devices[SN1].health) == ({}, {SN1: False}, "Quarantined")
    held.quarantine[SN1] = Quarantine("fire", drain=True)
    assert held.look().lost == {"app": "it is being drained: fire"}


def test_an_external_device_is_lost_only_while_its_plugin_is_known_to_be_connected(world):
    world.configure(external=True)
    world.external = {"gpu-0": None, "gpu-1": None}
    world.hold("app", "gpu-0").external = {}
    assert world.lost_in_the_end() == {}
    assert "cannot be told" in world.devices["gpu-0"].reason
    world.external = {"gpu-1": None}
    assert world.look().lost == {}
    assert world.look(after=10).lost.keys() == {"app"}


def test_the_same_snapshot_gives_the_same_report_so_an_idle_node_writes_nothing(held):
    before = held.look().verdict
    assert (held.look(after=3600).verdict.reports, held.memory) == (before.reports, before.memory)


def test_a_device_that_is_renumbered_between_allocate_and_its_holders_showing_is_a_loss(held):
    """The agent's copy of the kubelet's records still names the share's last holder when Allocate comes."""
    device, selectors = held.verdict.offers[RESOURCE][SN1].device, held.memory.records[RESOURCE][SN1].selectors
    held.memory = held.memory.with_grants(RESOURCE, {SN1: Grant(device, selectors)})
    held.look().tree.plug(stick(tty="ttyUSB1"))
    held.holdings = []
    assert held.hold("next", SN1).lost_in_the_end().keys() == {"next"}


def test_a_device_that_flapped_and_was_then_deselected_is_forgotten(held):
    held.tree.unplug("1-1")
    held.release("app").configure({"paths": [{"path": "/dev/other"}]})
    assert held.look(after=3600).memory.records == {RESOURCE: {}}


def test_a_device_that_a_feature_withholds_is_not_offered_and_that_is_no_loss(held):
    held.withheld[RESOURCE, SN1] = "it is being prepared"
    assert (held.lost_in_the_end(), held.offers) == ({}, {SN1: False})
    assert held.devices[SN1].reason == "it is being prepared"


def test_a_loss_keeps_the_time_at_which_it_began(held):
    held.tree.unplug("1-1")
    [holder] = held.look().look(after=10).look(after=100).devices[SN1].holders
    assert holder.lost.since == "t1010.0"


def test_a_probe_that_cannot_be_read_does_not_start_the_grace_period_again(held):
    held.configure(STICKS, health=PROBES)
    held.look()
    for after, verdict in [(0, "broken"), (5, Unknown("no answer")), (5, "broken")]:
        held.probes[SN1] = verdict
        held.look(after)
    assert held.lost == {"app": "broken"}


def test_a_change_of_count_does_not_make_a_probe_that_has_passed_one_that_never_did(held):
    held.configure(STICKS, health=PROBES)
    held.look().configure(STICKS | {"count": 2}, health=PROBES)
    held.probes[SN1] = "broken"
    assert held.lost_in_the_end() == {"app": "broken"}


def test_the_first_time_that_a_device_works_is_not_counted_as_flapping(world):
    world.configure(STICKS, health=PROBES | {"flap": {"changes": 2}})
    world.tree.plug(stick())
    for verdict, on_hold in [(None, False), ("", False), ("broken", False), ("", True)]:
        world.probes[SN1] = verdict
        assert world.look(after=1).devices[SN1].on_hold == on_hold


def test_a_reboot_lifts_a_flap_hold(held):
    held.configure(STICKS, health={"flap": {}})
    replug(held, 3)
    assert held.offers == {SN1: False}
    held.memory, held.now = held.memory.after_reboot(), 20
    assert held.look().offers == {SN1: True}


def test_an_external_device_is_never_quarantined_drained_or_held_out_of_service(world):
    """Its own plugin would go on offering it."""
    world.configure(external=True)
    world.external = both = {"gpu-0": None, "gpu-1": None}
    world.hold("app", "gpu-0").quarantine["gpu-0"] = Quarantine(drain=True)
    for listed in [{"gpu-1": None}, both] * 10:
        world.external = listed
        assert world.look(after=1).lost == {}
    assert world.devices["gpu-0"].health == "Healthy"


def test_a_held_share_is_not_free_on_its_numa_node(world):
    world.configure(external=True)
    world.external = {"gpu-0": 0, "gpu-1": 1, "gpu-2": 1}
    report = world.hold("app", "gpu-0").verdict.reports[RESOURCE]
    assert (report.numa_free, report.numa_healthy) == ({"0": 0, "1": 2}, {"0": 1, "1": 2})
