"""All that a run did and saw, in Unix time.

Only `Glance.reports`, `Glance.sums`, `Replay.free` and `History.acknowledged` are devwarden's own words.
"""

from math import inf
from typing import Literal

import msgspec

from core.apis.devicepool import KubeletApi
from core.kube.meta import Struct

NO_LEADER = "a controller is Ready, and none leads"

TroubleKind = Literal["failing probe", "quarantine", "drain", "pause", "switch"]


class Place(Struct, frozen=True):
    node: str
    tty: str
    """Empty for a CPU, and for a claim that no container has been started with."""

    def leads_to(self, stick: "Place") -> bool:
        return self.node == stick.node and self.tty in ("", stick.tty)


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


class Trouble(msgspec.Struct):
    """A fault that lasts through the next lull: from just before it was made, until just before it was undone."""

    kind: TroubleKind
    subject: str
    """A serial, the name of a controller's pod, or that of a pool which is on DRA meanwhile."""
    start: float
    end: float | None = None

    @property
    def label(self) -> str:
        """Unique, and given as a quarantine's reason."""
        return f"{self.kind} of {self.subject} at {self.start:.3f}"


class Write(Struct, frozen=True):
    """A controller's request, from the API server's audit log."""

    at: float
    pod: str
    verb: str
    resource: str
    """With its subresource: `pods/eviction`."""
    name: str
    code: int

    @property
    def takes_lease(self) -> bool:
        return self.resource == "leases" and self.code == 200


class Replay(Struct, frozen=True):
    """A node's report was given the boot id from before its reboot, while its agent was paused and still Ready."""

    at: float
    node: str
    free: tuple[int, int]
    """The shares that the controller counted as free there, before and after."""


class Grant(Struct, frozen=True):
    """What a kubelet's checkpoint, or a ResourceClaim, says that a pod was given."""

    serial: str
    place: Place
    """A claim names no tty."""
    after: float
    """When it was last known not to have it."""
    by: float
    """When it was known to have it."""


class Start(Struct, frozen=True):
    """A container that was seen running. Each after a pod's first is a repair, or follows a reboot."""

    at: float
    """When the runtime wrote its spec, a moment after it had resolved the device file."""
    place: Place
    """Its tty is the one whose device number is in that spec."""


class Binding(Struct, frozen=True):
    at: float
    """The start of that second."""
    resource: str
    api: KubeletApi
    checked: bool = True
    """False for a pod that was left with the default scheduler, which does not ask the extender."""


class Rejection(Struct, frozen=True):
    """From a kubelet's log, which also has the pods that were gone before a watch could show them."""

    at: float
    node: str
    pod: str
    message: str


class Users(Struct, frozen=True):
    """The running containers of a node, when they had changed."""

    at: float
    node: str
    ttys: dict[str, str]
    """By pod UID: the tty whose device number is in its container's runtime spec."""


class Eviction(Struct, frozen=True):
    uid: str
    by: float
    """The end of the second that its DisruptionTarget condition names, or else when it was asked for."""
    running: bool = True
    """No disruption budget covers a pod that is still Pending."""


class Failure(Struct, frozen=True):
    """A request or a step of the run's own."""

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
    """By node and pod name, from the kubelet's pod-resources socket and the claims: the serial that it holds."""
    allocatable: dict[str, dict[str, int]] = {}
    """By node and resource, from the Node."""
    reports: dict[str, dict[str, DeviceState]] = {}
    """By node and serial."""
    sums: dict[str, dict[str, int]] = {}
    """By pool."""
    unrouted: bool = False
    """The webhook is Ready, and Kubernetes has yet to say so in its Service's endpoints."""


class History(msgspec.Struct):
    """Threads only ever add to it, or end a stay or a trouble."""

    seed: int
    dra: bool = True
    """False if every pool was served through the device plugin API."""
    storms: int = 0
    injections: list[Injection] = []
    stays: list[Stay] = []
    troubles: list[Trouble] = []
    acknowledged: dict[str, float] = {}
    """By its reason: when a quarantine first showed in a report. Until then, the agent may not have heard of it."""
    writes: list[Write] = []
    replays: list[Replay] = []
    names: dict[str, str] = {}
    """Of every pod, by UID."""
    grants: dict[str, Grant] = {}
    """By pod UID: the first."""
    regrants: dict[str, list[Grant]] = {}
    """By pod UID. A kubelet that restarts before it has reported a rejection admits the pod anew, with any stick."""
    bindings: dict[str, Binding] = {}
    """By pod UID."""
    starts: dict[str, list[Start]] = {}
    """By pod UID, in their order."""
    users: list[Users] = []
    evictions: list[Eviction] = []
    rejections: dict[str, Rejection] = {}
    """By pod UID."""
    ordinary_pods: int = 0
    failures: list[Failure] = []
    """Of the creation of a pod without devices."""
    errors: list[Failure] = []
    """Of the run itself: a fault that could not be made, or evidence that could not be read."""
    lulls: list[list[Glance]] = []
    """One before the first storm, one after each, and one more when a storm's troubles have ended."""

    def grants_of(self, uid: str) -> list[Grant]:
        return [self.grants[uid], *self.regrants.get(uid, ())] if uid in self.grants else []

    def all_grants(self) -> list[tuple[str, Grant]]:
        return [(uid, grant) for uid in list(self.grants) for grant in self.grants_of(uid)]

    def grant_at(self, uid: str, at: float) -> Grant:
        """Of a pod with a grant."""
        return next((each for each in reversed(self.regrants.get(uid, [])) if each.after <= at), self.grants[uid])

    def place_of(self, uid: str, at: float) -> Place:
        """Where the device file of a pod with a grant led at this time."""
        grant = self.grant_at(uid, at)
        since = -inf if grant is self.grants[uid] else grant.after
        started = [start.place for start in self.starts.get(uid, ()) if since <= start.at <= at]
        return started[-1] if started else grant.place
