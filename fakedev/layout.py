"""What a kind of fake device has to say: which files it consists of, whole and broken.

A kind is a module of this package that names its subclass of `Spec` as `SPEC`. The module's name is its key in YAML.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from msgspec.structs import force_setattr

from core.apis.validation import hex_id
from core.errors import UserError
from core.kube.meta import Struct

ZERO = (1, 5)
"""The major and minor of /dev/zero, which a container can read from and write to."""


@dataclass(frozen=True)
class Text:
    path: str
    content: str
    """A newline is added, as sysfs adds one."""


@dataclass(frozen=True)
class Link:
    path: str
    target: str
    """A host path. It is written as a relative link, so that it holds wherever the tree is mounted."""


@dataclass(frozen=True)
class Folder:
    """Needed only for one that may be empty."""

    path: str


@dataclass(frozen=True)
class Node:
    """A device file. Only `common` may give one that several devices have."""

    path: str
    mode: int = 0o666
    number: tuple[int, int] = ZERO


Entry = Text | Link | Folder | Node


class Spec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    """What `unplug`, `break` and `mend` call it, if not its default name."""

    @property
    def default_name(self) -> str:
        raise NotImplementedError

    @property
    def place(self) -> str:
        """Where it is attached. No two devices of one kind can have the same."""
        return self.default_name

    def layout(self, broken: bool) -> Iterator[Entry]:
        """In the order of writing; removal runs backwards. So put last what makes the device visible to a scan."""
        raise NotImplementedError

    @classmethod
    def common(cls, plugged: Mapping[Self, bool]) -> Iterator[Entry]:
        """Files that sum up all the plugged devices of this kind, each given with whether it is broken."""
        return iter(())


def attributes(folder: str, **values: object) -> Iterator[Text]:
    """A file for each value that is not None."""
    return (Text(f"{folder}/{name}", str(value)) for name, value in values.items() if value is not None)


def uevent(folder: str, **values: object) -> Text:
    return Text(f"{folder}/uevent", "\n".join(f"{name}={value}" for name, value in values.items() if value != ""))


def class_device(folder: str, sysfs_class: str, parent: str, devname: str, number: str) -> Iterator[Entry]:
    """The sysfs side of the device file /dev/<devname>."""
    major, minor = number.split(":")
    yield Text(f"{folder}/dev", number)
    yield uevent(folder, MAJOR=major, MINOR=minor, DEVNAME=devname)
    yield Link(f"{folder}/device", parent)
    yield Link(f"{folder}/subsystem", f"/sys/class/{sysfs_class}")
    yield Link(f"/sys/class/{sysfs_class}/{posixpath.basename(folder)}", folder)


def normalise_ids(spec: Spec, *fields: str) -> None:
    """For `__post_init__`: makes each field four lower-case hex digits, however it was typed."""
    for field in fields:
        require(field, getattr(spec, field), "(?i)(0x)?[0-9a-f]{1,4}", "10c4")
        force_setattr(spec, field, hex_id(getattr(spec, field)))


def require(field: str, value: object, pattern: str, example: str) -> None:
    if not re.fullmatch(pattern, str(value), re.ASCII):
        raise UserError(f"{field}: {value!r} is not valid: write it like {example}")
