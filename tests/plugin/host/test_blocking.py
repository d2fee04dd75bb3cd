import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from fakedev import Tree
from lab.waiting import wait_for, wait_for_value
from plugin.host import attributes, blocking, filetree
from plugin.host.attributes import CachingReader, Reader
from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError
from tests.plugin.faults import leased


@pytest.fixture
def hang():
    """A function that returns when the test has ended."""
    ended = threading.Event()
    yield ended.wait
    ended.set()
    wait_for_value("the calls", lambda: blocking.count(0), 0)


def give_up_on(keys, hang):
    for key in keys:
        with pytest.raises(TimeoutError):
            blocking.call(key, hang, 0)


def test_a_call_that_hangs_is_not_started_again(hang):
    give_up_on(["/a/serial"] * 100, hang)
    assert blocking.count(0) == 1
    assert blocking.call("/b/serial", lambda: "B", 30) == "B"


def test_one_hung_driver_leaves_threads_for_other_files_and_all_threads_are_bounded(hang):
    give_up_on((f"/{number}/current_vgpu_type" for number in range(200)), hang)
    assert blocking.count(0) == blocking.MAX_CALLS_BY_FILE_NAME
    assert blocking.call("/a/serial", lambda: "A", 30) == "A"
    give_up_on((f"/{number}" for number in range(200)), hang)
    assert sum(thread.name == "host call" for thread in threading.enumerate()) == blocking.MAX_CALLS


def test_calls_with_one_key_take_turns_and_each_gets_its_own_outcome():
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: blocking.call("/a", lambda: n, 30), range(200))) == list(range(200))
    with pytest.raises(ZeroDivisionError):
        blocking.call("/a", lambda: 1 / 0, 30)


@pytest.fixture
def file(tmp_path):
    (Tree.create(tmp_path).root / "sys/file").write_text("old")
    return tmp_path / "sys/file"


def test_a_slow_files_last_answer_stands_in_until_the_file_is_stuck(tmp_path, file, monkeypatch):
    answered = threading.Event()
    reader = CachingReader(answered.set)

    def read():
        return FileTree(tmp_path, reader).read("/sys/file")

    with leased(file), pytest.raises(UnreadableError, match="/sys/file cannot be read: it gives no answer"):
        read()
    assert answered.wait(30)
    wait_for("the read to end", lambda: not blocking.count(0))
    with leased(file):
        assert read() == "old"
        monkeypatch.setattr(attributes, "_STUCK_SECONDS", 0)
        with pytest.raises(UnreadableError):
            read()


def test_a_constant_is_read_once_for_each_device_that_has_its_path(tmp_path, file):
    reader = CachingReader(lambda: None)

    def read():
        return FileTree(tmp_path, reader).read("/sys/file", constant=True)

    assert read() == "old"
    with leased(file):
        assert (read(), blocking.count(0)) == ("old", 0)
    file.with_name("next").write_text("new")
    file.with_name("next").replace(file)
    assert read() == "new"


def test_a_file_is_forgotten_after_a_scan_that_did_not_ask_for_it(tmp_path, file, monkeypatch):
    reader, loads = CachingReader(lambda: None), []
    monkeypatch.setattr(attributes, "_load", lambda path: loads.append(path) or b"old")

    def loads_after(scans):
        for _ in range(scans):
            reader.forget_unused()
        FileTree(tmp_path, reader).read("/sys/file", constant=True)
        return len(loads)

    assert [loads_after(scans) for scans in (1, 1, 1, 2)] == [1, 1, 1, 2]


def test_a_path_on_a_file_system_that_hangs_is_unreadable(tmp_path, hang, monkeypatch):
    lstat = os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **options: hang() if "/nfs" in str(path) else lstat(path, **options))
    with pytest.raises(UnreadableError, match="/nfs cannot be read"):
        FileTree(tmp_path).resolve("/nfs/share")


def test_files_that_answer_slowly_use_up_a_scans_patience_too(tmp_path, file, monkeypatch):
    clock, timeouts = SimpleNamespace(now=0.0), []

    def read(path, status, timeout, constant):
        timeouts.append(timeout)
        clock.now += 0.75
        return b""

    monkeypatch.setattr(filetree, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(reader := Reader(), "read", read)
    tree = FileTree(tmp_path, reader)
    for _ in range(3):
        tree.read("/sys/file")
    assert timeouts == [1, 0.25, attributes.GLANCE_SECONDS]


def test_no_old_answer_stands_in_for_a_read_that_cannot_start(tmp_path, file, hang):
    reader = CachingReader(lambda: None)
    assert FileTree(tmp_path, reader).read("/sys/file") == "old"
    give_up_on((f"/{number}/file" for number in range(20)), hang)
    with pytest.raises(UnreadableError, match="too many other files give no answer"):
        FileTree(tmp_path, reader).read("/sys/file")
