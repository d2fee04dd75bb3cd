"""What a `gpu` group gives on each vendor's hardware."""

import errno
import os

import pytest

from core.apis.validation import problems
from core.catalog.pools import for_node
from fakedev.gpu import Card
from plugin.discovery.search import discover
from plugin.host.attributes import Reader
from plugin.host.hardware import Host
from tests.builders import device_pool, pool
from tests.plugin.evaluation.world import World
from tests.plugin.machines import Machine

ANY = {"gpu": [{}]}
NVIDIAS_WAY = "add a pool with `resource: nvidia.com/gpu` and `external: true`"


@pytest.fixture
def machine(tree):
    return Machine(tree.root)


def files(findings):
    return {device.id: {file.host.removeprefix("/dev/") for file in device.files} for device in findings.devices}


def test_amd_cards_each_come_with_the_file_that_rocm_opens(tree, scan):
    for index in range(2):
        tree.plug(Card(index, vendor="1002", driver="amdgpu"))
    found = scan(ANY)
    assert [(each.files[-1].host, each.files[-1].essential) for each in found.devices] == [("/dev/kfd", False)] * 2
    assert found.warnings == []
    (tree.root / "dev/kfd").unlink()
    found = scan(ANY)
    assert [device.fault for device in found.devices] == ["", ""]
    assert found.warnings[0].startswith("ROCm will not work, because /dev/kfd does not exist")


@pytest.mark.parametrize("topology", [True, False])
def test_an_instinct_card_gives_a_device_for_each_partition_that_it_has(machine, scan, topology):
    machine.instinct_server("SPX", "CPX", "DPX", topology=topology)
    devices = scan(ANY).devices
    cards = [(device.attributes["address"][5:7], round(int(device.attributes["memory"]) / 2**30)) for device in devices]
    assert cards == [("11", 192), *[("12", 24)] * 8, *[("13", 96)] * 2]
    assert files(scan({"gpu": [{"address": "13:00.0"}]})) == {
        "gpu-0000:13:00.0": {"dri/card17", "dri/renderD144", "kfd"},
        "gpu-amdgpu_xcp_14": {"dri/card18", "dri/renderD145", "kfd"},
    }
    assert scan({"gpu": [{"vendor": "1002"}]}).devices == devices


def test_partitions_are_found_by_an_agent_that_may_not_read_the_compute_drivers_list(machine):
    """The kernel shows a GPU's properties only to a process whose cgroup may open that GPU."""

    class Confined(Reader):
        def read(self, path, *arguments, **options):
            if str(path).endswith("/properties") and not str(path).endswith("/0/properties"):
                raise OSError(errno.EPERM, os.strerror(errno.EPERM))
            return super().read(path, *arguments, **options)

    machine.instinct_server("CPX", "DPX")
    host = Host(machine.root, reader=Confined())
    [found] = discover([pool(groups=[ANY])], host).values()
    assert (len(found.devices), found.failed, host.unreadable) == (10, set(), {})


def test_the_holder_of_a_partition_that_ends_has_lost_it(tmp_path):
    world, machine = World(tmp_path), Machine(tmp_path)
    machine.instinct_server("CPX", topology=False)
    world.configure(ANY)
    world.hold("second", "gpu-amdgpu_xcp_0").hold("third", "gpu-amdgpu_xcp_1")
    machine.write("/sys/devices/pci0000:00/0000:11:00.0", current_compute_partition="DPX")
    assert list(world.lost_in_the_end()) == ["third"]


def test_a_display_is_offered_only_to_a_selector_that_names_it(machine, scan):
    machine.instinct_server()
    assert scan(ANY).unmatched == ["any GPU: card0 (1a03:2000, ast) is left out, because it can only drive a display"]
    named = scan({"gpu": [{"driver": "ast"}]})
    assert (files(named), len(named.warnings)) == ({"gpu-0000:02:00.0": {"dri/card0"}}, 1)


def test_a_rockchip_boards_gpu_comes_with_all_that_transcoding_opens(machine, scan):
    machine.rockchip_board(mali=True)
    expected = {"mali0", "mpp_service", "rga", "dma_heap/system", "dri/card0", "dri/renderD128"}
    assert files(scan(ANY)) == files(scan({"gpu": [{"address": "fb000000.gpu"}]})) == {"gpu-fb000000.gpu": expected}


def test_a_rockchip_board_without_a_gpu_driver_says_how_to_transcode(machine, scan):
    machine.rockchip_board(mali=False)
    assert scan(ANY).unmatched[0].endswith("select `driver: rockchip-drm`")
    [given] = files(scan({"gpu": [{"driver": "rockchip-drm"}]})).values()
    assert given == {"mpp_service", "rga", "dma_heap/system", "dri/card0", "dri/renderD128"}


def test_a_raspberry_pi_has_one_gpu_with_its_codecs_and_without_its_camera(machine, scan):
    machine.raspberry_pi_4()
    assert files(scan(ANY)) == {"gpu-fec00000.v3d": {"dri/card0", "dri/renderD128", "video10", "video11"}}


def test_an_intel_gpu_with_virtual_functions_gives_those_unless_it_is_named_by_address(machine, scan):
    machine.drm(machine.pci("0000:00:02.0", "8086:46a3", "030000", "i915", sriov_numvfs=2), "card0", "renderD128")
    machine.drm(machine.pci("0000:00:02.1", "8086:46a3", "030000", "i915"), "card1", "renderD129")
    machine.pci("0000:00:02.2", "8086:46a3", "030000", "vfio-pci")
    assert list(files(scan({"gpu": [{"vendor": "8086"}]}))) == ["gpu-0000:00:02.1"]
    assert list(files(scan({"gpu": [{"address": "00:02.0"}]}))) == ["gpu-0000:00:02.0"]


def test_any_gpu_leaves_an_nvidia_card_out_and_says_what_to_use(machine, scan):
    machine.nvidia_desktop()
    found = scan(ANY)
    assert list(files(found)) == ["gpu-0000:00:02.0"]
    assert NVIDIAS_WAY in found.warnings[0]


@pytest.mark.parametrize(
    "group",
    [
        {"gpu": [{"vendor": "10de"}]},
        {"paths": [{"path": "/dev/nvidia[0-9]"}]},
        {"pci": [{"vendor": "10de"}]},
        {"pci": [{"vendor": "10de", "expose": ["drm"]}]},
    ],
)
def test_every_way_to_ask_for_an_nvidia_card_meets_the_advice(machine, scan, group):
    machine.nvidia_desktop()
    found = scan(group)
    assert [text for text in (*found.warnings, found.devices[0].fault) if NVIDIAS_WAY in text] != []


def test_a_jetson_gets_the_advice_although_its_gpu_is_not_in_drm(machine, scan):
    machine.drm(machine.platform("13e00000.host1x", "drm"), "card0", "renderD128")
    machine.write("/dev/nvgpu/igpu0", ctrl="")
    found = scan(ANY)
    assert found.devices == []
    assert found.unmatched[0].endswith(NVIDIAS_WAY)


@pytest.mark.parametrize(("least", "count"), [("8Gi", 2), ("16Gi", 1), ("16G", 1), (2**34, 1), ("17Gi", 0)])
def test_min_memory_goes_by_the_size_that_a_card_is_sold_as(tree, scan, least, count):
    for index, mebibytes in enumerate((8176, 16368)):
        tree.plug(Card(index, vendor="1002", driver="amdgpu", memory=mebibytes << 20))
    assert len(scan({"gpu": [{"minMemory": least}]}).devices) == count


def test_min_memory_names_a_card_whose_memory_is_not_known(tree, scan):
    tree.plug(Card(0))
    tree.plug(Card(1, memory=16 << 30))
    [warning] = scan({"gpu": [{"minMemory": "8Gi"}]}).warnings
    assert warning.startswith("card0 (8086:4905, i915) is left out, because it has no memory of its own")


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ({"minMemory": "16GB"}, "minMemory: '16GB' is not a quantity: write it like 16Gi"),
        ({"minMemory": 16}, "minMemory: 16 is read as bytes, and is under 1Mi: write it like 16Gi"),
        ({"address": "0000:03:00"}, "address: '0000:03:00' is not a PCI address"),
        ({"address": "gpu-0000:03:00.0"}, "address: 'gpu-0000:03:00.0' is not a PCI address"),
    ],
)
def test_a_mistake_in_a_selector_is_named_with_its_fix(selector, message):
    [problem] = problems(device_pool(groups=[{"gpu": [selector]}]))
    assert str(problem).startswith(f"spec.groups[0].gpu[0].{message}")


def test_a_groups_node_selector_gives_each_node_its_own_card(tree):
    tree.plug(Card(0))
    tree.plug(Card(1))
    groups = [
        {"gpu": [{"address": address}], "nodeSelector": {"matchLabels": {"rack": rack}}}
        for rack, address in (("a", "80:00.0"), ("b", "81:00.0"))
    ]

    def found(rack):
        pools = for_node([pool(groups=groups)], {"rack": rack})
        return [device.id for each in discover(pools, Host(tree.root)).values() for device in each.devices]

    assert list(map(found, "abc")) == [["gpu-0000:80:00.0"], ["gpu-0000:81:00.0"], []]
