"""All that a run did and saw, in Unix time. Only `Glance.reports` and `Glance.sums` are devwarden's own words."""

import msgspec

from core.meta import Struct


class Place(Struct, frozen=True):
    node: str
    tty: str


class Stay(Struct, frozen=True):
    """A stick in one place: from when plugging it in had ended, until pulling it out began."""

    serial: str
    place: Place
    start: float
    end: float | None = None


class Injection(Struct, frozen=True):
    fault: str
    node: str
    start: float
    end: float


class Grant(Struct, frozen=True):
    """What a kubelet's checkpoint says that a pod was given."""

    serial: str
    place: Place
    after: float
    """When the checkpoint was last read without it."""


class Users(Struct, frozen=True):
    """The running containers of a node, when they had changed."""

    at: float
    node: str
    ttys: dict[str, str]
    """By pod UID: the device file in its container's runtime spec."""


class Eviction(Struct, frozen=True):
    uid: str
    by: float
    """The end of the second that its DisruptionTarget condition names."""


class Failure(Struct, frozen=True):
    """A pod without devices could not be created."""

    at: float
    message: str


class PodState(Struct, frozen=True):
    uid: str
    node: str = ""
    resource: str = ""
    phase: str = "Running"
    leaving: bool = False


class DeviceState(Struct, frozen=True):
    health: str
    holders: tuple[str, ...] = ()


class Glance(Struct, frozen=True):
    """The cluster at one moment after a storm."""

    at: float
    unrest: str = ""
    """What has yet to come back. While this is set, the rest is empty."""
    pods: dict[str, PodState] = {}
    """By name, from the API server."""
    holdings: dict[str, dict[str, str]] = {}
    """By node and pod name, from the kubelet's pod-resources socket: the serial that it holds."""
    allocatable: dict[str, dict[str, int]] = {}
    """By node and resource, from the Node."""
    reports: dict[str, dict[str, DeviceState]] = {}
    """By node and serial."""
    sums: dict[str, dict[str, int]] = {}
    """By pool."""
    unrouted: bool = False
    """The webhook is Ready, and Kubernetes has yet to say so in its Service's endpoints."""


class History(msgspec.Struct):
    """Threads only ever add to it, or end a stay."""

    seed: int
    injections: list[Injection] = []
    stays: list[Stay] = []
    names: dict[str, str] = {}
    """Of every pod, by UID."""
    grants: dict[str, Grant] = {}
    """By pod UID."""
    users: list[Users] = []
    evictions: list[Eviction] = []
    rejections: dict[str, str] = {}
    """By pod UID: why a kubelet failed it."""
    ordinary_pods: int = 0
    failures: list[Failure] = []
    lulls: list[list[Glance]] = []
    """One before the first storm, and one after each."""
