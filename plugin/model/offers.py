"""What the agent offers to the kubelet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from plugin.model.devices import Device

Shortlist = Callable[[Mapping[str, Device], int], Mapping[str, Device]]
"""From the free shares and the number wanted, those among which to choose."""


@dataclass(frozen=True, slots=True)
class Offer:
    """One share in the kubelet's list."""

    device: Device
    healthy: bool


@dataclass(frozen=True)
class Listing:
    """One pool's offers, by share id."""

    offers: Mapping[str, Offer]
    placement: str = "Spread"
    shortlist: Shortlist = field(default=lambda free, _: free, compare=False)
    awaited: bool = False
    """The kubelet is probably about to admit a pod that asks for these."""
