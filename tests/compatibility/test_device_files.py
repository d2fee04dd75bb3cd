"""Pools that were written for release 0.1 find the same files, and the pods that hold their devices keep them."""

import pytest

from fakedev.usb import UsbDevice
from plugin.evaluation.digests import selector_digests
from plugin.evaluation.memory import DeviceRecord, Grant, Memory
from plugin.model.devices import Device, File
from plugin.model.holdings import Holding
from tests.plugin.evaluation.world import RESOURCE, World
from tests.plugin.sysfs import add_file

NODES = (
    ("ttyUSB0", "ttyUSB1"),
    ("hidraw0", "event3", "hiddev0"),
    ("video0", "video1"),
    ("controlC1", "pcmC1D0c"),
    ("sda", "sda1", "sg0"),
)
GADGET = UsbDevice("1-1", "1234", "5678", "S", interfaces=NODES)
UNIT, ID = "USB 1234:5678:S", "usb-1234-5678-S"


def attach(tree):
    tree.plug(GADGET)
    add_file(tree, GADGET.sysfs, "1-1:1.2/media0", "media")
    add_file(tree, GADGET.sysfs, "1-1:1.2/video4linux/vbi0", "video4linux")
    add_file(tree, GADGET.sysfs, "1-1:1.3/sound/card1/dsp1", "sound")
    add_file(tree, GADGET.sysfs, "dvb/dvb0.dvr0", "dvb", "dvb/adapter0/dvr0")
    add_file(tree, GADGET.sysfs, "rc/rc0/input9/event9", "input", "input/event9")
    add_file(tree, "/sys/devices/pci0000:00/0000:00:17.0", "ata1/block/sdb", "block", wwid="naa.1")


def usb(*expose):
    return {"usb": [{"vendor": "1234", "product": "5678", "expose": list(expose)}]}


def path(name):
    return {"paths": [{"path": f"/dev/{name}"}]}


# What release 0.1 finds on that host: the device's id, and each of its files with what it stored as being behind it.
FOUND = [
    (usb(), ID, {"bus/usb/001/002": UNIT}),
    (usb("tty"), ID, {"ttyUSB0": UNIT, "ttyUSB1": f"{UNIT} 1"}),
    (usb("hidraw", "bus"), ID, {"hidraw0": f"{UNIT} if01-hidraw", "bus/usb/001/002": UNIT}),
    (usb("video"), ID, {"video0": f"{UNIT} if02-video", "video1": f"{UNIT} if02-video-1"}),
    (usb("sound"), ID, {"snd/controlC1": f"{UNIT} if03-control", "snd/pcmC1D0c": f"{UNIT} if03-pcmD0c"}),
    (path("ttyUSB1"), f"{ID}-1", {"ttyUSB1": f"{UNIT} 1"}),
    (path("input/event3"), f"{ID}-if01-event", {"input/event3": f"{UNIT} if01-event"}),
    (path("usb/hiddev0"), f"{ID}-if01-hiddev", {"usb/hiddev0": f"{UNIT} if01-hiddev"}),
    (path("input/event9"), "input:event9", {"input/event9": "PCI 0000:00:14.0"}),
    # It could trace these only by their numbers, which a generated tree lacks. The second of each is a real host's.
    *((path(name), name, {name: behind}) for name in ("sda", "sda1", "sg0", "media0") for behind in ("", UNIT)),
    *((path("dvb/*/*"), "dvb:adapter0:dvr0", {"dvb/adapter0/dvr0": behind}) for behind in ("", "PCI 0000:00:14.0")),
    *((path("sdb"), "sdb", {"sdb": behind}) for behind in ("", "PCI 0000:00:17.0")),
]


@pytest.fixture
def world(tmp_path):
    attach((world := World(tmp_path)).tree)
    return world


@pytest.mark.parametrize("stored", [True, False], ids=["with its state", "without"])
@pytest.mark.parametrize(("group", "held", "files"), FOUND)
def test_a_holder_keeps_its_device_its_id_and_its_files(world, group, held, files, stored):
    world.configure(group)
    device = Device(held, tuple(File(f"/dev/{name}", f"/dev/{name}", behind=behind) for name, behind in files.items()))
    [selectors] = selector_digests(world.pools[0])
    if stored:
        records, grants = {held: DeviceRecord(device, selectors)}, {held: Grant(device, selectors, "uid")}
        world.memory = Memory(records={RESOURCE: records}, grants={RESOURCE: grants})
    world.holdings = [Holding(RESOURCE, held, "default", "app", "main", uid="uid")]
    assert (world.lost_in_the_end(), world.offers) == ({}, {held: True})
    [found] = world.devices.values()
    assert [(each.host, each.container) for each in found.paths] == [(f.host, f.container) for f in device.files]

    world.tree.unplug("1-1")
    (world.tree.root / device.files[0].host[1:]).unlink(missing_ok=True)
    assert list(world.lost_in_the_end()) == ["app"]


def test_input_files_that_release_0_1_overlooked_come_after_those_that_it_found(world):
    world.configure(usb("input"))
    assert [each.host for each in world.look().devices[ID].paths] == ["/dev/input/event3", "/dev/input/event9"]
