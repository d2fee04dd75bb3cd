"""A quarantine covers a whole card, and follows one that has a serial number."""

import pytest

from core.apis.nodedevices import Quarantine
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from tests.plugin.evaluation.world import World


@pytest.mark.parametrize("style", ["mdev", "mdev-vf", "vf"])
def test_a_cards_quarantine_covers_its_vgpus_now_and_later(tmp_path, style):
    world = World(tmp_path)
    world.configure({"mdev": [{"type": "nvidia-745"}]})
    for bus in (8, 9):
        world.tree.plug(VgpuCard(f"0000:0{bus}:00.0", instances=1, style=style))
    world.hold("app")
    card = next(device for device in world.devices.values() if device.holders).attributes["parent"]
    world.quarantine = {card: Quarantine("fan", drain=True)}
    assert world.look().lost == {"app": "it is being drained: fan"}
    world.release("app").tree.plug(VgpuCard(card, instances=3, style=style, seed="later"))
    healths = [(device.attributes["parent"] == card, device.health) for device in world.look().devices.values()]
    assert sorted(healths) == [(False, "Healthy"), *[(True, "Quarantined")] * 3]


def test_a_card_is_recognised_in_another_slot_and_its_successor_is_not_taken_for_it(tmp_path):
    world = World(tmp_path)
    world.configure({"gpu": [{}]})
    world.quarantine = {"gpu-0000:80:00.0": Quarantine("fan", serial="bad1")}
    for index, serial in enumerate(("900d", "bad1")):
        world.tree.plug(card := Card(index, "1002", driver="amdgpu"))
        (tmp_path / card.sysfs[1:] / "unique_id").write_text(f"{serial}\n")
    assert {id: device.health for id, device in world.look().devices.items()} == {
        "gpu-0000:80:00.0": "Healthy",
        "gpu-0000:81:00.0": "Quarantined",
    }
