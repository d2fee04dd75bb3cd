"""Repair in place on generated devices.

Their files never hang up, so a test kills the container where a program would exit.
"""

from urllib.request import urlopen

import pytest

from fakedev.usb import UsbDevice
from lab.testing.dra import wait_for_rewriting
from lab.testing.workloads import deployment, disruption_budget, pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.e2e.holders import QUICK, READ, STICKS, environment, holder_uids, told, uid
from tests.e2e.repairs import restarted

NUMBER = "stat -c %t:%T /dev/stick"
# Those of /dev/zero and /dev/full, which can both be read.
NUMBERS = {"ttyUSB0": (1, 5), "ttyUSB1": (1, 7)}
APIS = pytest.mark.parametrize("api", ["DevicePlugin", "DRA"])
with_stops = pytest.mark.components("fake-root", "repair")


def stick(serial="SN1", port="1-1", tty="ttyUSB0"):
    return UsbDevice(port, "10c4", "ea60", serial, tty=tty, tty_number=NUMBERS[tty])


def start(site, name, workload, *groups, **spec):
    site.create(pool(name, *groups or [STICKS], **spec))
    site.wait_for_pool(name, free=1)
    resource = f"devwarden.io/{name}"
    if spec.get("api") == "DRA":
        wait_for_rewriting(site, resource)
    else:
        site.wait_for_webhook(resource)
    site.create(workload("app", {resource: 1}))
    [holder] = site.running("app")
    wait_for_value("the holders", lambda: holder_uids(site, "node-a", resource), {uid(holder)})
    return holder


def give_a_stranger_the_number(site):
    site.tree("node-a").unplug("1-1")
    site.tree("node-a").plug(UsbDevice("1-2", "dead", "beef", "STRANGER", tty="ttyUSB0"))


def exit_while_a_stranger_has_the_number(site, resource, holder):
    """Returns when the kubelet has set about creating the next container."""
    give_a_stranger_the_number(site)
    wait_for("the absence", lambda: site.devices("node-a", resource)["usb-10c4-ea60-SN1"]["health"] == "Missing")
    site.cluster.nodes["node-a"].kill_container(holder["metadata"]["name"])

    def image_checks():
        events = (each for each in site.items("Event") if each["involvedObject"].get("uid") == uid(holder))
        return sum(each["count"] for each in events if each["reason"] == "Pulled")

    wait_for("the kubelet's attempt", lambda: image_checks() > 1)


def counted(site, component, series):
    total = 0
    for part in site.parts(component):
        with urlopen(f"http://{part['status']['podIP']}:8080/metrics", timeout=10) as reply:
            total += sum(float(line.split()[1]) for line in map(bytes.decode, reply) if line.startswith(series))
    return total


@pytest.mark.parametrize("api", ["DevicePlugin", pytest.param("DRA", marks=[pytest.mark.extended, with_stops])])
def test_a_container_that_exits_waits_for_its_own_stick_and_gets_it_under_its_new_number(site, name, resource, api):
    site.tree("node-a").plug(stick())
    holder = start(site, name, pod, api=api)
    exit_while_a_stranger_has_the_number(site, resource, holder)
    site.tree("node-a").plug(stick(tty="ttyUSB1"))
    restarted(site, holder)
    assert site.execute(holder, READ) == "3\n"
    assert site.execute(holder, NUMBER) == "1:7\n"
    assert "it came back as /dev/ttyUSB1" in told(site, holder, "DeviceRepaired")
    assert counted(site, "controller", f'devwarden_repairs_total{{resource="{resource}"}}') == 1


@pytest.mark.extended
@with_stops
def test_a_pod_whose_stick_is_away_outlives_a_restart_of_its_kubelet(site, name, resource):
    site.tree("node-a").plug(stick())
    holder = start(site, name, pod, onLoss={"after": "5m"})
    exit_while_a_stranger_has_the_number(site, resource, holder)
    site.cluster.nodes["node-a"].restart_kubelet()
    site.create(pod("witness", {}, nodeName="node-a"))
    site.running("witness")
    assert site.get("Pod", "app")["status"]["phase"] == "Running"
    wait_for_value("allocatable", lambda: site.get("Node", "node-a")["status"]["allocatable"][resource], "0")
    site.tree("node-a").plug(stick(tty="ttyUSB1"))
    assert site.execute(restarted(site, holder), NUMBER) == "1:7\n"


@pytest.mark.extended
@with_stops
def test_through_dra_a_container_gets_no_stranger_even_while_the_agent_hangs(site, name):
    site.tree("node-a").plug(stick())
    holder = start(site, name, pod, api="DRA")
    with site.frozen("plugin", "node-a"):
        give_a_stranger_the_number(site)
        site.cluster.nodes["node-a"].kill_container("app")
        assert "no such file or directory" in told(site, holder, "Failed")


@pytest.mark.extended
@with_stops
def test_a_pod_whose_container_waits_for_its_stick_is_deleted_without_delay(site, name, resource):
    site.tree("node-a").plug(stick())
    holder = start(site, name, pod)
    exit_while_a_stranger_has_the_number(site, resource, holder)
    site.delete("Pod", "app")
    assert "the pod is being deleted" in told(site, holder, "Failed")
    wait_for("the pod to go", lambda: not site.get("Pod", "app"))


@pytest.mark.extended
@with_stops
@APIS
def test_hung_containers_whose_sticks_swap_numbers_are_stopped_and_each_gets_its_own(site, name, resource, api):
    tree = site.tree("node-a")
    tree.plug(stick("SN1"))
    app = start(site, name, deployment, api=api, onLoss=QUICK | {"barePods": True})
    tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    # Its script exits with 0 on SIGTERM, which under this policy would end the pod.
    site.create(disruption_budget("app", 1), pod("bare", {resource: 1}, restartPolicy="OnFailure"))
    [bare] = site.running("bare")
    with site.frozen("plugin", "node-a"):
        tree.unplug("1-2")
        tree.plug(stick("SN1", "1-1", "ttyUSB1"))
        tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    for holder, tty, number in ((app, "ttyUSB1", "1:7\n"), (bare, "ttyUSB0", "1:5\n")):
        assert site.execute(restarted(site, holder), NUMBER) == number
        assert f"it came back as /dev/{tty}" in told(site, holder, "DeviceRepaired")
    site.wait_for_pool(name, healthy=2, used=2)
    assert counted(site, "plugin", f'devwarden_plugin_container_stops_total{{resource="{resource}"') == 2


@pytest.mark.extended
@with_stops
def test_a_coral_that_loads_its_firmware_keeps_its_pod_through_dra(site, name):
    site.tree("node-a").plug(UsbDevice("2-2", "1a6e", "089a", devnum=3))
    groups = [{"usb": [{"vendor": "1a6e", "product": "089a"}]}, {"usb": [{"vendor": "18d1", "product": "9302"}]}]
    holder = start(site, name, deployment, *groups, api="DRA", onLoss=QUICK)
    site.create(disruption_budget("app", 1))
    site.tree("node-a").plug(UsbDevice("2-2", "18d1", "9302", devnum=4))
    assert site.execute(restarted(site, holder), "ls /dev/bus/usb/002") == "004\n"
    assert environment(site, holder)[f"USB_RESOURCE_DEVWARDEN_IO_{name.upper()}"] == "2:4"
    assert "it came back as /dev/bus/usb/002/004" in told(site, holder, "DeviceRepaired")
    site.wait_for_pool(name, devices=1, healthy=1, used=1)
