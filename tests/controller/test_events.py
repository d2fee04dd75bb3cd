"""Which Events are asked for, and when. tests/integration/test_api_faults.py has a real API server refuse some."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from controller.cluster import Cluster, Settings
from controller.reconcilers import health_events, status
from controller.reconcilers.status.availability import _short_pools
from controller.recorder import Recorder
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.pods import PODS
from core.scheduling.availability import Availability
from core.text.timestamps import timestamp
from tests.builders import device_pool, pod, report, resource

HOUR = 3600


class Controller:
    def __init__(self, reconciler=health_events, leading=True):
        self.api = Mock(Api)
        self.cluster = Cluster(self.api, Settings())
        self.cluster.leading = lambda: leading
        reconciler.register(self.cluster)

    def sees(self, *devices, version="1"):
        new = report("node-a", resource(devices=list(devices)))
        self.cluster.reports.put("node-a", replace(new, metadata=replace(new.metadata, resource_version=version)))
        return self

    def events(self):
        """All that it has asked for, once it has acted."""
        for queue in self.cluster.queues:
            queue._reconcile("node-a")
        return [call.args[1] for call in self.api.create.call_args_list]

    def names(self):
        return [event["metadata"]["name"] for event in self.events()]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    fake = SimpleNamespace(time=lambda: clock.now, monotonic=lambda: clock.now)
    for module in ("controller.reconcilers.health_events", "controller.recorder"):
        monkeypatch.setattr(f"{module}.time", fake, raising=False)
    return clock


def device(state, since, name="stick", reason=""):
    return {"id": name, "health": state, "since": timestamp(since), "reason": reason}


@pytest.mark.parametrize(
    ("error", "wait", "attempts"),
    [
        (ApiError(0, "unreachable"), 0, 2),
        (ApiError(429, "throttled"), 0, 2),
        (ApiError(403, "exceeded quota"), 0, 2),
        (ApiError(0, "unreachable"), HOUR + 1, 1),
        (ApiError(409, "exists"), 0, 1),
        (ApiError(422, "invalid"), 0, 1),
        (ApiError(403, "terminating", ("NamespaceTerminating",)), 0, 1),
    ],
)
def test_a_failed_event_is_written_again_as_it_was_unless_that_is_of_no_use(clock, error, wait, attempts):
    api = Mock(Api)
    api.create.side_effect = [error, None]
    recorder = Recorder(api)
    assert [recorder.record(PODS, pod(), "DeviceLost", "Evicted") for _ in range(2)] == [error.code != 409, False]
    clock.now += wait + 5
    recorder.flush()
    recorder.flush()
    assert api.create.call_args_list == [api.create.call_args_list[0]] * attempts


@pytest.mark.parametrize(
    ("leading", "reasons"), [(False, ["DeviceHealthy"]), (True, ["DeviceMissing", "DeviceHealthy"])]
)
def test_a_standby_takes_over_only_recent_changes_but_a_leader_keeps_its_own_through_an_outage(clock, leading, reasons):
    controller = Controller(leading=leading).sees(device("Healthy", 0)).sees(device("Missing", clock.now))
    clock.now += HOUR / 2
    controller.sees(device("Healthy", clock.now))
    assert [event["reason"] for event in controller.events()] == reasons


def test_at_start_only_a_recent_fault_is_news(clock):
    old, new = device("Missing", clock.now - 2 * HOUR, "old"), device("Missing", clock.now - 5, "new")
    [event] = Controller().sees(old, new, device("Healthy", clock.now)).events()
    assert event["message"].startswith("new of")


def test_two_controllers_give_one_change_the_same_name_whenever_they_see_it(clock):
    first = Controller().sees(device("Unhealthy", clock.now, reason="96 degrees")).sees(version="2")
    second = Controller().sees(device("Unhealthy", clock.now, reason="97 degrees")).sees(version="3")
    assert len(first.names()) == 2
    assert first.names() == second.names()


def test_the_same_change_at_another_time_is_another_event(clock):
    controller = Controller().sees()
    for moment in range(2):
        controller.sees(device("Healthy", moment)).sees(version=str(moment))
    assert len(set(controller.names())) == 4


def test_no_change_is_lost_when_many_devices_fail_at_once(clock):
    controller = Controller().sees().sees(*(device("Missing", clock.now, f"vf-{n}") for n in range(256)))
    assert len(set(controller.names())) == 256


def test_a_pool_gets_an_event_each_time_that_it_turns_invalid_and_none_from_a_new_leader():
    def look(controller, generation, *conditions):
        pool = device_pool(
            groups=[{"usb": [{"vendor": "zzzz", "product": "0001"}]}], status={"conditions": conditions, "total": 9}
        )
        pool = replace(pool, metadata=replace(pool.metadata, generation=generation))
        controller.cluster.catalog.device_pools.put("zigbee", pool)
        return controller.events()

    leader = Controller(status)
    assert len(look(leader, 1)) == 1
    _, again = look(leader, 3, {"type": "Accepted", "status": "True"})
    refusal = {"type": "Accepted", "status": "False", "reason": again["reason"], "message": again["message"]}
    assert look(Controller(status), 3, refusal) == []


@pytest.mark.parametrize(("lasting", "written"), [(True, [1, 1, 2, 2, 3]), (False, [1, 1, 1, 1, 1])])
def test_an_event_about_a_lasting_state_is_renewed_before_it_expires_and_is_news_only_once(clock, lasting, written):
    recorder, news, names = Recorder(api := Mock(Api)), [], []
    for _ in written:
        news.append(recorder.record(PODS, pod(), "DeviceLost", "The pod is left running", lasting=lasting))
        names.append(len({call.args[1]["metadata"]["name"] for call in api.create.call_args_list}))
        clock.now += 0.4 * HOUR
    assert (names, news) == (written, [True, False, False, False, False])


@pytest.mark.parametrize(("cause", "told"), [("Insufficient cpu", False), ("cannot allocate all claims", True)])
def test_devices_are_blamed_only_for_a_refusal_that_is_about_them(cause, told):
    message = f"0/3 nodes are available: 3 {cause}. no new claims to deallocate, preemption: not helpful"
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    waiting = pod(limits={"devwarden.io/zigbee": 1}, status={"phase": "Pending", "conditions": [refused]})
    pool = Availability("zigbee", "devwarden.io/zigbee", total=8, free=7, closed_nodes=1)
    assert list(_short_pools(waiting, {pool.resource: pool})) == [pool] * told
