"""The real `devwarden plugin` process, on real sockets, against the stand-in kubelet."""

import json
import subprocess
import sys
import urllib.request
from itertools import pairwise

import grpc
import pytest

from fakedev import Tree
from fakedev.files import DeviceFile
from lab.simulated import free_ports
from lab.waiting import wait_for

RESOURCE = "example.com/serial"
DEVICE = "{name: serial, groups: [{paths: [{path: '/dev/ttyACM*', mountPath: /dev/serial0}]}]}"


class Node:
    def __init__(self, folder, kubelet):
        self.folder, self.kubelet, self.agents = folder, kubelet, []
        self.tree = Tree.create(folder / "host", devices=[DeviceFile("/dev/ttyACM0")])

    def start_agent(self):
        [self.port] = free_ports(1)
        self.log = self.folder / f"agent-{len(self.agents)}.log"
        flags = [f"--root={self.tree.root}", "--domain=example.com", f"--device={DEVICE}", f"--state-dir={self.folder}"]
        env = {"LISTEN": f"127.0.0.1:{self.port}", "PLUGIN_DIRECTORY": str(self.kubelet.directory)}
        with self.log.open("w") as log:
            self.agents.append(subprocess.Popen([sys.executable, "-m", "cli", "plugin", *flags], env=env, stdout=log))
        return self.agents[-1]

    def sockets(self):
        return [path.name for path in self.kubelet.directory.iterdir() if path.name != "kubelet.sock"]

    def said(self, text):
        return any(text in json.loads(line)["message"] for line in self.log.read_text().splitlines())


@pytest.fixture
def node(kubelet):
    node = Node(kubelet.directory.parent, kubelet)
    yield node
    for agent in node.agents:
        agent.kill()
        agent.wait()


def test_the_agent_follows_plugs_allocates_and_stops_without_a_trace(node):
    agent, kubelet = node.start_agent(), node.kubelet
    kubelet.wait_for_healthy(RESOURCE, 1)
    node.tree.plug(DeviceFile("/dev/ttyACM1"))
    assert kubelet.wait_for_healthy(RESOURCE, 2) == ["ttyACM0", "ttyACM1"]

    response = kubelet.admit("app", RESOURCE)
    assert dict(response.envs) == {"DEVWARDEN_EXAMPLE_COM_SERIAL_IDS": "ttyACM0"}
    assert [(d.host_path, d.container_path, d.permissions) for d in response.devices] == [
        ("/dev/ttyACM0", "/dev/serial0", "mrw")
    ]
    with pytest.raises(grpc.RpcError, match="ttyACM0, which a container holds"):
        kubelet.allocate(RESOURCE, ["ttyACM0"])
    node.tree.plug(DeviceFile("/dev/ttyACM2"))
    kubelet.wait_for_healthy(RESOURCE, 3)
    node.tree.unplug("ttyACM2")
    with pytest.raises(grpc.RpcError, match="no healthy device ttyACM2"):
        kubelet.allocate(RESOURCE, ["ttyACM2"])
    node.tree.unplug("ttyACM0")
    wait_for("the loss", lambda: kubelet.lists[RESOURCE][-1] == {"ttyACM0": "Unhealthy", "ttyACM1": "Healthy"})
    assert all(before != after for before, after in pairwise(kubelet.lists[RESOURCE]))

    with urllib.request.urlopen(f"http://127.0.0.1:{node.port}/health") as health:
        assert health.status == 200
    with urllib.request.urlopen(f"http://127.0.0.1:{node.port}/metrics") as metrics:
        assert f'devwarden_plugin_serving{{resource="{RESOURCE}"}} 1.0' in metrics.read().decode()
    agent.terminate()
    assert (agent.wait(30), node.sockets()) == (0, [])


def test_the_agent_registers_again_however_the_kubelet_is_lost(node):
    node.start_agent()
    kubelet = node.kubelet

    def restart():
        kubelet.stop()
        kubelet.start()

    def remove_the_socket():
        (kubelet.directory / node.sockets()[0]).unlink()

    for disturb in (restart, kubelet.hang_up, remove_the_socket):
        kubelet.wait_for_healthy(RESOURCE, 1)
        before = len(kubelet.lists[RESOURCE])
        disturb()
        wait_for("a new list", lambda: len(kubelet.lists[RESOURCE]) >= before + 2, interval=0.01)  # noqa: B023
        assert (kubelet.healthy(RESOURCE), len(node.sockets())) == (["ttyACM0"], 1)


def test_a_second_plugin_backs_off_and_takes_over_with_the_holders_known_when_the_first_is_killed(node):
    first, kubelet = node.start_agent(), node.kubelet
    kubelet.wait_for_healthy(RESOURCE, 1)
    kubelet.admit("app", RESOURCE)
    node.start_agent()
    wait_for("the second to back off", lambda: node.said("another device plugin serves this resource"))
    assert len(kubelet.lists[RESOURCE]) == 1
    first.kill()
    node.tree.unplug("ttyACM0")
    wait_for("the second to serve", lambda: node.said("serving the kubelet"))
    wait_for("the held device", lambda: kubelet.lists[RESOURCE][-1] == {"ttyACM0": "Unhealthy"})
    assert len(node.sockets()) == 1
