"""Which pods are evicted because their claim has not been prepared, and what they are told."""

from unittest.mock import Mock

import pytest

from controller.cluster import Cluster, Settings
from controller.reconcilers.eviction import unprepared
from controller.reconcilers.eviction.reconciler import EvictionReconciler
from tests.builders import device_pool, node, pod, report, resource
from tests.clock import Clock

HOLDER = {"namespace": "default", "name": "app", "container": "main", "uid": "uid-app", "unprepared": True}
QUARANTINED = {"health": "Quarantined", "reason": "it smokes"}


class Site:
    """One node with an unprepared holder. It is a dry run, so an Event stands for each eviction."""

    def __init__(self, monkeypatch):
        self.clock, self.cluster = Clock(monkeypatch, unprepared), Cluster(None, Settings(dry_run=True))
        self.cluster.events, self.evictions = Mock(), EvictionReconciler(self.cluster)
        self.cluster.catalog.device_pools.put("zigbee", device_pool(api="DRA"))
        self.cluster.nodes.put("node-a", node())
        self.cluster.agents.put("default/agent", pod("agent", node="node-a"))

    def show(self, device=(), sandbox="False", **served):
        status = {"phase": "Pending", "conditions": [{"type": "PodReadyToStartContainers", "status": sandbox}]}
        self.cluster.pods.put("default/app", pod(node="node-a", status=status, resourceClaims=[{"name": "stick"}]))
        devices = [{"id": "sn1", "health": "Healthy", "holders": [HOLDER], **dict(device)}]
        self.cluster.reports.put("node-a", report("node-a", resource(devices=devices, **{"api": "DRA", **served})))
        self.evictions.reconcile("node-a")
        return self

    def events(self, after):
        self.clock.sleep(after)
        self.evictions.reconcile("node-a")
        return [call.args[2:] for call in self.cluster.events.record.call_args_list]


@pytest.fixture
def site(monkeypatch):
    return Site(monkeypatch)


def test_a_pod_that_the_kubelet_has_not_got_to_is_left_however_long_its_volumes_take(site):
    assert site.show().events(after=3600) == []


@pytest.mark.parametrize(
    "obstacle",
    [
        {"device": QUARANTINED},
        {"device": {"withheld": True}},
        {"serving": False},
        {"api": "DevicePlugin"},
        {"sandbox": "True"},
    ],
    ids=str,
)
def test_a_pod_whose_claim_cannot_be_prepared_goes_after_thirty_seconds(site, obstacle):
    assert site.show(**obstacle).events(after=29) == []
    assert [reason for reason, _ in site.events(after=1)] == ["DeviceNotPrepared"]


def test_the_wait_begins_with_the_obstacle(site):
    site.show().clock.sleep(3600)
    assert site.show(serving=False).events(after=29) == []


@pytest.mark.parametrize(
    ("device", "told"),
    [
        (QUARANTINED, "it smokes"),
        ({"health": "Unhealthy", "reason": "withheld: bank/ledger still has /dev/ttyACM0"}, "another pod still has it"),
        ({"withheld": True, "reason": "withheld: bank/ledger holds it through DRA"}, "another pod still has it"),
    ],
)
def test_the_event_gives_the_reason_without_naming_another_pod(site, device, told):
    [(_, message)] = site.show(device).events(after=30)
    assert f"has not been prepared: {told}. " in message
    assert "bank" not in message
