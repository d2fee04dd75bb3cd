"""The chaos run's decisions, on made-up histories. None of this needs a cluster."""

from itertools import islice

import msgspec
import pytest
from msgspec.structs import replace

from lab.chaos import plan
from lab.chaos.cast import EXCLUSIVE, SHARED
from lab.chaos.checker import check, is_settled
from lab.chaos.faults import FAULTS
from lab.chaos.history import DeviceState, Eviction, Failure, Glance, Grant, History, Place, PodState, Stay, Users
from lab.chaos.summary import summary, timeline

A0, A1, B0 = Place("node-a", "ttyUSB0"), Place("node-a", "ttyUSB1"), Place("node-b", "ttyUSB0")
NOTHING = {"devices": 0, "total": 0, "healthy": 0, "used": 0, "free": 0}
# The pod `app` runs on X1, and everyone agrees.
WELL = Glance(
    0,
    pods={"app": PodState("app", "node-a", EXCLUSIVE.resource), "plain": PodState("plain", "node-a")},
    holdings={"node-a": {"app": "X1"}},
    allocatable={"node-a": {EXCLUSIVE.resource: 1}},
    reports={"node-a": {"X1": DeviceState("Healthy", ("app",))}, "node-b": {}},
    sums={EXCLUSIVE.name: {"devices": 1, "total": 1, "healthy": 1, "used": 1, "free": 0}, SHARED.name: NOTHING},
)
MISSING = replace(
    WELL,
    reports={"node-a": {"X1": DeviceState("Missing", ("app",))}, "node-b": {}},
    sums=WELL.sums | {EXCLUSIVE.name: WELL.sums[EXCLUSIVE.name] | {"healthy": 0}},
)
UNREST = Glance(0, unrest="no controller leads")


def history(*stays, lull=(), **fields):
    """`stays` are X1's, as (place, start, end). `lull` is (time, glance)."""
    fields.setdefault("grants", {"app": Grant("X1", A0, after=10)})
    lulls = [[replace(glance, at=at) for at, glance in lull]] if lull else []
    return History(1, stays=[Stay("X1", *stay) for stay in stays or [(A0, 0)]], lulls=lulls, **fields)


def rules(checked):
    return [violation.rule for violation in check(checked)]


@pytest.mark.parametrize(
    ("stays", "evicted_by", "rightly"),
    [
        pytest.param([(A0, 0)], 30, False, id="never touched"),
        pytest.param([(A0, 0, 20)], 25, True, id="pulled out"),
        pytest.param([(A0, 0, 20)], 22, False, id="within the grace period"),
        pytest.param([(A0, 0, 40)], 30, False, id="pulled out only later"),
        pytest.param([(A0, 0, 20), (A0, 21)], 30, False, id="knocked out for a second"),
        pytest.param([(A0, 0, 20), (A1, 21)], 25, True, id="back as another tty"),
        pytest.param([(A0, 0, 20), (B0, 21)], 22, True, id="moved"),
        pytest.param([(B0, 0, 1), (A0, 2, 3), (A0, 9)], 12, False, id="moved and lost before the pod's time"),
    ],
)
def test_an_eviction_needs_a_loss(stays, evicted_by, rightly):
    assert rules(history(*stays, evictions=[Eviction("app", evicted_by)])) == ([] if rightly else ["false eviction"])


def test_a_loss_that_was_over_by_the_last_lull_excuses_no_later_eviction():
    stays, evictions = [(A0, 0, 20), (A0, 30)], [Eviction("app", 50)]
    assert rules(history(*stays, evictions=evictions)) == []
    assert rules(history(*stays, evictions=evictions, lull=[(40, WELL)])) == ["false eviction"]


def test_a_pod_without_a_device_is_never_rightly_evicted():
    assert rules(history((A0, 0, 20), evictions=[Eviction("plain", 30)])) == ["false eviction"]


@pytest.mark.parametrize(
    ("holders", "allowed"),
    [
        ([("X1", "ttyUSB0"), ("X2", "ttyUSB1")], True),
        ([("X1", "ttyUSB0"), ("X2", "ttyUSB0")], False),
        ([("X1", "ttyUSB0"), ("X1", "ttyUSB1")], False),
        ([("X1", "ttyUSB0"), ("S1", "ttyUSB0")], False),
        ([("S1", "ttyUSB0")] * 3, True),
        ([("S1", "ttyUSB0")] * 4, False),
    ],
)
def test_containers_share_only_a_shared_stick(holders, allowed):
    grants = {str(uid): Grant(serial, Place("node-a", tty), 0) for uid, (serial, tty) in enumerate(holders)}
    users = Users(1, "node-a", {uid: grant.place.tty for uid, grant in grants.items()})
    assert rules(history(grants=grants, users=[users])) == ([] if allowed else ["two holders"])


def test_a_refusal_for_devwardens_sake_counts_and_the_api_servers_own_outage_does_not():
    assert rules(history(failures=[Failure(1, "cannot reach the API server")])) == []
    refusal = Failure(1, 'failed calling webhook "required.devwarden.io"')
    assert rules(history(failures=[refusal])) == ["ordinary pod refused"]


@pytest.mark.parametrize(
    "wrong",
    [
        replace(WELL, reports=MISSING.reports),
        replace(WELL, reports={"node-a": {"X1": DeviceState("Healthy")}, "node-b": {}}),
        replace(WELL, reports=WELL.reports | {"node-b": {"X2": DeviceState("Healthy")}}),
        replace(WELL, sums=WELL.sums | {SHARED.name: NOTHING | {"free": 1}}),
    ],
)
def test_the_inventory_has_ten_seconds_of_unbroken_calm(wrong):
    assert rules(history(lull=[(100, wrong), (109, wrong), (110, WELL)])) == []
    assert rules(history(lull=[(100, wrong), (111, wrong), (112, WELL)])) == ["wrong inventory"]
    assert rules(history(lull=[(100, wrong), (105, UNREST), (106, wrong), (111, wrong), (112, WELL)])) == []
    assert rules(history(lull=[(100, WELL), (300, wrong)])) == ["wrong inventory"]
    assert (is_settled(history(), WELL), is_settled(history(), wrong)) == (True, False)


def test_a_pod_that_has_lost_its_stick_must_be_on_its_way_out():
    assert rules(history((A0, 0, 20), lull=[(100, MISSING), (150, MISSING)])) == []
    assert rules(history((A0, 0, 20), lull=[(100, MISSING), (161, MISSING)])) == ["missed loss"]
    leaving = replace(MISSING, pods=WELL.pods | {"app": replace(WELL.pods["app"], leaving=True)})
    assert rules(history((A0, 0, 20), lull=[(100, MISSING), (161, leaving)])) == []


@pytest.mark.parametrize(
    "stuck",
    [
        UNREST,
        replace(WELL, pods=WELL.pods | {"app": replace(WELL.pods["app"], phase="Pending")}),
        replace(WELL, pods=WELL.pods | {"litter": PodState("litter", phase="Failed")}),
    ],
)
def test_the_cluster_and_its_workloads_must_come_back(stuck):
    assert rules(history(lull=[(100, stuck), (300, stuck)])) == ["no recovery"]


@pytest.mark.parametrize(("unrouted_until", "deadline"), [(100, 220), (200, 420), (579, 580)])
def test_a_webhook_that_kubernetes_is_slow_to_route_to_puts_off_recovery_but_not_for_ever(unrouted_until, deadline):
    stuck = replace(WELL, pods=WELL.pods | {"app": replace(WELL.pods["app"], phase="Pending")})
    lull = [(at, replace(stuck, unrouted=True)) for at in (100, unrouted_until)]
    assert rules(history(lull=[*lull, (deadline, stuck)])) == []
    assert rules(history(lull=[*lull, (deadline + 1, stuck)])) == ["no recovery"]


def test_a_stored_history_is_explained_as_the_run_was():
    before = history(lull=[(100, UNREST), (101, WELL)], names={"app": "app-0"}, evictions=[Eviction("app", 30)])
    after = msgspec.json.decode(msgspec.json.encode(before), type=History)
    assert "00:00:30.000 false eviction: app-0 had not lost X1 at ttyUSB0 on node-a" in summary(after)
    assert timeline(after).splitlines()[:2] == [
        "00:00:00.000 X1 is ttyUSB0 on node-a",
        "00:00:10.000 app-0 gets X1 as ttyUSB0",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_gives_one_plan_that_has_every_fault_in_its_first_two_storms(seed):
    storms = list(islice(plan.storms(seed, list(FAULTS)), 2))
    assert storms == list(islice(plan.storms(seed, list(FAULTS)), 2))
    assert storms != list(islice(plan.storms(seed + 1, list(FAULTS)), 2))
    assert sorted(fault.name for storm in storms for fault in storm.faults) == sorted(FAULTS)


def test_no_plan_has_a_stick_in_two_places_or_two_sticks_in_one():
    places = dict(plan.START)
    for plug in (plug for storm in islice(plan.storms(1, list(FAULTS)), 200) for plug in storm.plugs):
        if plug.place:
            assert plug.serial not in places
            assert plug.place not in places.values()
            places[plug.serial] = plug.place
        else:
            del places[plug.serial]
