"""Gives each node cgroups of its own, and removes them again.

Each is written to a journal before it is made, so that any later process can remove it after a crash. A controller that
had to be enabled under v2 stays so, since another cgroup may have set limits with it meanwhile.
"""

import errno
import os
from pathlib import Path

from lab.paths import CGROUP_JOURNAL
from lab.waiting import wait_for

ROOT = Path("/sys/fs/cgroup")
_PREFIX = "devwarden-lab-"
_NEEDED = {"cpu", "cpuset", "memory", "pids"}


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def obstacle() -> str | None:
    if not all(os.access(parent, os.W_OK) for parent in _parents()):
        return "the lab's nodes need cgroups, which are read-only here"
    if not is_v2():
        return None
    if missing := _NEEDED - _words(ROOT / "cgroup.controllers"):
        return f"the lab's nodes need the cgroup controllers {', '.join(sorted(missing))}"
    # Only the machine's true root, which has no cgroup.type, may both hold processes and hand out controllers.
    if (ROOT / "cgroup.type").exists() and _words(ROOT / "cgroup.procs"):
        return "the lab's nodes need cgroups, and this container's root cgroup cannot be divided"
    return None


def create(node: str) -> list[Path]:
    """Makes the node's cgroup in every hierarchy."""
    if is_v2():
        for controller in _NEEDED - _words(ROOT / "cgroup.subtree_control"):
            (ROOT / "cgroup.subtree_control").write_text(f"+{controller}")
    groups = [parent / f"{_PREFIX}{node}" for parent in _parents()]
    for group in groups:
        _record(str(group))
        group.mkdir(exist_ok=True)
        if not is_v2() and (group / "cpuset.mems").exists():
            for name in ("cpuset.cpus", "cpuset.mems"):
                (group / name).write_text((group.parent / name).read_text())
    return groups


def delegate(node: str) -> None:
    """Under v2, moves the node's first processes to a leaf, so that its kubelet can be given the controllers."""
    if not is_v2():
        return
    (group,) = _of(node)
    (group / "init").mkdir()
    for pid in _words(group / "cgroup.procs"):
        (group / "init/cgroup.procs").write_text(pid)
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in _NEEDED))


def for_daemons(node: str) -> list[Path]:
    """The cgroups that a process on the node joins. Under v2, only a leaf may hold processes."""
    return [group / "init" if is_v2() else group for group in _of(node)]


def mount_commands() -> list[str]:
    """Shell commands that show a node, inside its namespaces, its own cgroups as the whole tree."""
    if is_v2():
        return [f"mount -t cgroup2 cgroup2 {ROOT}"]
    commands = [f"mount -t tmpfs tmpfs {ROOT}"]
    for controllers in filter(None, _memberships()):
        folder = _hierarchy(controllers)
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        commands.append(f"mkdir {folder}; mount -t cgroup -o {options} cgroup {folder}")
        if "," in controllers:
            commands += [f"ln -s {folder} {ROOT / name}" for name in controllers.split(",")]
    return commands


def remove(node: str = "") -> None:
    """Removes the cgroups of one node, or of all, whose processes must already have been killed."""
    groups = _of(node)
    wait_for("the lab's cgroups to empty", lambda: all([_try_remove(group) for group in groups]), 30, 0.05)  # noqa: C419


def sweep() -> None:
    """Removes every cgroup in the journal, and the journal."""
    remove()
    CGROUP_JOURNAL.unlink(missing_ok=True)


def _try_remove(group: Path) -> bool:
    emptied = True
    for folder, _, files in os.walk(group, topdown=False):
        try:
            if "freezer.state" in files:  # runc freezes containers briefly, and under v1 the frozen cannot die.
                Path(folder, "freezer.state").write_text("THAWED")
            os.rmdir(folder)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOENT):
                raise
            emptied = False
    return emptied


def _parents() -> list[Path]:
    if is_v2():  # The caller's cgroup holds processes, so it cannot hand controllers down.
        return [ROOT]
    # Nesting below the caller keeps the cluster within the caller's limits.
    own = [_hierarchy(controllers) / path.lstrip("/") for controllers, path in _memberships().items()]
    return [folder for folder in own if folder.is_dir()]


def _memberships() -> dict[str, str]:
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {controllers: path for _, controllers, path in lines}


def _hierarchy(controllers: str) -> Path:
    return ROOT / (controllers.removeprefix("name=") or "unified")


def _of(node: str) -> list[Path]:
    return [Path(entry) for entry in _journal() if Path(entry).name.startswith(_PREFIX + node)]


def _journal() -> list[str]:
    return sorted(set(CGROUP_JOURNAL.read_text().splitlines())) if CGROUP_JOURNAL.exists() else []


def _record(entry: str) -> None:
    with CGROUP_JOURNAL.open("a") as journal:
        journal.write(entry + "\n")


def _words(file: Path) -> set[str]:
    return set(file.read_text().split())
