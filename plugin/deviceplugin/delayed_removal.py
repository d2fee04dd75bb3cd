"""Lists an id as unhealthy for a moment before it leaves the list.

The kubelet looks the ids that it has chosen up again when Allocate returns, and 1.34 crashes if a newer list has
dropped one. It never chooses an unhealthy id, so it is enough to outlast an answer that is on its way.
"""

from collections.abc import Container, Mapping

from plugin.model.offers import Offer

SECONDS = 1.0


class DelayedRemoval:
    """Follows one stream of lists."""

    def __init__(self) -> None:
        self._listed: dict[str, Offer] = {}
        self._until: dict[str, float] = {}

    def pad(self, offers: Mapping[str, Offer], now: float, asked: Container[str] = ()) -> dict[str, Offer]:
        """The next list: these offers, those that have only just gone, and those that Allocate is `asked` for."""
        self._until = {share: until for share, until in self._until.items() if share not in asked}
        gone = {share: self._until.get(share, now + SECONDS) for share in self._listed.keys() - offers.keys()}
        self._until = {share: until for share, until in gone.items() if until > now}
        self._listed = {share: Offer(self._listed[share].device, False) for share in self._until} | dict(offers)
        return self._listed

    def seconds_left(self, now: float) -> float | None:
        """Until the next id may leave; None if none is waiting to."""
        return min((until - now for until in self._until.values()), default=None)
