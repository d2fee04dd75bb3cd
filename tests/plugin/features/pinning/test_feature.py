"""Pinning, on a generated tree and a stand-in for the container runtime."""

import errno
import socket
from pathlib import Path
from unittest.mock import Mock

import pytest

from plugin.evaluation.memory import Memory
from plugin.evaluation.verdict import Verdict
from plugin.features.pinning import feature as pinning
from plugin.kubelet.runtime import RuntimeCallError
from plugin.model.offers import Offer
from tests import builders
from tests.plugin.features.cpu_node import ISOLATED, CpuNode, advised

NO_NRI = Path("absent/nri.sock")


@pytest.fixture
def node(tmp_path):
    return CpuNode(tmp_path)


class Runtime:
    def __init__(self):
        self.cpusets, self.updates, self.broken = {}, 0, False

    def running(self, holder):
        if self.broken:
            raise RuntimeCallError("it is down")
        return list(self.cpusets)

    def cpuset(self, container):
        return self.cpusets[container]

    def confine(self, container, cpuset):
        self.cpusets[container] = cpuset
        self.updates += 1


def start_runtime(folder, monkeypatch):
    runtime = Runtime()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(pinning, "Runtime", lambda _: runtime)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("containerd.sock")
    return runtime


def offers(snapshot):
    return {device.id: Offer(device, True) for device in snapshot.findings[ISOLATED].devices}


@pytest.mark.parametrize(("pin", "cpuset"), [(True, "2-3"), (False, "")])
def test_pinning_leaves_a_container_the_cpus_that_it_has_from_another_pool(node, tmp_path, monkeypatch, pin, cpuset):
    other = "devwarden.io/unpinned"
    snapshot = node.snapshot((ISOLATED, 2), (other, 3), selector={"pin": pin})
    runtime = start_runtime(tmp_path, monkeypatch)
    runtime.cpusets = {"main": ""}
    verdict = Verdict(Memory(), {ISOLATED: offers(snapshot), other: offers(node.snapshot())})
    pinning.PinningFeature(node.context(), tmp_path, NO_NRI).reconcile(snapshot, verdict)
    assert runtime.cpusets == {"main": cpuset}


def test_a_container_is_pinned_once_and_again_only_when_that_has_been_undone(node, tmp_path, monkeypatch):
    snapshot = node.snapshot((ISOLATED, 2), (ISOLATED, 3), selector={"pin": True})
    feature = pinning.PinningFeature(node.context(), tmp_path, NO_NRI)
    assert list(advised(feature, snapshot).withheld) == [(ISOLATED, "2"), (ISOLATED, "3")]
    runtime = start_runtime(tmp_path, monkeypatch)
    assert advised(feature, snapshot).withheld == {}

    def reconcile():
        return feature.reconcile(snapshot, Verdict(Memory(), {ISOLATED: offers(snapshot)}))

    while_expecting = reconcile()
    for undone in ({"first": ""}, {"first": "0-3"}, {"restarted": ""}):
        runtime.cpusets, runtime.updates = dict(undone), 0
        assert reconcile() == reconcile() > while_expecting
        assert (runtime.cpusets, runtime.updates) == (dict.fromkeys(undone, "2-3"), 1)
    for online, cpuset in (("0-2", "2"), ("0-3", "2-3")):
        (node.cpus / "online").write_text(online)
        reconcile()
        assert runtime.cpusets == {"restarted": cpuset}
    runtime.broken = True
    reconcile()
    assert advised(feature, snapshot).warnings == [(ISOLATED, "default/app/main may not be pinned: it is down")]


def test_a_container_is_pinned_while_the_list_of_cpus_cannot_be_read(node, tmp_path, monkeypatch, unreadable):
    snapshot = node.snapshot((ISOLATED, 2), selector={"pin": True})
    feature = pinning.PinningFeature(node.context(), tmp_path, NO_NRI)
    assert "k0s: /run/k0s" in advised(feature, snapshot).withheld[ISOLATED, "2"]
    runtime = start_runtime(tmp_path, monkeypatch)
    runtime.cpusets, unreadable["cpu/online"] = {"main": ""}, errno.EIO
    feature.reconcile(snapshot, Verdict(Memory(), {ISOLATED: offers(snapshot)}))
    assert runtime.cpusets == {"main": "2"}


def test_the_runtimes_socket_is_not_used_unless_that_is_allowed(node, tmp_path, monkeypatch):
    snapshot, runtime = node.snapshot((ISOLATED, 2), selector={"pin": True}), start_runtime(tmp_path, monkeypatch)
    runtime.cpusets = {"main": ""}
    feature = pinning.PinningFeature(node.context(allowed=()), tmp_path, NO_NRI)
    feature.reconcile(snapshot, Verdict(Memory(), {ISOLATED: offers(snapshot)}))
    assert runtime.updates == 0
    assert (ISOLATED, "2") in advised(feature, snapshot).withheld


def test_a_holder_without_a_uid_is_looked_for_under_that_of_the_present_pod(node, tmp_path, monkeypatch):
    snapshot, runtime = node.snapshot((ISOLATED, 2), selector={"pin": True}), start_runtime(tmp_path, monkeypatch)
    snapshot.cluster.pods["default/app"] = builders.pod()
    runtime.running = Mock(return_value=[])
    pinning.PinningFeature(node.context(), tmp_path, NO_NRI).reconcile(
        snapshot, Verdict(Memory(), {ISOLATED: offers(snapshot)})
    )
    assert runtime.running.call_args.args[0].uid == "uid-app"
