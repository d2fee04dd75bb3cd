"""What a holder does to its own device is no loss, and what is done to the device by others still is."""

import shutil

import pytest
from msgspec.structs import replace

from fakedev.layout import Text
from fakedev.usb import UsbDevice
from tests.plugin.evaluation.world import World
from tests.plugin.sysfs import add_file, write

UPS = UsbDevice("1-1", "1234", "5678", "S", interfaces=(("hidraw0", "hiddev0"),))


def exposing(*classes, **fields):
    return {"usb": [{"vendor": "1234", "product": "5678", "expose": list(classes)}], **fields}


def holding(root, device, group):
    world = World(root)
    world.tree.plug(device)
    world.configure(group)
    return world.hold("app")


@pytest.fixture(params=[False, True], ids=["alone", "bundled"])
def ups(tmp_path, request):
    return holding(tmp_path, UPS, exposing("hidraw", "usbmisc", "bus", bundle=request.param))


@pytest.mark.parametrize(
    "change",
    [{"detached": "claimed"}, {"detached": "released"}, {"interfaces": (("hidraw4", "hiddev1"),)}],
    ids=["claimed through libusb", "left without a driver", "attached again under other numbers"],
)
def test_a_holder_may_detach_its_devices_drivers(ups, change):
    ups.tree.plug(replace(UPS, **change))
    assert ups.lost_in_the_end() == {}
    assert [device.health for device in ups.devices.values()] == ["Healthy"]


@pytest.mark.parametrize("configuration", [None, 2])
def test_a_holder_may_choose_another_configuration_or_none(ups, configuration):
    ups.tree.plug(replace(UPS, detached="claimed"))
    interface = ups.tree.root / UPS.sysfs[1:] / "1-1:1.0"
    shutil.rmtree(interface)
    if configuration:
        interface.with_name(f"1-1:{configuration}.0").mkdir()
    assert ups.lost_in_the_end() == {}
    assert [device.health for device in ups.devices.values()] == ["Healthy"]


def test_a_print_spooler_that_detaches_the_driver_for_each_job_causes_no_hold_for_flapping(tmp_path):
    printer = replace(UPS, interfaces=(("lp0",),))
    world = holding(tmp_path, printer, exposing("usbmisc", "bus"))
    for detached in ("claimed", "released", "") * 4:
        world.tree.plug(replace(printer, detached=detached))
        assert [device.health for device in world.look(after=1).devices.values()] == ["Healthy"]
    assert world.lost_in_the_end() == {}


def test_a_debugger_may_take_one_port_of_a_dual_adapter(tmp_path):
    adapter = replace(UPS, interfaces=(("ttyUSB0",), ("ttyUSB1",)))
    world = holding(tmp_path, adapter, exposing("tty", "bus"))
    world.tree.plug(replace(adapter, interfaces=((), ("ttyUSB1",))))
    assert world.lost_in_the_end() == {}


def test_a_holder_may_partition_its_disk_anew(tmp_path):
    disk = replace(UPS, interfaces=(("sda", "sda1", "sda2"),))
    world = holding(tmp_path, disk, exposing("block"))
    world.tree.plug(replace(disk, interfaces=(("sda",),)))
    assert world.lost_in_the_end() == {}


def test_a_stranger_that_gets_the_detached_files_number_is_withheld(tmp_path):
    world = holding(tmp_path, UPS, exposing("hidraw", "bus"))
    world.tree.plug(replace(UPS, detached="claimed"))
    world.tree.plug(replace(UPS, port="1-2", serial="OTHER"))
    assert world.lost_in_the_end() == {}
    assert world.devices["usb-1234-5678-OTHER"].reason.startswith("withheld: default/app still has /dev/hidraw0")


def test_an_unplug_after_the_detach_is_a_loss(ups):
    ups.tree.plug(replace(UPS, detached="claimed"))
    ups.look().tree.unplug("1-1")
    assert list(ups.lost_in_the_end()) == ["app"]


def test_a_holder_without_the_bus_file_has_lost_a_device_that_another_program_took(tmp_path):
    world = holding(tmp_path, UPS, exposing("hidraw"))
    world.tree.plug(replace(UPS, detached="claimed"))
    assert "a program has claimed it through libusb" in world.lost_in_the_end()["app"]


def test_another_disk_under_the_same_name_is_a_loss(tmp_path):
    world, controller = World(tmp_path), "/sys/devices/pci0000:00/0000:00:17.0"
    add_file(world.tree, controller, "ata1/block/sdb", "block", wwid="naa.1")
    world.configure({"paths": [{"path": "/dev/sdb"}]})
    assert world.hold("app").lost_in_the_end() == {}
    write(world.tree, Text(f"{controller}/ata1/block/sdb/wwid", "naa.2"))
    assert list(world.lost_in_the_end()) == ["app"]
