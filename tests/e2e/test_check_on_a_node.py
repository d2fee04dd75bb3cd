"""`check --node` and `record --node`, from a machine that has only a kubeconfig."""

import json

import pytest

from core.names import NAMESPACE
from fakedev.gpu import Card
from fakedev.usb import UsbDevice
from lab.waiting import wait_for_value

pytestmark = pytest.mark.extended

STICK = UsbDevice("1-2", "10c4", "ea60", "ZB00c0ffee", tty="ttyUSB0", model="Zigbee")
NAMELESS = UsbDevice("1-3", "1a86", "7523", tty="ttyUSB1", model="Meter")


def leftovers(site):
    names = site.cluster.kubectl("get", "pods", "--all-namespaces", "--output=name").stdout.split()
    return [name for name in names if name.startswith(("pod/devwarden-check-", "pod/devwarden-record-"))]


def capacities(site, config, *args):
    printed = site.devwarden("check", "--config=-", "--output=json", *args, stdin=config).stdout
    return {pool["name"]: pool["capacity"] for pool in json.loads(printed)["pools"]}


def test_the_pools_that_are_printed_for_a_node_are_served_unedited(site, tmp_path):
    for device in (STICK, NAMELESS, Card(0)):
        site.tree("node-a").plug(device)
    site.tree("node-b").plug(NAMELESS)
    printed = site.devwarden("check", "--node=node-a").stdout
    offered = capacities(site, printed, "--node=node-a")
    assert (list(offered)[:2], list(offered.values())) == (["zigbee", "meter-node-a"], [1, 1, 1])
    # What node-b has in that port may be another product.
    assert capacities(site, printed, "--node=node/node-b") == dict.fromkeys(offered, 0)

    site.cluster.kubectl("apply", "--filename=-", stdin=printed)

    def free():
        return {pool["metadata"]["name"]: pool.get("status", {}).get("free") for pool in site.items("DevicePool")}

    wait_for_value("the pools' free shares", free, offered)

    recording = tmp_path / "node-a.json"
    stand_in = site.devwarden("record", str(recording), "--node=node-a").stderr.split()[5]
    assert STICK.serial not in recording.read_text()
    assert capacities(site, printed.replace(STICK.serial, stand_in), f"--root={recording}") == offered
    wait_for_value("the pods that are left", lambda: leftovers(site), [])


def test_a_node_can_be_checked_before_devwarden_is_installed(site):
    def refusal(*args):
        result = site.devwarden("check", *args, check=False)
        assert result.returncode == 1, result.stderr
        return result.stderr

    site.forget_installation()
    # Its pods stay, and the next installation adopts them.
    site.cluster.kubectl("delete", "daemonset", "devwarden-plugin", "--namespace", NAMESPACE, "--cascade=orphan")
    config = "devices: [{name: any, groups: [{paths: [{path: /dev/null}]}]}]"
    assert capacities(site, config, "--node=node-a", f"--image={site.image}") == {"any": 1}
    assert "give --image" in refusal("--node=node-a")
    assert "did you mean node-a" in refusal("--node=node-aa")
    assert "cannot pull" in refusal("--node=node-a", "--image=Not/An:Image:Name")
    assert "give --namespace" in refusal("--node=node-a", f"--image={site.image}", "--namespace=none")
    wait_for_value("the pods that are left", lambda: leftovers(site), [])
