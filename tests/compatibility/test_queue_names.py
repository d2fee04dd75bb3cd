"""A queue's name is the `reconciler` label of two metrics, so those of release 0.1 are all still there."""

import pytest

from controller.cluster import Cluster, Settings
from core.kube.cache import Caches
from core.kube.workqueue import Queue
from core.modules import modules_in
from plugin.agent.loop import Agent
from plugin.agent.options import Options
from plugin.cluster.client import ClusterClient

CONTROLLER = {
    *("admission", "allocatable", "annotations", "certificates", "evictions", "health", "node-sums", "permits"),
    *("pool-sums", "power", "rejects", "retries", "strays", "virtual_machines"),
}
AGENT = {"features", "holders", "isolation", "judge", "pinning", "power", "report", "vfio"}


@pytest.fixture
def names(monkeypatch):
    """The names of the queues that have been created."""
    created, create = set(), Queue.__init__

    def record(queue, *args, **kwargs):
        create(queue, *args, **kwargs)
        created.add(queue.name)

    monkeypatch.setattr(Queue, "__init__", record)
    return created


def test_the_controllers_queues_keep_their_names(names, monkeypatch):
    monkeypatch.setattr(Caches, "start", lambda *_: None)  # The reconciler of VMs starts caches of its own.
    cluster = Cluster(None, Settings(permit_host_devices=True))
    for reconciler in modules_in("controller.reconcilers"):
        reconciler.register(cluster)
    assert CONTROLLER - names == set()


def test_the_agents_queues_keep_their_names(names, tmp_path):
    options = Options(tmp_path, tmp_path / "kubelet.sock", root=str(tmp_path), allowed=frozenset({"features"}))
    Agent(options, ClusterClient(None, "node-a"))
    assert AGENT - names == set()
