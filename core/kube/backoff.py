"""How long to wait after a failure, so that thousands of agents neither hammer the API server nor return at once."""

import random

from core.kube.errors import ApiError

_LONGEST_OVERLOADED_SECONDS = 30.0
# A proxy may send any number, and nothing is followed or written meanwhile.
_LONGEST_RETRY_AFTER_SECONDS = 60.0


def delay(failures: int, first: float, longest: float, retry_after: float, chance: float) -> float:
    """Doubles with each failure. `chance`, from 0 to 1, spreads the waits, and none is below the server's wish."""
    ceiling = min(longest, first * 2.0 ** min(failures - 1, 30))
    return max(ceiling / 2, min(retry_after, _LONGEST_RETRY_AFTER_SECONDS)) * (1 + chance)


class Backoff:
    """One run of failures.

    Those of an overloaded server are counted apart, and only they lead to waits beyond `longest`. A server that returns
    from a long outage answers 429 for a moment, and that must not cost the longest wait.
    """

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self.reset()

    def reset(self) -> None:
        self._failures = self._overloads = 0

    def after(self, error: Exception) -> float:
        """Counts a failure, and returns the seconds to wait."""
        if isinstance(error, ApiError) and (error.code == 429 or error.code >= 500):
            self._overloads += 1
            return delay(self._overloads, self._first, _LONGEST_OVERLOADED_SECONDS, error.retry_after, random.random())
        self._failures += 1
        return delay(self._failures, self._first, self._longest, 0, random.random())
