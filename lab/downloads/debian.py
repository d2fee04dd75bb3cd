"""Gets programs from the distribution, saying so first. Anything that would start a service is only unpacked."""

import os
import platform
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from lab.commands import SYSTEM_PATH, LabError, run
from lab.downloads.cache import cached, locked
from lab.progress import step

_NEWER_RELEASE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def require(packages: dict[str, str]) -> None:
    """Installs the package of each program (the key) that is missing."""
    if not _missing(packages):
        return
    with locked("apt"):
        if missing := _missing(packages):
            _refresh(", ".join(missing))
            with step(f"installing {', '.join(missing)} with apt"):
                _apt("install", "--yes", "--no-install-recommends", *missing)


def unpacked(package: str) -> Path:
    """A folder in the cache that holds the package's files."""
    return cached(package, f"unpacking {package} into the cache", lambda folder: unpack(package, folder))


def unpacked_since(package: str, version: str) -> Path:
    """The same, at this version or a later one. A Debian whose own is older gets Debian 13's, from its own mirror."""

    def fill(folder: Path) -> None:
        with locked("apt"):
            _refresh(package)
        candidate = run("apt-cache", "show", "--no-all-versions", package).stdout.split("\nVersion: ")[1].split()[0]
        if run("dpkg", "--compare-versions", candidate, "ge", version, check=False).returncode == 0:
            unpack(package, folder)
        else:
            _unpack_from(_NEWER_RELEASE, [package], folder)

    return cached(f"{package}-{version}", f"unpacking {package} {version} or later into the cache", fill)


def unpacked_backports(*packages: str) -> Path:
    """One folder in the cache with these packages of the distribution's backports."""

    def fill(folder: Path) -> None:
        with locked("apt"):
            _refresh(packages[0])
        _unpack_from(f"{platform.freedesktop_os_release().get('VERSION_CODENAME')}-backports", packages, folder)

    return cached(f"{packages[0]}-backport", f"unpacking the backport of {packages[0]} into the cache", fill)


def unpack(package: str, folder: Path) -> None:
    """Of a package that only points at another, as the kernel's does, unpacks that other."""
    with tempfile.TemporaryDirectory() as downloads:
        with locked("apt"):
            _refresh(package)
        if package.startswith("linux-image"):
            package = run("apt-cache", "depends", package).stdout.split("Depends:")[1].split()[0]
        _apt("download", package, cwd=Path(downloads))
        run("dpkg", "--extract", next(Path(downloads).glob("*.deb")), folder)


def has_apt() -> bool:
    return shutil.which("apt-get") is not None


def _unpack_from(release: str, packages: Sequence[str], folder: Path) -> None:
    """With sources and lists of its own, so that the machine's apt never learns of that release."""
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()
    if not mirrors:
        raise LabError(
            f"this distribution's {packages[0]} is too old for the lab: use Debian 12, Ubuntu 24.04 or later"
        )
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "lists/partial").mkdir(parents=True)
        (work / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirrors[0]} {release} main\n")
        folders = {"Etc::SourceList": work / "sources.list", "Etc::SourceParts": "-", "State::Lists": work / "lists"}
        options = [f"--option=Dir::{key}={value}" for key, value in (folders | {"Cache": work}).items()]
        _apt(*options, "update")
        _apt(*options, "download", *(f"{package}/{release}" for package in packages), cwd=work)
        for archive in work.glob("*.deb"):
            run("dpkg", "--extract", archive, folder)


def _missing(packages: dict[str, str]) -> list[str]:
    return sorted({package for program, package in packages.items() if not shutil.which(program, path=SYSTEM_PATH)})


def _refresh(wanted: str) -> None:
    if not has_apt():
        raise LabError(f"this machine has no apt: install {wanted} (Debian's names) with its package tool, and retry")
    _update_once()


@cache
def _update_once() -> None:
    # One unreachable third-party source fails the update, yet the packages that we need may well be there.
    run("apt-get", "update", "-qq", check=False)


def _apt(*args: str, cwd: Path | None = None) -> None:
    env = {**os.environ, "PATH": SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive"}
    run("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *args, env=env, cwd=cwd)
