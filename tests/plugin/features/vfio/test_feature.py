"""The feature under the real evaluation, on a generated tree whose sysfs answers writes as the kernel's does."""

import errno
import json
import os
import posixpath
import threading

import pytest
from msgspec.structs import replace

from fakedev import Tree
from fakedev.gpu import Card
from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction
from fakedev.usb import UsbDevice
from lab.waiting import wait_for
from plugin.discovery.search import discover
from plugin.evaluation.evaluate import evaluate
from plugin.evaluation.memory import Grant, Memory
from plugin.features.interface import FeatureContext
from plugin.features.vfio import changes, feature, steps
from plugin.features.vfio.originals import FILE_NAME
from plugin.features.vfio.plan import describe, foresee
from plugin.host.hardware import Host
from plugin.model.advice import Advice
from plugin.model.holdings import Holding
from tests.builders import pool
from tests.plugin.snapshots import scan

VIDEO = PciFunction("0000:03:00.0", device="2206", driver="nouveau")
AUDIO = PciFunction("0000:03:00.1", device="1aef", driver="snd_hda_intel")
AS_FOUND = [("nouveau", ""), ("snd_hda_intel", "")]
PREPARED = [("vfio-pci", "vfio-pci")] * 2
RESOURCE = "devwarden.io/card"
HOLDER = Holding(RESOURCE, VIDEO.address, "default", "vm", "compute", "uid")


def card_pool(*selectors, name="card", prepare=True):
    return pool(name, groups=[{"pci": list(selectors) or [{"vendor": "10de"}]}], prepare=prepare)


class CrashError(Exception):
    pass


class Node:
    def __init__(self, folder):
        self.functions = {each.address: each for each in (VIDEO, AUDIO)}
        self.tree, self.state = Tree.create(folder / "root", devices=[VIDEO, AUDIO]), folder / "state"
        self.overrides = dict.fromkeys(self.functions, "")
        self.writes, self.crash_after, self.broken = 0, None, None
        self.memory, self.hangs, self.let_go = Memory(), None, threading.Event()
        self.start()

    def start(self, boot_id="boot", allowed=("vfio",), state=True):
        context = FeatureContext(
            str(self.tree.root), "/", self.state if state else None, boot_id, frozenset(allowed), self._wake
        )
        self.feature = feature.create(context)

    def settle(self, *pools, holdings=(), certain=True):
        """Returns the first pool's devices, with why each is not offered."""
        self.woken = True
        while self.woken:
            self.woken, self.advice = False, Advice()
            snapshot = scan(self.tree.root, pools, holdings=holdings, certain=certain, withheld=self.advice.withheld)
            self.feature.advise(snapshot, self.advice)
            snapshot.findings.update(self.advice.findings)
            verdict = evaluate(self.memory, snapshot)
            self.memory = verdict.memory
            self.feature.reconcile(snapshot, verdict)
        return pools and {device.id: device.reason for device in verdict.reports[pools[0].resource].devices}

    @property
    def bindings(self):
        return [(each.driver, self.overrides[address]) for address, each in self.functions.items()]

    def bind(self, address, driver):
        self.functions[address] = replace(self.functions[address], driver=driver)
        self.tree.plug(self.functions[address])
        self._show_override(address)
        for loaded in (VIDEO.driver, AUDIO.driver):
            (self.tree.root / "sys/bus/pci/drivers" / loaded).mkdir(exist_ok=True)

    def write(self, _host, path, text):
        if self.writes == self.crash_after:
            raise CrashError
        self.writes += 1
        folder, attribute = posixpath.split(path)
        owner = posixpath.basename(folder)
        if (text, attribute) == self.hangs:
            assert self.let_go.wait(30)
        if attribute == "driver_override":
            self.overrides[owner] = text
            self._show_override(owner)
        elif attribute == "unbind":
            assert self.functions[text].driver == owner
            self.bind(text, "")
        elif (text, owner) == self.broken or self.functions[text].driver or self.overrides[text] not in ("", owner):
            raise OSError(f"cannot write {path}: No such device")
        else:
            assert owner != "vfio-pci" or self.overrides[text]
            self.bind(text, owner)

    def _show_override(self, address):
        file = self.tree.root / self.functions[address].sysfs[1:] / "driver_override"
        file.write_text(self.overrides[address] or "(null)")

    def _wake(self):
        self.woken = True


@pytest.fixture
def node(tmp_path, monkeypatch):
    made = Node(tmp_path)
    monkeypatch.setattr(changes, "write", made.write)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    yield made
    made.let_go.set()


def test_a_card_is_prepared_for_its_pool_and_put_back_when_that_goes(node):
    assert (node.settle(card_pool()), node.bindings) == ({VIDEO.address: ""}, PREPARED)
    node.start()
    assert (node.settle(card_pool()), node.writes) == ({VIDEO.address: ""}, 6)
    assert node.advice.prepared == {VIDEO.address: False, AUDIO.address: False}
    node.settle()
    assert (node.bindings, node.advice.prepared) == (AS_FOUND, {})


def test_selectors_see_a_prepared_function_on_its_own_driver(node):
    older = card_pool({"driver": "vfio-pci"}, name="older", prepare=False)
    by_driver = card_pool({"driver": "nouveau"}, {"driver": "snd_hda_intel"})
    assert node.settle(older, by_driver) == {}
    node.start()
    assert (node.settle(by_driver), node.bindings, node.writes) == ({VIDEO.address: ""}, PREPARED, 6)


@pytest.mark.parametrize("writes", range(12))
def test_a_crash_before_any_write_is_made_good(node, writes):
    def live():
        node.settle(card_pool())
        node.settle()

    node.crash_after = writes
    with pytest.raises(CrashError):
        live()
    node.crash_after = None
    node.start()
    node.settle()
    assert node.bindings == AS_FOUND


def test_nothing_is_changed_while_pools_or_holders_are_in_doubt(node):
    node.settle(card_pool(), certain=False)
    assert node.bindings == AS_FOUND
    node.settle(card_pool())
    node.settle(certain=False)
    assert node.bindings == PREPARED


@pytest.mark.parametrize("grants_survive", [True, False])
def test_a_held_card_is_put_back_only_once_it_is_released(node, grants_survive):
    node.settle(card_pool())
    node.settle(card_pool(), holdings=[HOLDER])
    node.memory = node.memory if grants_survive else Memory()
    node.settle(holdings=[HOLDER])
    assert (node.bindings, node.advice.prepared) == (PREPARED, {VIDEO.address: True, AUDIO.address: True})
    node.settle()
    assert node.bindings == AS_FOUND


def test_a_release_shows_in_the_report_at_once(node):
    for holdings in ([], [HOLDER], []):
        node.settle(card_pool(), holdings=holdings)
        assert node.advice.prepared[AUDIO.address] == bool(holdings)


def test_a_card_counts_as_held_from_allocate_on(node):
    node.settle(card_pool())
    grant = Grant(node.memory.records[RESOURCE][VIDEO.address].device)
    node.memory = node.memory.with_grants(RESOURCE, {VIDEO.address: grant})
    node.settle()
    assert node.bindings == PREPARED


def test_a_card_that_is_due_to_be_put_back_is_offered_to_nobody(node):
    node.settle(card_pool())
    assert node.settle(card_pool(prepare=False), certain=False) == {VIDEO.address: "its driver is about to be changed"}


def test_what_somebody_else_bound_is_left_as_it_is(node):
    node.bind(VIDEO.address, "vfio-pci")
    node.settle(card_pool())
    node.bind(AUDIO.address, "pci-stub")
    node.settle()
    assert node.bindings == [("vfio-pci", ""), ("pci-stub", "")]


def test_a_function_that_cannot_be_read_for_a_while_is_still_put_back(node):
    node.settle(card_pool())
    vendor = node.tree.root / VIDEO.sysfs[1:] / "vendor"
    aside = vendor.rename(vendor.with_name("aside"))
    node.settle()
    assert node.bindings[0] == PREPARED[0]
    aside.rename(vendor)
    node.settle()
    assert node.bindings == AS_FOUND


@pytest.mark.parametrize("successor", [None, replace(VIDEO, device="2204", driver="vfio-pci")])
def test_a_function_that_has_left_its_slot_is_forgotten(node, successor):
    node.settle(card_pool())
    if successor:
        node.tree.plug(successor)
    else:
        (node.tree.root / "sys/bus/pci/devices" / VIDEO.address).unlink()
    node.settle()
    assert (node.advice.prepared, node.bindings[0]) == ({}, PREPARED[0])


def test_a_reboot_voids_the_record(node):
    node.settle(card_pool())
    node.start(boot_id="next")
    node.settle()
    assert node.bindings == PREPARED


def test_a_failure_puts_the_whole_card_back_and_is_tried_again_with_the_next_pool(node):
    node.broken = AUDIO.address, "vfio-pci"
    reason = "not prepared: cannot write /sys/bus/pci/drivers/vfio-pci/bind: No such device"
    assert (node.settle(card_pool()), node.bindings) == ({VIDEO.address: reason}, AS_FOUND)
    node.broken = None
    node.settle()
    assert node.settle(card_pool()) == {VIDEO.address: ""}


def test_a_hazard_to_one_function_spares_them_all(node):
    (node.tree.root / VIDEO.sysfs[1:] / "boot_vga").write_text("1")
    assert node.settle(card_pool()) == {VIDEO.address: f"not prepared: {VIDEO.address}: it shows the boot console"}
    assert node.writes == 0


def test_a_card_is_not_taken_from_its_driver_if_its_group_would_stay_unusable(node):
    [reason] = node.settle(card_pool({"device": "2206"})).values()
    assert (reason.endswith("is on snd_hda_intel: select it too"), node.writes) == (True, 0)


def test_a_card_that_another_pool_offers_to_containers_is_refused(node):
    node.tree.plug(Card(0))
    node.tree.plug(PciFunction("0000:80:00.0", "8086", driver="i915", name="its function"))
    [reason] = node.settle(card_pool({"vendor": "8086"}), pool("gpu", groups=[{"gpu": [{}]}])).values()
    assert (reason.endswith("is offered as devwarden.io/gpu"), node.writes) == (True, 0)


@pytest.mark.parametrize(("start", "warning"), [({"allowed": ()}, "vfio overlay"), ({"state": False}, "--state-dir")])
def test_without_the_right_or_a_place_for_the_record_it_only_warns(node, start, warning):
    node.start(**start)
    node.settle(card_pool())
    assert ([warning in text for _, text in node.advice.warnings], node.writes) == ([True], 0)


def test_the_record_of_a_later_release_is_left_alone(node):
    node.state.mkdir()
    (node.state / FILE_NAME).write_text(later := json.dumps({"version": 2, "bootId": "boot"}))
    node.start()
    node.settle(card_pool())
    assert (node.writes, (node.state / FILE_NAME).read_text()) == (0, later)


def test_nothing_is_written_unless_the_record_was(node):
    node.state.write_text("in the folder's way")
    [reason] = node.settle(card_pool()).values()
    assert (reason.startswith("not prepared: "), node.writes) == (True, 0)


def test_a_usb_file_is_withheld_until_it_is_the_launchers(node):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    node.tree.plug(key := UsbDevice("1-2", "0529", "0001"))
    keys, file = pool(groups=[{"usb": [{"vendor": "0529", "product": "0001"}]}], prepare=True), key.bus_file[1:]
    os.chown(node.tree.root / file, 0, 46)
    assert node.settle(keys, certain=False) == {"usb-port-1-2": "it is being prepared"}
    assert (node.settle(keys), Host(node.tree.root).file(file).owner) == ({"usb-port-1-2": ""}, "107:107")
    node.settle()
    assert Host(node.tree.root).file(file).owner == "0:46"


def test_a_usb_file_whose_device_cannot_be_read_for_a_while_is_still_given_back(node):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    node.tree.plug(key := UsbDevice("1-2", "0529", "0001"))
    node.settle(pool(groups=[{"usb": [{"vendor": "0529", "product": "0001"}]}], prepare=True))
    aside = (node.tree.root / "sys").rename(node.tree.root / "aside")
    node.settle()
    aside.rename(node.tree.root / "sys")
    node.settle()
    assert Host(node.tree.root).file(key.bus_file).owner == "0:0"


def test_a_vgpu_types_name_outlasts_a_full_card_and_a_restart(node):
    by_name = pool(groups=[{"mdev": [{"type": "NVIDIA A2-4Q"}]}])
    node.tree.plug(VgpuCard("0000:08:00.0", instances=1, creatable=1, style="vf"))
    node.settle(by_name)
    node.tree.plug(VgpuCard("0000:08:00.0", instances=2, style="vf"))
    node.start()
    assert node.settle(by_name) == {"0000:08:00.4": "", "0000:08:00.5": ""}


def test_a_pool_that_mixes_kinds_is_warned_of(node):
    node.tree.plug(VgpuCard("0000:08:00.0", instances=1))
    node.settle(pool(groups=[{"mdev": [{"type": "745"}]}, {"pci": [{"device": "2206"}]}]))
    assert "MDEV_PCI_RESOURCE and PCI_RESOURCE" in node.advice.warnings[0][1]


def test_the_plan_is_described_without_a_write(node):
    def lines(wanted):
        host = Host(node.tree.root)
        return [line for plan in foresee(wanted, discover([wanted], host), host) for line in describe(plan)]

    assert lines(card_pool()) == [
        f"would move {each.address} from {each.driver} to vfio-pci" for each in (VIDEO, AUDIO)
    ]
    assert lines(card_pool({"device": "2206"}))[0].startswith(f"would refuse to prepare {VIDEO.address}: ")
    assert (lines(card_pool(prepare=False)), node.writes) == ([], 0)


OTHER = PciFunction("0000:04:00.0", "1002", driver="nouveau")
HUNG = f"the kernel has not finished changing {VIDEO.address}: stop whatever has it open on the node, or reboot"


@pytest.fixture
def other(node, monkeypatch):
    """A pool for a second card, which has the first one's driver."""
    monkeypatch.setattr(steps, "PATIENCE_SECONDS", 0.5)
    node.functions[OTHER.address], node.overrides[OTHER.address] = OTHER, ""
    node.bind(OTHER.address, OTHER.driver)
    return card_pool({"vendor": "1002"}, name="other")


def test_a_hung_unbind_costs_one_card_which_says_so_and_is_finished_when_the_driver_lets_go(node, other):
    node.hangs = VIDEO.address, "unbind"
    wait_for("the other card", lambda: node.settle(card_pool(), other) and node.bindings[2] == PREPARED[0])
    assert node.settle(card_pool(), other) == {VIDEO.address: f"not prepared: {HUNG}"}
    wait_for("its return", lambda: node.settle(card_pool()) and node.bindings[2] == AS_FOUND[0])
    node.let_go.set()
    wait_for("the card", lambda: node.settle(card_pool()) == {VIDEO.address: ""})
    assert node.bindings[:2] == PREPARED


def test_a_card_whose_pool_goes_during_a_hung_write_is_put_back_after_it(node, other):
    node.hangs = VIDEO.address, "unbind"
    node.settle(card_pool())
    node.settle(other)
    assert ("devwarden.io/other", f"{VIDEO.address} is not put back yet: {HUNG}") in node.advice.warnings
    node.let_go.set()
    wait_for("an empty record", lambda: not node.settle() and not node.advice.prepared)
    assert node.bindings == [*AS_FOUND, AS_FOUND[0]]


def test_a_write_that_fails_late_is_rolled_back(node, other):
    node.hangs, node.broken = (VIDEO.address, "unbind"), (VIDEO.address, "vfio-pci")
    node.settle(card_pool())
    node.let_go.set()
    wait_for("the failure", lambda: "No such device" in node.settle(card_pool())[VIDEO.address])
    wait_for("the rollback", lambda: node.settle(card_pool()) and node.bindings[:2] == AS_FOUND)


@pytest.mark.parametrize("name", ["boot_vga", "driver_override"])
def test_a_card_with_an_unreadable_file_is_refused_and_the_other_is_prepared(node, other, unreadable, name):
    (node.tree.root / VIDEO.sysfs[1:] / "boot_vga").write_text("0")
    unreadable[f"{VIDEO.address}/{name}"] = errno.EIO
    reason = f"not prepared: {VIDEO.sysfs}/{name} cannot be read: Input/output error"
    assert node.settle(card_pool(), other) == {VIDEO.address: reason}
    wait_for("the other card", lambda: node.settle(card_pool(), other) and node.bindings == [*AS_FOUND, PREPARED[0]])


def test_an_unreadable_card_is_neither_put_back_nor_forgotten_and_the_other_is_put_back(node, other, unreadable):
    by_address = card_pool({"address": VIDEO.address}, {"address": AUDIO.address})
    wait_for("both cards", lambda: node.settle(by_address, other) and node.bindings == [PREPARED[0]] * 3)
    unreadable[f"{VIDEO.address}/vendor"] = errno.EIO
    wait_for("the other card", lambda: node.settle(by_address) and node.bindings == [*PREPARED, AS_FOUND[0]])
    node.settle()
    assert (node.bindings[0], VIDEO.address in node.advice.prepared) == (PREPARED[0], True)
    unreadable.clear()
    wait_for("the card", lambda: not node.settle() and node.bindings[:2] == AS_FOUND)


def test_a_half_prepared_card_is_not_rolled_back_for_a_file_that_cannot_be_read(node, unreadable):
    node.crash_after = 3
    with pytest.raises(CrashError):
        node.settle(card_pool())
    node.crash_after, unreadable[f"{AUDIO.address}/driver_override"] = None, errno.EMFILE
    node.start()
    node.settle(card_pool())
    assert node.bindings == [PREPARED[0], AS_FOUND[1]]


def test_a_card_that_nvidias_driver_has_in_use_is_refused_until_it_is_idle(node):
    node.bind(VIDEO.address, "nvidia")
    interrupt = node.tree.root / VIDEO.sysfs[1:] / "msi_irqs/130"
    interrupt.parent.mkdir()
    interrupt.write_text("msi")
    assert ("stop nvidia-persistenced" in node.settle(card_pool())[VIDEO.address], node.writes) == (True, 0)
    interrupt.unlink()
    assert node.settle(card_pool()) == {VIDEO.address: ""}
