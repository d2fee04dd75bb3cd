"""Lists an id as healthy for a moment longer while a pod is on its way to the kubelet.

A kubelet that knows of no healthy device rejects the pod for good, though the device may only be resetting. One that
does not know calls Allocate, which waits for the device and never hands out one that is out of service.
"""

from plugin.model.offers import Listing, Offer

SECONDS = 1.5


class ResetGrace:
    """Follows one stream of lists."""

    def __init__(self) -> None:
        self._healthy: dict[str, Offer] = {}
        self._until: dict[str, float] = {}

    def pad(self, listing: Listing, now: float) -> dict[str, Offer]:
        """These offers, with those that have only just failed as they were before."""
        healthy = {share: offer for share, offer in listing.offers.items() if offer.healthy}
        end = now + SECONDS if listing.awaited else now
        failed = {share: self._until.get(share, end) for share in self._healthy.keys() - healthy.keys()}
        self._until = {share: until for share, until in failed.items() if until > now}
        spared = {share: self._healthy[share] for share in self._until}
        self._healthy = healthy | spared
        return {**listing.offers, **spared}

    def seconds_left(self, now: float) -> float | None:
        """Until the next id must be listed as it is; None if all are."""
        return min((until - now for until in self._until.values()), default=None)
