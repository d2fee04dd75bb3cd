"""Adds to a generated tree what fakedev has no description for, laid out as the kernel does it."""

import os
from itertools import accumulate

from fakedev import writing
from fakedev.layout import Link, Node, Text, class_device, uevent

# Folders that only hold the devices of a class.
_CLASS_FOLDERS = {"block", "bluetooth", "input", "net", "rc", "sound", "wwan"}


def write(tree, *entries):
    writing.change(tree.root, {}, {entry.path: entry for entry in entries}, nodes=False)


def add_file(tree, parent, folder, subsystem, name="", **values):
    """The device file /dev/NAME, whose folder lies below that of the device `parent`."""
    *between, own = accumulate(folder.split("/"), "{}/{}".format)
    devices = [each for each in between if os.path.basename(each) not in {subsystem, *_CLASS_FOLDERS}]
    name = name or os.path.basename(own)
    write(
        tree,
        *(uevent(f"{parent}/{each}") for each in devices if not (tree.root / f"{parent}/{each}/uevent"[1:]).exists()),
        *(Text(f"{parent}/{own}/{key}", value) for key, value in values.items()),
        *class_device(f"{parent}/{own}", subsystem, parent, name, "240:0"),
        Node(f"/dev/{name}"),
    )


def add_peer(tree, usb, peer):
    """`peer` is the other half of the socket, as the kernel names it: `usb2-port3`."""
    write(
        tree, Link(f"{usb.sysfs}/port", port := f"/sys/devices/ports/{usb.port}"), Link(f"{port}/peer", f"/sys/{peer}")
    )
