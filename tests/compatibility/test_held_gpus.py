"""An upgrade under the holders of GPUs, PCI functions and vGPUs.

held-gpus-0.1.json has, for each machine below, the memory of release 0.1's agent with a holder on every share.
"""

import json
from pathlib import Path

import msgspec
import pytest

from plugin.evaluation.memory import Memory
from plugin.model.holdings import Holding
from tests.plugin.evaluation.world import RESOURCE, World
from tests.plugin.machines import Machine

STORED = json.loads(Path(__file__).with_name("held-gpus-0.1.json").read_text())


@pytest.mark.parametrize("with_memory", [True, False])
@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["machine"])
def test_every_held_id_is_recognised_and_nothing_is_lost(tmp_path, stored, with_memory):
    world, memory = World(tmp_path), msgspec.convert(stored["memory"], Memory)
    getattr(Machine(tmp_path), stored["machine"])(*stored["arguments"], **stored["options"])
    world.configure(*stored["groups"])
    grants = memory.grants[RESOURCE]
    world.holdings = [
        Holding(RESOURCE, share, "default", grant.uid, "main", grant.uid) for share, grant in grants.items()
    ]
    world.memory = memory if with_memory else Memory()
    assert world.lost_in_the_end() == {}
    assert {key for key, device in world.devices.items() if device.holders} == grants.keys()
    assert {share for share, healthy in world.offers.items() if healthy} >= set(stored["stillOffered"])
