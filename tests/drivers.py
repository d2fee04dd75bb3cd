"""Stands in for the drivers of cards that make virtual functions and vGPUs, on a generated tree.

It refuses what the kernel refuses. tests/e2e/guest/test_creation.py runs the same steps on a real kernel.
"""

import errno
import os
import posixpath
import threading
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from fakedev.mdev import VgpuCard
from fakedev.pci import PciFunction

_COMMANDS = ("class/mdev_bus/*/mdev_supported_types/*/create", "bus/mdev/devices/*/remove")


def _refuse(path, code):
    try:
        raise OSError(code, os.strerror(code))
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error


class Drivers:
    def __init__(self, tree, *cards):
        self.tree, self.cards, self.functions = tree, {}, {}
        self.fewer, self.error = 0, 0
        for card in cards:
            self.plug(card)

    def plug(self, card):
        """As after a boot."""
        self.write_functions(card.address, 0)
        self.tree.plug(card)
        self.cards[card.address] = card

    def read(self, address, name):
        return (self.tree.root / f"sys/bus/pci/devices/{address}/{name}").read_text().strip()

    def write(self, path, text):
        folder, name = posixpath.split(path)
        owner = posixpath.basename(folder)
        if self.error and name in ("sriov_numvfs", "create"):
            _refuse(path, self.error)
        if name == "sriov_numvfs":
            if int(text) and self._functions_of(owner):
                _refuse(path, errno.EBUSY)
            self.write_functions(owner, max(0, int(text) - self.fewer))
        elif name in ("bind", "unbind"):
            self.functions[text] = replace(self.functions[text], driver=owner if name == "bind" else "")
            self.tree.update(self.functions[text])
        elif name in ("create", "remove", "current_vgpu_type"):
            self._change_vgpus(path, name, owner if name == "remove" else text)
        else:
            (self.tree.root / path[1:]).write_text(text)

    def write_functions(self, address, count):
        for function in self._functions_of(address):
            self.tree.unplug(self.functions.pop(function).address)
        for index in range(count):
            driver = "igbvf" if self.read(address, "sriov_drivers_autoprobe") == "1" else ""
            card, at = self.cards[address], f"{address[:8]}10.{index}"
            group = 1000 + 10 * int(address[5:7], 16) + index
            self.functions[at] = PciFunction(at, card.vendor, card.vf_device, card.class_id, driver, group, -1, address)
            self.tree.plug(self.functions[at])

    @contextmanager
    def answering(self):
        """For an agent in another process: acts on what it writes to create and remove mdevs."""
        stopped = threading.Event()

        def answer():
            while not stopped.wait(0.01):
                with suppress(OSError):  # The node is rebooting.
                    for file in [file for pattern in _COMMANDS for file in self.tree.root.glob(f"sys/{pattern}")]:
                        if text := file.read_text().strip():
                            file.write_text("")
                            self.write(f"/{file.relative_to(self.tree.root)}", text)

        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield self
        finally:
            stopped.set()
            thread.join()

    def _functions_of(self, address):
        return [each.address for each in self.functions.values() if each.physfn == address]

    def _change_vgpus(self, path, name, text):
        cards = (each for each in self.cards.values() if isinstance(each, VgpuCard))
        card = next(each for each in cards if text in each.uuids or f"/{each.address[:8]}" in path)
        if name == "remove" or text == "0":
            kept = tuple(uuid for uuid in card.uuids if uuid != text) if name == "remove" else ()
            card = replace(card, instances=card.instances - 1, creatable=card.creatable + 1, created=kept)
        elif not card.creatable or text in card.uuids:
            _refuse(path, errno.EEXIST if card.creatable else errno.EUSERS)
        else:
            made = (*card.uuids, text) if name == "create" else ()
            card = replace(card, instances=card.instances + 1, creatable=card.creatable - 1, created=made)
        self.cards[card.address] = card
        self.tree.update(card)
