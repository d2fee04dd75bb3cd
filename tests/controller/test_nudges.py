from unittest.mock import Mock

import pytest

from controller.cluster import Cluster, Settings
from controller.nudges import Nudges
from controller.reconcilers.unprepared_pods import preparable
from core.kube.client import Api
from core.kube.errors import ApiError
from tests.builders import BOOT_ID, node, pod, report, resource

WAITING = [(pod(), (0, 2))]


def test_a_pod_is_nudged_at_each_delay_and_then_only_if_it_comes_to_wait_again():
    api, clock = Mock(Api), Mock(return_value=100)
    nudges = Nudges(api, clock)
    assert [nudges.run("a", WAITING), nudges.run("a", WAITING), api.patch.call_count] == [2, 2, 1]
    clock.return_value = 500
    assert [nudges.run("a", WAITING), nudges.run("a", WAITING), api.patch.call_count] == [None, None, 2]
    nudges.run("a", [])
    assert [nudges.run("a", WAITING), api.patch.call_count] == [2, 3]


def test_a_nudge_that_failed_is_still_due():
    api = Mock(Api, **{"patch.side_effect": [ApiError(503, "down"), None]})
    nudges = Nudges(api, lambda: 100)
    with pytest.raises(ApiError):
        nudges.run("a", WAITING)
    assert [nudges.run("a", WAITING), api.patch.call_count] == [2, 2]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, True),
        ({"serving": False}, False),
        ({"health": "Unhealthy"}, False),
        ({"boot_id": "earlier"}, False),
        ({"unprepared": False}, False),
        ({"uid": "another"}, False),
        ({"node": "node-b"}, False),
    ],
)
def test_only_a_holder_whose_prepare_would_succeed_is_nudged_and_no_ready_agent_is_needed(change, expected):
    cluster = Cluster(Mock(Api), Settings())
    holder = {"namespace": "default", "name": "app", "container": "main", "uid": change.get("uid", "uid-app")}
    holder["unprepared"] = change.get("unprepared", True)
    devices = [{"id": "a", "health": change.get("health", "Healthy"), "holders": [holder]}]
    served = resource(api="DRA", serving=change.get("serving", True), devices=devices)
    cluster.nodes.put("node-a", node())
    cluster.reports.put("node-a", report("node-a", served, boot_id=change.get("boot_id", BOOT_ID)))
    cluster.pods.put("default/app", pod(node=change.get("node", "node-a"), resourceClaims=[{"name": "own"}]))
    assert bool(list(preparable(cluster, "node-a"))) == expected
