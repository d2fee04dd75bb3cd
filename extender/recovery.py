"""Tells for how long after an outage of the API server the agents may not have reported what happened meanwhile.

Each backs off for about as long as the outage has lasted. The extender may be back first, with reports that look
current, just when the pods that have piled up are scheduled.
"""

import threading
import time

from core.kube.cache import Caches

# The longest that an agent waits before it tries to write again, unless the server has said that it is overloaded.
_MAX_SECONDS = 10


class Recovery:
    """Make it after the caches have been declared."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._unanswered = 0
        self._stale_since: float | None = time.monotonic()
        self._until = 0.0
        self._lock = threading.Lock()
        caches.subscribe_freshness(self._freshness_changed)

    @property
    def under_way(self) -> bool:
        return time.monotonic() < self._until

    def _freshness_changed(self) -> None:
        with self._lock:
            now = time.monotonic()
            if self._caches.fresh:
                # A long list, or a wait for the server's cache of one kind, has kept no agent from reporting.
                if self._stale_since is not None and self._caches.unanswered > self._unanswered:
                    self._until = max(self._until, now + min(now - self._stale_since, _MAX_SECONDS))
                self._unanswered, self._stale_since = self._caches.unanswered, None
            elif self._stale_since is None:
                self._stale_since = now
