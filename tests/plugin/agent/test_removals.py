"""A device leaves the offers as soon as its files go, and only then."""

import pytest

from fakedev import Tree
from fakedev.usb import UsbDevice
from plugin.agent.removals import without_removed
from plugin.discovery.search import discover
from plugin.evaluation.evaluate import evaluate
from plugin.evaluation.memory import Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.host.hardware import Host
from plugin.model.desired_state import DesiredState
from tests import builders

STICKS = [UsbDevice(f"1-{number}", "10c4", "ea60", f"SN{number}", tty=f"ttyUSB{number}") for number in (1, 2)]
TTY, BUS_FILE = "/dev/ttyUSB1", STICKS[0].bus_file


@pytest.mark.parametrize(
    ("expose", "removed", "back", "withdrawn"),
    [
        (["tty"], [TTY], False, True),
        (["tty"], [TTY], True, False),
        (["bus", "tty"], [TTY], False, False),
        (["bus", "tty"], [TTY, BUS_FILE], False, True),
        (["bus"], [TTY], False, False),
    ],
    ids=["its file", "back already", "only its driver was detached", "all its files", "a file that it is not given"],
)
def test_only_a_device_that_has_none_of_its_own_files_is_withdrawn(tmp_path, expose, removed, back, withdrawn):
    root = Tree.create(tmp_path, devices=STICKS).root
    pool = builders.pool(groups=[{"usb": [{"vendor": "10c4", "product": "ea60", "expose": expose}], "count": 2}])
    snapshot = Snapshot(DesiredState((pool,)), Host(root), discover([pool], Host(root)), None, 0, "")
    verdict = evaluate(Memory(), snapshot)
    for path in [] if back else removed:
        (root / path[1:]).unlink()
    after = without_removed(snapshot, verdict, {path.rpartition("/")[2] for path in removed}, Host(root))
    unhealthy = after and [share for share, offer in after.offers[pool.resource].items() if not offer.healthy]
    assert unhealthy == (["usb-10c4-ea60-SN1", "usb-10c4-ea60-SN1#1"] if withdrawn else None)
    assert all(offer.healthy for offer in verdict.offers[pool.resource].values())
