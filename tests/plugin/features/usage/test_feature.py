import logging

import pytest
from prometheus_client import REGISTRY

from fakedev import Tree
from fakedev.gpu import Card
from plugin.features.interface import FeatureContext
from plugin.features.usage import feature
from plugin.features.usage.ledger import KEPT_SECONDS
from plugin.model.advice import Advice
from plugin.model.desired_state import ClusterView
from plugin.model.holdings import Holding
from tests import builders
from tests.plugin.snapshots import scan

CARD = Card(0, "1002", driver="amdgpu", memory=8 << 30)
ID = "gpu-0000:80:00.0"


def holder(namespace="team-a", share=ID, uid="uid", resource="devwarden.io/gpu"):
    return Holding(resource, share, namespace, "app", "main", uid)


class Node:
    def __init__(self, folder):
        self.tree, self.state, self.now = Tree.create(folder / "root", devices=[CARD]), folder / "state", 0
        self.pools = [builders.pool("gpu", groups=[{"gpu": [{}], "count": 2}])]
        self.start()

    def start(self, boot_id="boot"):
        context = FeatureContext(str(self.tree.root), "/", self.state, boot_id, frozenset(), lambda: None)
        self.feature = feature.create(context)

    def at(self, now, *holdings):
        self.now = now
        snapshot = scan(self.tree.root, self.pools, now, holdings=holdings, cluster=ClusterView(node=builders.node()))
        self.feature.advise(snapshot, Advice())
        self.feature.reconcile(snapshot, None)

    def samples(self, prefix):
        return [each for metric in REGISTRY.collect() for each in metric.samples if each.name.startswith(prefix)]

    def seconds(self, now):
        self.now = now
        return {each.labels["holder_namespace"]: each.value for each in self.samples("devwarden_device_seconds")}


@pytest.fixture
def node(tmp_path, monkeypatch):
    made = Node(tmp_path)
    monkeypatch.setattr(feature, "uptime", lambda: made.now)
    return made


def test_each_namespace_is_counted_for_its_part_of_the_device_also_while_the_agent_is_down(node):
    node.at(100, holder(), holder("team-b", f"{ID}#1"), holder(resource="other.com/card"))
    node.at(120, holder())
    assert node.seconds(130) == {"team-a": 15, "team-b": 10}
    node.start()
    assert node.seconds(150) == {}, "no series until the node's name is known"
    node.at(160, holder())
    assert node.seconds(200) == {"team-a": 50, "team-b": 10}
    node.pools = []
    node.at(KEPT_SECONDS + 200, holder())
    assert list(node.seconds(KEPT_SECONDS + 200)) == ["team-a"]
    node.start("next boot")
    node.at(5)
    assert node.seconds(5) == {}


def test_a_share_that_several_containers_hold_through_one_claim_is_counted_once(node):
    first, second = holder(), Holding("devwarden.io/gpu", ID, "team-a", "other", "main", "other")
    node.at(100, first)
    node.at(110, first, second)
    assert node.seconds(120) == {"team-a": 10}
    node.at(130, second)
    node.at(150)
    assert node.seconds(200) == {"team-a": 25}


def test_a_share_under_an_earlier_id_is_a_part_of_a_device_too(node):
    node.at(0, holder(share="0123abcd"))
    assert node.seconds(100) == {"team-a": 50}


def test_a_count_that_starts_again_is_another_series(node):
    def epoch_of_a_job(start):
        node.at(start - 1)
        node.at(start, holder())
        node.at(start + 10)
        [sample] = node.samples("devwarden_device_seconds")
        return sample.labels["epoch"]

    assert epoch_of_a_job(100) == epoch_of_a_job(200) != epoch_of_a_job(2 * KEPT_SECONDS)


def test_each_grant_and_release_is_logged_once(node, caplog):
    caplog.set_level(logging.INFO)
    node.at(1, holder(uid=""))
    node.at(2, holder())
    node.start()
    node.at(3, holder())
    node.at(4, holder(uid="a new pod of the same name"))
    node.at(5)
    assert [record.message for record in caplog.records] == ["granted", "released"] * 2
    assert {(r.pool, r.device, r.namespace, r.pod) for r in caplog.records} == {("gpu", ID, "team-a", "app")}


def test_a_gpu_is_read_only_with_telemetry_and_never_while_it_sleeps(node):
    files = {
        "gpu_busy_percent": 37,
        "mem_info_vram_used": 1024,
        "hwmon/hwmon3/temp2_input": 61000,
        "hwmon/hwmon3/temp10_input": 40000,
        "power/runtime_status": "active",
    }
    folder = node.tree.root / CARD.sysfs[1:]
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    node.at(1, holder())
    assert node.samples("devwarden_gpu") == []
    node.pools = [builders.pool("gpu", groups=[{"gpu": [{}]}], telemetry=True)]
    node.at(2, holder())
    samples = node.samples("devwarden_gpu")
    assert {each.name.removeprefix("devwarden_gpu_"): each.value for each in samples} == {
        "utilization_ratio": 0.37,
        "memory_used_bytes": 1024,
        "memory_total_bytes": 8 << 30,
        "temperature_celsius": 61,
    }
    assert {(each.labels["holder_namespace"], each.labels["holder_pod"]) for each in samples} == {("team-a", "app")}
    (folder / "power/runtime_status").write_text("suspended\n")
    assert [each.value for each in node.samples("devwarden_gpu")] == [0]
    (folder / "gpu_busy_percent").unlink()
    assert node.samples("devwarden_gpu") == []
