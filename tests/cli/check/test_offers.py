"""`check` says what the agent would, where that takes more than one pool's search."""

import yaml

from fakedev import Tree
from fakedev.cpus import Cpu
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from tests.cli.check.hosts import checked, write

STICK = UsbDevice("1-1", "10c4", "ea60", "SN1")
USB = {"usb": [{"vendor": "10c4", "product": "ea60"}]}
CONTROLLER = {"prepare": True, "groups": [{"pci": [{"address": "0000:00:14.0"}]}]}


def report(devices, **specs):
    Tree.create("host", devices=devices)
    return again(**specs)


def again(**specs):
    header = {"apiVersion": "devwarden.io/v1alpha1", "kind": "DevicePool"}
    return checked(yaml.safe_dump_all(header | {"metadata": {"name": k}, "spec": v} for k, v in specs.items()))


def test_a_controller_is_not_prepared_while_another_pool_offers_a_device_behind_it():
    devices = [PciFunction("0000:00:14.0", class_id="0c0330", driver="xhci_hcd"), STICK]
    [alone] = report(devices, controller=CONTROLLER)["pools"]
    assert alone["notes"] == ["would move 0000:00:14.0 from xhci_hcd to vfio-pci"]
    refused, _ = again(controller=CONTROLLER, stick={"groups": [USB]})["pools"]
    why = "usb-10c4-ea60-SN1 is behind it, and is offered as devwarden.io/stick"
    assert refused["notes"] == [f"would refuse to prepare 0000:00:14.0: {why}"]
    assert refused["devices"][0]["reason"] == f"not prepared: {why}"


def test_a_device_that_the_agent_would_refuse_to_prepare_is_not_counted(tree):
    tree.plug(STICK)
    write(f"{STICK.sysfs}/1-1:1.0/net/eth1/flags", "0x1003")
    [pool] = again(vm={"prepare": True, "groups": [USB]})["pools"]
    assert (pool["capacity"], pool["devices"][0]["reason"]) == (0, "not prepared: the network interface eth1 is up")


def test_a_pool_that_no_vm_could_use_is_warned_of():
    mixed = {"groups": [USB, {"pci": [{"vendor": "10de"}]}]}
    [warning] = report([STICK, PciFunction("0000:01:00.0")], vm=mixed)["warnings"]
    assert "a VM cannot start with devices of two kinds" in warning


def test_pools_that_compete_for_a_gpu_name_each_other():
    pools = report([Card(0)], any={"groups": [{"gpu": [{}]}]}, intel={"groups": [{"gpu": [{"vendor": "8086"}]}]})
    assert [pool["notes"][0].split()[-1] for pool in pools["pools"]] == ["devwarden.io/intel", "devwarden.io/any"]


def test_cpus_that_are_not_isolated_are_named():
    cpus = [Cpu(index, isolated=index == 3) for index in range(4)]
    [pool] = report(cpus, cpus={"groups": [{"cpus": {"list": "1-3"}}]})["pools"]
    assert pool["notes"][0].startswith("other pods run on CPUs 1-2 too")


def test_what_would_be_created_is_shown_with_the_types_that_each_card_offers():
    cards = [PciFunction("0000:01:00.0", driver="igb", total_vfs=7), VgpuCard("0000:08:00.0", instances=0, creatable=4)]
    groups = {"nic": {"pci": [{"driver": "igb"}], "create": 4}, "vgpu": {"mdev": [{"type": "745"}], "create": "all"}}
    nic, vgpu = report(cards, **{name: {"groups": [group]} for name, group in groups.items()})["pools"]
    assert nic["notes"] == ["would create 4 virtual functions of 0000:01:00.0", "7 more could be created"]
    assert vgpu["notes"][:2] == [
        "would create 4 vGPUs of type nvidia-745 on 0000:08:00.0",
        "0000:08:00.0 offers NVIDIA A2-4Q (nvidia-745, room for 4)",
    ]
