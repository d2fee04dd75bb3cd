"""Whether a user other than root could open a device's files."""

import stat
from collections.abc import Iterable

from cli.inventory.devices import PathRow
from core.apis.devicepool import PoolSpec

_RUNTIME = "set the runtime's device_ownership_from_security_context"


def permission_problem(
    path: PathRow, groups: Iterable[int], user: int | None = None, permissions: str = "rw"
) -> tuple[str, str] | None:
    """What keeps such a user from the file, and what to do. Write access counts only if the owner has it."""
    if not (path.mode and path.owner):
        return None
    mode, (owner, group) = int(path.mode, 8), map(int, path.owner.split(":"))
    if mode & stat.S_IXUSR:  # A directory, whose mode says nothing of the files in it.
        return None
    needed = (mode >> 6) & (stat.S_IROTH * ("r" in permissions) | stat.S_IWOTH * ("w" in permissions))
    by_group = (mode >> 3) & needed == needed
    if user == owner or mode & needed == needed or (by_group and group in groups):
        return None
    fix = f"add {group} to the pool's inject.supplementalGroups, or " if by_group and group else "run as root, or "
    return f"{path.host} has mode {path.mode} and owner {path.owner}", fix + _RUNTIME


def widest_permissions(spec: PoolSpec) -> str:
    """A report does not say which of its pool's entries found a file."""
    entries = [entry for group in spec.groups for entry in group.paths]
    if not (entries and all(group.paths for group in spec.groups)):
        return "rw"
    return "".join(entry.permissions or "rw" for entry in entries)
