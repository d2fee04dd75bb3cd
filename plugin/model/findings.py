"""What a search finds, and why it may not find a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from plugin.model.devices import Device
from plugin.model.errors import UnreadableError

DeviceKey = tuple[str, str]
"""A resource, and the id of one of its devices."""


@dataclass(frozen=True)
class Gone:
    """There is evidence that a device has left or is broken. Nothing else can cost its holder the pod."""

    reason: str


@dataclass(frozen=True)
class NotSelected:
    """A device is in order, and its pool does not list it."""

    reason: str


@dataclass(frozen=True)
class Unknown:
    """Whatever would tell of a device could not be read, or did not answer."""

    reason: str


Absence = Gone | NotSelected | Unknown
"""Why a search did not find a device that an earlier one did."""


@dataclass
class Findings:
    """What one group, or one whole pool, finds on a host."""

    devices: list[Device] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """For each selector that matched nothing: where it was looked for, and what was there."""
    warnings: list[str] = field(default_factory=list)
    shared_serials: set[str] = field(default_factory=set)
    """Fingerprints that two devices have at once."""
    creatable: int = 0
    """How many more vGPUs or virtual functions could be created."""
    groups: dict[str, int] = field(default_factory=dict)
    """For a pool: by device id, the index of the group that found it."""
    failed: set[int] = field(default_factory=set)
    """The groups that could not be searched in full, by index (0 from a single group). They may have more devices."""
    rivals: dict[str, set[DeviceKey]] = field(default_factory=dict)
    """For a pool: by device id, the devices of other pools that cannot be held at the same time."""
    units: dict[str, str] = field(default_factory=dict)
    """For a pool: by device id, a name that it shares with its entries in other pools, if it has any."""

    def skip(self, error: UnreadableError) -> None:
        self.warnings.append(str(error))
        self.failed.add(0)

    @contextmanager
    def skipping_unreadable(self) -> Iterator[None]:
        """For the work on one device of a group, so that one that cannot be read costs no other."""
        try:
            yield
        except UnreadableError as error:
            self.skip(error)
