"""Keeps the agent's copy of the kubelet's records current. The kubelet offers no watch."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from core.catalog.pools import Pool
from core.kube.pods import Pod
from core.kube.workqueue import Queue
from plugin.kubelet.pod_resources import PodResourcesClient, PodResourcesError
from plugin.model.holdings import AllocationState, Holding, join

log = logging.getLogger(__name__)

_QUICK_SECONDS = 0.25
# For the health of another plugin's devices, which nothing else tells of.
_EAGER_SECONDS = 1.0
# Without the API, nothing tells that a holder has gone either, but that is less pressing.
_STANDALONE_SECONDS = 3.0
_IDLE_SECONDS = 10.0
# The kubelet may learn of a change a moment after the agent does.
_SETTLING_SECONDS = 1.0


class PodResourcesAllocations:
    def __init__(
        self,
        kubelet: PodResourcesClient,
        known: tuple[Holding, ...],
        pods: Callable[[], Mapping[str, Pod] | None] | None,
        on_change: Callable[[], None],
    ) -> None:
        """`pods` gives this node's pods, or None until the API server has answered. It is None without the API."""
        self.current = AllocationState(known)
        self._kubelet, self._pods, self._on_change = kubelet, pods, on_change
        self._period = _IDLE_SECONDS
        self._settled_at = 0.0
        self._listed: set[str] = set()
        self._queue = Queue("holders", self.poll)

    def follow(self, pools: Sequence[Pool]) -> None:
        external = any(pool.spec.external for pool in pools)
        self._period = _EAGER_SECONDS if external else _IDLE_SECONDS if self._pods else _STANDALONE_SECONDS

    def start(self) -> None:
        self._queue.add()
        self._queue.start(lambda: True)

    def expect_change(self) -> None:
        self._settled_at = time.monotonic() + _SETTLING_SECONDS
        self._queue.add(after=0.05)

    def poll(self, _: str = "") -> float:
        previous, pods = self.current, self._pods() if self._pods else {}
        holdings, initialized = previous.holdings, previous.initialized
        try:
            holdings, initialized = join(self._list(pods), pods or {}, previous.holdings), True
            unlisted = tuple(holding for holding in holdings if holding.pod_key not in self._listed)
            self.current = AllocationState(holdings, self._kubelet.allocatable(), True, "", unlisted)
        except PodResourcesError as error:
            # generic-device-plugin's manifest, which the agent can run under, does not mount the socket.
            initialized = initialized or (not self._pods and self._kubelet.absent)
            living = {key for key, pod in (pods or {}).items() if not pod.finished}
            unlisted = tuple(holding for holding in holdings if holding.pod_key in living)
            self.current = AllocationState(holdings, {}, initialized, str(error), unlisted)
            if previous.error != self.current.error:
                log.warning("holders are unknown: %s", error)
        if self.current != previous:
            self._on_change()
        if time.monotonic() < self._settled_at:
            return _QUICK_SECONDS
        # With no API there are no pods, and no holder will ever get a UID.
        nameless = pods != {} and any(not holding.uid for holding in self.current.holdings)
        return _EAGER_SECONDS if self.current.error or self.current.unlisted or nameless else self._period

    def _list(self, pods: Mapping[str, Pod] | None) -> Iterator[Holding]:
        """A kubelet that has restarted lists no pod until the API server has told it of them.

        It admits that first batch while it still counts its checkpoint's holders, even those that have gone.
        So no pod should be sent to it yet.
        """
        by_pod = self._kubelet.holdings()
        living = self._listed if pods is None else self._listed & {key for key in pods if not pods[key].finished}
        if living and not by_pod:
            raise PodResourcesError("the kubelet has not yet loaded its pods")
        self._listed = set(by_pod)
        return chain.from_iterable(by_pod.values())
