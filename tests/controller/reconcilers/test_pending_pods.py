import time
from types import SimpleNamespace

import pytest

from controller.cluster import Cluster, Settings
from controller.reconcilers.pending_pods import PendingPodReconciler
from core.scheduling.fit import JUST_REJECTED
from tests import builders

NAME = "devwarden.io/zigbee"
FULL = f"too few {NAME} devices are free"


class Waiting:
    """One node with one free device, and a pod that the extender has refused."""

    def __init__(self, monkeypatch):
        self.now, self.woken = 0.0, []
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        self.cluster = Cluster(SimpleNamespace(patch=lambda *_: self.woken.append(self.now)), Settings())
        self.cluster.catalog.device_pools.put("zigbee", builders.device_pool())
        self.cluster.nodes.put("node-a", builders.node(allocatable={NAME: 1}))
        self.cluster.agents.put("default/agent", builders.pod("agent", node="node-a"))
        self.report(used=0)
        self._reconciler = PendingPodReconciler(self.cluster)

    def report(self, used):
        self.cluster.reports.put("node-a", builders.report("node-a", builders.resource(used=used)))

    def refuse(self, reason):
        condition = {"type": "PodScheduled", "status": "False", "message": f"1 devwarden: {reason}"}
        self.cluster.pods.put("default/app", builders.pod(limits={NAME: 1}, status={"conditions": [condition]}))

    def run(self, until):
        while (again := self._reconciler.reconcile("")) is not None and self.now + again <= until:
            self.now += again
        self.now = until


@pytest.fixture
def waiting(monkeypatch):
    return Waiting(monkeypatch)


def test_a_pod_is_woken_when_the_report_has_let_a_holder_go_and_not_before(waiting):
    waiting.report(used=1)
    waiting.refuse(FULL)
    waiting.run(until=100)
    waiting.report(used=0)
    waiting.run(until=1000)
    assert waiting.woken == [100, 101, 108]


def test_a_pod_is_woken_when_one_that_was_on_its_way_has_gone(waiting):
    waiting.cluster.pods.put("default/other", builders.pod("other", {NAME: 1}, "node-a", status={"phase": "Pending"}))
    waiting.refuse(FULL)
    waiting.run(until=100)
    waiting.cluster.pods.put("default/other", None)
    waiting.run(until=100.5)
    assert waiting.woken == [100]


def test_a_refusal_that_ends_with_time_is_retried_for_as_long_as_it_shows(waiting):
    waiting.refuse(JUST_REJECTED)
    waiting.run(until=1000)
    assert any(10 < at < 12.5 for at in waiting.woken)
    assert waiting.woken[-1] - waiting.woken[-2] == pytest.approx(60)
    waiting.refuse("the agent is not running")
    waiting.run(until=2000)
    assert waiting.woken[-1] == 1008
