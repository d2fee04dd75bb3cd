import pytest

from fakedev.mdev import VgpuCard
from plugin.model.allocation import allocate

FIRST, SECOND = "0000:08:00.0", "0000:09:00.0"
STYLES = ["mdev", "mdev-vf", "vf"]


def of_type(*names):
    return {"mdev": [{"type": name} for name in names]}


A2 = of_type("NVIDIA A2-4Q")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ["NVIDIA A2-4Q", "NVIDIA_A2-4Q", "nvidia-745", "745"])
def test_types_are_counted_apart_and_so_is_what_could_be_created(tree, scan, style, name):
    tree.plug(VgpuCard(FIRST, instances=2, creatable=1, style=style, numa_node=1))
    tree.plug(VgpuCard(SECOND, "NVIDIA A2-4", 74, instances=1, creatable=2, style=style))
    findings = scan(of_type(name))
    assert findings.creatable == 1
    assert [(d.attributes["parent"], d.numa_node, d.fault) for d in findings.devices] == [(FIRST, 1, "")] * 2


@pytest.mark.parametrize("style", STYLES)
def test_the_launcher_gets_one_variable_and_the_vgpus_own_group(tree, scan, style):
    tree.plug(card := VgpuCard(FIRST, instances=1, creatable=1, style=style))
    [device] = scan(A2).devices
    given = allocate("nvidia.com/NVIDIA_A2-4Q", [device])
    prefix, value = ("PCI_RESOURCE", "0000:08:00.4") if style == "vf" else ("MDEV_PCI_RESOURCE", card.uuids[0])
    assert list(given.env.items())[1:] == [(f"{prefix}_NVIDIA_COM_NVIDIA_A2-4Q", value)]
    assert [file.host for file in given.files] == ["/dev/vfio/vfio", f"/dev/vfio/{device.attributes['iommuGroup']}"]


@pytest.mark.parametrize("style", STYLES)
def test_a_lost_card_takes_only_its_own_vgpus(tree, scan, style):
    for address in (FIRST, SECOND):
        tree.plug(VgpuCard(address, instances=1, creatable=1, style=style))
    tree.break_(FIRST)
    faults = {device.attributes["parent"]: device.fault for device in scan(A2).devices}
    assert faults == {FIRST: f"its card {FIRST} has no driver", SECOND: ""}


def test_a_new_vgpu_with_an_old_ones_group_number_is_not_taken_for_it(tree, scan):
    seen = []
    for seed in ("before", "after"):
        tree.plug(VgpuCard(FIRST, instances=1, seed=seed))
        seen.append(scan(A2).devices[0].files[1])
    assert seen[0].key == seen[1].key
    assert seen[0].behind != seen[1].behind


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (None, "no card here offers vGPUs"),
        ({"instances": 0, "creatable": 4}, "none has been created, and there is room for 4"),
        ({"type": "NVIDIA A2-8Q"}, "there are instances of NVIDIA A2-8Q"),
        ({"type": "NVIDIA A2-8Q", "instances": 0}, "the cards offer NVIDIA A2-8Q"),
        ({"style": "vf"}, "gives no name for nvidia-745"),
    ],
)
def test_a_type_without_instances_says_why(tree, scan, fields, reason):
    if fields:
        tree.plug(VgpuCard(FIRST, **fields))
    assert reason in scan(A2).unmatched[0]


def test_the_room_for_two_types_on_one_card_does_not_add_up(tree, scan):
    tree.plug(VgpuCard(FIRST, instances=0, creatable=4))
    [first] = tree.root.glob("sys/devices/**/mdev_supported_types/nvidia-745")
    (second := first.with_name("nvidia-746")).mkdir()
    for name, text in {"name": "NVIDIA A2-8Q", "available_instances": "2"}.items():
        (second / name).write_text(text)
    assert (scan(of_type("746")).creatable, scan(of_type("745", "746")).creatable) == (2, 4)


def test_virtual_functions_beyond_the_cards_memory_are_no_room(tree, scan):
    tree.plug(VgpuCard(FIRST, instances=1, creatable=3, idle_functions=12, style="mdev-vf"))
    assert scan(A2).creatable == 3


def test_without_mdev_the_largest_type_tells_how_many_fit(tree, scan):
    tree.plug(VgpuCard(FIRST, instances=0, creatable=4, idle_functions=12, style="vf"))
    for file in tree.root.glob("sys/devices/*/*/nvidia/creatable_vgpu_types"):
        file.write_text(f"{file.read_text()}748   : NVIDIA A2-16Q\n900   : NVIDIA L40-48Q\n")
    assert (scan(A2).creatable, scan(of_type("748")).creatable) == (4, 1)
