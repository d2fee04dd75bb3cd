import os
from pathlib import Path

import pytest

from plugin.features.vfio.hazards import hazards
from plugin.features.vfio.openers import Openers
from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError

CARD = "/sys/devices/pci0000:00/0000:00:04.0"
SDA = f"{CARD}/ata1/host0/block/sda"
NVME = "/sys/devices/virtual/nvme-subsystem/nvme-subsys0/nvme0n1"
ROOT = "1 0 254:1 / / rw shared:1 - ext4 /dev/vda1 rw\n"
# A value that starts with @ is a link's target.
DISK = {
    f"{SDA}/dev": "8:0",
    f"{SDA}/sda1/dev": "8:1",
    "/sys/class/block/sda": f"@{SDA}",
    "/sys/class/block/sda1": f"@{SDA}/sda1",
}
MULTIPATH = {
    f"{CARD}/nvme/nvme0/nvme0c0n1/hidden": "1",
    f"{NVME}/dev": "259:0",
    "/sys/class/block/nvme0c0n1": f"@{CARD}/nvme/nvme0/nvme0c0n1",
    "/sys/class/block/nvme0n1": f"@{NVME}",
}


def write_tree(root, files):
    for path, content in files.items():
        place = root / path[1:]
        place.parent.mkdir(parents=True, exist_ok=True)
        if content.startswith("@"):
            place.symlink_to(content[1:])
        else:
            place.write_text(content)


def mounts(line=""):
    """As long as a busy node's."""
    return {"/proc/1/mountinfo": ROOT * 2000 + line}


def link(path, target):
    return {f"{target}/uevent": "", path: f"@{target}"}


def frame_buffers(**cards):
    """With the console drawn on one of them."""
    files = {"/sys/class/vtconsole/vtcon1/name": "(M) frame buffer device", "/sys/class/vtconsole/vtcon1/bind": "1"}
    for name, card in cards.items():
        files |= link(f"/sys/class/graphics/{name}", f"{card}/graphics/{name}")
    return files


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({f"{CARD}/boot_vga": "0", f"{CARD}/sriov_numvfs": "0", f"{CARD}/net/eth1/flags": "0x1002"}, ""),
        ({f"{CARD}0/net/eth0/flags": "0x1003"}, ""),
        ({f"{CARD}/virtio0/net/eth0/flags": "0x1003"}, "the network interface eth0 is up"),
        ({f"{CARD}/net/a/flags": "0x1002", f"{CARD}/net/a/upper_bond0": ""}, "the network interface a carries bond0"),
        ({f"{CARD}/net/a/mtu": "1500"}, "the state of the network interface a cannot be read"),
        ({f"{CARD}/net/.none": ""}, "it has a network interface in another namespace"),
        ({f"{CARD}/boot_vga": "1"}, "it shows the boot console"),
        (frame_buffers(fb0=CARD), "it shows the boot console"),
        (frame_buffers(fb1=CARD), "it shows the boot console"),
        (frame_buffers(fb2=CARD, fb10=f"{CARD}0"), "it shows the boot console"),
        (frame_buffers(fb0=f"{CARD}0", fb1=CARD), ""),
        (
            link("/sys/class/tty/ttyS4", f"{CARD}/tty/ttyS4") | {"/sys/class/tty/console/active": "tty0 ttyS4"},
            "ttyS4 is the boot console",
        ),
        ({f"{CARD}/sriov_numvfs": "8"}, "it has virtual functions"),
        ({f"{CARD}/some-uuid/mdev_type": ""}, "it has a vGPU"),
        ({f"{CARD}/nvidia/current_vgpu_type": "745"}, "it has a vGPU"),
        (
            {f"{CARD}/uio/uio0/name": "igb_uio"},
            "nothing tells whether a program uses it through UIO: unbind it from that driver",
        ),
        (DISK | mounts(), ""),
        (DISK, "it has the disk sda, and the host's /proc/1/mountinfo cannot be read"),
        (DISK | mounts("9 1 8:1 / /data rw - xfs /dev/root rw"), "the disk sda1 is mounted on /data"),
        (DISK | mounts("9 1 0:40 / /data rw - btrfs /dev/sda rw"), "the disk sda is mounted on /data"),
        (DISK | mounts() | {"/sys/fs/btrfs/id/devices/sda1": ""}, "the disk sda1 is mounted"),
        (DISK | mounts() | {"/sys/fs/ext4/sda1/errors_count": "0"}, "the disk sda1 is mounted"),
        (DISK | mounts() | {f"{SDA}/sda1/holders/dm-0": ""}, "the disk sda1 is part of dm-0"),
        (DISK | mounts() | {"/proc/swaps": "Filename\tType\n/dev/sda1   partition\t8"}, "the disk sda1 is swap"),
        (DISK | mounts("9 1 0:41 / /t rw - zfs t rw"), "it has the disk sda, and whether ZFS uses that cannot be told"),
        (MULTIPATH | mounts("9 1 259:0 / /data rw - xfs x rw"), "the disk nvme0n1 is mounted on /data"),
    ],
)
def test_what_the_host_uses_or_cannot_be_asked_about_is_a_hazard(tmp_path, files, expected):
    write_tree(tmp_path, files)
    assert "; ".join(hazards(FileTree(tmp_path), CARD)) == expected


def test_a_list_of_swap_that_cannot_be_read_does_not_pass_for_an_empty_one(tmp_path):
    write_tree(tmp_path, DISK | mounts() | {"/proc/swaps/in the file's way": ""})
    with pytest.raises(UnreadableError, match="/proc/swaps cannot be read"):
        hazards(FileTree(tmp_path), CARD)


DRM = {f"{CARD}/drm/card1/uevent": "MAJOR=226\nDEVNAME=dri/card1", "/sys/dev/char/226:1": f"@{CARD}/drm/card1"}
NVIDIA = {
    f"{CARD}/driver": "@/sys/bus/pci/drivers/nvidia",
    "/proc/driver/nvidia/gpus/0000:00:04.0/information": "Model: \t\t A2\nDevice Minor: \t 1\n",
}
STARTED = {f"{CARD}/msi_irqs/130": "msi"}


def process(name, path):
    return {"/proc/812/comm": name, "/proc/812/fd/3": f"@{path}"}


def clients(*names):
    lines = [f"{'command':>20}  tgid dev master a   uid      magic", *(f"{name:>20}     0   1   y" for name in names)]
    return {"/sys/kernel/debug/dri/1/clients": "\n".join(lines)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (DRM | clients() | STARTED, ""),
        (DRM | clients("Xorg", "Web Content", "Xorg"), "it is open in Web Content, Xorg"),
        (DRM | process("Xorg", "/dev/dri/card1"), "it is open in Xorg (pid 812)"),
        (DRM | process("Xorg", "/dev/dri/card0"), ""),
        (NVIDIA | STARTED | process("nvidia-persiste", "/dev/nvidia1"), "it is open in nvidia-persiste (pid 812)"),
        (NVIDIA | STARTED, "NVIDIA's driver has it in use"),
        (NVIDIA | process("python", "/dev/nvidia0"), ""),
    ],
)
def test_whoever_has_this_card_open_is_named_where_that_can_be_seen(tmp_path, files, expected):
    write_tree(tmp_path, files)
    assert Openers(FileTree(tmp_path)).hazard(CARD).partition(":")[0] == expected


def test_a_process_is_found_in_the_kernels_own_proc(tmp_path, monkeypatch):
    write_tree(tmp_path, DRM | {f"{CARD}/drm/card1/uevent": "DEVNAME=full"})
    tree = FileTree(tmp_path)
    monkeypatch.setattr(tree, "real", lambda path: path)
    with Path("/dev/full").open("rb"):
        assert f"(pid {os.getpid()})" in Openers(tree).hazard(CARD)
