"""Each recipe, on one generated host that has the devices of them all."""

import pytest
import yaml

from fakedev import Tree
from fakedev.files import DeviceFile
from fakedev.gpu import Card
from fakedev.usb import UsbDevice
from tests.cli.check.hosts import healthy
from tests.manual import ROOT, manifests
from tests.plugin.machines import Machine

RECIPES = {yaml.safe_load(text)["metadata"]["name"]: text for text in manifests(ROOT / "docs/recipes.md")}
TUNER = ("dvb0.demux0", "dvb0.dvr0", "dvb0.frontend0")
GIVEN = {
    "zigbee": [["/dev/zigbee"]],
    "zwave": [["/dev/zwave"]],
    "coral": [["/dev/bus/usb/002/002"], ["/dev/bus/usb/002/003"]],
    "coral-pcie": [["/dev/apex_1"]],
    "ups": [["/dev/bus/usb/001/014"]],
    "tuner": [[f"/dev/dvb/adapter0/{name}" for name in ("demux0", "dvr0", "frontend0")]],
    "sdr": [["/dev/bus/usb/001/016"]],
    "webcam": [["/dev/video0", "/dev/video0.1"]],
    "speaker": [["/dev/snd/controlC2", "/dev/snd/pcmC2D0p", "/dev/snd/timer"]],
    "bluetooth": [["/dev/bus/usb/001/019"]],
    "transcode": [["/dev/dri/card0", "/dev/dri/renderD128"]],
    "rocm": [["/dev/dri/card1", "/dev/dri/renderD129", "/dev/kfd"]],
    "tun": [["/dev/net/tun"]],
    "fuse": [["/dev/fuse"]],
    "kvm": [["/dev/kvm"]],
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    devices = [
        UsbDevice("1-1", "10c4", "ea60", "0001", tty="ttyUSB0"),  # Another product with the Zigbee stick's chip.
        UsbDevice("1-2", "10c4", "ea60", "SN0042", tty="ttyUSB1"),
        UsbDevice("1-3", "0658", "0200", tty="ttyACM0"),
        UsbDevice("1-4", "051d", "0002", "UPS", devnum=14, interfaces=(("hidraw0", "hiddev0"),), detached="claimed"),
        UsbDevice("1-5", "2040", "0265", interfaces=(TUNER,)),
        UsbDevice("1-6", "0bda", "2838", "00000001", devnum=16),
        UsbDevice("1-7", "046d", "082d", interfaces=(("video2", "video3"), ("controlC1", "pcmC1D0c"))),
        UsbDevice("1-8", "0d8c", "0014", interfaces=(("controlC2", "pcmC2D0p"), ("hidraw1",))),
        UsbDevice("1-9", "0a12", "0001", devnum=19),
        UsbDevice("2-1", "1a6e", "089a", devnum=2),
        UsbDevice("2-2", "18d1", "9302", devnum=3),
        Card(0, "8086", "4692", "i915"),
        Card(1, "1002", "744c", "amdgpu"),
        *map(DeviceFile, ("/dev/net/tun", "/dev/fuse", "/dev/kvm")),
    ]
    machine = Machine(Tree.create(tmp_path_factory.mktemp("host"), devices=devices).root)
    machine.node(machine.pci("0000:05:00.0", "1ac1:089a", "0880ff", "apex"), "apex", "apex_1")
    machine.node("", "sound", "snd/timer")
    return machine.root


def test_every_recipe_is_tested():
    assert list(RECIPES) == list(GIVEN)


@pytest.mark.parametrize("name", GIVEN)
def test_a_recipe_gives_a_container_the_files_that_its_program_opens(host, name):
    found = healthy(RECIPES[name], host)[name]
    assert [[path for path in device if "/by-path/" not in path] for device in found] == GIVEN[name]
