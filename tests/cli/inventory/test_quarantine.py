"""Quarantining a whole card, and what the commands say of one that has been pulled out."""

from unittest.mock import Mock

import pytest

from cli import quarantine
from cli.inventory.filtering import Filter
from cli.why.explanation import explain
from core.apis.nodedevices import NodeDevicesSpec, Quarantine
from core.errors import UserError
from tests.cli.inventory.test_inventory import changed
from tests.cli.why.test_why import subject
from tests.snapshots import GPU, cluster, device, offering

CARD, OTHER = "0000:08:00.0", "0000:09:00.0"
VGPUS = [device(name, attributes={"uuid": name, "address": "0000:08:00.4", "parent": CARD}) for name in ("u1", "u2")]
WITH_SERIAL = device(f"gpu-{OTHER}", attributes={"address": OTHER, "cardSerial": "abc1"})
NODE = cluster({"node-a": [offering(*VGPUS, WITH_SERIAL)]})


def quarantined(snapshot, key, **fields):
    return changed(snapshot, "node-a", spec=NodeDevicesSpec({key: Quarantine("fan", resource=GPU, **fields)}))


@pytest.mark.parametrize(
    ("name", "key", "covered", "serial", "caveat"),
    [
        ("08:00.0", CARD, ["u1", "u2"], None, "it tells no serial number"),
        ("u1", "u1", ["u1"], None, f"to cover its card, quarantine {CARD}"),
        (f"gpu-{OTHER}", f"gpu-{OTHER}", [f"gpu-{OTHER}"], "abc1", ""),
        (OTHER, OTHER, [f"gpu-{OTHER}"], "abc1", ""),
    ],
)
def test_a_card_is_named_by_its_address_and_recorded_with_its_serial(name, key, covered, serial, caveat):
    api, target = Mock(), quarantine.to_quarantine(NODE, name, None)
    quarantine.quarantine(api, target, "fan", drain=False)
    entry = {"reason": "fan", "drain": False, "serial": serial, "resource": GPU}
    assert api.patch.call_args.args[2] == {"spec": {"quarantine": {key: entry}}}
    assert [row.id for row in target.rows] == covered
    assert caveat in target.caveat if caveat else not target.caveat


def test_an_unknown_address_lists_the_cards_and_suggests_no_stranger():
    with pytest.raises(UserError, match=f"no pool has a device on 0000:0a:00.0: the cards are {CARD}, {OTHER}$"):
        quarantine.to_quarantine(NODE, "0a:00.0", None)


def test_a_vgpu_is_released_only_with_its_card_and_a_moved_card_by_its_new_id():
    with pytest.raises(UserError, match=f"quarantined with its card: release {CARD}"):
        quarantine.to_release(quarantined(NODE, CARD), "u1", None)
    assert quarantine.to_release(quarantined(NODE, CARD), "08:00.0", None) == ("node-a", CARD)
    moved = quarantined(NODE, "gpu-0000:01:00.0", serial="abc1")
    assert quarantine.to_release(moved, f"gpu-{OTHER}", None) == ("node-a", "gpu-0000:01:00.0")
    assert len(Filter().apply(moved)) == 3


@pytest.mark.parametrize("others", [[], [device("card1", "busy")]])
def test_a_card_that_was_pulled_out_stays_listed_with_its_reason(others):
    snapshot = quarantined(cluster({"node-a": [offering(*others)]}), "card0")
    row = Filter(GPU).apply(snapshot)[-1]
    assert (row.id, row.pool, row.health, row.reason) == (
        "card0",
        "gpu",
        "Quarantined",
        "fan (it is not on the node now)",
    )
    [verdict] = explain(subject(), snapshot, None).nodes
    assert verdict.findings[0].problem == "card0 is Quarantined: fan (it is not on the node now)"
