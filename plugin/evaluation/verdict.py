"""What an evaluation comes to."""

from dataclasses import dataclass, field

from core.apis.nodedevices import ResourceReport
from plugin.evaluation.memory import Memory
from plugin.model.devices import Device
from plugin.model.offers import Offer

ShareKey = tuple[str, str]
"""A resource, and the id of one of its shares."""


@dataclass(frozen=True)
class Stop:
    """A container that hangs on the old files of a device that is back."""

    container_id: str
    name: str
    grace_seconds: int


@dataclass(frozen=True)
class Verdict:
    memory: Memory
    offers: dict[str, dict[str, Offer]] = field(default_factory=dict)
    """By resource and share id."""
    reports: dict[str, ResourceReport] = field(default_factory=dict)
    """By resource. Whether the kubelet is being served is not known here."""
    deadline: float | None = None
    """The uptime at which the same snapshot will give another verdict."""
    handouts: dict[ShareKey, Device | None] = field(default_factory=dict)
    """What a container that is created now is to get; None while the device is away. Other grants stay as they are."""
    stops: dict[Stop, str] = field(default_factory=dict)
    """Each with its resource."""

    @property
    def follows_pods(self) -> bool:
        """Whether a change in a pod's status may give another verdict, or end a container's wait for its device."""
        grants = self.memory.grants
        return any(
            device != grants[resource][share].device for (resource, share), device in self.handouts.items()
        ) or any(grants[resource][share].renewal for resource, share in self.handouts)
