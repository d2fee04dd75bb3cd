"""The chaos run's decisions, on made-up histories. None of this needs a cluster."""

import json
import subprocess
import sys
from itertools import islice

import msgspec
import pytest
from msgspec.structs import replace

from lab.chaos import logs, plan
from lab.chaos.bugs import BUGS
from lab.chaos.cast import EXCLUSIVE, GUARDED, OUTAGES, POOLS, PROBED, SHARED
from lab.chaos.checker import check, is_settled
from lab.chaos.faults import FAULTS
from lab.chaos.history import (
    NO_LEADER,
    DeviceState,
    Eviction,
    Failure,
    Glance,
    Grant,
    History,
    Injection,
    Place,
    PodState,
    Replay,
    Stay,
    Trouble,
    Users,
    Write,
)
from lab.chaos.planting import program
from lab.chaos.summary import summary, timeline

A0, A1, B0 = Place("node-a", "ttyUSB0"), Place("node-a", "ttyUSB1"), Place("node-b", "ttyUSB0")
NOTHING = {"devices": 0, "total": 0, "healthy": 0, "used": 0, "free": 0}
NO_SUMS = {pool.name: NOTHING for pool in POOLS}
# The pod `app` runs on X1, and everyone agrees.
WELL = Glance(
    100,
    pods={"app": PodState("app", "node-a", EXCLUSIVE.resource), "plain": PodState("plain", "node-a")},
    holdings={"node-a": {"app": "X1"}},
    allocatable={"node-a": {EXCLUSIVE.resource: 1}},
    reports={"node-a": {"X1": DeviceState("Healthy", ("app",))}, "node-b": {}},
    sums=NO_SUMS | {EXCLUSIVE.name: {"devices": 1, "total": 1, "healthy": 1, "used": 1, "free": 0}},
)
MISSING = replace(
    WELL,
    reports={"node-a": {"X1": DeviceState("Missing", ("app",))}, "node-b": {}},
    sums=WELL.sums | {EXCLUSIVE.name: WELL.sums[EXCLUSIVE.name] | {"healthy": 0}},
)
UNREST = Glance(0, unrest="no controller is ready")


def history(*stays, lull=(), **fields):
    """`stays` are X1's, as (place, start, end). `lull` is (time, glance)."""
    fields.setdefault("grants", {"app": Grant("X1", A0, after=10, by=10.25)})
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


@pytest.mark.parametrize(
    ("again_at", "faults", "rightly"),
    [
        pytest.param(28, [], False, id="seen to be back"),
        pytest.param(28, [("kill an agent", "node-b"), ("kill the webhook", "node-a")], False, id="faults elsewhere"),
        pytest.param(28, [("kill an agent", "node-a")], True, id="the agent was down"),
        pytest.param(28, [("restart the API server", "node-b")], True, id="the status was held back"),
        pytest.param(23.5, [], True, id="too soon for a status"),
    ],
)
def test_two_short_absences_add_up_only_if_the_agent_could_miss_the_return(again_at, faults, rightly):
    stays = [(A0, 0, 20), (A0, 21, again_at), (A0, again_at + 1)]
    injections = [Injection(fault, node, 19, 22) for fault, node in faults]
    checked = history(*stays, injections=injections, evictions=[Eviction("app", 30)])
    assert rules(checked) == ([] if rightly else ["false eviction"])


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
    grants = {str(uid): Grant(serial, Place("node-a", tty), 0, 1) for uid, (serial, tty) in enumerate(holders)}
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


def test_a_pod_has_not_lost_a_stick_that_it_was_given_only_later():
    checked = history((A0, 0, 20), lull=[(100, MISSING), (161, MISSING)], grants={"app": Grant("X1", A0, 162, 163)})
    assert "missed loss" not in rules(checked)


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


def troubled(kind, health, pool=PROBED, pod="Running", **fields):
    """The pool's first stick has had this trouble since 20. The lull lasts from 100 to 161, or as long as given."""
    serial, held = pool.serials[0], pod in ("Running", "leaving")
    app = PodState("app", "node-a" if held else "", pool.resource, "Running" if held else pod, pod == "leaving")
    glance = Glance(
        0,
        pods=WELL.pods | {"app": app},
        holdings={"node-a": {"app": serial} if held else {}},
        reports={"node-a": {serial: DeviceState(health, ("app",) * held)}, "node-b": {}},
        sums=NO_SUMS | {pool.name: NOTHING | {"devices": 1, "total": 1, "used": int(held)}},
    )
    fields.setdefault("grants", {"app": Grant(serial, A0, 10, 10.25)} if held else {})
    lulls = [[replace(glance, at=at) for at in (100, fields.pop("until", 161))]]
    return History(1, stays=[Stay(serial, A0, 0)], troubles=[Trouble(kind, serial, 20)], lulls=lulls, **fields)


@pytest.mark.parametrize(
    ("kind", "serial", "evicted_by", "rightly"),
    [
        ("failing probe", "X1", 24, True),
        ("failing probe", "X1", 23, False),
        ("failing probe", "X2", 30, False),
        ("drain", "X1", 21, True),
        ("drain", "X1", 19, False),
        ("quarantine", "X1", 30, False),
    ],
)
def test_a_drain_excuses_an_eviction_at_once_and_a_probe_after_the_grace_period(kind, serial, evicted_by, rightly):
    checked = history(troubles=[Trouble(kind, serial, 20)], evictions=[Eviction("app", evicted_by)])
    assert rules(checked) == ([] if rightly else ["false eviction"])


def test_a_trouble_of_an_earlier_storm_excuses_no_eviction():
    checked = history(troubles=[Trouble("drain", "X1", 20, 41)], evictions=[Eviction("app", 50)])
    checked.lulls.append([replace(UNREST, at=40)])
    assert rules(checked) == ["false eviction"]


@pytest.mark.parametrize(
    "fault", ["edit the pools", "deny reads", "block reads", "use up descriptors", "reboot a node"]
)
def test_no_fault_that_leaves_the_stick_alone_excuses_an_eviction(fault):
    assert fault in FAULTS
    checked = history(injections=[Injection(fault, "node-a", 20, 40)], evictions=[Eviction("app", 30)])
    assert rules(checked) == ["false eviction"]


@pytest.mark.parametrize(("kind", "health"), [("failing probe", "Unhealthy"), ("drain", "Quarantined")])
def test_a_failing_or_drained_stick_must_be_reported_and_lose_its_holder(kind, health):
    assert rules(troubled(kind, health)) == ["missed loss"]
    assert rules(troubled(kind, health, pod="leaving")) == []
    assert rules(troubled(kind, health, pod="Pending", until=300)) == []
    assert rules(troubled(kind, "Healthy", pod="leaving")) == ["wrong inventory"]


@pytest.mark.parametrize("pod", ["Running", "Pending"])
def test_a_quarantined_stick_may_keep_its_holder_and_need_not_get_another(pod):
    assert rules(troubled("quarantine", "Quarantined", pod=pod, until=300)) == []


@pytest.mark.parametrize(
    ("granted", "allowed"), [((22, 23), True), ((25.5, 26), True), ((27, 28), False), ((39, 41), True)]
)
@pytest.mark.parametrize("kind", ["quarantine", "drain"])
def test_a_stick_goes_to_no_new_pod_between_the_agents_word_and_its_release(kind, granted, allowed):
    trouble = Trouble(kind, "X1", 20, 40)
    checked = history(troubles=[trouble], acknowledged={trouble.label: 25}, grants={"app": Grant("X1", A0, *granted)})
    assert rules(checked) == ([] if allowed else ["broken quarantine"])


@pytest.mark.parametrize(("running", "expected"), [(True, ["broken budget"]), (False, [])])
def test_a_running_pod_with_the_budget_stays_whatever_it_has_lost(running, expected):
    evictions = [Eviction("app", 30, running)]
    assert rules(troubled("failing probe", "Unhealthy", GUARDED, "leaving", evictions=evictions)) == expected


@pytest.mark.parametrize(
    ("pool", "asked_at", "expected"), [(GUARDED, 30, []), (GUARDED, 15, ["missed loss"]), (PROBED, 30, ["missed loss"])]
)
def test_only_a_budgets_refusal_excuses_a_pod_that_stays(pool, asked_at, expected):
    writes = [Write(asked_at, "one", "create", "pods/eviction", "app", 429)]
    assert rules(troubled("failing probe", "Unhealthy", pool, writes=writes)) == expected


@pytest.mark.parametrize(("free", "expected"), [((3, 0), []), ((3, 3), ["stale report"]), ((0, 0), ["no recovery"])])
def test_nothing_is_free_by_a_report_from_before_a_reboot(free, expected):
    assert rules(history(replays=[Replay(50, "node-a", free)])) == expected


def test_a_ready_controller_must_take_over():
    leaderless = Glance(0, unrest=NO_LEADER)
    assert rules(history(lull=[(100, leaderless), (145, leaderless), (146, WELL)])) == []
    assert rules(history(lull=[(100, leaderless), (146, leaderless)])) == ["no failover"]
    assert rules(history(lull=[(100, leaderless), (120, UNREST), (146, leaderless)])) == []


@pytest.mark.parametrize(
    ("pod", "at", "stall", "allowed"),
    [
        pytest.param("old", 15, {}, True, id="the leader"),
        pytest.param("new", 41, {}, True, id="its successor"),
        pytest.param("new", 15, {}, False, id="one that stands by"),
        pytest.param("new", 15, {"injections": [Injection(OUTAGES[0], "", 12, 30)]}, False, id="even in an outage"),
        pytest.param("old", 65, {}, False, id="deposed"),
        pytest.param("old", 65, {"troubles": [Trouble("pause", "old", 21, 60)]}, True, id="just woken"),
        pytest.param("old", 71, {"troubles": [Trouble("pause", "old", 21, 60)]}, False, id="long awake"),
        pytest.param("old", 65, {"injections": [Injection(OUTAGES[0], "", 21, 60)]}, True, id="just reconnected"),
        pytest.param("old", 65, {"injections": [Injection(OUTAGES[0], "", 50, 60)]}, False, id="in a later outage"),
    ],
)
def test_only_the_holder_of_the_lease_writes(pod, at, stall, allowed):
    attempts = [(10, "old", 200), (11, "new", 409), (20, "old", 200), (40, "new", 200), (61, "old", 409)]
    writes = [Write(when, who, "patch", "leases", "devwarden-controller", code) for when, who, code in attempts]
    writes.append(Write(at, pod, "create", "pods/eviction", "app", 201))
    assert rules(history(writes=writes, **stall)) == ([] if allowed else ["two leaders"])
    assert set(OUTAGES) <= FAULTS.keys()


def test_the_audit_log_is_followed_from_its_end_in_whole_lines(tmp_path):
    event = {
        "requestReceivedTimestamp": "1970-01-01T00:00:30.500000Z",
        "user": {"extra": {"authentication.kubernetes.io/pod-name": ["one"]}},
        "verb": "create",
        "objectRef": {"resource": "pods", "subresource": "eviction", "name": "app"},
        "responseStatus": {"code": 429},
    }
    file, line = tmp_path / "audit.log", json.dumps(event) + "\n"
    file.write_text(line)
    log = logs.Log(file)
    file.write_text(line + line[:20])
    assert list(logs.writes(log)) == []
    file.write_text(line * 2)
    assert list(logs.writes(log)) == [Write(30.5, "one", "create", "pods/eviction", "app", 429)]
    assert list(logs.writes(log)) == []


def test_every_bug_replaces_something_that_the_product_has():
    result = subprocess.run([sys.executable, "-c", program(list(BUGS)), "--help"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_stored_history_is_explained_as_the_run_was():
    before = history(lull=[(100, UNREST), (101, WELL)], names={"app": "app-0"}, evictions=[Eviction("app", 30)])
    after = msgspec.json.decode(msgspec.json.encode(before), type=History)
    assert "00:00:30.000 false eviction: app-0 had not lost X1 at ttyUSB0 on node-a" in summary(after)
    assert timeline(after).splitlines()[:2] == [
        "00:00:00.000 X1 is ttyUSB0 on node-a",
        "00:00:10.250 app-0 has X1 on node-a ttyUSB0",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_gives_one_plan_that_has_every_fault_in_its_first_three_storms(seed):
    storms = list(islice(plan.storms(seed, list(FAULTS)), 3))
    assert storms == list(islice(plan.storms(seed, list(FAULTS)), 3))
    assert storms != list(islice(plan.storms(seed + 1, list(FAULTS)), 3))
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
