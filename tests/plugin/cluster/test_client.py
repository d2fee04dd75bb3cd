"""The agent's side of the API, on caches that the test fills and an `Api` that records what is written."""

from unittest.mock import Mock

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY

from core.apis.devicepool import DEVICE_POOLS
from core.apis.nodedevices import NODE_DEVICES, NodeDevices, NodeDevicesStatus, ResourceReport
from core.kube import cache
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.nodes import NODES, NodeInfo
from core.kube.pods import PODS
from plugin.cluster import client
from plugin.cluster.reporter import Reporter
from plugin.evaluation.memory import Memory
from plugin.evaluation.verdict import Verdict
from plugin.model.advice import Advice
from tests import builders
from tests.clock import Clock
from tests.plugin.queues import ManualQueue

NAME, RESOURCE = "node-a", "devwarden.io/zigbee"
AWAY = ApiError(0, "refused")


def status(healthy=1, **fields):
    return NodeDevicesStatus(resources=(ResourceReport(RESOURCE, healthy=healthy),), **fields)


def stored(status=None, **spec):
    body = {"metadata": {"name": NAME}, "spec": spec, "status": msgspec.to_builtins(status) or {}}
    return msgspec.convert(body, NodeDevices)


class Cluster(cache.Caches):
    def __init__(self, monkeypatch):
        super().__init__()
        self.clock, self.queue = Clock(monkeypatch, client, cache), ManualQueue(monkeypatch, client)
        self.by_kind, self.api, self.on_desired, self.on_pods = {}, Mock(Api), Mock(), Mock()
        self.api.create.return_value = stored()
        monkeypatch.setattr(client, "Caches", lambda: self)
        self.client = client.ClusterClient(self.api, NAME)
        self.client.start(self.on_desired, self.on_pods)

    def watch(self, kind, **options):
        self.by_kind[kind] = super().watch(kind, **options)
        return self.by_kind[kind]

    def start(self, api):
        """No thread follows the caches."""

    def connect(self):
        for each in self.by_kind.values():
            each.synced = True
            each._set_fresh(True)

    def disconnect(self):
        self.by_kind[PODS]._set_fresh(False)

    def put(self, kind, new):
        self.by_kind[kind].put(new.metadata.key, new)

    def written(self):
        """Lets the queue work, and returns the statuses that it sent."""
        self.api.patch.reset_mock()
        self.queue.drain()
        return [call.args[2]["status"] for call in self.api.patch.call_args_list]

    def publish(self, status):
        self.client.publish(status)
        return self.written()


@pytest.fixture
def starting(monkeypatch):
    return Cluster(monkeypatch)


@pytest.fixture
def cluster(starting):
    node = builders.node(labels={"room": "attic"})
    starting.put(NODES, replace(node, metadata=replace(node.metadata, uid="uid-node")))
    starting.connect()
    return starting


def lag():
    return REGISTRY.get_sample_value("devwarden_plugin_report_lag_seconds")


def test_nothing_is_desired_until_every_cache_is_filled_and_the_node_is_known(starting):
    assert (starting.client.view([]).desired, starting.client.pods()) == (None, None)
    starting.put(NODES, builders.node())
    assert (starting.client.view([]).desired, starting.client.pods()) == (None, None)
    starting.connect()
    assert starting.client.view([]).desired.pools == ()
    starting.by_kind[NODES].put(NAME, None)
    assert starting.client.view([]).desired is None


def test_the_view_has_this_nodes_pools_and_those_of_the_file_that_the_cluster_does_not_define(cluster):
    for room in ("attic", "cellar"):
        cluster.put(DEVICE_POOLS, builders.device_pool(room, nodeSelector={"matchLabels": {"room": room}}))
    from_file = [builders.pool(name) for name in ("attic", "cellar", "local")]
    pools = cluster.client.view(from_file).desired.pools
    assert [(pool.name, pool in from_file) for pool in pools] == [("attic", False), ("local", True)]


def test_a_view_that_is_out_of_touch_keeps_its_content_and_says_that_it_is_not_fresh(cluster):
    cluster.put(NODE_DEVICES, stored(quarantine={"a": {"drain": True}}, released={"b": "now"}))
    cluster.put(PODS, builders.pod(node=NAME))
    before = cluster.client.view([])
    assert (before.desired.quarantine["a"].drain, before.desired.released) == (True, {"b": "now"})
    cluster.disconnect()
    after = cluster.client.view([])
    assert (before.fresh, after.fresh, after.desired, list(after.pods)) == (
        True,
        False,
        before.desired,
        ["default/app"],
    )


def test_only_a_change_that_can_alter_the_desired_state_asks_for_a_scan(cluster):
    def asks(change, *arguments):
        cluster.on_desired.reset_mock()
        change(*arguments)
        return cluster.on_desired.called

    assert asks(cluster.put, NODES, builders.node(labels={"room": "cellar"}))
    assert not asks(cluster.put, NODES, builders.node(labels={"room": "cellar"}, unschedulable=True))
    assert asks(cluster.put, NODE_DEVICES, stored())
    assert not asks(cluster.put, NODE_DEVICES, stored(status()))
    assert asks(cluster.put, NODE_DEVICES, stored(status(), quarantine={"a": {}}))
    assert asks(cluster.put, DEVICE_POOLS, builders.device_pool())
    assert not asks(cluster.put, PODS, builders.pod(node=NAME))
    assert cluster.on_pods.call_count == 1
    assert asks(cluster.disconnect)


def test_the_first_report_is_created_as_the_nodes_dependent(cluster):
    assert cluster.written() == []
    assert len(cluster.publish(status())) == 1
    [owner] = cluster.api.create.call_args.args[1]["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["name"], owner["uid"]) == ("Node", NAME, "uid-node")
    assert cluster.api.patch.call_args.args[3] == "status"


def test_the_boot_id_is_the_nodes_and_follows_it(cluster):
    assert [each["bootId"] for each in cluster.publish(status(boot_id="the kernel's"))] == [builders.BOOT_ID]
    node = builders.node()
    cluster.put(NODES, replace(node, status=replace(node.status, node_info=NodeInfo("boot-2"))))
    assert [each["bootId"] for each in cluster.written()] == ["boot-2"]


def test_a_report_is_written_only_if_the_stored_one_differs_in_more_than_the_controllers_summary(cluster):
    cluster.put(NODE_DEVICES, stored(status(boot_id=builders.BOOT_ID, summary={"devices": 1})))
    assert (cluster.publish(status()), cluster.client.up_to_date) == ([], True)
    cluster.put(NODE_DEVICES, stored(status(healthy=7, boot_id=builders.BOOT_ID)))
    [written] = cluster.written()
    assert (written["resources"], "summary" in written) == (status().resources, False)
    cluster.api.create.assert_not_called()


def test_a_patch_removes_the_keys_that_have_gone(cluster):
    cluster.put(NODE_DEVICES, stored(status(cpu_profiles={"gold": "1"}, prepared={"0000:01:00.0": True})))
    [written] = cluster.publish(status(cpu_profiles={"idle": "1"}))
    assert (written["cpuProfiles"], written["prepared"]) == ({"gold": None, "idle": "1"}, None)


def test_nothing_is_written_while_out_of_touch_and_then_only_the_latest(cluster):
    cluster.disconnect()
    assert cluster.publish(status(1)) == cluster.publish(status(2)) == []
    cluster.client.flush()
    cluster.api.patch.assert_not_called()
    cluster.connect()
    assert [each["resources"] for each in cluster.written()] == [status(2).resources]


def test_it_is_up_to_date_from_its_first_write_and_needs_no_heartbeat(cluster):
    cluster.client.publish(status())
    assert not cluster.client.up_to_date
    cluster.written()
    cluster.clock.sleep(3600)
    assert (cluster.publish(status()), cluster.client.up_to_date, lag()) == ([], True, 0)


def test_the_lag_counts_from_the_oldest_change_that_is_not_published(cluster):
    cluster.publish(status(1))
    cluster.api.patch.side_effect = AWAY
    for healthy, up_to_date in [(2, True), (3, False)]:
        with pytest.raises(ApiError):
            cluster.publish(status(healthy))
        cluster.clock.sleep(3)
        assert cluster.client.up_to_date == up_to_date
    assert lag() == 6
    cluster.api.patch.side_effect = None
    cluster.written()
    assert (cluster.client.up_to_date, lag()) == (True, 0)


def test_a_report_that_was_overwritten_and_cannot_be_repaired_lags(cluster):
    cluster.publish(status())
    cluster.api.patch.side_effect = AWAY
    cluster.put(NODE_DEVICES, stored(status(healthy=7)))
    with pytest.raises(ApiError):
        cluster.written()
    cluster.clock.sleep(5)
    assert not cluster.client.up_to_date


def test_a_change_during_a_write_still_lags(cluster):
    cluster.client.publish(status(1))
    cluster.api.patch.side_effect = lambda *_: (cluster.client.publish(status(2)), cluster.clock.sleep(2))
    cluster.queue.run()
    assert lag() == 2


def test_an_unchanged_report_counts_for_five_minutes_without_the_api(cluster):
    cluster.publish(status())
    cluster.disconnect()
    cluster.clock.sleep(299)
    assert cluster.client.up_to_date
    cluster.clock.sleep(1)
    assert not cluster.client.up_to_date


@pytest.fixture
def reporter(cluster):
    reporter = Reporter(cluster.client)
    verdict = Verdict(Memory(), reports={name: ResourceReport(name) for name in ("a.io/served", "a.io/other")})
    reporter.report(verdict, Advice(warnings=[("a.io/other", "hot")]), {"a.io/served": "", "a.io/other": "taken"})
    return reporter


def test_the_report_says_of_each_resource_whether_it_is_served_and_what_the_features_advise(cluster, reporter):
    [written] = cluster.written()
    said = [(each.serving, each.reason, each.warnings) for each in written["resources"]]
    assert said == [(True, "", ()), (False, "taken", ("hot",))]


@pytest.mark.parametrize("error", [None, AWAY])
def test_an_agent_that_stops_says_that_it_serves_nothing(cluster, reporter, error):
    cluster.written()
    cluster.api.patch.side_effect = error
    reporter.close()
    resources = cluster.api.patch.call_args.args[2]["status"]["resources"]
    assert {(each.serving, each.reason) for each in resources} == {(False, "the agent is stopping")}


def test_an_agent_that_stops_before_it_has_published_leaves_the_report_alone(cluster, reporter):
    reporter.close()
    cluster.api.patch.assert_not_called()
