"""`record` writes a host, and `check --root` reads it back."""

import errno
import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cli.check.recording import replay
from cli.check.recording.format import MAX_BYTES, MAX_ENTRIES
from fakedev import Tree
from fakedev.cpus import Cpu
from fakedev.files import DeviceFile
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from tests.cli.check.hosts import checked, devwarden, healthy, link, run, write
from tests.memory_cap import capped, linux
from tests.plugin.faults import failing

STICK = UsbDevice("1-2", "10c4", "ea60", "ZB00c0ffee", tty="ttyUSB0", model="Stick")
DEVICES = [
    STICK,
    UsbDevice("1-3", "051d", "0002", "3B1234X567", interfaces=(("hidraw0", "hiddev0"),), model="UPS"),
    UsbDevice("1-4", "0781", "5581", "4C530001", interfaces=(("sda", "sda1", "sg0"),), model="Disk"),
    UsbDevice("1-5", "1a86", "7523", tty="ttyUSB1"),
    Card(0, memory=2**33, tiles=2),
    Card(1, "1002", "73bf", "amdgpu"),
    PciFunction("0000:01:00.0"),
    PciFunction("0000:00:14.0", "8086", "a36d", "0c0330", "xhci_hcd"),
    VgpuCard("0000:08:00.0", instances=2, creatable=1),
    DeviceFile("/dev/net/tun", ("/dev/tunnel",), "0660"),
    *(Cpu(index, index // 2, isolated=index > 1) for index in range(4)),
]
SPECS = [
    {"groups": [{"paths": [{"path": path}]} for path in ("/dev/*", "/dev/*/*", "/dev/*/*/*", "/dev/none")]},
    {"groups": [{"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["video"]}, {"port": "1-9"}]}]},
    {"groups": [{"usb": [{"port": "1-4"}]}, {"pci": [{"class": "0c03"}, {"vendor": "10de"}]}], "prepare": True},
    {"groups": [{"gpu": [{"minMemory": "1Gi"}, {"driver": "amdgpu"}]}]},
    {"groups": [{"mdev": [{"type": "nvidia-745"}, {"type": "other"}]}]},
    {"groups": [{"cpus": {"list": "0-2"}}]},
]


def pools(*specs):
    header = {"apiVersion": "devwarden.io/v1alpha1", "kind": "DevicePool"}
    return yaml.safe_dump_all(header | {"metadata": {"name": f"p{n}"}, "spec": spec} for n, spec in enumerate(specs))


def record(*args, root="host"):
    """What each serial number has become."""
    result = devwarden("record", "host.json", f"--root={root}", *args)
    assert result.exit_code == 0, result.stderr
    return dict(re.findall("The serial number (.+) is (.+) in the recording", result.stderr))


def recorded():
    return Path("host.json").read_text()


def save(entries):
    Path("host.json").write_text(json.dumps({"format": "devwarden-host/1", "entries": entries}))


def folders(*paths):
    parents = {str(each) for path in paths for each in (Path(path), *Path(path).parents)} - {"/"}
    return {path: {"type": "folder", "listed": True} for path in parents}


def test_a_recording_gives_the_hosts_answers_for_pools_that_were_not_known_when_it_was_made():
    Tree.create("host", devices=DEVICES)
    record("--keep-serials")
    assert len(json.loads(survey := run("-o", "json"))["candidates"]) == 9
    assert run("-o", "json", root="host.json") == survey
    for config in (run(), pools(*SPECS)):
        assert checked(config, "host.json") == checked(config)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads this machine's /dev and /sys")
def test_a_recording_of_this_machine_gives_its_answers():
    record("--keep-serials", root="/")
    files = {
        "groups": [{"paths": [{"path": path}]} for path in ("/dev/null", "/dev/tty*", "/dev/[sv]d*", "/dev/net/*")]
    }
    config = pools(files, {"groups": [{"pci": [{"class": "01"}, {"class": "02"}]}]}, *SPECS[3:])
    assert (there := checked(config, "/"))["pools"][0]["capacity"] > 0
    assert checked(config, "host.json") == there


def test_with_other_serial_numbers_the_answer_differs_in_nothing_else():
    Tree.create("host", devices=DEVICES)
    stand_ins, expected = record(), run("-o", "json")
    assert set(stand_ins) == {"ZB00c0ffee", "3B1234X567", "4C530001"}
    for serial, stand_in in stand_ins.items():
        assert serial.lower() not in recorded().lower()
        expected = expected.replace(serial, stand_in)
    assert run("-o", "json", root="host.json") == expected
    by_id = f"/dev/serial/by-id/usb-Fake_Stick_{stand_ins[STICK.serial]}-if00-port0"
    assert healthy(pools({"groups": [{"paths": [{"path": by_id}]}]}), "host.json") == {"p0": [[by_id]]}


def test_a_serial_number_is_replaced_however_and_wherever_it_is_spelt():
    odd = UsbDevice(
        "1-1", "051d", "0002", "QX77 81/ZK42", tty="ttyACM0", interfaces=(("hidraw0",),), model="UPS QX7781ZK42"
    )
    Tree.create("host", devices=[odd, UsbDevice("1-2", "0bda", "2838", "K9Z", tty="ttyACM1", model="Radio K9Z")])
    link("/dev/ups-qx77\\x2081\\x2fzk42", "hidraw0")
    write(f"{odd.sysfs}/power_supply/hid-QX77 81_ZK42-battery/uevent")
    write(f"{odd.sysfs}/1-1:1.0/net/enx0050b6a1c2d3/flags", "0x0")
    [hidraw] = Path("host/sys/devices").rglob("hidraw0/uevent")
    hidraw.write_text(hidraw.read_text() + 'HID_UNIQ=PW55TR\nUNIQ="RR31"\n')
    write("/dev/sda")
    disks = (
        "ata-WDC_WD40_WD-WCC7K7654321",
        "nvme-SSD_970_S4EWNX0N987654_1",
        "wwn-0x5000c500a1b2c3d4",
        "virtio-vol55aa77",
    )
    for name in disks:
        link(f"/dev/disk/by-id/{name}", "../../sda")
        link(f"/dev/disk/by-id/{name}-part1", "../../sda")
    secrets = (
        "qx77",
        "zk42",
        "k9z",
        "0050b6a1c2d3",
        "pw55tr",
        "rr31",
        "wcc7k7654321",
        "s4ewnx0n",
        "5000c500",
        "vol55aa",
    )
    record("--keep-serials")
    assert [secret for secret in secrets if secret not in recorded().lower()] == []
    record()
    assert [secret for secret in secrets if secret in recorded().lower()] == []
    assert list(map(len, healthy(run(root="host.json"), "host.json").values())) == [1, 1]


def test_a_serial_number_that_looks_like_an_id_or_a_port_changes_neither_and_twins_stay_twins():
    serials = {"1-1": "2838", "1-2": "1-2", "1-3": "0001", "1-4": "TWIN0042", "1-5": "TWIN0042", "1-6": "0000:00:14.0"}
    Tree.create("host", devices=[UsbDevice(port, "0bda", "2838", serial) for port, serial in serials.items()])
    record()
    [pool] = checked(pools({"groups": [{"usb": [{"vendor": "0bda", "product": "2838"}]}]}), "host.json")["pools"]
    now = {each["attributes"]["port"]: each["attributes"]["serial"] for each in pool["devices"]}
    assert [port for port in serials if now[port] == serials[port]] == ["1-3", "1-6"]
    assert now["1-4"] == now["1-5"]


def test_what_discovery_does_not_read_stays_out(tree):
    tree.plug(STICK)
    for path in ("/dev/shm/private-name", "/dev/plain", "/sys/class/dmi/id/product_uuid", "/etc/private-name"):
        write(path, "private-text")
    link("/dev/way-out", "/etc/private-name")
    record()
    assert "private-text" not in recorded()
    assert [path for path in json.loads(recorded())["entries"] if "private" in path] == []


@pytest.mark.parametrize("call", ["open", "lstat"])
def test_what_could_not_be_read_or_was_not_recorded_is_never_taken_for_absent(tree, caplog, call):
    tree.plug(STICK)
    write("/sys/firmware/efi/systab")
    with failing("1-2/serial", errno.EIO, [call]):
        record()
    assert not caplog.records
    assert json.loads(run("-o", "json", root="host.json"))["warnings"] == [
        f"{STICK.sysfs}/serial cannot be read: Input/output error"
    ]
    probed = {"groups": [{"paths": [{"path": "/sys/firmware/efi/systab"}]}], "health": {"probes": [{"path": "/sys/a"}]}}
    unread, unprobed = checked(pools(probed), "host.json")["warnings"]
    assert "not in the recording" in unread
    assert "probes are not run" in unprobed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_may_have_been_saved_on_windows(tree, encoding):
    tree.plug(STICK)
    record("--keep-serials")
    Path("host.json").write_bytes(recorded().replace("\n", "\r\n").encode(encoding))
    assert run("-o", "json", root="host.json") == run("-o", "json")


def test_no_link_in_a_recording_reaches_this_machine(tmp_path):
    (mine := tmp_path / "mine").write_text("private-text")
    targets = (str(mine), f"../../../../../..{mine}", "/dev/null", "/proc/self/environ")
    save(folders("/dev") | {f"/dev/link{n}": {"type": "link", "target": each} for n, each in enumerate(targets)})
    before = sorted(os.listdir())
    [pool] = checked(pools({"groups": [{"paths": [{"path": "/dev/*"}]}]}), "host.json")["pools"]
    assert (pool["devices"], sorted(os.listdir())) == ([], before)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"/etc/passwd": {}}, "not a plain path"),
        ({"/devil": {}}, "not a plain path"),
        (folders("/dev") | {"/dev/../x": {}}, "not a plain path"),
        ({"/dev/\x1b[2J": {}}, "/dev/\\x1b[2J' is in no folder"),
        (folders("/sys" + "/a" * 70), "64 levels"),
        ({"/dev": {"mode": -1}}, "no recording"),
        ([], "no recording"),
    ],
)
def test_a_malformed_recording_is_refused_in_one_line(entries, message):
    save(entries)
    result = devwarden("check", "--root=host.json")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, message in line) == (1, True), line


def circle():
    """A USB device each of whose interfaces lists all the others as network interfaces, and so on."""
    device, names = "/sys/bus/usb/devices/1-1", [f"{n}:0" for n in range(2000)]
    values = {"idVendor": "1111", "idProduct": "2222", "busnum": "1", "devnum": "2"}
    entries = folders(device) | {f"{device}/{name}": {"text": text} for name, text in values.items()}
    return entries | {f"{device}/{name}": {"type": "link", "target": "."} for name in ("net", *names)}


@linux
@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        pytest.param(None, f"{MAX_BYTES >> 20} MiB", id="endless"),
        pytest.param(lambda: {str(n): {} for n in range(MAX_ENTRIES)}, "200,000 paths", id="paths"),
        pytest.param(
            lambda: Path("host.json").write_text('{"a": ' + "[" * 10**6) and None, "no recording", id="nested"
        ),
        pytest.param(circle, "links in a circle", id="circle"),
    ],
)
def test_a_recording_past_a_limit_is_refused_under_the_cap(tmp_path, monkeypatch, content, refusal):
    if entries := content and content():
        save(entries)
    monkeypatch.undo()
    result = capped("-m", "cli", "check", f"--root={tmp_path / 'host.json' if content else '/dev/zero'}")
    [line] = result.stderr.splitlines()
    assert (result.returncode, refusal in line) == (1, True), line


def test_a_search_that_goes_on_for_too_long_is_ended(monkeypatch):
    monkeypatch.setattr(replay, "MAX_SECONDS", 0.05)
    loop = {"type": "link", "target": "./" * 2000 + "0"}
    save(folders("/sys/class/tty") | {f"/sys/class/tty/{n}": loop for n in range(2000)})
    assert "s of CPU time" in devwarden("check", "--root=host.json").stderr


JUNK = st.sampled_from(["", ".", "..", "/", "\x1b[2J", "0x", "-1", "9" * 5000, "0-99999999", "DEVNAME=../[", "a\nb: c"])


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(), st.lists(JUNK, min_size=1))
def test_junk_in_a_recording_neither_crashes_check_nor_spoils_its_yaml(caplog, random, junk):
    if not Path("whole.json").exists():
        Tree.create("host", devices=DEVICES)
        record("--keep-serials")
        os.rename("host.json", "whole.json")
    entries = json.loads(Path("whole.json").read_text())["entries"]
    fields = [(entry, key) for entry in entries.values() for key in ("text", "target") if key in entry]
    for entry, key in random.sample(fields, 15):
        entry[key] = random.choice(junk)[:4096]
    save(entries)
    printed = run(root="host.json")
    assert "\x1b" not in printed
    assert len(checked(printed, "host.json")["pools"]) == printed.count("\n---\n")
    assert not caplog.records
