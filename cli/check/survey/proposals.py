"""What each part of the survey yields from its `propose(host, names)`."""

import re
from dataclasses import dataclass, field

from core.apis.devicepool import Group, PathSelector
from core.names import MANAGED_RESOURCE
from plugin.config.generic import pool_name


@dataclass(frozen=True)
class Proposal:
    name: str
    descriptions: list[str]
    groups: list[Group]
    notes: list[str] = field(default_factory=list)
    local: bool = False
    external: str = ""
    """The resource of another plugin, for a pool that has no groups."""


@dataclass(frozen=True)
class Skipped:
    what: str
    why: str


class Names:
    """Hands out each pool's name once."""

    def __init__(self) -> None:
        self._taken = dict.fromkeys([MANAGED_RESOURCE.partition("/")[2]])

    def like(self, text: str) -> str:
        name = pool_name(text, self._taken)
        self._taken[name] = None
        return name


def exactly(*paths: str) -> Group:
    """One device with these files, whatever characters their names have."""
    return Group(paths=tuple(PathSelector(re.sub(r"[*?[\\]", r"\\\g<0>", path)) for path in paths))
