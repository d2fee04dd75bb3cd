"""Builds the kernel's sample driver mtty, which makes real mediated devices. Debian ships it only as source."""

import re
import shutil
from pathlib import Path

from lab.commands import run
from lab.downloads import debian
from lab.downloads.cache import cached


def mtty(release: str) -> Path:
    """The module for the kernel with this `uname -r`."""
    folder = cached(f"mtty-{release}", "building the kernel's sample driver mtty", lambda at: _build(release, at))
    return folder / "mtty.ko"


def _build(release: str, folder: Path) -> None:
    debian.require({"gcc": "gcc", "make": "make", "xz": "xz-utils"})
    root, headers, source = folder / "root", f"linux-headers-{release}", f"linux-source-{release.rsplit('.', 1)[0]}"
    needs = re.findall(r"Depends: (linux-(?:headers|kbuild)\S+)", run("apt-cache", "depends", headers).stdout)
    for package in (headers, *needs, source):
        debian.unpack(package, root)
    sources = root / "usr/src"
    makefile = sources / headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src", str(sources)))
    run("tar", "-xJf", sources / f"{source}.tar.xz", "-C", root, "--occurrence", f"{source}/samples/vfio-mdev/mtty.c")
    sample = root / source / "samples/vfio-mdev"
    (sample / "Makefile").write_text("obj-m := mtty.o\n")
    run("make", "-C", sources / headers, f"M={sample}", "modules")
    shutil.copy(sample / "mtty.ko", folder)
    shutil.rmtree(root)
