"""Chooses between KVM and emulation. A /dev/kvm that opens may still be unable to run a stock kernel."""

import os
import re
import subprocess
from pathlib import Path

from lab.commands import run
from lab.guest import qemu

KVM = ("-accel", "kvm", "-cpu", "host")
# What programs use on a newer CPU, such as AVX, is slower to emulate.
EMULATION = ("-accel", "tcg", "-cpu", "Nehalem")
_TRIAL_SECONDS = 20


def choose(kernel: Path) -> tuple[str, ...]:
    """QEMU's options. `kernel` is a folder with `vmlinuz` and `initrd`."""
    in_hardware = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    usable = in_hardware and os.access("/dev/kvm", os.R_OK | os.W_OK)
    return KVM if usable and boots(kernel, KVM, _TRIAL_SECONDS) else EMULATION


def boots(kernel: Path, options: tuple[str, ...], timeout: float) -> bool:
    """Whether the kernel gets as far as running a program, which tells it to restart."""
    machine = ("-m", "512", "-smp", "2", "-device", "intel-iommu,intremap=on", "-serial", "stdio")
    files = ("-kernel", kernel / "vmlinuz", "-initrd", kernel / "initrd")
    arguments = "console=ttyS0 quiet panic=-1 intel_iommu=on rdinit=/bin/busybox -- reboot -f"
    try:
        console = run(
            *qemu.command(), *options, *machine, *files, "-append", arguments, check=False, timeout=timeout
        ).stdout
    except subprocess.TimeoutExpired:
        return False
    return "reboot: Restarting system" in console
