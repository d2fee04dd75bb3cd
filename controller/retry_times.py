"""A few tries for each time that something comes to wait, so that one that waits for good causes no more writes."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key")


class RetryTimes(Generic[Key]):
    def __init__(self) -> None:
        self._times: dict[Key, list[float]] = {}
        """When each one's remaining tries are due."""

    def follow(self, waiting: Mapping[Key, Sequence[float]], now: float) -> None:
        """Takes all that wait, each with its delays. One that is left out starts over when it waits again."""
        self._times = {key: self._times.get(key, [now + delay for delay in delays]) for key, delays in waiting.items()}

    def due(self, now: float) -> list[Key]:
        return [key for key, moments in self._times.items() if moments and moments[0] <= now]

    def tried(self, key: Key, now: float) -> None:
        self._times[key] = [moment for moment in self._times[key] if moment > now]

    def seconds_left(self, now: float) -> float | None:
        """Until the next try; None if all are spent."""
        return min((moments[0] - now for moments in self._times.values() if moments), default=None)
