"""`create` under the real evaluation, on a generated tree whose drivers are stand-ins."""

import errno
import itertools
import os
import threading

import pytest
from msgspec.structs import replace

from core.apis.validation import problems
from fakedev import Tree
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from lab.waiting import wait_for
from plugin.evaluation.digests import selector_digests
from plugin.evaluation.evaluate import evaluate
from plugin.evaluation.memory import Grant, Memory
from plugin.features.interface import FeatureContext
from plugin.features.vfio import changes, feature
from plugin.features.vfio.creation import changes as creation_changes
from plugin.features.vfio.creation import creator, records
from plugin.host import state_file
from plugin.model.advice import Advice
from plugin.model.desired_state import ClusterView
from plugin.model.holdings import Holding
from tests import builders
from tests.builders import device_pool, pool
from tests.drivers import Drivers
from tests.plugin.snapshots import scan

NIC = PciFunction("0000:01:00.0", "8086", "10c9", "020000", "igb", total_vfs=7)
VFS = [f"0000:01:10.{index}" for index in range(7)]
GPU = VgpuCard("0000:08:00.0", instances=0, creatable=4)
STYLES = ["mdev", "mdev-vf", "vf"]
RESOURCE = "devwarden.io/made"


def functions(create, name="made", selector=None, **spec):
    return pool(name, groups=[{"pci": [selector or {"parent": NIC.address}], "create": create}], **spec)


def vgpus(create, name="made", **selector):
    return pool(name, groups=[{"mdev": [{"type": GPU.type} | selector], "create": create}])


def holder(device):
    return [Holding(RESOURCE, device, "default", "app", "main", "uid")]


class Crash(BaseException):
    pass


class Node:
    def __init__(self, folder, monkeypatch, name="node-a"):
        self.tree, self.state, self.name = Tree.create(folder / "root"), folder / "state", name
        self.drivers, self.memory = Drivers(self.tree), Memory()
        self.writes, self.steps, self.crash_at = [], 0, None
        save = state_file.replace_file
        monkeypatch.setattr(changes, "write", self._write)
        monkeypatch.setattr(state_file, "replace_file", lambda *args: self._step(save, *args))
        self.start()

    def start(self, boot_id="boot", allowed=("vfio", "create")):
        context = FeatureContext(str(self.tree.root), "/", self.state, boot_id, frozenset(allowed), self._wake)
        self.feature = feature.create(context)

    def look(self, pools, holdings=(), certain=True):
        self.advice, view = Advice(), ClusterView(node=builders.node(self.name))
        fields = {"holdings": holdings, "certain": certain, "withheld": self.advice.withheld, "cluster": view}
        snapshot = scan(self.tree.root, pools, **fields)
        self.feature.advise(snapshot, self.advice)
        snapshot.findings.update(self.advice.findings)
        self.verdict = evaluate(self.memory, snapshot)
        self.memory = self.verdict.memory
        return snapshot

    def settle(self, *pools, **state):
        """Returns the first pool's devices, with why each is not offered."""
        for _ in range(100):
            self.woken = False
            self.feature.reconcile(self.look(pools, **state), self.verdict)
            if not self.woken:
                return pools and {each.id: each.reason for each in self.verdict.reports[pools[0].resource].devices}
        raise AssertionError(f"it never settles: {self.writes[-6:]}")

    @property
    def warnings(self):
        return [text for _, text in self.advice.warnings]

    @property
    def instances(self):
        return self.drivers.cards[GPU.address].instances

    def _write(self, _host, path, text):
        self.writes.append((path.rpartition("/")[2], text))
        self._step(self.drivers.write, path, text)

    def _step(self, act, *args):
        """A crash comes just before or just after a write, to sysfs or to a state file."""
        for done in (False, True):
            if done:
                act(*args)
            self.steps += 1
            if self.steps == self.crash_at:
                raise Crash

    def _wake(self):
        self.woken = True


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(creation_changes, "_APPEAR_SECONDS", 0)


@pytest.fixture
def node(tmp_path, monkeypatch):
    made = Node(tmp_path, monkeypatch)
    made.drivers.plug(NIC)
    made.drivers.plug(GPU)
    return made


@pytest.mark.parametrize(
    "selector",
    [
        {"parent": "01:00.0"},
        {"address": NIC.address},
        {"vendor": "8086", "device": "10c9"},
        {"vendor": "8086", "device": "10ca"},
        {"driver": "igb"},
    ],
)
def test_a_cards_virtual_functions_are_created_and_prepared_and_go_with_their_pool(node, selector):
    assert node.settle(functions(4, selector=selector, prepare=True)) == dict.fromkeys(VFS[:4], "")
    assert node.verdict.reports[RESOURCE].creatable == 3
    assert node.advice.created == {f"4 virtual functions of {NIC.address}": False}
    assert ("unbind", VFS[0]) not in node.writes, "the host's driver never gets them"
    node.settle()
    assert (node.drivers.functions, node.advice.created, node.advice.prepared) == ({}, {}, {})
    assert node.drivers.read(NIC.address, "sriov_drivers_autoprobe") == "1"


def test_without_prepare_the_hosts_driver_takes_them(node):
    node.settle(functions("all"))
    assert [each.driver for each in node.drivers.functions.values()] == ["igbvf"] * 7


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("create", "count"), [(3, 3), ("all", 4), (0, 0)])
def test_vgpus_are_created_and_go_with_their_pool(node, style, create, count):
    node.drivers.plug(replace(GPU, style=style, idle_functions=4))
    assert list(node.settle(vgpus(create)).values()) == [""] * count
    assert (node.instances, node.warnings) == (count, [])
    node.settle()
    assert (node.instances, node.advice.created) == (0, {})


@pytest.mark.parametrize("style", STYLES)
def test_ids_are_the_same_after_a_reboot(node, style):
    node.drivers.plug(card := replace(GPU, style=style))
    before = node.settle(vgpus(3))
    node.drivers.plug(card)
    node.start(boot_id="next")
    assert node.settle(vgpus(3)) == before


def test_a_uuid_never_changes_and_is_another_on_each_node(node):
    assert list(node.settle(vgpus(1))) == ["bbd9b8c9-589e-574b-ac35-519d3a40edf5"]
    node.settle()
    node.name = "node-b"
    assert list(node.settle(vgpus(1))) != ["bbd9b8c9-589e-574b-ac35-519d3a40edf5"]


@pytest.mark.parametrize(("create", "offered"), [(2, VFS[:2]), (6, VFS[:4])])
def test_another_number_of_virtual_functions_waits_for_their_holder(node, create, offered):
    node.settle(functions(4, prepare=True))
    devices = node.settle(functions(create, prepare=True), holdings=holder(VFS[0]))
    assert [id for id, reason in devices.items() if not reason] == offered
    assert node.warnings == [
        f"cannot yet replace 4 virtual functions of {NIC.address} with {create}: it waits for the pod default/app"
    ]
    assert node.settle(functions(create, prepare=True)) == dict.fromkeys(VFS[:create], "")


def test_a_held_vgpu_outlasts_a_lower_number_and_its_pool(node):
    first = set(node.settle(vgpus(3)))
    [last] = set(node.settle(vgpus(4))) - first
    assert node.settle(vgpus(1), holdings=holder(last))[last] == ""
    assert (node.instances, node.warnings) == (
        2,
        [f"cannot yet remove the vGPU {last}: it waits for the pod default/app"],
    )
    node.settle(holdings=holder(last))
    assert (node.instances, node.advice.created) == (1, {f"the vGPU {last}": True})
    node.settle()
    assert node.instances == 0


def test_a_device_that_was_granted_during_the_scan_is_not_removed(node):
    [uuid] = node.settle(vgpus(1))
    device = node.memory.records[RESOURCE][uuid].device
    snapshot = node.look([vgpus(0)])
    granted = node.verdict.memory.with_grants(RESOURCE, {uuid: Grant(device)})
    node.feature.reconcile(snapshot, type(node.verdict)(granted))
    assert node.instances == 1


def test_a_removal_that_a_later_scan_has_called_off_is_not_made(node):
    node.settle(vgpus(1))
    outdated, verdict = node.look([vgpus(0)]), node.verdict
    node.look([vgpus(1)])
    node.feature.reconcile(outdated, verdict)
    assert node.instances == 1


def test_nothing_changes_while_the_pools_or_the_holders_are_in_doubt(node, unreadable):
    node.settle(vgpus(2))
    node.settle(certain=False)
    unreadable["available_instances"] = errno.EIO
    node.settle(vgpus(1))
    assert node.instances == 2
    assert node.warnings[0].startswith("nothing is created or removed while /sys/")


def test_a_virtual_function_whose_interface_is_up_is_kept(node):
    node.settle(functions(2))
    (folder := node.tree.root / node.drivers.functions[VFS[1]].sysfs[1:] / "net/eth3").mkdir(parents=True)
    (folder / "flags").write_text("0x1003")
    node.settle(functions(0))
    assert len(node.drivers.functions) == 2
    assert node.warnings[0].endswith(f"{VFS[1]}: the network interface eth3 is up")


@pytest.mark.parametrize(
    ("code", "reason"), [(errno.EBUSY, "a program on the node has"), (errno.EPERM, "cannot be opened")]
)
def test_a_vgpu_whose_group_may_be_open_on_the_host_is_kept(node, monkeypatch, code, reason):
    node.settle(vgpus(1))
    real = os.open

    def refusing(path, *args):
        if "/dev/vfio/" in str(path):
            raise OSError(code, os.strerror(code))
        return real(path, *args)

    monkeypatch.setattr(os, "open", refusing)
    node.settle(vgpus(0))
    assert node.instances == 1
    assert reason in node.warnings[0]


def test_what_someone_else_created_counts_and_is_left_alone(node):
    node.drivers.write_functions(NIC.address, 3)
    node.drivers.plug(theirs := replace(GPU, instances=2, creatable=2))
    assert len(node.settle(vgpus(3), functions(4, name="nic"))) == 3
    assert "has 3 virtual functions that something else created" in node.warnings[0]
    node.settle()
    assert (len(node.drivers.functions), node.drivers.cards[GPU.address].uuids) == (3, theirs.uuids)


def test_virtual_functions_that_someone_has_changed_are_theirs_from_then_on(node):
    node.settle(functions(4))
    node.drivers.write_functions(NIC.address, 2)
    node.settle()
    assert (len(node.drivers.functions), node.advice.created) == (2, {})


def test_a_card_follows_the_older_of_two_pools(node):
    node.settle(functions(2, name="older"), functions(5))
    assert len(node.drivers.functions) == 2
    [(resource, verdict)] = node.advice.warnings
    assert (resource, f"{NIC.address}, which follows the older pool older" in verdict) == (RESOURCE, True)
    node.settle(functions(5))
    assert len(node.drivers.functions) == 5


@pytest.mark.parametrize(
    ("asked", "warning"), [(functions(9), "can have only 7 virtual functions"), (vgpus(9), "has room for 4 of type")]
)
def test_more_than_fits_gives_all_and_a_warning(node, asked, warning):
    assert len(node.settle(asked)) in (4, 7)
    assert warning in node.warnings[0]


def test_a_driver_that_makes_fewer_is_not_asked_again_and_again(node):
    node.drivers.fewer = 1
    assert len(node.settle(functions(4))) == 3
    assert "made only 3 of 4" in node.warnings[0]
    node.drivers.fewer = 0
    node.settle()
    assert node.drivers.functions == {}


def test_a_refusal_is_explained_and_leaves_nothing_behind(node):
    node.drivers.error = errno.ENOENT
    node.settle(functions(4, prepare=True))
    assert "run the vendor's tool at boot" in node.warnings[0]
    assert (node.advice.created, node.drivers.read(NIC.address, "sriov_drivers_autoprobe")) == ({}, "1")


def test_a_card_that_is_named_gets_virtual_functions_for_its_vgpus(node):
    node.settle(vgpus(2, parent=NIC.address))
    assert node.writes == [], "a network card has no vGPUs"
    node.drivers.plug(intel := replace(NIC, address="0000:00:02.0", class_id="030000"))
    node.settle(vgpus(2, parent=intel.address))
    assert node.writes == [], "Intel's virtual functions have no vGPUs"
    node.drivers.plug(gpu := replace(NIC, address="0000:05:00.0", vendor="10de", class_id="030200"))
    node.settle(vgpus(2, parent=gpu.address))
    assert len(node.drivers.functions) == 7
    node.settle()
    assert node.drivers.functions == {}


def test_a_deleted_pools_functions_stay_bound_while_a_program_on_the_node_has_them_open(node, monkeypatch):
    def busy(path, *args, opened=os.open, **options):
        if "/dev/vfio/" in str(path):
            raise OSError(errno.EBUSY, "Device or resource busy")
        return opened(path, *args, **options)

    node.settle(functions(2, prepare=True))
    node.writes.clear()
    monkeypatch.setattr(os, "open", busy)
    node.settle()
    assert node.writes == []


def test_functions_that_a_script_makes_just_after_a_look_are_not_removed_with_an_empty_record(node):
    node.crash_at = 2
    with pytest.raises(Crash):
        node.settle(functions(4))
    node.start()
    snapshot = node.look([functions(4)])
    node.drivers.write_functions(NIC.address, 4)
    node.feature.reconcile(snapshot, node.verdict)
    node.settle()
    assert len(node.drivers.functions) == 4


def test_a_function_on_a_uio_driver_is_kept(node):
    node.settle(functions(2))
    (node.tree.root / node.drivers.functions[VFS[0]].sysfs[1:] / "uio/uio0").mkdir(parents=True)
    node.settle(functions(0))
    assert (len(node.drivers.functions), "through UIO" in node.warnings[0]) == (2, True)


def test_without_prepare_the_functions_are_made_again_for_the_hosts_driver(node):
    node.settle(functions(2, prepare=True))
    node.settle(functions(2))
    assert [bool(each.driver) for each in node.drivers.functions.values()] == [True, True]
    assert node.drivers.read(NIC.address, "sriov_drivers_autoprobe") == "1"


def test_a_hung_driver_holds_up_no_other_card(node, monkeypatch):
    monkeypatch.setattr(creator, "PATIENCE_SECONDS", 0.2)
    let_go, write = threading.Event(), node.drivers.write
    monkeypatch.setattr(
        node.drivers, "write", lambda path, text: ("numvfs" in path and let_go.wait(30), write(path, text))
    )
    pools = vgpus(2), functions(2, name="nic")
    try:
        wait_for("the vGPUs", lambda: len(node.settle(*pools)) == 2)
        assert node.warnings == [f"the kernel has not finished changing {NIC.address}"]
    finally:
        let_go.set()
    wait_for("the virtual functions", lambda: len(node.settle(*reversed(pools))) == 2 and not node.warnings)


def test_without_the_component_nothing_is_written(node):
    node.start(allowed=["vfio"])
    node.settle(functions(4))
    assert node.writes == []
    assert "--with create" in node.warnings[0]


@pytest.mark.parametrize("style", ["sriov", *STYLES])
def test_a_crash_at_any_step_of_creating_resizing_or_removing_ends_in_the_right_state(tmp_path, monkeypatch, style):
    card = NIC if style == "sriov" else replace(GPU, style=style, creatable=2)
    wanted = (lambda count: functions(count, prepare=True)) if style == "sriov" else vgpus
    save, outcomes = state_file.replace_file, []
    for crash_at in itertools.count(1):
        monkeypatch.setattr(state_file, "replace_file", save)
        node = Node(tmp_path / str(crash_at), monkeypatch)
        node.drivers.plug(card)
        node.crash_at, states = crash_at, []
        for pools in ([wanted(2)], [wanted(1)], []):
            try:
                node.settle(*pools)
            except Crash:
                node.start()
            states.append(node.settle(*pools))
        assert (node.drivers.functions, node.drivers.cards[card.address], node.advice) == ({}, card, Advice())
        assert style == "mdev" or node.drivers.read(card.address, "sriov_drivers_autoprobe") == "1"
        outcomes.append(states)
        if node.steps < crash_at:
            break
    assert len(outcomes) > 12
    assert [list(state.values()) for state in outcomes[-1][:2]] == [["", ""], [""]]
    assert all(states == outcomes[-1] for states in outcomes)


def test_the_records_have_a_file_of_their_own(node):
    node.settle(functions(2))
    assert [file.name for file in node.state.iterdir()] == [records.FILE_NAME]


def test_another_number_does_not_make_a_lost_device_look_deselected():
    assert selector_digests(vgpus(1)) == selector_digests(vgpus("all")) == selector_digests(vgpus(None))


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"paths": [{"path": "/dev/x"}], "create": 1}, "only a `pci` or an `mdev` group"),
        ({"mdev": [{"type": "a"}], "create": -1}, "write `all`, or 0 to 9999"),
        ({"mdev": [{"type": "a"}], "create": "All"}, "write `all`, or 0 to 9999"),
    ],
)
def test_a_mistake_in_create_names_the_fix(group, message):
    [problem] = problems(device_pool(groups=[group]))
    assert (problem.place, message in problem.message) == (("spec", "groups", 0, "create"), True)
