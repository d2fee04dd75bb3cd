"""Keeping a pool's CPUs for its holders, on a generated tree."""

import errno

import pytest

from plugin.features.isolation import feature as isolation
from plugin.host.filetree import FileTree
from tests.plugin.features.cpu_node import ISOLATED, CpuNode, advised
from tests.plugin.features.vfio.test_hazards import write_tree


@pytest.fixture
def node(tmp_path):
    return CpuNode(tmp_path)


def test_a_cpu_that_the_static_policy_may_hand_out_stays_withheld_while_the_kubelet_is_away(node):
    feature = isolation.create(node.context())
    for snapshot in (node.snapshot(static=[1, 2]), node.snapshot(certain=False)):
        withheld = advised(feature, snapshot).withheld
        assert list(withheld) == [(ISOLATED, "2")]
        assert "reservedSystemCPUs" in withheld[ISOLATED, "2"]
    assert advised(feature, node.snapshot()).withheld == {}


@pytest.mark.parametrize(
    ("cpuset", "said"),
    [({0, 1, 2, 3}, ["other pods run on CPUs 1 too", "other pods can run on isolated CPUs 2"]), ({0}, [])],
)
def test_there_is_a_warning_only_where_other_pods_can_run_on_the_pools_cpus(node, monkeypatch, cpuset, said):
    monkeypatch.setattr(isolation, "own_cpuset", lambda _: frozenset(cpuset))
    snapshot = node.snapshot(selector={"isolated": False, "list": "1-2"})
    warnings = advised(isolation.create(node.context()), snapshot).warnings
    assert [text[: len(start)] for (_, text), start in zip(warnings, said, strict=True)] == said


def test_isolation_holds_while_the_lists_of_cpus_cannot_be_read(node, monkeypatch, unreadable):
    allowed, feature = [], isolation.create(node.context())
    monkeypatch.setattr(isolation, "_move_threads", allowed.append)
    monkeypatch.setattr(isolation.os, "sysconf", lambda _: 6)
    options = {"selector": {"isolated": False, "list": "0-1"}, "static": [1]}
    feature.reconcile(node.snapshot(**options), None)
    unreadable["cpu/isolated"] = errno.EIO
    advice = advised(feature, node.snapshot(**options))
    assert (list(advice.withheld), "isolated cannot be read" in advice.warnings[0][1]) == ([(ISOLATED, "1")], True)
    unreadable["cpu/online"] = errno.EIO
    feature.reconcile(node.snapshot(**options), None)
    assert allowed == [{4, 5}] * 2


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        pytest.param("0::/", {"cpuset.cpus.effective": "0-1"}, id="v2"),
        pytest.param(
            "0::/kubepods/agent",
            {"cpuset.cpus.effective": "0-7", "kubepods/agent/cpuset.cpus.effective": "0-1"},
            id="v2, privileged",
        ),
        pytest.param("3:cpuset:/kubepods/agent\n0::/kubepods/agent", {"cpuset/cpuset.effective_cpus": "0-1"}, id="v1"),
    ],
)
def test_the_agent_finds_its_own_cpuset(tmp_path, membership, files):
    groups = {f"/sys/fs/cgroup/{name}": cpus for name, cpus in files.items()}
    write_tree(tmp_path, groups | {"/proc/self/cgroup": membership})
    assert isolation.own_cpuset(FileTree(tmp_path)) == {0, 1}
