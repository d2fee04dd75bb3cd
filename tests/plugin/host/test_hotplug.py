import queue
import shutil
import socket
from contextlib import closing

import pytest

from fakedev import Tree
from fakedev.gpu import Card
from fakedev.usb import UsbDevice
from plugin.discovery.search import discover
from plugin.host import hotplug
from plugin.host.hardware import Host
from plugin.host.hotplug import HotplugWatcher
from tests.builders import pool


@pytest.fixture
def kernel(monkeypatch):
    """Sends uevents in the kernel's place, so that this machine's own cannot pass for a test's."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    monkeypatch.setattr(hotplug, "_open_uevents", lambda: theirs)
    with ours, theirs:
        yield ours


@pytest.fixture
def changes():
    return queue.SimpleQueue()


@pytest.fixture
def watcher(kernel, changes):
    with closing(HotplugWatcher(lambda: changes.put(True))) as watcher:
        yield watcher


@pytest.mark.parametrize(
    ("group", "spec"),
    [
        ({"paths": [{"path": "/dev/serial/by-id/*"}]}, UsbDevice("1-1", "10c4", "ea60", tty="ttyUSB0")),
        ({"usb": [{"vendor": "10c4", "product": "ea60"}]}, UsbDevice("1-1", "10c4", "ea60")),
        ({"gpu": [{"vendor": "8086"}]}, Card(0)),
    ],
)
def test_events_alone_keep_a_scan_current(tmp_path, watcher, changes, group, spec):
    tree = Tree.create(tmp_path)

    def healthy():
        while True:
            [findings] = discover([pool(groups=[group])], host := Host(tmp_path)).values()
            if not watcher.watch(host.folders):
                return sum(not device.fault for device in findings.devices)

    name = spec.default_name
    assert healthy() == 0
    for reconcile, argument, expected in (
        (tree.plug, spec, 1),
        (tree.break_, name, 0),
        (tree.mend, name, 1),
        (tree.unplug, name, 0),
    ):
        while not changes.empty():
            changes.get()
        reconcile(argument)
        assert changes.get(timeout=10)
        assert healthy() == expected


def test_a_folder_is_new_once_and_again_when_it_has_been_replaced(tmp_path, watcher):
    (folder := tmp_path / "dev").mkdir()
    assert [watcher.watch([str(folder)]) for _ in range(2)] == [True, False]
    shutil.rmtree(folder)
    folder.mkdir()
    assert [watcher.watch([str(folder)]) for _ in range(2)] == [True, False]
    folder.rmdir()
    assert [watcher.watch([str(folder)]) for _ in range(2)] == [True, False]


def test_traffic_on_a_file_is_no_change_and_its_removal_is_one(tmp_path):
    (file := tmp_path / "file").touch()
    removed = []
    with hotplug.INotify(nonblocking=True) as inotify:
        inotify.add_watch(tmp_path, hotplug._CHANGES)
        file.read_text()
        file.write_text("1")
        assert not hotplug._files_changed(removed.append, inotify)
        file.unlink()
        assert hotplug._files_changed(removed.append, inotify)
    assert removed == [{"file"}]


@pytest.mark.parametrize(("subsystem", "counts"), [("usb", True), ("cpu", True), ("net", False), ("queues", False)])
def test_the_uevents_of_starting_pods_are_ignored(kernel, subsystem, counts):
    kernel.send(f"add@/devices/x\0ACTION=add\0SUBSYSTEM={subsystem}\0SEQNUM=1\0".encode())
    assert hotplug._hardware_changed(hotplug._open_uevents()) == counts


def refuse(**_):
    raise OSError("refused")


def test_without_inotify_uevents_still_count(monkeypatch, caplog, kernel, changes, tmp_path):
    monkeypatch.setattr(hotplug, "INotify", refuse)
    with closing(HotplugWatcher(lambda: changes.put(True))) as watcher:
        assert not watcher.watch([str(tmp_path)])
        kernel.send(b"add@/devices/x\0SUBSYSTEM=usb\0")
        assert changes.get(timeout=10)
    assert "cannot watch files" in caplog.text


def test_without_uevents_files_still_count(monkeypatch, caplog, changes, tmp_path):
    monkeypatch.setattr(hotplug, "_open_uevents", refuse)
    with closing(HotplugWatcher(lambda: changes.put(True))) as watcher:
        watcher.watch([str(tmp_path)])
        (tmp_path / "ttyUSB0").touch()
        assert changes.get(timeout=10)
    assert "Cannot hear the kernel's uevents" in caplog.text
