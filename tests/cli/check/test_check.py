import errno
import json
import os
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cli.main import main
from fakedev import Tree
from fakedev.files import DeviceFile
from fakedev.usb import UsbDevice
from tests.cli.check.hosts import run
from tests.plugin.faults import failing

BY_ID = "/dev/serial/by-id/usb-"
RADIO = UsbDevice("2-1", "0bda", "2838", devnum=14)
STICK = UsbDevice("1-2", "10c4", "ea60", "SN1", tty="ttyUSB3", model="Zigbee Stick")


def check(config, *args):
    Path("f").write_bytes(config if isinstance(config, bytes) else config.encode())
    return json.loads(run("--config=f", "-o", "json", *args))


def pool(spec):
    return f"apiVersion: devwarden.io/v1alpha1\nkind: DevicePool\nmetadata: {{name: p}}\nspec: {spec}\n"


def summary(report):
    """By name: the capacity, and each device's paths on the host and in the container."""
    return {
        offer["resource"].partition("/")[2]: (
            offer["capacity"],
            [[(path["host"], path["container"]) for path in device["paths"]] for device in offer["devices"]],
        )
        for offer in report["pools"]
    }


def same(path):
    return [[(path, path)]]


CORAL = """\
devices:
- name: tpu
  groups:
  - usb: [{vendor: 1a6e, product: 089a}]
  - usb: [{vendor: 18d1, product: 9302}]
"""
RENAMED = f"""\
devices:
- name: stick
  groups:
  - paths: [{{path: {BY_ID}Maker_Stick_SN0001-if00, mountPath: /dev/ttyACM0}}]
"""
GLOBS = f"""\
devices:
- {{name: printer, groups: [{{paths: [{{path: '{BY_ID}Acme_Bridge*'}}]}}]}}
- {{name: thread, groups: [{{paths: [{{path: '{BY_ID}Maker_Radio*'}}]}}]}}
"""
SHARED = f"{BY_ID}Maker_Radio_v1.0_SN0004-if00-port0"
WHOLE_TREE = "devices:\n- {name: coral, groups: [{paths: [{path: /dev/bus/usb}]}]}\n"
COMMENTED_OUT = "devices:\n  # nothing for now\n"

CONFIGURATIONS = {
    "unquoted product": (
        "devices:\n- {name: radio, groups: [{count: 1, usb: [{vendor: 0bda, product: 2838}]}]}\n",
        [RADIO],
        {"radio": (1, same("/dev/bus/usb/002/014"))},
    ),
    "unquoted serials": (
        "devices:\n"
        "- {name: low, groups: [{usb: [{vendor: 0bda, product: 2838, serial: 00000433}]}]}\n"
        "- {name: high, groups: [{usb: [{vendor: 0bda, product: 2838, serial: 00001090}]}]}\n",
        [UsbDevice("1-1", "0bda", "2838", "00000433", 5), UsbDevice("1-2", "0bda", "2838", "00001090", 6)],
        {"low": (1, same("/dev/bus/usb/001/005")), "high": (1, same("/dev/bus/usb/001/006"))},
    ),
    "Coral": (CORAL, [UsbDevice("2-2", "1a6e", "089a", devnum=3)], {"tpu": (1, same("/dev/bus/usb/002/003"))}),
    "Coral, loaded": (CORAL, [UsbDevice("2-2", "18d1", "9302", devnum=4)], {"tpu": (1, same("/dev/bus/usb/002/004"))}),
    "renamed link": (
        RENAMED,
        [DeviceFile("/dev/ttyACM1", (f"{BY_ID}Maker_Stick_SN0001-if00",)), DeviceFile("/dev/ttyACM0")],
        {"stick": (1, [[("/dev/ttyACM1", "/dev/ttyACM0")]])},
    ),
    "globs": (
        GLOBS,
        [DeviceFile("/dev/ttyUSB0", (f"{BY_ID}Acme_Bridge-if00",)), DeviceFile("/dev/ttyUSB1", (SHARED,))],
        {
            "printer": (1, [[("/dev/ttyUSB0", f"{BY_ID}Acme_Bridge-if00")]]),
            "thread": (1, [[("/dev/ttyUSB1", SHARED)]]),
        },
    ),
    "globs, no directory": (GLOBS, [], {"printer": (0, []), "thread": (0, [])}),
    "ten shares": (
        f"devices:\n- {{name: radio, groups: [{{count: 10, paths: [{{path: {SHARED}}}]}}]}}\n",
        [DeviceFile("/dev/ttyUSB0", (SHARED,))],
        {"radio": (10, [[("/dev/ttyUSB0", SHARED)]])},
    ),
    "whole USB tree": (WHOLE_TREE, [RADIO], {"coral": (1, same("/dev/bus/usb"))}),
    "large count": (
        "devices:\n- {name: tun, groups: [{count: 1000, paths: [{path: /dev/net/tun}]}]}\n",
        [DeviceFile("/dev/net/tun")],
        {"tun": (1000, same("/dev/net/tun"))},
    ),
    "commented out": (COMMENTED_OUT, [RADIO], {}),
    "DevicePool": (
        pool("{placement: Pack, groups: [{usb: [{vendor: 10c4, product: ea60, expose: [tty], mountPath: /dev/z}]}]}"),
        [STICK],
        {"p": (1, [[("/dev/ttyUSB3", "/dev/z")]])},
    ),
}


def resavings(text):
    return {
        "as it is": text,
        "CRLF and a BOM": "\ufeff" + text.replace("\n", "\r\n"),
        "UTF-16": text.encode("utf-16"),
        "JSON with tabs": json.dumps(yaml.load(text, yaml.BaseLoader), indent="\t"),
        "other letter case": re.sub(r"\w+:|Pack|tty]|\b(0bda|1a6e|ea60)\b", lambda word: word[0].upper(), text),
        "trailing spaces": text.replace("\n", " \t\n").removesuffix("\n"),
    }


@pytest.mark.parametrize(("config", "devices", "right"), CONFIGURATIONS.values(), ids=CONFIGURATIONS)
def test_a_configuration_gives_its_right_result_however_it_is_saved(config, devices, right):
    Tree.create("host", devices=devices)
    results = {name: summary(check(saved)) for name, saved in resavings(config).items()}
    assert results == dict.fromkeys(results, right)


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        *[('"0403"', "0403"), ("1a86", "1a86"), ("0bda", "0bda"), ('"000F"', "000f"), ("1A86", "1a86")],
        *[("2838", "2838"), ("0403", "0403"), ("0658", "0658"), ("1e10", "1e10"), ("0x1a86", "1a86")],
        *[('"0x1a86"', "1a86"), ("6790", "6790"), ("29987", "7523")],
    ],
)
def test_a_usb_id_is_read_as_typed_in_a_file_and_in_a_flag(tree, typed, right):
    tree.plug(UsbDevice("1-1", right, right))
    device = f"{{name: usb, groups: [{{usb: [{{vendor: {typed}, product: {typed}}}]}}]}}"
    assert check(f"devices: [{device}]")["pools"][0]["capacity"] == 1
    assert json.loads(run("--device", device, "-o", "json"))["pools"][0]["capacity"] == 1


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ("devices: [{name: usb, groups: [{usb: [{vendor: 6790, product: '7523'}]}]}]", 'write vendor: "1a86"'),
        (WHOLE_TREE, "exposes every USB device"),
        (COMMENTED_OUT, "f lists no devices"),
    ],
)
def test_a_config_that_may_not_do_what_was_meant_draws_a_warning(tree, config, warning):
    tree.plug(UsbDevice("1-1", "1a86", "7523"))
    assert warning in check(config, "--domain=squat.ai")["warnings"][-1]


def test_a_dangling_link_offers_nothing_and_says_why(tree):
    tree.break_(tree.plug(DeviceFile("/dev/ttyACM1", (f"{BY_ID}Maker_Stick_SN0001-if00",))))
    (offer,) = check(RENAMED)["pools"]
    assert offer["capacity"] == 0
    assert "which does not exist" in offer["unmatched"][0]


def test_a_device_that_fails_its_probe_is_listed_but_not_counted(tree):
    tree.plug(STICK)
    spec = "{groups: [{usb: [{vendor: 10c4, product: ea60}]}], health: {probes: [{path: authorized, min: 2}]}}"
    (offer,) = check(pool(spec))["pools"]
    assert offer["capacity"] == 0
    assert (offer["devices"][0]["health"], offer["devices"][0]["reason"]) == ("Unhealthy", "authorized is below 2")


def test_a_pool_that_prepares_says_what_the_agent_would_change_and_changes_nothing(tree):
    tree.plug(RADIO)
    (offer,) = check(pool("{prepare: true, groups: [{usb: [{vendor: 0bda, product: '2838'}]}]}"))["pools"]
    owner = offer["devices"][0]["paths"][0]["owner"]
    assert offer["notes"] == [f"would change the owner of {RADIO.bus_file} from {owner} to 107:107"]
    assert os.stat(f"host{RADIO.bus_file}").st_uid == os.getuid()


def test_every_format_shows_what_a_container_receives(tree):
    tree.plug(STICK)
    (device,) = (report := check(CONFIGURATIONS["DevicePool"][0], "--host-root=/node"))["pools"][0]["devices"]
    assert device["env"] == {"DEVWARDEN_DEVWARDEN_IO_P_IDS": device["id"]}
    assert yaml.safe_load(run("--config=f", "--host-root=/node", "-o", "yaml")) == report
    assert "/node/dev/ttyUSB3 -> /dev/z  (rw, owner " in run("--config=f", "--host-root=/node")


@pytest.mark.parametrize(
    ("mode", "injected", "advice"),
    [
        ("0666", False, None),
        ("0660", False, "inject.supplementalGroups"),
        ("0660", True, None),
        ("0600", True, "runtime's"),
    ],
)
def test_a_file_that_only_root_could_open_comes_with_advice(tree, mode, injected, advice):
    tree.plug(DeviceFile("/dev/a", mode=mode))
    os.chown("host/dev/a", -1, os.getgid() or 20)
    groups = [os.stat("host/dev/a").st_gid] * injected
    (offer,) = check(pool(f"{{groups: [{{paths: [{{path: /dev/a}}]}}], inject: {{supplementalGroups: {groups}}}}}"))[
        "pools"
    ]
    assert offer["devices"][0]["paths"][0]["mode"] == mode
    assert [advice in note for note in offer["notes"]] == ([True] if advice else [])


def test_with_no_config_it_prints_pools_that_offer_the_hosts_devices():
    twins = [UsbDevice(f"3-{port}", "0403", "1e10", devnum=port, model="Odd\x1b[2J\n: name") for port in (1, 2)]
    camera = UsbDevice("1-4", "046d", "0658", "0001", 9, interfaces=(("video0",),), model="")
    Tree.create("host", devices=[STICK, camera, *twins, DeviceFile("/dev/ttyAMA0"), DeviceFile("/dev/tty1")])
    printed = run()
    assert "\x1b" not in printed
    report = json.loads(run("--config=-", "-o", "json", stdin=printed))
    assert report["warnings"] == []
    assert summary(report) == {
        "zigbee-stick": (1, [[("/dev/ttyUSB3", "/dev/zigbee-stick")]]),
        "usb-046d-0658": (1, [[("/dev/video0",) * 2, ("/dev/bus/usb/001/009",) * 2]]),
        "odd-2j-name": (2, same("/dev/bus/usb/003/001") + same("/dev/bus/usb/003/002")),
        "ttyama0": (1, same("/dev/ttyAMA0")),
    }
    manifests = [candidate["pool"] for candidate in json.loads(run("-o", "json"))["candidates"]]
    assert manifests == list(yaml.safe_load_all(printed))


def test_a_mistake_is_one_line_and_a_failure():
    result = CliRunner().invoke(main, ["check", "--config=-"], input="devices:\n- nmae: a1\n")
    assert (result.exit_code, result.stderr) == (1, "Error: <stdin>:2: a device has no `name`: rename `nmae`\n")


@pytest.mark.parametrize("tty", ["2-1/2-1:1.0/ttyUSB0", "2-1/2-1:1.0/tty/ttyUSB0", "2-1:1.0/ttyUSB0/tty/ttyUSB0"])
def test_a_tree_made_by_hand_reads_as_the_kernels_does(tty):
    bus = Path("host/sys/bus/usb/devices")
    for folder in ("2-1", tty):
        (bus / folder).mkdir(parents=True)
    for name, text in {"idVendor": "1a86", "idProduct": "7523", "busnum": "2", "devnum": "14"}.items():
        (bus / "2-1" / name).write_text(text)
    Path("host/dev/ttyUSB0").touch()
    [offer] = check(run())["pools"]
    assert [path["host"] for device in offer["devices"] for path in device["paths"]] == ["/dev/ttyUSB0"]
    [by_path] = check(pool("{groups: [{paths: [{path: /dev/ttyUSB0}]}]}"))["pools"]
    assert by_path["devices"][0]["id"] == offer["devices"][0]["id"] == "usb-port-2-1"


def test_a_root_one_level_too_deep_is_warned_of():
    assert check(pool("{groups: [{gpu: [{}]}]}"), "--root=host/dev")["warnings"] == [
        "host/dev has neither dev nor sys: give --root the folder that holds them"
    ]


def test_standard_input_is_named_in_a_warning():
    assert json.loads(run("--config=-", "-o", "json", stdin="devices:"))["warnings"][0].startswith("<stdin> lists no")


def test_files_that_need_the_same_fix_share_a_note(tree):
    for name in "ab":
        tree.plug(DeviceFile(f"/dev/{name}", mode="0600"))
    [offer] = check(pool("{groups: [{paths: [{path: /dev/*}]}]}"))["pools"]
    assert (len(offer["devices"]), len(offer["notes"])) == (2, 1)


def test_a_device_that_cannot_be_read_is_named_and_the_others_still_get_their_pools(tree):
    tree.plug(RADIO)
    tree.plug(STICK)
    with failing("1-2/serial", errno.EIO):
        report = json.loads(run("-o", "json"))
    assert [each["pool"]["spec"]["groups"][0]["usb"][0]["vendor"] for each in report["candidates"]] == ["0bda"]
    assert report["warnings"] == [f"{STICK.sysfs}/serial cannot be read: Input/output error"]


def test_another_programs_config_in_the_working_directory_does_not_keep_pools_from_being_proposed(tree):
    tree.plug(STICK)
    proposed = run()
    assert "kind: DevicePool" in proposed
    Path("config.yaml").write_text("theme: dark\n")
    assert run() == proposed
