"""Hardware that people have reported on, in trees that are laid out after its drivers. None is a recording."""

import shutil

import pytest

from fakedev.usb import UsbDevice
from plugin.model.allocation import allocate
from tests.builders import pool
from tests.plugin.evaluation.world import RESOURCE, World
from tests.plugin.machines import Machine
from tests.plugin.sysfs import add_file

DAC = UsbDevice("1-1", "262a", "9123", "A", interfaces=(("controlC1", "pcmC1D0p"),))
DACS = {"usb": [{"vendor": "262a", "product": "9123", "expose": ["sound"]}]}


@pytest.fixture
def machine(tree):
    return Machine(tree.root)


def files(findings):
    assert [device.fault for device in findings.devices if device.fault] == []
    return {device.id: [file.container for file in device.files] for device in findings.devices}


def exposing(vendor, *classes):
    return {"pci": [{"vendor": vendor, "expose": list(classes)}]}


def function(machine, *description):
    """With the entries that the kernel gives to every device."""
    folder = machine.write(machine.pci(*description), uevent="")
    machine.write(f"{folder}/power")
    machine.link(f"{folder}/subsystem", "/sys/bus/pci")
    return folder


def test_a_sound_card_comes_with_the_timer_that_alsas_default_device_opens(tree, machine, scan):
    card = machine.pci("0000:00:1f.3", "8086:a348", "040300", "snd_hda_intel")
    for parent, name in ((card, "controlC0"), ("", "timer"), ("", "seq")):
        machine.node(parent, "sound", f"snd/{name}")
    tree.plug(DAC)
    assert files(scan(exposing("8086", "sound"), DACS)) == {
        "0000:00:1f.3": ["/dev/snd/controlC0", "/dev/snd/timer"],
        "usb-262a-9123-A": ["/dev/snd/controlC1", "/dev/snd/pcmC1D0p", "/dev/snd/timer"],
    }


def test_the_timer_makes_no_rivals_of_two_sound_cards_and_hides_no_unplug(tmp_path):
    world = World(tmp_path)
    Machine(tmp_path).node("", "sound", "snd/timer")
    world.tree.plug(DAC)
    world.tree.plug(UsbDevice("1-2", "262a", "0001", interfaces=(("controlC2",),)))
    other = {"usb": [{"port": "1-2", "expose": ["sound"]}]}
    world.pools = [pool("zigbee", groups=[DACS]), pool("other", groups=[other])]
    world.hold("app", "usb-262a-9123-A")
    assert [(each.healthy, each.warnings) for each in world.verdict.reports.values()] == [(1, ()), (1, ())]
    world.tree.unplug("1-1")
    assert list(world.lost_in_the_end()) == ["app"]


def test_a_gaudi_comes_with_its_control_file_which_has_no_parent_in_sysfs(machine, scan):
    for number, address in enumerate(("0000:b3:00.0", "0000:19:00.0")):
        machine.node(function(machine, address, "1da3:1020", "120000", "habanalabs"), "accel", f"accel/accel{number}")
        machine.node("", "accel", f"accel/accel_controlD{number}")
    assert files(scan(exposing("1da3", "accel"))) == {
        "0000:19:00.0": ["/dev/accel/accel1", "/dev/accel/accel_controlD1"],
        "0000:b3:00.0": ["/dev/accel/accel0", "/dev/accel/accel_controlD0"],
    }


def test_a_file_with_a_slash_in_its_kernel_name_is_traced_to_its_card(tree, machine, scan):
    card = function(machine, "0000:01:00.0", "1e52:401e", "120000", "tenstorrent")
    add_file(tree, card, "tenstorrent/tenstorrent!0", "tenstorrent", "tenstorrent/0")
    assert files(scan(exposing("1e52", "tenstorrent"))) == {"0000:01:00.0": ["/dev/tenstorrent/0"]}
    [device] = scan({"paths": [{"path": "/dev/tenstorrent/*"}]}).devices
    assert device.files[0].behind == "PCI 0000:01:00.0"


def test_a_work_queue_comes_under_udevs_link_by_number_too(tree, machine, scan):
    engine = function(machine, "0000:6a:01.0", "8086:0b25", "088000", "idxd")
    add_file(tree, engine, "dsa0/wq0.0/dsa!wq0.0", "dsa", "dsa/wq0.0")
    machine.link("/dev/char/240:0", "/dev/dsa/wq0.0")
    given = allocate(RESOURCE, scan(exposing("8086", "dsa")).devices).files
    assert {file.container: file.host for file in given} == dict.fromkeys(
        ("/dev/dsa/wq0.0", "/dev/char/240:0"), "/dev/dsa/wq0.0"
    )


def test_a_file_without_a_class_goes_by_its_name(machine, scan):
    """The kernel leaves the uevent of such a device empty."""
    for number in range(2):
        parent = function(machine, f"0000:65:00.{number + 2}", "15b3:101e", "020000", "mlx5_core")
        vdpa = machine.write(f"{parent}/vdpa{number}", uevent="DRIVER=vhost_vdpa")
        machine.write(f"{vdpa}/vhost-vdpa-{number}", uevent="", dev=f"511:{number}")
        machine.write("/dev", **{f"vhost-vdpa-{number}": ""})
    assert files(scan(exposing("15b3", "vhost-vdpa"))) == {
        "0000:65:00.2": ["/dev/vhost-vdpa-0"],
        "0000:65:00.3": ["/dev/vhost-vdpa-1"],
    }


def test_an_fpgas_port_is_exposed_without_its_management_engine(tree, machine, scan):
    card = function(machine, "0000:af:00.0", "8086:09c4", "120000", "dfl-pci")
    machine.write(f"{card}/fpga_region")
    region = machine.write(f"{card}/fpga_region/region0", uevent="")
    for name in ("dfl-fme.0", "dfl-port.0"):
        add_file(tree, region, name, "platform")
    assert files(scan(exposing("8086", "dfl-port"))) == {"0000:af:00.0": ["/dev/dfl-port.0"]}
    assert scan(exposing("8086", "fpga")).devices[0].fault.endswith("its classes are dfl-fme, dfl-port")


def test_an_nvme_drive_gives_the_namespaces_that_multipath_keeps_in_its_subsystem(tree, machine, scan):
    """A subsystem's number has nothing to do with its controller's."""
    for controller, subsystem in ((0, 1), (1, 0)):
        drive = function(machine, f"0000:3{controller}:00.0", "144d:a824", "010802", "nvme")
        machine.node(drive, "nvme", f"nvme{controller}")
        own = f"{drive}/nvme/nvme{controller}"
        machine.write(f"{own}/nvme{subsystem}c{controller}n1", uevent="DEVTYPE=disk")
        folder = machine.write(f"/sys/devices/virtual/nvme-subsystem/nvme-subsys{subsystem}", uevent="")
        machine.link(f"{folder}/nvme{controller}", own)
        add_file(tree, folder, f"nvme{subsystem}n1", "block")
    assert files(scan(exposing("144d", "block"))) == {
        "0000:30:00.0": ["/dev/nvme1n1"],
        "0000:31:00.0": ["/dev/nvme0n1"],
    }


def test_a_drive_behind_intel_vmd_is_selected_by_its_long_address(machine, scan):
    machine.node(function(machine, "10001:8a:00.0", "1344:51c3", "010802", "nvme"), "nvme", "nvme2")
    [device] = scan({"pci": [{"address": "10001:8a:00.0", "expose": ["nvme"]}]}).devices
    assert (device.id, [(f.host, f.behind) for f in device.files]) == (
        "10001:8a:00.0",
        [("/dev/nvme2", "PCI 10001:8a:00.0")],
    )


@pytest.mark.parametrize(("subsystem", "name"), [("scsi_generic", "sg2"), ("scsi_tape", "nst0")])
def test_another_tape_drive_of_the_same_adapter_under_the_same_name_is_a_loss(tmp_path, subsystem, name):
    world, machine = World(tmp_path), Machine(tmp_path)
    adapter = machine.pci("0000:0b:00.0", "1000:0087", "010700", "mpt3sas")

    def attach(target):
        unit = machine.write(f"{adapter}/host3/target3:0:{target}/3:0:{target}:0", wwid=f"naa.500{target}")
        machine.node(unit, subsystem, name)
        return unit

    first = attach(0)
    world.configure({"paths": [{"path": f"/dev/{name}"}]})
    assert world.hold("app").lost_in_the_end() == {}
    shutil.rmtree(tmp_path / first[1:])
    (tmp_path / f"sys/class/{subsystem}/{name}").unlink()
    attach(1)
    assert list(world.lost_in_the_end()) == ["app"]


def test_a_network_function_on_uio_gives_its_file(machine, scan):
    machine.node(function(machine, "0000:af:02.1", "8086:154c", "020000", "igb_uio"), "uio", "uio3")
    assert files(scan({"pci": [{"driver": "igb_uio", "expose": ["uio"]}]})) == {"0000:af:02.1": ["/dev/uio3"]}


def test_a_holder_may_attach_a_driver_to_its_cec_adapters_serial_port(tmp_path):
    world, adapter = World(tmp_path), UsbDevice("1-1", "2548", "1002", tty="ttyACM0")
    world.tree.plug(adapter)
    world.configure({"usb": [{"vendor": "2548", "product": "1002", "expose": ["tty"]}]})
    world.hold("app")
    add_file(world.tree, adapter.sysfs, "1-1:1.0/tty/ttyACM0/serio0/cec0", "cec")
    assert world.lost_in_the_end() == {}
    world.configure({"usb": [{"vendor": "2548", "product": "1002", "expose": ["cec"]}]})
    assert [path.host for path in world.look().devices["usb-port-1-1"].paths] == ["/dev/cec0"]


def test_a_board_whose_serial_number_has_colons_is_found_by_its_link(tree, scan):
    tree.plug(UsbDevice("1-1", "303a", "1001", "60:55:F9:00:00:01", tty="ttyACM0"))
    link = "/dev/serial/by-id/usb-Fake_Device_60:55:F9:00:00:01-if00"
    assert files(scan({"paths": [{"path": link}]})) == {"usb-303a-1001-60:55:F9:00:00:01": [link]}


def test_an_apple_gpu_is_offered_without_the_displays_beside_it(machine, scan):
    machine.drm(machine.platform("evdi.0", "evdi"), "card0")
    machine.drm(machine.platform("406400000.gpu", "asahi"), "card1", "renderD128")
    machine.drm(machine.platform("soc:display-subsystem", "apple-drm"), "card2")
    assert files(scan({"gpu": [{}]})) == {"gpu-406400000.gpu": ["/dev/dri/card1", "/dev/dri/renderD128"]}


def test_a_kernel_without_vfios_device_files_hands_over_only_the_groups(machine, scan):
    card = machine.pci("0000:21:00.0", "10de:25b6", "030200", "vfio-pci", group=20)
    machine.write(f"{card}/vfio-dev/vfio0", uevent="")
    machine.node("", "vfio", "vfio/20")
    machine.node("", "misc", "vfio/vfio")
    assert files(scan({"pci": [{"vendor": "10de"}]})) == {"0000:21:00.0": ["/dev/vfio/vfio", "/dev/vfio/20"]}
