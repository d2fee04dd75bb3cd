"""The pools that `check` prints are fed back to it, on the same host and on that host later."""

import json

import pytest
import yaml
from msgspec.structs import replace

from fakedev import Tree
from fakedev.cpus import Cpu
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from tests.cli.check.hosts import add_device_file, checked, healthy, link, run, write

BUS_FILE = "/dev/bus/usb/001/002"


def usb(ids, *interfaces, port="1-1", serial="SN1", **fields):
    return UsbDevice(port, *ids.split(":"), serial, interfaces=interfaces, **fields)


def host(*devices):
    Tree.create("host", devices=devices)


def ids(config):
    return [[device["id"] for device in pool["devices"]] for pool in checked(config)["pools"]]


LIBUSB_DEVICES = {
    "UPS": (usb("051d:0002", ("hidraw0", "hiddev0")), ["/dev/hidraw0", "/dev/usb/hiddev0"]),
    "SDR": (usb("0bda:2838", ("dvb0.frontend0",)), ["/dev/dvb/adapter0/frontend0"]),
    "printer": (usb("04b8:0202", ("lp0",)), ["/dev/usb/lp0"]),
    "JTAG adapter": (usb("0403:6010", ("ttyUSB0",), ("ttyUSB1",)), ["/dev/ttyUSB0", "/dev/ttyUSB1"]),
    "debug probe": (usb("0483:374b", (), ("ttyACM0",)), ["/dev/ttyACM0"]),
    "optical drive": (usb("0e8d:1887", ("sr0", "sg0")), ["/dev/sr0", "/dev/sg0"]),
}


@pytest.mark.parametrize(("device", "files"), LIBUSB_DEVICES.values(), ids=LIBUSB_DEVICES)
def test_a_pool_hands_over_every_file_and_still_fits_once_libusb_has_detached_the_drivers(device, files):
    host(device)
    printed = run()
    assert sorted(*healthy(printed)["device"]) == sorted([*files, BUS_FILE])
    for state in ("claimed", "released"):
        host(replace(device, detached=state))
        assert healthy(printed) == {"device": [[BUS_FILE]]}


@pytest.mark.parametrize(
    "states",
    [
        (usb("1a6e:089a", serial=""), usb("18d1:9302", serial="")),
        (usb("03e7:2485", serial="03e72485"), usb("03e7:f63b", serial="14442C10")),
    ],
)
def test_a_pool_printed_before_or_after_the_firmware_is_loaded_fits_both(states):
    for seen in states:
        host(seen)
        printed = run()
        for now in states:
            host(now)
            assert list(healthy(printed).values()) == [[[BUS_FILE]]]


@pytest.mark.parametrize(
    ("chip", "serial"), [("1a86:7523", ""), ("10c4:ea60", "0001"), ("067b:2303", ""), ("0403:6001", "00000000")]
)
def test_a_serial_chip_with_no_serial_number_of_its_own_does_not_select_the_next_product_with_that_chip(chip, serial):
    stick = usb(chip, serial=serial, tty="ttyUSB0", model="Stick")
    host(stick)
    printed = run()
    host(replace(stick, tty="ttyUSB1"), replace(stick, port="1-2", model="Printer"))
    assert ids(printed) == [["usb-port-1-1"]]
    assert "selected by its port" in printed


def test_a_stick_with_a_serial_number_may_move_to_another_port():
    host(stick := usb("10c4:ea60", tty="ttyUSB0", model="Stick"))
    printed = run()
    host(replace(stick, port="2-4", tty="ttyUSB7"), replace(stick, serial="SN2"))
    assert healthy(printed) == {"stick": [["/dev/stick"]]}
    assert ids(printed) == [["usb-10c4-ea60-SN1"]]


@pytest.mark.parametrize("other", [{"model": "Thermometer"}, {"serial": "SN2"}])
def test_no_device_is_in_two_pools(other):
    relay = usb("16c0:05df", ("hidraw0",), serial="", model="Relay")
    host(relay, replace(relay, port="1-2", interfaces=(("hidraw1",),), **other))
    assert [len(pool) for pool in ids(run())] == [1, 1]


@pytest.mark.parametrize("model", ["null", "Console", "Managed", "\u65e5\u672c", "a" * 200, "x\n---\nkind: Pod"])
def test_a_product_name_never_spoils_its_pool(model):
    host(usb("2341:0043", tty="ttyACM0", model=model))
    [[[path]]] = healthy(run()).values()
    assert path not in ("/dev/null", "/dev/console")


def test_what_the_host_needs_is_left_out_with_the_reason():
    hub, disk, adapter = usb("05e3:0610"), usb("0781:5581", ("sda", "sda1"), port="1-2"), usb("0bda:8153", port="1-3")
    host(hub, disk, adapter)
    write(f"{hub.sysfs}/bDeviceClass", "09")
    write("/sys/fs/ext4/sda1/errors_count")
    write(f"{adapter.sysfs}/1-3:1.0/net/eth1/flags")
    for name, uart in (("ttyS0", "4"), ("ttyS1", "4"), ("ttyS2", "0")):
        add_device_file("/sys/devices/platform/serial8250", "tty", name, f"/dev/{name}")
        write(f"/sys/class/tty/{name}/type".replace("class", "devices/platform/serial8250"), uart)
    write("/sys/class/tty/console/active", "tty0 ttyS0")
    assert healthy(run()) == {"ttys1": [["/dev/ttyS1"]]}
    reasons = ("devices behind it", "sda1 is mounted", "interface eth1", "the host's console")
    skipped = json.loads(run("-o", "json"))["skipped"]
    assert [reason in line for reason, line in zip(reasons, skipped, strict=True)] == [True] * 4


def test_each_model_of_gpu_gets_a_pool():
    host(Card(0), Card(1), Card(2, "1002", "73bf", "amdgpu"))
    assert ids(run()) == [["gpu-0000:80:00.0", "gpu-0000:81:00.0"], ["gpu-0000:82:00.0"]]


def test_an_nvidia_card_gets_an_external_pool_unless_it_serves_vgpus():
    host(Card(0, "10de", "2484", "nvidia"))
    assert [each["spec"] for each in yaml.safe_load_all(run())] == [{"resource": "nvidia.com/gpu", "external": True}]
    host(VgpuCard("0000:08:00.0"))
    assert "external" not in run()


def test_accelerators_and_tuners_get_their_own_files():
    coral = PciFunction("0000:01:00.0", "1ac1", "089a", "0880ff", "apex")
    npu = PciFunction("0000:00:0b.0", "8086", "7d1d", "120000", "intel_vpu")
    tuner = PciFunction("0000:02:00.0", "14f1", "8852", "040000", "cx23885")
    crypto = PciFunction("0000:03:00.0", "19e5", "a250", "0b4000", "hisi_zip")
    host(coral, npu, tuner, crypto)
    add_device_file(coral.sysfs, "apex", "apex_0", "/dev/apex_0")
    add_device_file(npu.sysfs, "accel", "accel0", "/dev/accel/accel0")
    add_device_file(crypto.sysfs, "uacce", "hisi_zip-0", "/dev/hisi_zip-0")
    add_device_file(board := "/sys/devices/platform/fdab0000.npu", "accel", "accel1", "/dev/accel/accel1")
    link(f"{board}/driver", "/sys/bus/platform/drivers/rocket")
    for part in ("demux0", "frontend0"):
        add_device_file(tuner.sysfs, "dvb", f"dvb0.{part}", f"/dev/dvb/adapter0/{part}")
    assert healthy(run()) == {
        "coral-pcie": [["/dev/apex_0"]],
        "intel-vpu-7d1d": [["/dev/accel/accel0"]],
        "hisi-zip-a250": [["/dev/hisi_zip-0"]],
        "rocket": [["/dev/accel/accel1"]],
        "cx23885-8852": [["/dev/dvb/adapter0/demux0", "/dev/dvb/adapter0/frontend0"]],
    }


@pytest.mark.parametrize("style", ["mdev", "mdev-vf", "vf"])
def test_vgpus_get_a_pool_for_their_type_and_their_card_gets_none(style):
    host(VgpuCard("0000:08:00.0", instances=2, creatable=1, style=style))
    assert len(healthy(run())["nvidia-a2-4q"]) == sum(map(len, healthy(run()).values())) == 2


def test_a_card_on_vfio_goes_whole_and_its_twin_on_the_hosts_driver_is_left_alone():
    video, audio = PciFunction("0000:01:00.0"), PciFunction("0000:01:00.1", device="228b", class_id="040300")
    twin = replace(audio, address="0000:02:00.1", driver="snd_hda_intel")
    host(video, audio, twin)
    [pool] = checked(run())["pools"]
    assert [(each["attributes"]["functions"], each["health"]) for each in pool["devices"]] == [
        ("0000:01:00.0,0000:01:00.1", "Healthy")
    ]


def test_two_cards_with_the_same_audio_function_stay_apart():
    audio = PciFunction("0000:01:00.1", device="228b", class_id="040300")
    second = PciFunction("0000:02:00.0", device="2484"), replace(audio, address="0000:02:00.1")
    host(PciFunction("0000:01:00.0"), audio, *second)
    assert ids(run()) == [["0000:01:00.0"], ["0000:02:00.0"]]


def test_a_pool_whose_device_cannot_be_used_yet_says_why():
    host(PciFunction("0000:01:00.0"), PciFunction("0000:01:00.1", device="228b", driver="snd_hda_intel"))
    assert "# 0000:01:00.0 is unhealthy now: 0000:01:00.1 shares IOMMU group" in run()


def test_isolated_cpus_get_a_pool():
    host(*(Cpu(index, isolated=index > 1) for index in range(4)))
    assert ids(run()) == [["2", "3"]]
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(run())] == ["isolated-cpus"]


@pytest.mark.parametrize("second_size", [2**32, 2**33])
def test_cards_without_an_address_as_intels_generator_makes_them_are_offered_by_their_model(second_size):
    for index, size in enumerate((2**32, second_size)):
        card = f"/sys/class/drm/card{index}"
        write(f"{card}/device/vendor", "0x8086")
        write(f"{card}/device/device", "0x4905")
        write(f"{card}/lmem_total_bytes", str(size))
        for node in (f"card{index}", f"renderD{128 + index}"):
            write(f"{card}/device/drm/{node}/.keep")
            write(f"/dev/dri/{node}")
    [pool] = checked(printed := run())["pools"]
    assert (pool["capacity"], "GPU 8086:4905 on" in printed) == (2, True)
