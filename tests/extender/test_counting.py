"""The extender counts for itself, since the scheduler may count against an allocatable that is out of date."""

import time

import pytest

from core.kube.backoff import Backoff
from core.kube.errors import ApiError
from core.scheduling.fit import BEING_PLACED, JUST_DELETED, JUST_REJECTED
from tests import builders
from tests.builders import resource
from tests.extender.harness import Extender

ZIGBEE, TUN = "devwarden.io/zigbee", "devwarden.io/tun"
ONE = {ZIGBEE: "1"}
FULL = f"devwarden: too few {ZIGBEE} devices are free"
REJECTED = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": f"no healthy devices {ZIGBEE}, which"}


@pytest.fixture
def extender():
    return Extender()


@pytest.fixture
def later(monkeypatch):
    def advance(seconds):
        now = time.monotonic()
        monkeypatch.setattr(time, "monotonic", lambda: now + seconds)

    return advance


def held(healthy, *holders, **fields):
    named = [{"namespace": "default", "name": name, "container": "main"} for name in holders]
    devices = [{"id": holder["name"], "health": "Healthy", "holders": [holder]} for holder in named]
    return resource(healthy=healthy, used=len(holders), devices=devices, **fields)


def put(extender, name, node="", limits=ONE, status=None):
    extender.index.pods.put(f"default/{name}", builders.pod(name, limits, node, status=status or {"phase": "Pending"}))


def refusal(extender, limits=ONE, **pod):
    reply = extender.filter(limits, "a", **pod)
    reasons = reply["FailedNodes"] | reply["FailedAndUnresolvableNodes"]
    assert reply["NodeNames"] == ([] if reasons else ["a"])
    return reasons.get("a", "")


def place(extender, name, limits=ONE):
    put(extender, name, limits=limits)
    return refusal(extender, limits, uid=f"uid-{name}")


def test_a_full_node_is_refused_and_left_open_to_preemption(extender):
    extender.add("a", held(2, "first"))
    assert refusal(extender) == ""
    assert extender.filter({ZIGBEE: "2"}, "a")["FailedNodes"] == {"a": FULL}
    victims = {"a": {"Pods": [{"UID": "uid-first"}], "NumPDBViolations": 0}}
    reply = extender.call("preempt", {ZIGBEE: "2"}, NodeNameToMetaVictims=victims).json
    assert reply == {"NodeNameToMetaVictims": victims}


def test_a_pod_gets_the_node_that_it_has_preempted_on_while_the_report_still_names_its_victim(extender):
    extender.add("a", held(1, "victim"))
    assert (refusal(extender), refusal(extender, nominated="a")) == (FULL, "")
    extender.add("a", held(0, "victim", total=1))
    assert "healthy" in refusal(extender, nominated="a")


def test_the_holder_of_a_dead_device_takes_a_share_as_it_does_for_the_scheduler(extender):
    extender.add("a", held(1, "stranded", total=2))
    assert refusal(extender) == FULL


def test_a_pod_counts_once_from_its_binding_until_it_has_left(extender):
    extender.add("a", held(2))

    def free():
        return sum(not refusal(extender, {ZIGBEE: str(wanted)}) for wanted in (1, 2))

    put(extender, "app")
    assert free() == 2
    put(extender, "app", "a")
    assert free() == 1
    extender.add("a", held(2, "app"))
    assert free() == 1
    extender.index.pods.put("default/app", None)  # It runs.
    assert free() == 1
    extender.add("a", held(2))
    assert free() == 2


def test_a_bound_pod_counts_towards_placement(extender):
    for name in "ab":
        extender.add(name, held(2))
    put(extender, "app", "a")
    assert extender.scores(ONE, "a", "b") == [0, 5]


def test_pods_that_are_being_bound_count_on_a_node_whose_allocatable_has_fallen(extender):
    extender.add("a", held(4))
    extender.add("a", held(2))
    assert [place(extender, name) for name in "xyz"] == ["", "", f"devwarden: {BEING_PLACED}"]
    assert refusal(extender, uid="uid-y") == ""  # Its binding has failed, and it does not stand in its own way.
    put(extender, "x", "a")
    assert place(extender, "z") == f"devwarden: {BEING_PLACED}"
    put(extender, "y", "elsewhere")
    assert place(extender, "z") == ""


def test_a_pod_that_is_never_bound_counts_for_a_few_seconds(extender, later):
    extender.add("a", held(2))
    extender.add("a", held(1))
    assert place(extender, "x") == ""
    later(6)
    assert place(extender, "y") == ""


def test_elsewhere_the_scheduler_is_left_to_count_them(extender, later):
    extender.add("a", held(2))
    extender.add("a", held(1))
    later(121)
    assert [place(extender, name) for name in "xy"] == ["", ""]


def test_a_call_about_a_pod_that_does_not_exist_holds_up_no_other(extender):
    extender.add("a", held(2))
    extender.add("a", held(1))
    assert refusal(extender, uid="made-up") == ""
    assert place(extender, "x") == ""


def test_pods_of_two_pools_that_offer_one_device_go_to_its_node_one_at_a_time(extender):
    extender.add("a", resource(overlaps={TUN: 1}), resource(TUN, healthy=4, overlaps={ZIGBEE: 1}))
    assert place(extender, "sharer", {TUN: "1"}) == ""
    assert place(extender, "second-sharer", {TUN: "1"}) == ""
    assert place(extender, "owner") == f"devwarden: {BEING_PLACED}"
    put(extender, "sharer", "a", {TUN: "1"})
    assert "through another pool" in place(extender, "owner")
    for name in ("sharer", "second-sharer"):
        extender.index.pods.put(f"default/{name}", None)
    assert place(extender, "owner") == ""


@pytest.mark.parametrize(
    ("every", "large", "wanted", "fits"),
    [
        pytest.param({"healthy": 1}, {"healthy": 1}, 1, False, id="one card"),
        pytest.param({"healthy": 2}, {"healthy": 1}, 1, True, id="a small card too"),
        pytest.param({"healthy": 4, "used": 3}, {"healthy": 1, "total": 2}, 1, False, id="one large card is left"),
        pytest.param({"healthy": 4, "used": 1}, {"healthy": 1, "total": 2}, 2, True, id="one large card is held"),
    ],
)
def test_a_pod_that_asks_for_two_overlapping_pools_needs_a_device_for_each(extender, every, large, wanted, fits):
    every, large = ({"total": each["healthy"]} | each for each in (every, large))
    common = large["total"]
    extender.add("a", resource(overlaps={TUN: common}, **every), resource(TUN, overlaps={ZIGBEE: common}, **large))
    assert ("free for both" not in refusal(extender, {ZIGBEE: str(wanted), TUN: "1"})) == fits
    assert refusal(extender) == ""


@pytest.mark.parametrize("ending", ["a report", "time"])
def test_a_rejection_that_the_report_does_not_explain_closes_the_node_for_that_resource(extender, later, ending):
    extender.add("a", held(1), resource(TUN))
    put(extender, "app", "a")
    put(extender, "app", "a", status=REJECTED)
    extender.index.pods.put("default/app", None)
    assert (refusal(extender), refusal(extender, {TUN: "1"})) == (f"devwarden: {JUST_REJECTED}", "")
    if ending == "time":
        later(11)
    else:
        extender.add("a", held(2), resource(TUN))
    assert refusal(extender) == ""


def test_the_replacement_does_not_wait_if_the_agent_has_reported_since_the_binding(extender):
    extender.add("a", held(2))
    put(extender, "app", "a")
    extender.add("a", held(1))
    put(extender, "app", "a", status=REJECTED)
    assert refusal(extender) == ""


def test_a_pod_that_fails_for_another_reason_closes_nothing(extender):
    extender.add("a", held(1))
    put(extender, "app", "a")
    put(extender, "app", "a", status={"phase": "Failed", "reason": "OutOfcpu"})
    assert refusal(extender) == ""


def get_in_touch(index):
    for cache in (index.nodes, index.reports, index.agents, index.pods):
        cache._set_fresh(True)


def lose_touch(index, later, code, seconds):
    index.reports._failed(ApiError(code, "no reports"), Backoff(1, 1))
    later(seconds)
    get_in_touch(index)


@pytest.mark.parametrize(("code", "outage", "wait"), [(0, 3, 3), (0, 60, 10), (503, 3, 3)])
def test_after_an_outage_the_bundled_scheduler_is_held_up_until_the_agents_are_back_too(
    extender, later, code, outage, wait
):
    extender.add("a", held(1))
    later(100)
    get_in_touch(extender.index)
    assert refusal(extender) == ""
    lose_touch(extender.index, later, code, outage)
    later(wait - 1)
    assert "came back" in extender.filter(ONE, "a")["Error"]
    assert refusal(extender, scheduler="default-scheduler") == ""
    later(1)
    assert refusal(extender) == ""


def test_it_is_held_up_too_if_the_extender_started_during_the_outage(extender, later):
    extender.add("a", held(1))
    lose_touch(extender.index, later, 0, 6)
    later(5)
    assert "came back" in extender.filter(ONE, "a")["Error"]
    later(2)
    assert refusal(extender) == ""


@pytest.mark.parametrize("code", [410, 429], ids=["the version has expired", "the server is filling its cache"])
def test_a_server_that_answers_has_had_no_outage(extender, later, code):
    extender.add("a", held(1))
    lose_touch(extender.index, later, code, 2)
    assert refusal(extender) == ""
    lose_touch(extender.index, later, 0, 1)
    later(60)
    lose_touch(extender.index, later, code, 2)
    assert refusal(extender) == ""


def test_a_limit_on_a_dra_pool_is_left_to_a_scheduler_that_may_make_a_claim_of_it():
    extender = Extender(builders.pool("zigbee", api="DRA"))
    extender.add("a", held(1, api="DRA"), allocatable={ZIGBEE: 0})
    assert "served through DRA" in refusal(extender)
    assert refusal(extender, scheduler="default-scheduler") == ""


def test_a_pool_that_has_gone_over_to_dra_is_refused_before_the_reports_say_so():
    extender = Extender(builders.pool("zigbee", api="DRA"))
    extender.add("a", held(1))
    assert "served through DRA" in refusal(extender)


@pytest.mark.parametrize("external", [False, True])
def test_a_deleted_pools_pods_wait_until_the_nodes_have_stopped_counting_its_devices(extender, later, external):
    extender.add("a", held(1))
    pools, pool = extender.catalog.device_pools, extender.catalog.current.pools.pop(ZIGBEE)
    pools.put("zigbee", builders.device_pool(external=external))
    pools.put("zigbee", None)
    assert refusal(extender) == ("" if external else f"devwarden: {JUST_DELETED}")
    extender.catalog.current.pools[ZIGBEE] = pool
    assert refusal(extender) == ""
    del extender.catalog.current.pools[ZIGBEE]
    later(16)
    assert refusal(extender) == ""
