"""Mistakes in an `mdev` group."""

from collections.abc import Iterator

from core.apis.devicepool import Group
from core.apis.selectors.pci import check_address
from core.apis.validation import Problem


def check(group: Group) -> Iterator[Problem]:
    if group.shares > 1:
        yield Problem(("count",), "a vGPU can have only one holder: remove this, and create more instances")
    for index, entry in enumerate(group.mdev):
        if not entry.type.strip():
            yield Problem(("mdev", index, "type"), "write the type's name, like NVIDIA A2-4Q, or its id")
        yield from check_address(entry.parent, "mdev", index, "parent", other_buses=True)
