"""Has another component try a pod again now, and not at the end of its back-off. A changed annotation does that."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from controller.attempts import attempt_each
from controller.retry_times import RetryTimes
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind
from core.kube.pods import PODS, Pod
from core.names import RETRY_ANNOTATION
from core.text.timestamps import timestamp


class Nudges:
    def __init__(self, api: Api, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._clock = api, clock
        self._times: dict[str, RetryTimes[str]] = {}
        """By the reconciler's key, for pod UIDs."""

    def run(self, key: str, waiting: Iterable[tuple[Pod, Sequence[float]]]) -> float | None:
        """Takes all the pods that wait under this key, each with its delays. Returns the seconds until the next."""
        now, times = self._clock(), self._times.pop(key, RetryTimes())
        pods = {pod.metadata.uid: (pod, delays) for pod, delays in waiting}
        times.follow({uid: delays for uid, (_, delays) in pods.items()}, now)
        if pods:
            self._times[key] = times

        def nudge_once(uid: str) -> None:
            nudge(self._api, pods[uid][0])
            times.tried(uid, now)

        attempt_each(times.due(now), nudge_once)
        return times.seconds_left(now)


def nudge(api: Api, pod: Pod) -> None:
    annotate_for_retry(api, PODS, pod.metadata.key)


def annotate_for_retry(api: Api, kind: Kind[Any], key: str) -> None:
    annotations = {RETRY_ANNOTATION: timestamp(time.time(), "milliseconds")}
    try:
        api.patch(kind, key, {"metadata": {"annotations": annotations}})
    except ApiError as error:
        if error.code != 404:
            raise
