"""A queue of keys to look at again. A key that is added many times is handled once."""

import heapq
import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from math import inf

from prometheus_client import Counter, Histogram

from core.kube.backoff import Backoff
from core.kube.errors import ApiError

log = logging.getLogger(__name__)

Reconcile = Callable[[str], float | None]
"""Makes one key right from present state. Returns the seconds after which to look again, if any."""

_FIRST_RETRY_SECONDS = 0.1
_LAST_RETRY_SECONDS = 10.0
_ALONE = nullcontext()

_DURATION = Histogram("devwarden_reconcile_seconds", "Time to reconcile one key.", ["reconciler"])
_ERRORS = Counter("devwarden_reconcile_errors", "Reconciles that failed and are retried.", ["reconciler"])


class Queue:
    def __init__(self, name: str, reconcile: Reconcile) -> None:
        self.name = name
        self._reconcile = reconcile
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []
        self._backoffs: dict[str, Backoff] = {}
        self._changed = threading.Condition()

    def add(self, key: str = "", after: float = 0) -> None:
        """Of two times for one key, the earlier holds."""
        due = time.monotonic() + after
        # Most calls end here. That needs no lock, because a key that is still listed has yet to be handled.
        if due >= self._due.get(key, inf):
            return
        with self._changed:
            if due < self._due.get(key, inf):
                self._due[key] = due
                heapq.heappush(self._heap, (due, key))
                self._changed.notify()

    def start(self, may_act: Callable[[], bool], turn: AbstractContextManager[object] = _ALONE) -> None:
        """Works on a thread of its own. Keys wait while `may_act` is false.

        Queues that wait for the same thing share a lock as `turn`, and then only one of them keeps asking.
        """
        threading.Thread(target=self._work, args=(may_act, turn), name=self.name, daemon=True).start()

    def _work(self, may_act: Callable[[], bool], turn: AbstractContextManager[object]) -> None:
        while True:
            key = self._next()
            if not may_act():
                with turn:
                    while not may_act():
                        time.sleep(0.1)
            if (again := self._attempt(key)) is not None:
                self.add(key, again)

    def _next(self) -> str:
        with self._changed:
            while True:
                wait = self._heap[0][0] - time.monotonic() if self._heap else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, key = heapq.heappop(self._heap)
                if self._due.get(key) == due:
                    del self._due[key]
                    return key

    def _attempt(self, key: str) -> float | None:
        try:
            with _DURATION.labels(self.name).time():
                again = self._reconcile(key)
        except Exception as error:
            return self._failed(key, error)
        self._backoffs.pop(key, None)
        return again

    def _failed(self, key: str, error: Exception) -> float:
        _ERRORS.labels(self.name).inc()
        wait = self._backoffs.setdefault(key, Backoff(_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)).after(error)
        where = {"reconciler": self.name, "key": key}
        if not isinstance(error, ApiError):
            log.error("will retry", exc_info=error, extra=where)
            return wait
        # 404 and 409 only say that the cache was a moment behind.
        log.log(logging.DEBUG if error.code in (404, 409) else logging.WARNING, "will retry: %s", error, extra=where)
        # The server means the other keys too, and this one if it is added again meanwhile.
        pause = min(wait, error.retry_after)
        time.sleep(pause)
        return wait - pause
