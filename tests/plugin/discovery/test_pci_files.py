"""PCI functions for containers, VFIO's other files, and `parent`."""

import pytest

from core.apis.validation import problems
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from tests.builders import device_pool, pool
from tests.plugin.evaluation.world import World
from tests.plugin.machines import Machine

CORAL = PciFunction("0000:03:00.0", "1ac1", "089a", "0880ff", "apex", files=("apex/apex_0",))
CORALS = {"pci": [{"vendor": "1ac1", "expose": ["apex"]}]}


@pytest.fixture
def machine(tree):
    return Machine(tree.root)


def files(findings):
    return {device.id: [file.host for file in device.files] for device in findings.devices}


def test_an_npu_is_selected_by_class_and_may_be_shared_and_renamed(machine, scan):
    machine.node(machine.pci("0000:00:0b.0", "8086:b03e", "120000", "intel_vpu", group=5), "accel", "accel/accel1")
    selector = {"class": "12", "expose": ["accel"], "mountPath": "/dev/accel/accel0"}
    [device] = scan({"pci": [selector], "count": 3}).devices
    assert [(file.host, file.container) for file in device.files] == [("/dev/accel/accel1", "/dev/accel/accel0")]
    assert (device.id, device.shares, device.fault, device.variables) == ("0000:00:0b.0", 3, "", ())


def test_two_accelerators_in_one_iommu_group_are_two_devices(machine, scan):
    for number in range(2):
        function = machine.pci(f"0000:0{number + 3}:00.0", "1ac1:089a", "0880ff", "apex", group=9)
        machine.node(function, "apex", f"apex_{number}")
    assert files(scan(CORALS)) == {"0000:03:00.0": ["/dev/apex_0"], "0000:04:00.0": ["/dev/apex_1"]}


def test_hailos_files_are_matched_to_their_functions_by_address(machine, scan):
    for number, address in enumerate(("0000:06:00.0", "0000:05:00.0")):
        machine.pci(address, "1e60:2864", "0b4000", "hailo")
        machine.node("", "hailo_chardev", f"hailo{number}", board_location=address)
    found = scan({"pci": [{"vendor": "1e60", "expose": ["hailo_chardev"]}]})
    assert files(found) == {"0000:05:00.0": ["/dev/hailo1"], "0000:06:00.0": ["/dev/hailo0"]}


def test_a_file_that_sysfs_does_not_tie_to_a_function_is_named_and_not_guessed(machine, scan):
    machine.pci("0000:00:1f.0", "1d0f:7264", "088000", "neuron-driver")
    machine.node("", "neuron_device", "neuron0")
    [device] = scan({"pci": [{"vendor": "1d0f", "expose": ["neuron_device"]}]}).devices
    assert device.fault.endswith("select /dev/neuron0 with a `paths` group")


def test_an_rdma_function_comes_with_the_connection_manager(machine, scan):
    machine.node(
        machine.pci("0000:e1:00.2", "15b3:101e", "020000", "mlx5_core"), "infiniband_verbs", "infiniband/uverbs2"
    )
    machine.node("", "misc", "infiniband/rdma_cm")
    [device] = scan({"pci": [{"vendor": "15b3", "expose": ["infiniband_verbs"]}]}).devices
    assert [(file.host, file.essential) for file in device.files] == [
        ("/dev/infiniband/uverbs2", True),
        ("/dev/infiniband/rdma_cm", False),
    ]


@pytest.mark.parametrize(
    ("expose", "advice"),
    [
        ([], "to give it to containers instead, add `expose: [apex]`"),
        (["accel"], "no accel file; its classes are apex"),
    ],
)
def test_an_accelerator_that_is_asked_for_wrongly_names_its_class(tree, scan, expose, advice):
    tree.plug(CORAL)
    assert scan({"pci": [{"vendor": "1ac1", "expose": expose}]}).devices[0].fault.endswith(advice)


def test_an_accelerator_is_withheld_from_a_second_pool_and_lost_with_its_driver(tmp_path):
    world = World(tmp_path)
    world.tree.plug(CORAL)
    world.pools = [pool("zigbee", groups=[CORALS]), pool("other", groups=[CORALS])]
    world.hold("app", CORAL.address)
    assert [report.healthy for report in world.verdict.reports.values()] == [1, 0]
    world.pools.pop()
    assert world.lost_in_the_end() == {}
    world.tree.break_(CORAL.address)
    assert world.lost_in_the_end()["app"].startswith("no driver is bound")


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        ({"groups": [{"pci": [{"expose": ["accel"]}]}]}, "groups[0].pci[0]"),
        ({"groups": [{"pci": [*CORALS["pci"], {"vendor": "10de"}]}]}, "groups[0].pci[1].expose"),
        ({"groups": [{"pci": [{"vendor": "1ac1", "expose": ["/dev/apex_0"]}]}]}, "groups[0].pci[0].expose[0]"),
        ({"groups": [{"pci": [{"vendor": "1ac1", "mountPath": "/dev/x"}]}]}, "groups[0].pci[0].mountPath"),
        ({"groups": [{"pci": [{"parent": "eth0"}]}]}, "groups[0].pci[0].parent"),
        ({"groups": [CORALS], "prepare": True}, "prepare"),
    ],
)
def test_a_mistake_is_named(spec, place):
    [problem] = problems(device_pool(**spec))
    assert str(problem).startswith(f"spec.{place}: ")


def test_vfio_without_an_iommu_hands_over_the_file_that_the_kernel_made(machine, scan):
    machine.pci("0000:00:06.0", "1d0f:ec20", "020000", "vfio-pci", group=0)
    machine.write("/sys/kernel/iommu_groups/0", name="vfio-noiommu")
    machine.node("", "vfio", "vfio/noiommu-0")
    machine.node("", "misc", "vfio/vfio")
    found = scan({"pci": [{"vendor": "1d0f"}]})
    assert (files(found), found.devices[0].fault) == ({"0000:00:06.0": ["/dev/vfio/vfio", "/dev/vfio/noiommu-0"]}, "")
    assert "a holder can reach all of the node's memory" in found.warnings[0]


def test_a_kernel_with_iommufd_hands_over_those_files_too(machine, scan):
    machine.vm_host()
    [given] = files(scan({"pci": [{"vendor": "10de"}]})).values()
    assert given == ["/dev/vfio/vfio", "/dev/vfio/20", "/dev/vfio/devices/vfio0", "/dev/iommu"]


def test_parent_selects_the_virtual_functions_of_one_port(tree, scan):
    for port in range(2):
        tree.plug(PciFunction(f"0000:03:00.{port}", driver="ixgbe", iommu_group=port))
    for number in range(4):
        tree.plug(PciFunction(f"0000:03:10.{number}", physfn=f"0000:03:00.{number % 2}", iommu_group=10 + number))
    assert list(files(scan({"pci": [{"parent": "03:00.1"}]}))) == ["0000:03:10.1", "0000:03:10.3"]
    [why] = scan({"pci": [{"parent": "04:00.0"}]}).unmatched
    assert why.endswith("the host has virtual functions of 0000:03:00.0, 0000:03:00.1")


@pytest.mark.parametrize("style", ["mdev", "mdev-vf", "vf"])
def test_parent_selects_the_vgpus_of_one_card(tree, scan, style):
    tree.plug(VgpuCard("0000:08:00.0", instances=1, creatable=1, style=style))
    tree.plug(VgpuCard("0000:09:00.0", instances=2, creatable=2, style=style))
    found = scan({"mdev": [{"type": "NVIDIA A2-4Q", "parent": "09:00.0"}]})
    assert ([device.attributes["parent"] for device in found.devices], found.creatable) == (["0000:09:00.0"] * 2, 2)
    [why] = scan({"mdev": [{"type": "NVIDIA A2-4Q", "parent": "0a:00.0"}]}).unmatched
    assert why.endswith("there are 0000:08:00.0, 0000:09:00.0")
