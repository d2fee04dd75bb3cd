"""The pods that the scheduler may have placed, and has not bound yet.

It filters the next pod before it has bound the last, and never says which node it chose. Its own count covers those
pods unless it counts against the wrong number: an allocatable that has since fallen, or that of a pool whose devices
another pool can take. On such a node, and only there, each pod that was passed counts until it is bound.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# After an outage of the API server, the scheduler can take a minute to watch Nodes again.
_OUTDATED_SECONDS = 120
# A binding that takes longer has most likely failed, or waits for a volume.
_BINDING_SECONDS = 5
# More than a scheduler binds at once. It bounds what callers can make the extender keep.
_MAX_PODS = 64


@dataclass(frozen=True)
class AssumedPod:
    nodes: frozenset[str]
    """Those that it may be bound to."""
    demand: Counter[str]


@dataclass(frozen=True)
class _Passed:
    nodes: frozenset[str]
    until: float


class AssumedPods:
    def __init__(self, waiting: Callable[[str], Counter[str] | None]) -> None:
        """`waiting` gives the demand of the unbound pod with a UID. So a call about a made-up pod holds up no other."""
        self._waiting = waiting
        self._miscounted: dict[str, float] = {}
        """By node: until when the scheduler's count may be wrong."""
        self._passed: dict[str, _Passed] = {}
        self._lock = threading.Lock()

    def allocatable_fell(self, node: str) -> None:
        with self._lock:
            self._miscounted[node] = max(self._miscounted.get(node, 0), time.monotonic() + _OUTDATED_SECONDS)

    def set_overlapping(self, node: str, overlapping: bool) -> None:
        """Call it when pools on this node begin or cease to offer the same device."""
        with self._lock:
            self._miscounted[node] = float("inf") if overlapping else time.monotonic() + _OUTDATED_SECONDS

    def others(self, uid: str) -> list[AssumedPod]:
        """Each but the pod with this UID, whose last attempt has failed if it is filtered again."""
        now = time.monotonic()
        with self._lock:
            self._passed.pop(uid, None)
            self._passed = {key: passed for key, passed in self._passed.items() if passed.until > now}
            demands = ((passed.nodes, self._waiting(key)) for key, passed in self._passed.items())
            return [AssumedPod(nodes, demand) for nodes, demand in demands if demand]

    def passed(self, uid: str, names: Iterable[str]) -> None:
        now = time.monotonic()
        with self._lock:
            if not self._miscounted:
                return
            nodes = self._miscounted.keys() & names
            for name in (expired := [name for name in nodes if self._miscounted[name] < now]):
                del self._miscounted[name]
            if nodes := nodes.difference(expired):
                self._passed[uid] = _Passed(frozenset(nodes), now + _BINDING_SECONDS)
            if len(self._passed) > _MAX_PODS:
                del self._passed[next(iter(self._passed))]
