"""VMs on generated vGPUs. The tests play KubeVirt's controllers, and install its kinds after devwarden has started."""

import json
from contextlib import contextmanager

import pytest

from core.kube.kubevirt import ASSIGNMENT_ANNOTATION, HARVESTER_ANNOTATION
from core.names import NAMESPACE
from core.yamlfile import dump
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from lab.testing import dra
from lab.testing.workloads import pool
from lab.waiting import wait_for, wait_for_value
from tests import kubevirt
from tests.e2e.holders import environment
from tests.kubevirt import entries

pytestmark = pytest.mark.components("fake-root", "power", "vfio")

VM, VMI = "VirtualMachine", "VirtualMachineInstance"
A2 = {"mdev": [{"type": "NVIDIA A2-4Q"}]}


@pytest.fixture(autouse=True)
def kinds(site):
    definitions = dump([kubevirt.definition(kind) for kind in (VM, VMI, "KubeVirt")])
    site.cluster.kubectl("apply", "--filename=-", stdin=definitions)
    site.cluster.kubectl("wait", "--for=condition=Established", "--filename=-", stdin=definitions)
    yield
    site.cluster.kubectl("delete", "virtualmachines,virtualmachineinstances,kubevirts", "--all")


def start(site, *machines):
    """Returns their launchers."""
    for vm in machines:
        site.create(kubevirt.launcher(site.create(kubevirt.instance(vm))))
    launchers = [site.running(vm["metadata"]["name"])[0] for vm in machines]
    for vm, pod in zip(machines, launchers, strict=True):
        site.patch(VMI, vm["metadata"]["name"], {"status": {"phase": "Running", "nodeName": pod["spec"]["nodeName"]}})
    return launchers


def stop(site, name):
    for pod in site.pods(name):
        site.delete("Pod", pod["metadata"]["name"])
    site.delete(VMI, name)


def annotation(site, name, key=ASSIGNMENT_ANNOTATION):
    return json.loads(site.get(VM, name)["metadata"].get("annotations", {}).get(key, "null"))


def assigned(site, name):
    return wait_for(f"the annotation of {name}", lambda: annotation(site, name), timeout=30)["devices"]


def names(site, name, section="gpus"):
    return [entry["name"] for entry in site.get(VM, name)["spec"]["template"]["spec"]["domain"]["devices"][section]]


@contextmanager
def controller_restarted_with(site, *flags):
    """The block runs while there is no controller."""
    with site.without("controller"):
        yield
        arguments = {"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": ["controller", *flags]}
        site.patch("Deployment", "devwarden-controller", [arguments], NAMESPACE)
        site.forget_installation()


def test_three_vms_from_one_template_name_their_own_vgpus(site, name):
    resource, variable = "nvidia.com/NVIDIA_A2-4Q", "MDEV_PCI_RESOURCE_NVIDIA_COM_NVIDIA_A2-4Q"
    cards = [VgpuCard(f"0000:0{bus}:00.0", instances=2, creatable=1, style="mdev-vf") for bus in (8, 9)]
    for card in cards:
        site.tree("node-a").plug(card)
    site.create(pool(name, A2, resource=resource, onLoss={"after": "0s"}))
    site.wait_for_pool(name, free=4)
    vms = ("vm-1", "vm-2", "vm.3")
    launchers = start(site, *(site.create(kubevirt.machine(vm, gpus=entries(gpu1=resource))) for vm in vms))

    had = {vm: assigned(site, vm)[0] for vm in vms}
    assert len({device["uuid"] for device in had.values()}) == 3
    for vm, pod in zip(vms, launchers, strict=True):
        device, held = had[vm], site.devices("node-a", resource)[had[vm]["uuid"]]
        assert environment(site, pod)[variable] == device["uuid"]
        assert set(site.execute(pod, "ls /dev/vfio").split()) == {"vfio", held["attributes"]["iommuGroup"]}
        assert [device["parent"]] == [card.address for card in cards if device["uuid"] in card.uuids]
        harvester_name = "node-a-" + device["address"].replace(":", "").replace(".", "")
        assert annotation(site, vm, HARVESTER_ANNOTATION) == {"gpus": {resource: [harvester_name]}}
        assert [holder["virtualMachine"] for holder in held["holders"]] == [vm]
        assert names(site, vm) == ["gpu1"]
    site.wait_for_pool(name, used=3, free=1)
    assert site.report("node-a", resource)["creatable"] == 2

    lost_card = had["vm-1"]["parent"]
    site.tree("node-a").break_(lost_card)
    for vm in (vm for vm in vms if had[vm]["parent"] == lost_card):
        [message] = wait_for("the Event", lambda vm=vm: site.events(site.get(VM, vm), "DeviceLost"))
        assert had[vm]["uuid"] in message
        wait_for("the mark", lambda vm=vm: assigned(site, vm)[0].get("lost"))
    assert ["lost" in assigned(site, vm)[0] for vm in vms] == [had[vm]["parent"] == lost_card for vm in vms]
    site.wait_for_pool(name, healthy=2)
    assert [site.running(vm)[0]["metadata"]["uid"] for vm in vms] == [pod["metadata"]["uid"] for pod in launchers]
    site.tree("node-a").mend(lost_card)

    for vm in vms:
        stop(site, vm)
    for vm in vms:
        wait_for_value(f"the names of {vm}", lambda vm=vm: names(site, vm), [had[vm]["name"]])
        assert annotation(site, vm) is None
    site.wait_for_pool(name, used=0, free=4)
    assert not any(device.get("holders") for device in site.devices("node-a", resource).values())


@pytest.mark.extended
def test_a_launcher_gets_its_vgpus_through_a_claim_and_its_vm_names_them(site, name):
    resource, variable = "nvidia.com/A2-4Q_DRA", "MDEV_PCI_RESOURCE_NVIDIA_COM_A2-4Q_DRA"
    site.tree("node-a").plug(card := VgpuCard("0000:08:00.0", instances=2, style="mdev-vf"))
    site.create(pool(name, A2, resource=resource, api="DRA"))
    dra.wait_for_rewriting(site, resource)
    [pod] = start(site, site.create(kubevirt.machine("vm", gpus=entries(a=resource, b=resource))))
    assert len(pod["spec"]["resourceClaims"]) == 1

    given = environment(site, pod)[variable].split(",")
    assert sorted(given) == sorted(card.uuids)
    assert [device["uuid"] for device in assigned(site, "vm")] == given
    held = site.devices("node-a", resource).values()
    assert set(site.execute(pod, "ls /dev/vfio").split()) == {"vfio", *(d["attributes"]["iommuGroup"] for d in held)}
    assert [holder["virtualMachine"] for device in held for holder in device["holders"]] == ["vm", "vm"]
    stop(site, "vm")
    site.wait_for_pool(name, used=0, free=2)


def test_restarted_parts_catch_up_on_a_shutdown_the_permits_and_a_deleted_pool(site, name, resource):
    tree, key = site.tree("node-b"), f"{resource}-key"
    for address in ("0000:03:00.0", "0000:03:00.1", "0000:04:00.0", "0000:04:00.1"):
        tree.plug(PciFunction(address))
    tree.plug(stick := UsbDevice("1-2", "0529", "0001", devnum=14))
    cards = site.create(pool(name, {"pci": [{"vendor": "10de", "device": "25b6"}]}))
    site.create(pool(f"{name}-key", {"usb": [{"vendor": "0529", "product": "0001"}]}, prepare=True))
    site.wait_for_pool(name, free=2)
    site.wait_for_pool(f"{name}-key", free=1)
    vm = site.create(kubevirt.machine("vm", gpus=entries(a=resource, b=resource), hostDevices=entries(c=key)))
    [pod] = start(site, vm)

    variables, suffix = environment(site, pod), f"DEVWARDEN_IO_{name.upper()}"
    assert variables[f"PCI_RESOURCE_{suffix}"] == "0000:03:00.0,0000:04:00.0,0000:03:00.1,0000:04:00.1"
    assert variables[f"USB_RESOURCE_{suffix}-KEY"] == "1:14"
    assert site.execute(pod, f"stat -c %u:%g {stick.bus_file}") == "107:107\n"
    addresses = {device["entry"]: device["address"] for device in assigned(site, "vm")}
    assert addresses == {"a": "0000:03:00.0", "b": "0000:04:00.0", "c": "1:14"}

    theirs = {"pciVendorSelector": "10DE:25B6", "resourceName": "example.com/card"}
    site.create(kubevirt.installation({"pciHostDevices": [theirs]}))
    [warning] = wait_for("the warning", lambda: site.events(cards, "AlsoServedByKubeVirt"))
    assert "example.com/card" in warning

    def permitted():
        lists = site.get("KubeVirt", "kubevirt")["spec"]["configuration"]["permittedHostDevices"].values()
        return {entry["resourceName"]: entry.get("externalResourceProvider") for each in lists for entry in each}

    def prepared():
        return site.get("NodeDevices", "node-b")["status"].get("prepared")

    assert permitted() == {"example.com/card": None}
    wait_for_value("what is prepared", prepared, {stick.bus_file: True})
    with controller_restarted_with(site, "--permit-host-devices"):
        added = {"op": "add", "path": "/spec/template/spec/domain/devices/gpus/0", "value": entries(new=resource)[0]}
        site.patch(VM, "vm", [added])
        stop(site, "vm")
    wait_for_value("the names", lambda: names(site, "vm"), ["new", "node-b-000003000", "node-b-000004000"])
    assert names(site, "vm", "hostDevices") == ["node-b-0529-0001-001014"]
    wait_for_value("the permits", permitted, {"example.com/card": None, resource: True, key: True})

    wait_for_value("what is prepared", prepared, {stick.bus_file: False})
    with site.without("plugin"):
        site.delete("DevicePool", f"{name}-key")
        assert (tree.root / stick.bus_file[1:]).stat().st_uid == 107
    wait_for_value("the permits", permitted, {"example.com/card": None, resource: True})
    wait_for_value("what is prepared", prepared, None)
    assert (tree.root / stick.bus_file[1:]).stat().st_uid == 0
