"""What the checker makes of repairs, claims and rejections, on made-up histories."""

from datetime import datetime

import pytest
from msgspec.structs import replace

from lab.chaos import logs, rejections
from lab.chaos.cast import CLAIMED, CPUS, EXCLUSIVE, SWITCHED, stick, tty_with
from lab.chaos.checker import is_settled
from lab.chaos.history import (
    Binding,
    DeviceState,
    Eviction,
    Failure,
    Glance,
    Grant,
    History,
    Injection,
    Place,
    PodState,
    Rejection,
    Start,
    Stay,
    Trouble,
)
from lab.chaos.summary import summary
from lab.chaos.truth import Truth
from tests.lab.chaos.test_checker import A0, A1, B0, NO_SUMS, WELL, history, rules

RENUMBERED = [(A0, 0, 20), (A1, 21)]
REPAIRED = {"app": [Start(11, A0), Start(23, A1)]}
ON_A = Place("node-a", "")
CLAIM = {"grants": {"app": Grant("X1", ON_A, 10, 10.25)}, "bindings": {"app": Binding(10, CLAIMED.resource, "DRA")}}


def test_a_ttys_number_names_it_whichever_stick_has_it():
    assert [tty_with(*stick(serial, A1).tty_number) for serial in ("X1", "C1")] == [A1.tty, A1.tty]


@pytest.mark.parametrize(
    ("start", "allowed"),
    [
        pytest.param(Start(23, A1), True, id="its new tty"),
        pytest.param(Start(20.5, A0), True, id="as it was pulled out"),
        pytest.param(Start(30, A0), False, id="its old tty, which another stick has"),
        pytest.param(Start(30, ON_A), False, id="no file"),
        pytest.param(Start(15, A1), False, id="a tty that it has only later"),
    ],
)
def test_a_container_is_created_only_with_its_own_stick(start, allowed):
    checked = history(*RENUMBERED, starts={"app": [start]})
    checked.stays.append(Stay("X2", A0, 21))
    assert rules(checked) == ([] if allowed else ["wrong device"])


def test_a_repaired_pod_has_its_stick_and_one_that_runs_on_has_not():
    lull = [(100, WELL), (161, WELL)]
    assert rules(history(*RENUMBERED, lull=lull, starts=REPAIRED)) == []
    assert rules(history(*RENUMBERED, lull=lull, starts={"app": [Start(11, A0)]})) == ["missed loss"]


@pytest.mark.parametrize("through", [{}, CLAIM], ids=["DevicePlugin", "DRA"])
def test_a_repair_within_the_grace_period_leaves_no_cause_for_an_eviction(through):
    evictions = [Eviction("app", 40)]
    assert rules(history(*RENUMBERED, starts=REPAIRED, evictions=evictions, **through)) == ["false eviction"]
    assert rules(history(*RENUMBERED, starts={"app": [Start(11, A0)]}, evictions=evictions, **through)) == []


@pytest.mark.parametrize(
    ("stays", "starts", "evicted_by", "rightly"),
    [
        pytest.param([(A0, 0, 9)], {}, 15, True, id="its stick had just left"),
        pytest.param([(A0, 0, 9), (B0, 9.5)], {}, 11, True, id="its stick had just moved"),
        pytest.param([(A0, 0)], {}, 20, False, id="waiting"),
        pytest.param([(A0, 0)], {}, 41, True, id="never prepared"),
        pytest.param([(A0, 0)], {"app": [Start(11, A0)]}, 41, False, id="running"),
    ],
)
def test_a_pod_whose_claim_cannot_be_prepared_may_be_evicted(stays, starts, evicted_by, rightly):
    checked = history(*stays, starts=starts, evictions=[Eviction("app", evicted_by)], **CLAIM)
    assert rules(checked) == ([] if rightly else ["false eviction"])


SWITCH_BACK = Trouble("switch", SWITCHED.name, 5, 15)
REBOOT_OF_A = Injection("reboot a node", "node-a", 20, 23)


@pytest.mark.parametrize(
    ("changed", "rightly"),
    [
        pytest.param({}, True, id="its pool left DRA and its node rebooted"),
        pytest.param(
            {"troubles": [], "injections": [Injection("switch the API", "node-b", 8, 18), REBOOT_OF_A]},
            True,
            id="its pool went back and forth",
        ),
        pytest.param({"troubles": []}, False, id="its pool is as it was"),
        pytest.param({"troubles": [Trouble("switch", SWITCHED.name, 5)]}, False, id="its pool is still on DRA"),
        pytest.param({"bindings": CLAIM["bindings"]}, False, id="another pool left DRA"),
        pytest.param({"injections": []}, False, id="no reboot"),
        pytest.param({"injections": [Injection("reboot a node", "node-b", 20, 23)]}, False, id="another node rebooted"),
        pytest.param({"starts": {"app": [Start(11, A0), Start(26, A0)]}}, False, id="it ran again"),
        pytest.param({"evictions": [Eviction("app", 40)]}, False, id="it had not waited long"),
    ],
)
def test_a_pod_that_has_run_may_be_evicted_if_no_driver_prepares_its_claim_after_a_reboot(changed, rightly):
    fields = CLAIM | {
        "bindings": {"app": Binding(10, SWITCHED.resource, "DRA")},
        "starts": {"app": [Start(11, A0)]},
        "troubles": [SWITCH_BACK],
        "injections": [REBOOT_OF_A],
        "evictions": [Eviction("app", 60)],
    }
    assert rules(history(**fields | changed)) == ([] if rightly else ["false eviction"])


def test_a_claim_without_a_tty_is_no_reason_to_withhold_a_cpu():
    checked = history(**CLAIM)
    checked.stays.append(Stay(CPUS.serials[0], ON_A, 0))
    cpu = {CPUS.serials[0]: DeviceState("Healthy")}
    glance = replace(WELL, reports=WELL.reports | {"node-a": WELL.reports["node-a"] | cpu})
    assert "node-a" not in Truth(checked, glance).mistakes()


@pytest.mark.parametrize(("starts", "expected"), [({}, []), ({"app": [Start(11, A0)]}, ["broken quarantine"])])
def test_a_claim_breaks_a_quarantine_only_if_its_container_starts(starts, expected):
    trouble = Trouble("quarantine", "X1", 2, 40)
    assert rules(history(troubles=[trouble], acknowledged={trouble.label: 3}, starts=starts, **CLAIM)) == expected


@pytest.mark.parametrize("troubles", [[], [Trouble("switch", SWITCHED.name, 50)]], ids=["DevicePlugin", "DRA"])
@pytest.mark.parametrize("holds_through", ["DevicePlugin", "DRA"])
@pytest.mark.parametrize("free", [0, 1])
def test_a_held_stick_is_not_free_through_either_api(troubles, holds_through, free):
    checked = History(
        1,
        stays=[Stay("W1", A0, 0)],
        troubles=troubles,
        grants={"app": Grant("W1", A0, 10, 11)},
        bindings={"app": Binding(10, SWITCHED.resource, holds_through)},
    )
    glance = Glance(
        100,
        pods=WELL.pods | {"app": PodState("app", "node-a", SWITCHED.resource)},
        holdings={"node-a": {"app": "W1"}},
        allocatable={"node-a": {SWITCHED.resource: 1}},
        reports={"node-a": {"W1": DeviceState("Healthy", ("app",))}, "node-b": {}},
        sums=NO_SUMS | {SWITCHED.name: {"devices": 1, "total": 1, "healthy": 1, "used": 1, "free": free}},
    )
    assert is_settled(checked, glance) is (free == 0)


def rejected(count, of=0, api="DevicePlugin", stays=(), **fields):
    """Each was bound at 50, and rejected half a second later."""
    bindings = {str(uid): Binding(50, EXCLUSIVE.resource, api) for uid in range(max(count, of))}
    denied = {str(uid): Rejection(50.5, "node-a", "default/app", "no healthy devices") for uid in range(count)}
    return history(*stays, **{"bindings": bindings, "rejections": denied} | fields)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"injections": [Injection("reboot a node", "node-a", 48, 51)]}, "reboot"),
        ({"injections": [Injection("reboot a node", "node-b", 48, 51)]}, "unexplained"),
        ({"injections": [Injection("reboot a node", "node-a", 44, 47)]}, "unexplained"),
        ({"injections": [Injection("reboot a node", "node-a", 52, 55)]}, "unexplained"),
        ({"injections": [Injection("restart etcd", "node-b", 40, 45)]}, "restart etcd"),
        ({"stays": [(A0, 0, 50.4)]}, "a stick was pulled out"),
        ({"stays": [(A0, 0, 45)]}, "unexplained"),
        (
            {"bindings": {"0": Binding(50, EXCLUSIVE.resource, "DevicePlugin", checked=False)}},
            "created while the webhook was down",
        ),
        (
            {
                "injections": [Injection("restart a kubelet", "node-a", 50.2, 50.4)],
                "grants": {"0": Grant("X1", ON_A, 50, 50.1)},
            },
            "admitted once, and rejected when its kubelet restarted",
        ),
    ],
)
def test_a_rejection_is_put_down_to_what_happened_on_its_node_since_the_binding(fields, cause):
    assert rejections.counts(rejected(1, **fields)) == {("DevicePlugin", cause): 1}


def test_fewer_than_two_pods_in_a_hundred_may_be_rejected_reboots_aside():
    assert rules(rejected(5, of=300)) == []
    assert rules(rejected(6, of=300)) == ["too many rejections"]
    assert rules(rejected(60, of=300, injections=[Injection("reboot a node", "node-a", 48, 51)])) == []
    assert "5 of the 300 that were bound without a claim (1.7%)" in summary(rejected(5, of=300))


def test_the_summary_names_each_rejection_that_no_reboot_excuses_with_its_cause():
    said = summary(rejected(1, stays=[(A0, 0, 50.4)]))
    assert "default/app on node-a, a stick was pulled out: no healthy devices" in said


def test_not_even_a_reboot_excuses_the_rejection_of_a_pod_with_a_claim():
    reboot = Injection("reboot a node", "node-a", 48, 51)
    assert rules(rejected(1, api="DRA", injections=[reboot])) == ["rejected DRA pod"]


def test_a_run_that_could_not_do_its_part_does_not_pass():
    assert rules(history(errors=[Failure(1, "timed out")])) == ["broken run"]


def test_rejections_are_read_from_a_kubelets_log(tmp_path):
    (file := tmp_path / "kubelet.log").touch()
    log, why = logs.Log(file), 'reason="UnexpectedAdmissionError" message="Allocate failed"'
    file.write_text(
        'I0304 13:45:13.000000      78 kubelet.go:2515] "SyncLoop ADD" source="api" pods=["default/app"]\n'
        f'I0304 13:45:13.500000      78 kubelet.go:702] "Pod admission denied" podUID="u-1" pod="default/app" {why}\n'
    )
    at = datetime.now().replace(month=3, day=4, hour=13, minute=45, second=13, microsecond=500_000).timestamp()
    assert list(logs.rejections(log, "node-a")) == [("u-1", Rejection(at, "node-a", "default/app", why))]


def test_a_pod_that_its_kubelet_admitted_anew_is_judged_by_its_second_stick():
    def judged(**fields):
        starts = {"app": [Start(11, A0), Start(31, A1)]}
        checked = history(starts=starts, evictions=[Eviction("app", 60)], **fields)
        checked.stays.append(Stay("X2", A1, 0, 50))
        return rules(checked)

    assert judged() == ["wrong device", "false eviction"]
    assert judged(regrants={"app": [Grant("X2", A1, 30, 30.25)]}) == []
    assert judged(regrants={"app": [Grant("X3", B0, 30, 30.25)]}) == ["wrong device", "false eviction"]
