"""A QEMU that emulates an SR-IOV card. Where the distribution's is too old, its backport is unpacked beside it."""

import re
import shutil
from functools import cache
from pathlib import Path

from lab.commands import SYSTEM_PATH, run
from lab.downloads import debian

_PROGRAM = "qemu-system-x86_64"
_FIRST_WITH_IGB = 8
_PACKAGES = ("qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios")


@cache
def prefix() -> Path:
    """The folder with its `bin`, `lib` and `share`."""
    # The backport runs on the libraries that the distribution's own package brings.
    debian.require({_PROGRAM: "qemu-system-x86"})
    own = Path(shutil.which(_PROGRAM, path=SYSTEM_PATH) or _PROGRAM).resolve()
    if int(re.findall(r"version (\d+)", run(own, "--version").stdout)[0]) >= _FIRST_WITH_IGB:
        return own.parent.parent
    return debian.unpacked_backports(*_PACKAGES) / "usr"


def command() -> tuple[str, ...]:
    usr = prefix()
    return (
        *("env", f"QEMU_MODULE_DIR={usr}/lib/x86_64-linux-gnu/qemu", f"{usr}/bin/{_PROGRAM}"),
        *("-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-machine", "q35,kernel-irqchip=split"),
    )
