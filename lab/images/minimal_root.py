"""Fills a folder with the image's files: this Python and its environment, a shell, and the libraries that they load.

The Containerfile runs it on the base image, so it imports only the standard library. Each file keeps its path.
"""

import compileall
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_PROGRAMS = ("/bin/sh", "/bin/bash", "/bin/busybox")
# With all that is in them, where the base has them.
_DATA = (
    "/etc/debian_version /etc/os-release /etc/passwd /etc/group /etc/ld.so.cache /usr/lib/locale/C.utf8",
    "/etc/gai.conf /etc/host.conf /etc/nsswitch.conf /etc/protocols /etc/services",
    "/etc/ssl/certs /usr/lib/ssl/cert.pem /usr/lib/ssl/certs /usr/lib/ssl/openssl.cnf",
    "/lib/terminfo /usr/share/terminfo /usr/share/common-licenses /usr/share/misc/pci.ids",
)
_EMPTY_FOLDERS = ("/home", "/root", "/tmp", "/var/lib", "/var/run", "/var/tmp")
# Of the standard library: what builds, installs or tests Python, desktop programs, and databases.
_UNUSED = (
    "__pycache__ site-packages dist-packages config-* distutils ensurepip lib2to3 venv test _test* _ctypes_test.*",
    "_xxtest* xx* idlelib pydoc_data tkinter _tkinter.* turtle.py turtledemo",
    "dbm _dbm.* _gdbm.* nis.* sqlite3 _sqlite3.*",
)


class Root:
    """A folder that gets copies of this system's files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.originals: set[Path] = set()

    def place_of(self, path: Path) -> Path:
        return self._folder / path.relative_to("/")

    def add(self, path: Path) -> Path:
        """Copies a file or a bare folder, and each link and folder on the way to it. Returns its real path."""
        real = Path("/")
        for name in path.parts[1:]:
            real = real.parent if name == ".." else self._add_entry(real / name)
        return real

    def add_tree(self, path: Path, without: Sequence[str] = ()) -> None:
        """Leaves out names that match a pattern, and links that lead nowhere."""
        if path.exists() and (real := self.add(path)).is_dir():
            for entry in real.iterdir():
                if not any(map(entry.match, without)):
                    self.add_tree(entry, without)

    def _add_entry(self, path: Path) -> Path:
        if path not in self.originals:
            self.originals.add(path)
            if path.is_symlink() or not path.is_dir():
                shutil.copy2(path, self.place_of(path), follow_symlinks=False)
            else:
                self.place_of(path).mkdir()
                shutil.copymode(path, self.place_of(path))
        return self.add(path.parent / path.readlink()) if path.is_symlink() else path


def libraries(programs: Iterable[Path]) -> set[Path]:
    """What they load, directly or not."""
    listing = subprocess.run(["ldd", *programs], stdout=subprocess.PIPE, text=True, check=False).stdout
    if missing := sorted(set(re.findall(r"(\S+) => not found", listing))):
        sys.exit(f"the base image lacks {', '.join(missing)}")
    return set(map(Path, re.findall(r"(/\S+) \(0x", listing)))


def replace_source_by_bytecode(root: Root, folder: Path) -> None:
    """The parts run on a read-only root, so they need the bytecode. The source would only be quoted in tracebacks.

    The docstrings go too, since each process would keep them in memory.
    """
    copy = root.place_of(folder)
    sources = list(copy.rglob("*.py"))
    if not compileall.compile_dir(copy, ddir=folder, legacy=True, optimize=2, quiet=1, workers=0):
        sys.exit(f"cannot byte-compile {folder}")
    for source in sources:
        source.unlink()


def _add_python(root: Root) -> None:
    standard, installed = (Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib"))
    root.add_tree(standard, _words(_UNUSED))
    root.add_tree(Path(sys.prefix))
    for folder in (standard, installed):
        replace_source_by_bytecode(root, folder)
    # So that the C library knows the same zones as Python, for TZ.
    root.place_of(root.add(Path("/usr/share")) / "zoneinfo").symlink_to(installed / "tzdata/zoneinfo")


def _add_shell(root: Root) -> None:
    for program in _PROGRAMS:
        root.add(Path(program))
    commands = root.place_of(root.add(Path("/bin")))
    for name in _output("busybox", "--list").split():
        if not os.path.lexists(commands / name):
            (commands / name).symlink_to("busybox")


def _add_package_records(root: Root) -> None:
    """For each Debian package that gave a file: its copyright, and the entry that vulnerability scanners read."""
    packages = sorted(_packages_of({path for path in root.originals if not path.is_dir()}))
    for package in packages:
        root.add_tree(Path("/usr/share/doc", package.partition(":")[0], "copyright"))
    status = root.place_of(root.add(Path("/var/lib/dpkg")) / "status")
    status.write_text(_output("dpkg-query", "--status", *packages), encoding="utf-8")


def _packages_of(files: set[Path]) -> Iterator[str]:
    names = {file.name for file in files}
    for package in _output("dpkg-query", "--show", "--showformat=${binary:Package}\n").split():
        listed = map(Path, _output("dpkg-query", "--listfiles", package).splitlines())
        # dpkg may know a file by a path through a link, such as /lib.
        if any(path.name in names and path.parent.resolve() / path.name in files for path in listed):
            yield package


def _output(*command: str) -> str:
    return subprocess.check_output(command, encoding="utf-8")


def _words(lines: Iterable[str]) -> list[str]:
    return " ".join(lines).split()


def fill(folder: Path) -> None:
    folder.mkdir()
    root = Root(folder)
    for name in _EMPTY_FOLDERS:
        root.add(Path(name))
    for name in _words(_DATA):
        root.add_tree(Path(name))
    _add_python(root)
    _add_shell(root)
    extensions = [path for path in root.originals if path.suffix == ".so"]
    for library in libraries([Path(sys.executable).resolve(), *map(Path, _PROGRAMS), *extensions]):
        root.add(library)
    _add_package_records(root)


if __name__ == "__main__":
    fill(Path(sys.argv[1]))
