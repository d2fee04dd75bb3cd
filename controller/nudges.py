"""Has another component try a pod again now, and not at the end of its back-off. A changed annotation does that."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from controller.attempts import attempt_each
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind
from core.kube.pods import PODS, Pod
from core.names import RETRY_ANNOTATION
from core.text.timestamps import timestamp


class Nudges:
    """A pod gets a few for each time that it comes to wait, so one that waits for good causes no more writes."""

    def __init__(self, api: Api, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._clock = api, clock
        self._times: dict[str, dict[str, list[float]]] = {}
        """By the reconciler's key, then pod UID: when its remaining nudges are due."""

    def run(self, key: str, waiting: Iterable[tuple[Pod, Sequence[float]]]) -> float | None:
        """Takes all the pods that wait under this key, each with its delays. Returns the seconds until the next."""
        now, earlier = self._clock(), self._times.pop(key, {})
        pods = {pod.metadata.uid: (pod, delays) for pod, delays in waiting}
        times = {uid: earlier.get(uid, [now + delay for delay in delays]) for uid, (_, delays) in pods.items()}
        if times:
            self._times[key] = times
        due = [pods[uid][0] for uid, moments in times.items() if moments and moments[0] <= now]
        attempt_each(due, partial(self._nudge, times, now))
        return min((moments[0] - now for moments in times.values() if moments), default=None)

    def _nudge(self, times: dict[str, list[float]], now: float, pod: Pod) -> None:
        nudge(self._api, pod)
        times[pod.metadata.uid] = [moment for moment in times[pod.metadata.uid] if moment > now]


def nudge(api: Api, pod: Pod) -> None:
    annotate_for_retry(api, PODS, pod.metadata.key)


def annotate_for_retry(api: Api, kind: Kind[Any], key: str) -> None:
    annotations = {RETRY_ANNOTATION: timestamp(time.time(), "milliseconds")}
    try:
        api.patch(kind, key, {"metadata": {"annotations": annotations}})
    except ApiError as error:
        if error.code != 404:
            raise
