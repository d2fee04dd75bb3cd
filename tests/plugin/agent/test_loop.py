"""The agent's loop, run by hand on a generated tree, with stubs for the cluster and the kubelet."""

import errno
from unittest.mock import Mock

import pytest

from fakedev import Tree
from fakedev.files import DeviceFile
from plugin.agent import api_change, loop
from plugin.agent.loop import Agent
from plugin.agent.options import Options
from plugin.cluster.client import ClusterClient
from plugin.host.clock import uptime
from plugin.model.desired_state import ClusterView, DesiredState
from plugin.model.holdings import AllocationState, Holding
from tests import builders
from tests.clock import Clock
from tests.plugin.faults import failing
from tests.plugin.queues import ManualQueue

POOL = builders.pool()


class Node:
    def __init__(self, folder, monkeypatch):
        self.folder, self.agents = folder, []
        self.clock, self.queue = Clock(monkeypatch, loop), ManualQueue(monkeypatch, loop)
        self.tree = Tree.create(folder / "host", devices=[DeviceFile("/dev/ttyACM0")])
        self.cluster = Mock(ClusterClient, up_to_date=True, published=True)
        self.cluster.view.return_value = ClusterView(DesiredState((POOL,)), fresh=True)
        self.cluster.pods.return_value = {}
        self.front_end = Mock(**{"reason.return_value": ""})
        self.allocations = Mock(current=AllocationState(initialized=True, error=""))
        monkeypatch.setattr(loop, "Endpoints", lambda *_: self.front_end)
        monkeypatch.setattr(loop, "PodResourcesAllocations", lambda *_: self.allocations)

    def agent(self, standalone=False):
        pools, cluster = ((POOL,), None) if standalone else ((), self.cluster)
        options = Options(self.folder, self.folder / "none.sock", pools, str(self.tree.root), state_dir=self.folder)
        self.agents.append(Agent(options, cluster))
        return self.agents[-1]

    def served(self):
        self.front_end.serve.reset_mock()
        self.queue.run()
        return {resource: list(each.offers) for resource, each in self.front_end.serve.call_args.args[0].items()}


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = Node(tmp_path, monkeypatch)
    yield node
    for agent in node.agents:
        agent.close()


def test_without_a_cluster_it_is_ready_from_its_first_scan_until_it_is_closed(node):
    agent = node.agent(standalone=True)
    assert (agent.alive, agent.ready) == (True, False)
    node.queue.run()
    node.clock.sleep(3600)
    assert (agent.alive, agent.ready) == (True, True)
    agent.close()
    assert (agent.alive, agent.ready) == (True, False)


def test_a_report_that_is_behind_makes_it_unready_and_never_restarts_it(node):
    agent = node.agent()
    node.queue.run()
    assert agent.ready
    node.cluster.up_to_date = False
    assert (agent.alive, agent.ready) == (True, False)


def test_a_run_that_hangs_makes_it_unready_after_fifteen_seconds_and_dead_after_two_minutes(node):
    agent, seen = node.agent(), []

    def hang(*_):
        for seconds in (14, 1, 104, 1):
            node.clock.sleep(seconds)
            seen.append((agent.ready, agent.alive))

    node.front_end.serve.side_effect = hang
    node.queue.run()
    assert seen == [(True, True), (False, True), (False, True), (False, False)]
    assert (agent.ready, agent.alive) == (True, True)


def test_runs_that_keep_failing_count_as_one_that_hangs(node):
    agent = node.agent()
    node.front_end.serve.side_effect = RuntimeError
    for _ in range(12):
        with pytest.raises(RuntimeError):
            node.queue.run()
        node.clock.sleep(10)
    assert (agent.ready, agent.alive) == (False, False)


def test_the_last_desired_state_holds_without_the_api_and_across_a_restart(node):
    first, served = node.agent(), {POOL.resource: ["ttyACM0"]}
    assert node.served() == served
    node.cluster.view.return_value = ClusterView()
    assert node.served() == served
    first.close()
    node.agent()
    assert node.served() == served


def test_nothing_is_served_until_the_holders_are_known_and_the_report_says_why(node):
    node.agent()
    node.allocations.current = AllocationState(error="not read")
    assert node.served() == {}
    [report] = node.cluster.publish.call_args.args[0].resources
    assert (report.serving, report.reason) == (False, "not read")


def test_a_closed_agent_serves_nothing_more(node):
    node.agent().close()
    node.queue.run()
    node.front_end.serve.assert_not_called()


def test_a_scan_that_could_not_read_everything_is_repeated_sooner(node):
    node.agent()
    with failing("ttyACM0", errno.EIO):
        assert node.queue.run() == 1
    assert node.queue.run() == 30


def test_another_plugins_pool_is_reported_and_never_served(node):
    node.agent()
    node.cluster.view.return_value = ClusterView(DesiredState((builders.pool(external=True),)), fresh=True)
    assert node.served() == {}
    assert [report.serving for report in node.cluster.publish.call_args.args[0].resources] == [True]


@pytest.mark.parametrize(
    ("pools", "kept"), [((), True), ((builders.pool(api="DRA"),), True), ((builders.pool(external=True),), False)]
)
def test_a_resource_that_is_no_longer_offered_keeps_an_empty_list_for_its_holders(node, monkeypatch, pools, kept):
    monkeypatch.setattr(loop.DraOnDemand, "_start_driver", lambda _: None)
    first = node.agent()
    holdings = tuple(Holding(name, "ttyACM0", "default", "app", "main") for name in (POOL.resource, "other.com/tty"))
    node.allocations.current = AllocationState(holdings, initialized=True, error="")
    node.served()
    node.cluster.view.return_value = ClusterView(DesiredState(pools), fresh=True)
    node.served()
    monkeypatch.setattr(loop, "uptime", lambda: uptime() + api_change.SECONDS)
    assert node.served() == ({POOL.resource: []} if kept else {})
    first.close()
    node.agent()
    assert node.served() == ({POOL.resource: []} if kept else {})
    node.allocations.current = AllocationState(initialized=True, error="")
    assert node.served() == {}


def test_a_pool_that_changes_to_dra_is_served_a_little_longer_for_the_pods_on_their_way(node, monkeypatch):
    monkeypatch.setattr(loop.DraOnDemand, "_start_driver", lambda _: None)
    monkeypatch.setattr(loop, "uptime", now := Mock(return_value=100.0))
    node.agent()
    node.served()
    node.cluster.view.return_value = ClusterView(DesiredState((builders.pool(api="DRA"),)), fresh=True)
    assert node.queue.run() == 2
    now.return_value = 101.9
    assert node.served() == {POOL.resource: ["ttyACM0"]}
    now.return_value = 102.0
    assert node.served() == {}


def test_a_pool_is_awaited_while_a_pod_is_bound_and_just_after_its_holder_has_left(node, monkeypatch):
    def awaited():
        node.served()
        return node.front_end.serve.call_args.args[0][POOL.resource].awaited

    node.agent()
    assert not awaited()
    pod = builders.pod("app", {POOL.resource: "1"}, status={"phase": "Pending"})
    node.cluster.pods.return_value = {pod.metadata.key: pod}
    assert awaited()
    holding = Holding(POOL.resource, "ttyACM0", "default", "app", "main", pod.metadata.uid)
    node.allocations.current = AllocationState((holding,), initialized=True, error="")
    assert not awaited()
    node.cluster.pods.return_value, node.allocations.current = {}, AllocationState(initialized=True, error="")
    assert awaited()
    monkeypatch.setattr(loop, "uptime", lambda: uptime() + 3)
    assert not awaited()


@pytest.mark.parametrize(("error", "calls"), [("", 1), ("the kubelet is away", 0)])
def test_containers_are_stopped_only_while_a_kubelet_is_there_to_start_them(node, monkeypatch, error, calls):
    monkeypatch.setattr(loop.Repairs, "stop_containers", stop := Mock())
    node.agent()
    node.allocations.current = AllocationState(initialized=True, error=error)
    node.served()
    assert stop.call_count == calls
