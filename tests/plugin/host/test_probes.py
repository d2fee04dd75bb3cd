import errno
import os
import queue
import stat
import threading
from contextlib import closing

import pytest

from core.apis.devicepool import Probe
from lab import waiting
from plugin.host import probes
from plugin.host.probes import Prober, probe_once
from plugin.model.devices import Device
from plugin.model.findings import Unknown

CARD = Device("card", sysfs="/sys/card")


@pytest.fixture
def card(tmp_path):
    (folder := tmp_path / "sys/card").mkdir(parents=True)
    return folder


def write(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


@pytest.mark.parametrize(
    ("text", "fields", "reason"),
    [
        ("anything", {}, ""),
        (" up\n", {"equals": "up"}, ""),
        ("down\x1b", {"equals": "up"}, r"f is 'down\\x1b', not 'up'"),
        ("17", {"equals": "0"}, "f is not '0'"),
        ("state: D0", {"pattern": "D[01]$"}, ""),
        ("state: D3", {"pattern": "D[01]$"}, "f does not match 'D[01]$'"),
        ("90000", {"min": 0, "max": 90000}, ""),
        ("90001", {"max": 90000}, "f is above 90000"),
        ("-0.5", {"min": 0}, "f is below 0"),
        ("0x10", {"min": 16, "max": 16}, ""),
        ("nan", {"max": 1}, "f is not a number"),
        ("", {"max": 1}, "f is not a number"),
    ],
)
def test_a_reading_is_compared(tmp_path, card, text, fields, reason):
    (card / "f").write_text(text)
    assert probe_once(tmp_path, CARD, [Probe("f", **fields)]) == reason


@pytest.mark.parametrize(
    ("device", "path", "reason"),
    [
        (CARD, "absent", "absent does not exist"),
        (CARD, "/sys/card", "/sys/card cannot be read: Is a directory"),
        (CARD, "../../token", "../../token leads out of /sys and /dev"),
        (Device("bare"), "f", "f cannot be read: the device has no sysfs folder, so give an absolute path"),
    ],
)
def test_a_file_that_cannot_be_read_fails(tmp_path, card, device, path, reason):
    (tmp_path / "token").write_text("secret")
    assert probe_once(tmp_path, device, [Probe(path, equals="1")]) == reason


def test_a_folder_passes_while_it_exists(tmp_path, card):
    assert probe_once(tmp_path, CARD, [Probe("driver")]) == "driver does not exist"
    (tmp_path / "sys/xhci").mkdir()
    (card / "driver").symlink_to("../xhci")
    assert probe_once(tmp_path, CARD, [Probe("driver")]) == ""


def test_only_a_changed_verdict_is_announced(tmp_path, card):
    os.mkfifo(card / "temp")
    wanted = {"a": (CARD, (Probe("temp", max=90, period="1ms", timeout="1m"),))}
    announced = queue.SimpleQueue()
    with closing(Prober(tmp_path, lambda: announced.put(prober.results(wanted)["a"]))) as prober:
        assert prober.results(wanted) == {"a": None}
        for reading in ("50", "51", "95", "96", "40"):
            # Each reading goes through a pipe of its own, so it is read exactly once.
            with (card / "temp").open("w") as pipe:
                (card / "temp").unlink()
                os.mkfifo(card / "temp") if reading != "40" else write(card / "temp", reading)
                pipe.write(reading)
        assert [announced.get(timeout=10) for _ in range(3)] == ["", "temp is above 90", ""]
    assert announced.empty()


def test_a_hung_read_times_out_stalls_no_other_and_takes_one_thread(tmp_path, card):
    os.mkfifo(card / "hung")
    hung = {"hung": (CARD, (Probe("hung", period="1ms", timeout="50ms"),))}
    other = {"other": (CARD, (Probe("state", equals="up", period="1ms", timeout="1m"),))}
    changed = threading.Event()
    before = set(threading.enumerate())

    def wait_for(wanted, **expected):
        while prober.results(wanted) != expected:
            assert changed.wait(10)
            changed.clear()

    with closing(Prober(tmp_path, changed.set)) as prober:
        for state, reason in (("up", ""), ("down", "state is 'down', not 'up'")) * 3:
            write(card / "state", state)
            wait_for(hung | other, hung=Unknown("hung gave no answer within 50ms"), other=reason)
            assert list(prober.results(other)) == ["other"]
        # The prober's own, the hung read, and the other probe's read with its predecessor on the way out.
        assert len(set(threading.enumerate()) - before) <= 4

        with (card / "hung").open("w"):
            write(card / "hung", "back")
        wait_for(hung, hung="")


def verdicts(root, wanted):
    changed = threading.Event()
    with closing(Prober(root, changed.set)) as prober:
        while None in (results := prober.results(wanted)).values():
            assert changed.wait(30)
            changed.clear()
    return results


def verdict(root, *each):
    return verdicts(root, {"a": (CARD, each)})["a"]


def refuse_to_open(monkeypatch, code):
    def refuse(path, flags):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(probes, "_open_without_terminal", refuse)


@pytest.mark.parametrize(
    ("code", "kind"), [(errno.EMFILE, Unknown), (errno.EIO, Unknown), (errno.EACCES, Unknown), (errno.ENODEV, str)]
)
def test_of_the_read_errors_only_absence_is_a_failure(tmp_path, card, monkeypatch, code, kind):
    (card / "f").write_text("1")
    refuse_to_open(monkeypatch, code)
    assert verdict(tmp_path, Probe("f")) == kind(f"f cannot be read: {os.strerror(code)}")


def test_a_failure_counts_though_another_probe_cannot_tell(tmp_path, card):
    unknown, failing = Probe("/sys/card"), Probe("absent")
    # Each is wanted alone too, so that both have been read by the time of the answer.
    wanted = {"both": (CARD, (unknown, failing)), "unknown": (CARD, (unknown,)), "failing": (CARD, (failing,))}
    assert verdicts(tmp_path, wanted)["both"] == "absent does not exist"


def test_an_answer_that_comes_after_the_timeout_does_not_count(tmp_path, card):
    os.mkfifo(card / "slow")
    wanted, before = {"a": (CARD, (Probe("slow", period="1h", timeout="50ms"),))}, set(threading.enumerate())
    with closing(Prober(tmp_path, lambda: None)) as prober:
        waiting.wait_for("the timeout", lambda: prober.results(wanted)["a"], interval=0.01)
        [read] = (thread for thread in set(threading.enumerate()) - before if thread.name == "probe")
        (card / "slow").write_text("up")
        read.join(30)
        assert prober.results(wanted) == {"a": Unknown("slow gave no answer within 50ms")}


def test_a_driver_that_hangs_for_many_devices_takes_few_threads_and_stalls_no_other_probe(tmp_path, card):
    folders = [card / str(number) for number in range(100)]
    for folder in folders:
        folder.mkdir()
        os.mkfifo(folder / "hung")
    (card / "state").write_text("up")
    probe = Probe("hung", timeout="50ms")
    hung = {each.name: (Device(each.name, sysfs=f"/sys/card/{each.name}"), (probe,)) for each in folders}
    before = set(threading.enumerate())
    try:
        results = verdicts(tmp_path, hung | {"other": (CARD, (Probe("state", equals="up", timeout="1m"),))})
        assert len(set(threading.enumerate()) - before) < 20
    finally:
        for folder in folders:
            pipe = os.open(folder / "hung", os.O_RDWR)
            (folder / "hung").unlink()
            os.close(pipe)
    assert results.pop("other") == ""
    assert {type(each) for each in results.values()} == {Unknown}


def test_more_devices_than_threads_are_all_read(tmp_path, card):
    for number in range(100):
        (card / str(number)).mkdir()
        (card / str(number) / "f").touch()
    wanted = {str(n): (Device(str(n), sysfs=f"/sys/card/{n}"), (Probe("f", timeout="1m"),)) for n in range(100)}
    assert set(verdicts(tmp_path, wanted).values()) == {""}


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("pattern", "kind", "reason"),
    [
        (r"^(\w+\s?)+$", str, "f does not match"),
        (r"^(\w|\w\w|\s)+$", Unknown, "f takes too long to match"),
        ("(a{9999}){9999}", Unknown, "the pattern for f cannot be used"),
    ],
)
def test_a_costly_pattern_ends_and_is_no_failure_unless_it_was_matched_to_the_end(
    tmp_path, card, pattern, kind, reason
):
    (card / "f").write_text("Sonoff Zigbee Dongle Plus with a product name that goes on and on and on and on (rev 2)")
    found = verdict(tmp_path, Probe("f", pattern=pattern, timeout="1m"))
    assert type(found) is kind
    assert getattr(found, "reason", found).startswith(reason)


def test_a_device_file_is_opened_only_to_be_compared(tmp_path, monkeypatch):
    (tmp_path / "dev").mkdir()
    try:
        os.mknod(tmp_path / "dev/radio", stat.S_IFCHR | 0o600, os.makedev(1, 5))
    except PermissionError:
        pytest.skip("only root can make a device file")
    refuse_to_open(monkeypatch, errno.EPERM)
    assert verdict(tmp_path, Probe("/dev/radio")) == ""
    assert "may not open: drop the comparison" in verdict(tmp_path, Probe("/dev/radio", equals="1")).reason
