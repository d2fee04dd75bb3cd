"""Allocate goes by the last verdict, and by a look at the devices that are asked for."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.apis.nodedevices import Quarantine
from fakedev.files import DeviceFile
from lab.waiting import wait_for
from plugin.agent import allocator
from plugin.agent.allocator import Allocator
from plugin.host.hardware import Host
from plugin.model.errors import UnavailableError
from tests.plugin.evaluation.world import RESOURCE, STICKS, World, stick
from tests.plugin.faults import failing

SN1 = "usb-10c4-ea60-SN1"


class Node(World):
    """Evaluates only when it is told to, or when the allocator asks and `listening` is set."""

    def __init__(self, root):
        super().__init__(root)
        self.hosts, self.listening = [], False
        self.allocator = Allocator(self.memory, self.new_host, lambda: self.listening and self.evaluate())
        for each in (stick(), stick("SN2", "1-2", "ttyUSB1")):
            self.tree.plug(each)
        self.evaluate()

    def new_host(self):
        self.hosts.append(Host(self.tree.root))
        return self.hosts[-1]

    def evaluate(self, meanwhile=lambda: None):
        self.memory = self.allocator.begin_evaluation()
        meanwhile()
        self.look()
        self.allocator.finish_evaluation(self.snapshot, self.verdict)

    def grant(self):
        return [file.host for device in self.allocator.grant(RESOURCE, [SN1]) for file in device.files]


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(allocator, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(allocator, "_RESET_SECONDS", 0)
    return Node(tmp_path / "host")


@pytest.mark.parametrize(
    "group", [STICKS, {"usb": [{"vendor": "10c4", "product": "ea60"}]}, {"paths": [{"path": "/dev/ttyUSB*"}]}]
)
def test_it_needs_no_scan_and_reads_nothing_of_another_device(node, group):
    node.configure(group)
    node.evaluate()
    assert node.grant()
    [host] = node.hosts
    assert [name for name in ("1-1", "1-2") if any(folder.endswith(name) for folder in host.folders)] == ["1-1"]


def test_a_device_that_has_just_been_renumbered_is_never_given_under_its_old_path(node):
    node.tree.plug(stick(tty="ttyUSB2"))
    node.tree.plug(stick("SN2", "1-2", "ttyUSB0"))
    with pytest.raises(UnavailableError, match=f"no healthy device {SN1}"):
        node.grant()
    node.listening = True
    assert node.grant() == ["/dev/ttyUSB2"]


def test_a_device_that_is_resetting_is_waited_for(node, monkeypatch):
    monkeypatch.setattr(allocator, "_RESET_SECONDS", 60)
    node.tree.unplug("1-1")
    node.listening = True
    with ThreadPoolExecutor(1) as kubelet:
        granted = kubelet.submit(node.grant)
        wait_for("the absence", lambda: node.allocator.latest[1].reports[RESOURCE].healthy == 1)
        node.listening = False
        node.tree.plug(stick(tty="ttyUSB2"))
        node.evaluate()
        assert granted.result() == ["/dev/ttyUSB2"]


def test_a_grant_that_is_made_during_an_evaluation_is_not_lost_with_its_device(node):
    node.evaluate(meanwhile=lambda: (node.grant(), node.tree.unplug("1-1")))
    assert SN1 in node.allocator.latest[1].memory.grants[RESOURCE]
    node.memory = node.allocator.memory
    assert node.hold("app", SN1).lost_in_the_end().keys() == {"app"}


def test_a_link_that_has_just_moved_is_not_given_as_the_file_that_it_led_to(node):
    node.tree.plug(DeviceFile("/dev/sdb", links=("/dev/disk/A",)))
    node.configure({"paths": [{"path": "/dev/disk/A"}]})
    node.evaluate()
    node.tree.plug(DeviceFile("/dev/sdb"))
    node.tree.plug(DeviceFile("/dev/sdc", links=("/dev/disk/A",)))
    node.listening = True
    assert node.allocator.grant(RESOURCE, ["disk:A"])[0].files[0].host == "/dev/sdc"


def test_a_device_that_is_there_but_out_of_service_is_refused(node):
    node.quarantine[SN1] = Quarantine()
    node.evaluate()
    with pytest.raises(UnavailableError, match=f"no healthy device {SN1}"):
        node.grant()


def test_a_device_that_cannot_be_read_is_refused(node):
    with failing("1-1/idVendor", errno.EIO), pytest.raises(UnavailableError, match="idVendor cannot be read"):
        node.grant()
    assert node.allocator.memory.grants == {}


def test_a_verdict_that_changes_during_the_look_at_the_device_is_not_granted(node):
    def renumbered_during_the_look():
        if not node.hosts:
            node.tree.plug(stick(tty="ttyUSB2"))
            node.evaluate()
            node.tree.plug(stick())
        return node.new_host()

    node.allocator = Allocator(node.memory, renumbered_during_the_look, lambda: None)
    node.evaluate()
    with pytest.raises(UnavailableError):
        node.grant()


def test_a_grant_that_no_pod_takes_up_lapses(node):
    node.grant()
    for _ in range(2):
        node.evaluate()
        node.now += 60
    assert node.allocator.memory.grants == {}


def test_an_optional_file_that_has_just_gone_is_not_handed_over(node):
    node.tree.plug(DeviceFile("/dev/extra"))
    node.configure({"paths": [{"path": "/dev/ttyUSB0"}, {"path": "/dev/extra", "optional": True}]})
    node.evaluate()
    node.tree.unplug("extra")
    node.listening = True
    assert node.grant() == ["/dev/ttyUSB0"]
