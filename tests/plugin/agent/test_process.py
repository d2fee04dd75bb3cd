"""The real `devwarden plugin` process, on real sockets, against the stand-in kubelet."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from itertools import pairwise

import grpc
import pytest

from fakedev import Tree
from fakedev.files import DeviceFile
from fakedev.usb import UsbDevice
from lab.simulation.local_control_plane import free_ports
from lab.waiting import wait_for
from tests.plugin.faults import leased

RESOURCE = "example.com/serial"
DEVICE = "{name: serial, groups: [{paths: [{path: '/dev/ttyACM*', mountPath: /dev/serial0}]}]}"
STICKS = "{name: sticks, groups: [{usb: [{vendor: '10c4', product: 'ea60'}], bundle: false}]}"
# Root without capabilities is held to a file's mode, as it is in the agent's pod.
UNPRIVILEGED = [] if os.geteuid() else [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]


class Node:
    def __init__(self, folder, kubelet):
        self.folder, self.kubelet, self.agents = folder, kubelet, []
        self.tree = Tree.create(folder / "host", devices=[DeviceFile("/dev/ttyACM0")])

    def start_agent(self, *more_flags, launcher=()):
        [self.port] = free_ports(1)
        self.log = self.folder / f"agent-{len(self.agents)}.log"
        flags = [f"--root={self.tree.root}", "--domain=example.com", f"--device={DEVICE}", f"--state-dir={self.folder}"]
        env = {"LISTEN": f"127.0.0.1:{self.port}", "PLUGIN_DIRECTORY": str(self.kubelet.directory)}
        with self.log.open("w") as log:
            command = [*launcher, sys.executable, "-m", "cli", "plugin", *flags, *more_flags]
            self.agents.append(subprocess.Popen(command, env=env, stdout=log))
        return self.agents[-1]

    def sockets(self):
        return [path.name for path in self.kubelet.directory.iterdir() if path.name != "kubelet.sock"]

    def metrics(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as metrics:
            return metrics.read().decode()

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
    assert f'devwarden_plugin_serving{{resource="{RESOURCE}"}} 1.0' in node.metrics()
    assert f'devwarden_plugin_allocations_total{{resource="{RESOURCE}",result="refused"}} 2.0' in node.metrics()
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

    names = set()
    for disturb in (restart, kubelet.hang_up, remove_the_socket):
        kubelet.wait_for_healthy(RESOURCE, 1)
        before = len(kubelet.lists[RESOURCE])
        disturb()
        wait_for("a new list", lambda: len(kubelet.lists[RESOURCE]) >= before + 2, interval=0.01)  # noqa: B023
        assert (kubelet.healthy(RESOURCE), len(node.sockets())) == (["ttyACM0"], 1)
        names.update(node.sockets())
    assert len(names) == 3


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


def test_a_file_that_blocks_costs_its_own_device_and_nothing_else(node):
    kubelet, sticks = node.kubelet, "example.com/sticks"
    stuck, other = UsbDevice("1-1", "10c4", "ea60", "A"), UsbDevice("1-2", "10c4", "ea60", "B")
    for stick in (stuck, other):
        node.tree.plug(stick)
    node.start_agent(f"--device={STICKS}")
    kubelet.wait_for_healthy(sticks, 2)
    with wait_for("a lease", lambda: try_to_lease(f"{node.tree.root}{stuck.sysfs}/idProduct")):
        node.tree.plug(DeviceFile("/dev/ttyACM1"))
        kubelet.wait_for_healthy(RESOURCE, 2)
        assert kubelet.wait_for_healthy(sticks, 1) == ["usb-10c4-ea60-B"]
        assert kubelet.admit("one", RESOURCE).devices
        assert kubelet.admit("two", sticks).devices[0].host_path == other.bus_file
        wait_for("the metric", lambda: "devwarden_plugin_blocked_calls 1.0" in node.metrics())
        assert "devwarden_plugin_unreadable_files 1.0" in node.metrics()
        assert node.said("1-1/idProduct cannot be read: it gives no answer")
    kubelet.wait_for_healthy(sticks, 2)


def try_to_lease(path):
    """No lease can be had in the moment in which the agent has the file open."""
    stack = ExitStack()
    with suppress(BlockingIOError):
        stack.enter_context(leased(path))
        os.utime(path)  # Or the agent, which has read it once, would never open it again.
        return stack
    return None


@pytest.mark.parametrize("folder", ["device-plugins", "pod-resources"])
def test_a_socket_that_is_denied_is_named_as_denied(node, folder):
    socket = node.folder / folder / "kubelet.sock"
    socket.chmod(0)
    node.start_agent(launcher=UNPRIVILEGED)
    wait_for("the reason", lambda: node.said(f"permission to connect to {socket} is denied"), timeout=20)
    socket.chmod(0o600)
    node.kubelet.wait_for_healthy(RESOURCE, 1)


def test_the_agent_stops_whichever_of_its_threads_gets_the_signal(node):
    agent = node.start_agent()
    node.kubelet.wait_for_healthy(RESOURCE, 1)
    # Linux delivers a signal that is sent to a thread's id to that thread.
    os.kill(sorted(map(int, os.listdir(f"/proc/{agent.pid}/task")))[1], signal.SIGTERM)
    assert agent.wait(15) == 0


def test_a_feature_that_no_pool_uses_is_not_loaded(node):
    node.start_agent(
        launcher=["/usr/bin/env", "PYTHONPROFILEIMPORTTIME=1", "sh", "-c", f'exec "$@" 2>{node.folder}/imports', "-"]
    )
    node.kubelet.wait_for_healthy(RESOURCE, 1)
    loaded = {line.rpartition("|")[2].strip() for line in (node.folder / "imports").read_text().splitlines()}
    assert "plugin.agent.loop" in loaded
    unused = {
        "plugin.dra",
        "plugin.features.vfio.creation.creator",
        "cel_expr_python",
        "kubernetes",
        "flask",
        "zoneinfo",
    }
    assert loaded & unused == set()
