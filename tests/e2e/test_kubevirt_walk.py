"""An administrator's whole job, on two nodes that start with bare cards. Every step is a request to the API server.

The cards are generated, and the tests play their drivers and KubeVirt's controllers.
"""

import json
import os

import pytest
from msgspec.structs import replace

from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from lab.testing.workloads import pool
from lab.waiting import wait_for, wait_for_value
from tests import kubevirt
from tests.drivers import Drivers
from tests.e2e.holders import environment
from tests.e2e.test_kubevirt import VM, VMI, assigned, kinds, names, start, stop  # noqa: F401
from tests.kubevirt import entries

pytestmark = [pytest.mark.extended, pytest.mark.components("fake-root", "create")]

RESOURCE, VARIABLE = "nvidia.com/NVIDIA_A2-2Q", "MDEV_PCI_RESOURCE_NVIDIA_COM_NVIDIA_A2-2Q"
CARD = VgpuCard("0000:08:00.0", "NVIDIA A2-2Q", 744, instances=0, creatable=8)
VIDEO = PciFunction("0000:03:00.0", device="2206")
AUDIO = PciFunction("0000:03:00.1", device="1aef", driver="snd_hda_intel")


def test_from_bare_cards_to_running_vms_and_through_a_reboot(site, name):
    a, b = (Drivers(site.tree(node), CARD) for node in ("node-a", "node-b"))
    with a.answering(), b.answering():
        create_and_permit(site, name)
        pass_a_whole_card(site, f"{name}-card", a)
        running = start_three(site, name)
        start_six_more(site, name, running)
        lose_a_card(site, name, running, b)
        restart_and_reboot(site, name, running, b)


def machine(site, name):
    return site.create(kubevirt.machine(name, gpus=entries(gpu1=RESOURCE)))


def create_and_permit(site, name):
    theirs = {"mdevNameSelector": CARD.type, "resourceName": RESOURCE}
    site.create(kubevirt.installation({"mediatedDevices": [theirs]}))
    made = site.create(
        pool(name, {"mdev": [{"type": CARD.type}], "create": 4}, resource=RESOURCE, onLoss={"after": "0s"})
    )
    for reason in ("AlsoServedByKubeVirt", "VgpusAtRisk"):
        wait_for(reason, lambda reason=reason: site.events(made, reason))
    permitted = {"mediatedDevices": [theirs | {"externalResourceProvider": True}]}
    site.patch("KubeVirt", "kubevirt", {"spec": {"configuration": {"permittedHostDevices": permitted}}})
    site.wait_for_pool(name, total=8, free=8)
    assert "KubeVirt" not in site.devwarden("doctor", check=False).stdout
    assert [site.report(node, RESOURCE)["creatable"] for node in ("node-a", "node-b")] == [4, 4]


def pass_a_whole_card(site, name, drivers):
    resource = f"devwarden.io/{name}"
    for function in (VIDEO, AUDIO):
        drivers.tree.plug(function)
    site.create(pool(name, {"pci": [{"vendor": "10de", "device": each.device} for each in (VIDEO, AUDIO)]}))
    site.create(pool(f"{name}-function-1", {"paths": [{"path": "/dev/vfio/vfio"}], "count": 8}))
    device = wait_for("the card", lambda: site.devices("node-a", resource).get(VIDEO.address))
    assert f"{AUDIO.address} is on snd_hda_intel" in device["reason"]
    # A pipe keeps the agent waiting, as the kernel does, until the function has changed its driver.
    folder = drivers.tree.root / "sys/bus/pci/drivers"
    (folder / "vfio-pci/bind").unlink()
    os.mkfifo(folder / "vfio-pci/bind")
    site.patch("DevicePool", name, {"spec": {"prepare": True}})
    wait_for_value("the unbinding", (folder / "snd_hda_intel/unbind").read_text, f"{AUDIO.address}\n")
    drivers.tree.update(replace(AUDIO, driver="vfio-pci"))
    assert (folder / "vfio-pci/bind").read_text() == f"{AUDIO.address}\n"
    site.wait_for_pool(name, free=1)

    both = entries(video=resource, audio=f"{resource}-function-1")
    [launcher] = start(site, site.create(kubevirt.machine("desktop", hostDevices=both)))
    variables, variable = environment(site, launcher), f"PCI_RESOURCE_DEVWARDEN_IO_{name.upper()}"
    assert (variables[variable].split(",")[0], variables[f"{variable}-FUNCTION-1"]) == (VIDEO.address, AUDIO.address)
    stop(site, "desktop")


def start_three(site, name):
    vms = ("vm-1", "vm-2", "vm-3")
    running = dict(zip(vms, start(site, *(machine(site, vm) for vm in vms)), strict=True))
    for vm, launcher in running.items():
        [device] = assigned(site, vm)
        assert (environment(site, launcher)[VARIABLE], device["parent"]) == (device["uuid"], CARD.address)
        assert len(site.execute(launcher, "ls /dev/vfio").split()) == 2
        assert names(site, vm) == ["gpu1"]
    assert len({assigned(site, vm)[0]["uuid"] for vm in vms}) == 3
    site.wait_for_pool(name, used=3)
    [counts] = json.loads(site.devwarden("free", name, "-o", "json").stdout)["pools"]
    assert (counts["total"], counts["used"], counts["free"], len(counts["nodes"])) == (8, 3, 5, 2)
    return running


def start_six_more(site, name, running):
    five = [f"vm-{number}" for number in range(4, 9)]
    running.update(zip(five, start(site, *(machine(site, vm) for vm in five)), strict=True))
    waiting = site.create(kubevirt.launcher(site.create(kubevirt.instance(machine(site, "vm-9")))))
    assert RESOURCE in wait_for("its reason", lambda: site.events(waiting, "FailedScheduling"))[0]
    had = assigned(site, "vm-1")[0]
    stop(site, "vm-1")
    del running["vm-1"]
    [running["vm-9"]] = site.running("vm-9")
    site.patch(VMI, "vm-9", {"status": {"phase": "Running", "nodeName": running["vm-9"]["spec"]["nodeName"]}})
    assert assigned(site, "vm-9")[0]["uuid"] == had["uuid"]

    had = assigned(site, "vm-2")[0]
    stop(site, "vm-2")
    del running["vm-2"]
    site.wait_for_pool(name, free=1)
    [running["vm-1"]] = start(site, site.get(VM, "vm-1"))
    wait_for_value("the annotation", lambda: assigned(site, "vm-1")[0]["uuid"], had["uuid"])


def lose_a_card(site, name, running, drivers):
    drivers.tree.break_(CARD.address)
    site.wait_for_pool(name, healthy=4)
    for vm, launcher in running.items():
        lost = launcher["spec"]["nodeName"] == "node-b"
        wait_for_value(f"the mark of {vm}", lambda vm=vm: "lost" in assigned(site, vm)[0], lost)
    drivers.tree.mend(CARD.address)
    site.wait_for_pool(name, healthy=8)


def restart_and_reboot(site, name, running, drivers):
    site.replace("plugin")
    site.cluster.nodes["node-a"].restart_kubelet()
    site.wait_for_pool(name, timeout=60, healthy=8, used=8)
    assert all(site.running(vm)[0]["metadata"]["uid"] == pod["metadata"]["uid"] for vm, pod in running.items())

    uuids = site.devices("node-b", RESOURCE).keys()
    for vm in (vm for vm, pod in running.items() if pod["spec"]["nodeName"] == "node-b"):
        stop(site, vm)
    with site.without("plugin"):
        site.cluster.nodes["node-b"].reboot()
        drivers.tree = site.tree("node-b")
        drivers.plug(CARD)
    site.wait_for_pool(name, timeout=120, healthy=8, free=4)
    assert site.devices("node-b", RESOURCE).keys() == uuids
