"""Device files of every class, on trees that are laid out after the kernel's drivers."""

import shutil

import pytest

from core.apis.validation import problems
from fakedev.layout import Text
from fakedev.usb import UsbDevice
from tests.builders import device_pool
from tests.plugin.sysfs import add_file, add_peer, write

GADGET = UsbDevice("1-1", "1234", "5678", "S")
SCSI = "1-1:1.0/host6/target6:0:0/6:0:0:0"
HID = "1-1:1.0/0003:1234:5678.0001"


def gadget(*expose, **fields):
    return {"usb": [{"vendor": "1234", "product": "5678", "expose": list(expose), **fields}]}


def paths(pattern):
    return {"paths": [{"path": pattern}]}


def files(findings):
    return [file.host for device in findings.devices for file in device.files]


@pytest.mark.parametrize(
    ("folder", "subsystem", "name", "role"),
    [
        ("dvb/dvb0.frontend0", "dvb", "dvb/adapter0/frontend0", "frontend0"),
        ("1-1:1.0/media2", "media", "media2", "media"),
        ("1-1:1.0/rc/rc0/lirc0", "lirc", "lirc0", "lirc"),
        ("1-1:1.0/usbmisc/lp3", "usbmisc", "usb/lp3", "lp"),
        ("1-1:1.0/i2c-9/9-0060/gpiochip4", "gpio", "gpiochip4", "gpiochip"),
        (f"{HID}/HID-SENSOR-200073.2.auto/iio:device1", "iio", "iio:device1", "iio:device"),
        ("1-1:1.12/wwan/wwan1/wwan1mbim0", "wwan", "wwan1mbim0", "if12-mbim0"),
        (f"{SCSI}/block/sdb", "block", "sdb", "disk"),
        (f"{SCSI}/scsi_generic/sg2", "scsi_generic", "sg2", "sg"),
        ("1-1:1.0/Novel/unit7", "Novel", "novel/unit7", "unit"),
    ],
)
def test_a_file_of_any_class_is_exposed_and_is_named_after_its_device(tree, scan, folder, subsystem, name, role):
    tree.plug(GADGET)
    add_file(tree, GADGET.sysfs, folder, subsystem, name)
    assert files(scan(gadget(subsystem))) == [f"/dev/{name}"]
    assert [device.id for device in scan(paths(f"/dev/{name}")).devices] == [f"usb-1234-5678-S-{role}"]


def test_a_depth_camera_gives_its_video_media_and_motion_files(tree, scan):
    tree.plug(UsbDevice("1-1", "1234", "5678", interfaces=(("video4", "video5"),)))
    add_file(tree, GADGET.sysfs, "1-1:1.0/media2", "media")
    for number, sensor in ((1, "200073.7"), (2, "200076.8")):
        add_file(tree, GADGET.sysfs, f"{HID}/HID-SENSOR-{sensor}.auto/iio:device{number}", "iio")
    expected = ["video4", "video5", "media2", "iio:device1", "iio:device2"]
    assert files(scan(gadget("video", "media", "iio"))) == [f"/dev/{name}" for name in expected]


def test_each_optical_drive_comes_with_its_own_generic_file(tree, scan):
    tree.plug(UsbDevice("1-1", "1234", "5678", "A", interfaces=(("sr0", "sg6"),)))
    tree.plug(UsbDevice("1-2", "1234", "5678", "B", interfaces=(("sr1", "sg5"),)))
    assert files(scan(gadget("block", "scsi_generic"))) == ["/dev/sr0", "/dev/sg6", "/dev/sr1", "/dev/sg5"]


def test_video_and_sound_mean_what_they_did_in_release_0_1(tree, scan):
    tree.plug(UsbDevice("1-1", "1234", "5678", interfaces=(("video0", "controlC1"),)))
    add_file(tree, GADGET.sysfs, "1-1:1.0/video4linux/vbi0", "video4linux")
    add_file(tree, GADGET.sysfs, "1-1:1.0/sound/card1/dsp1", "sound")
    assert files(scan(gadget("video", "sound"))) == ["/dev/video0", "/dev/snd/controlC1"]
    assert files(scan(gadget("video4linux", "oss"))) == ["/dev/video0", "/dev/vbi0", "/dev/dsp1"]


def test_a_bluetooth_adapter_does_not_expose_the_keyboard_that_is_paired_with_it(tree, scan):
    tree.plug(GADGET)
    add_file(tree, GADGET.sysfs, "1-1:1.0/bluetooth/hci0/hci0:256/0005:046D:B342.0004/hidraw/hidraw3", "hidraw")
    assert files(scan(gadget("hidraw"))) == []


@pytest.mark.parametrize(
    ("kind", "ending"), [("net", "through the host's network"), ("camera", "its classes are bus, video")]
)
def test_a_class_that_a_device_lacks_is_a_fault_that_says_why(tree, scan, kind, ending):
    tree.plug(UsbDevice("1-1", "1234", "5678", interfaces=(("video0",),)))
    assert scan(gadget(kind)).devices[0].fault.endswith(ending)


@pytest.mark.parametrize(
    ("typed", "meant"), [("vidoe", "video"), ("ttyUSB0", "tty"), ("snd", "sound"), ("hidraw0", "hidraw")]
)
def test_a_slip_in_a_common_class_is_refused(typed, meant):
    [problem] = problems(device_pool(groups=[gadget(typed)]))
    assert problem.message.endswith(f"did you mean `{meant}`?")


def test_no_real_class_is_taken_for_a_slip():
    classes = "accel bsg cec drm gnss gpio hidg i2c-dev iio lirc mei misc mtd pps ptp scsi_tape spidev usbmon wwan"
    assert problems(device_pool(groups=[gadget(*classes.split())])) == []


def test_a_tree_without_uevents_is_read_by_the_usual_names(tree, scan):
    tree.plug(UsbDevice("1-1", "1234", "5678", interfaces=(("dvb0.demux0", "hiddev0"),)))
    for file in [*tree.root.rglob("uevent"), *tree.root.rglob("subsystem")]:
        file.unlink()
    shutil.rmtree(tree.root / "sys/class")
    assert files(scan(gadget("dvb", "usbmisc"))) == ["/dev/dvb/adapter0/demux0", "/dev/usb/hiddev0"]


def test_a_port_tells_alike_devices_apart(tree, scan):
    for port in ("1-1", "1-1.2", "1-2"):
        tree.plug(UsbDevice(port, "1234", "5678"))
    assert [device.id for device in scan(gadget(port="1-1.2")).devices] == ["usb-port-1-1.2"]
    assert scan(gadget(port="1-3")).unmatched[0].endswith("the same product is in port 1-1, 1-1.2, 1-2")
    assert "that port has 1234:5678" in scan(gadget(port="1-2", product="0001")).unmatched[0]


@pytest.mark.parametrize(("slow", "fast", "peer"), [("1-3", "2-1", "usb1-port3"), ("1-4.2", "2-1.2", "1-4-port2")])
def test_a_port_alone_keeps_one_id_while_firmware_changes_the_ids_the_serial_and_the_bus(tree, scan, slow, fast, peer):
    socket = {"usb": [{"port": slow}]}
    tree.plug(UsbDevice(slow, "1234", "0001", "BOOT"))
    [before] = scan(socket).devices
    tree.unplug(slow)
    tree.plug(loaded := UsbDevice(fast, "1234", "5678", "S"))
    assert scan(socket).devices == []
    add_peer(tree, loaded, peer)
    [after] = scan(socket).devices
    assert (after.id, after.files[0].host) == (before.id, loaded.bus_file)


@pytest.mark.parametrize("port", ["2", "1-0", "1.2", "1-2:1.0"])
def test_a_malformed_port_is_refused(port):
    [problem] = problems(device_pool(groups=[{"usb": [{"port": port}]}]))
    assert str(problem).startswith("spec.groups[0].usb[0].port: ")


@pytest.mark.parametrize(
    ("detached", "group", "healthy"),
    [
        ("claimed", gadget("hidraw", "bus"), True),
        ("released", gadget("hidraw", "bus"), True),
        ("released", gadget("hidraw", "bus", mountPath="/dev/ups"), False),
        ("claimed", gadget("hidraw"), False),
    ],
)
def test_a_device_without_its_drivers_is_offered_only_where_its_bus_file_may_be_enough(
    tree, scan, detached, group, healthy
):
    tree.plug(UsbDevice("1-1", "1234", "5678", interfaces=(("hidraw0",),), detached=detached))
    assert (not scan(group).devices[0].fault) == healthy


@pytest.mark.parametrize(("milliseconds", "healthy"), [("200", False), ("60000", True)])
def test_a_device_that_was_just_plugged_in_waits_for_its_driver(tree, scan, milliseconds, healthy):
    tree.plug(GADGET)
    write(tree, Text(f"{GADGET.sysfs}/power/connected_duration", milliseconds))
    assert (not scan(gadget("hidraw", "bus")).devices[0].fault) == healthy
