"""Has the scheduler try a pod again that it refused for want of devices, and for which there are enough now.

kube-scheduler 1.34 does that when a claim is released, but not when one is deleted. After an outage it sees only the
deletion, and would leave the pod for five minutes. It ignores a change to the pod, but not one to a DeviceClass.
"""

import time
from collections.abc import Callable, Iterable

from controller.attempts import attempt_each
from controller.nudges import annotate_for_retry
from controller.retry_times import RetryTimes
from core.kube.client import Api
from core.kube.meta import find_condition
from core.kube.pods import Pod
from core.kube.resource_api import DEVICE_CLASSES, NO_DEVICES_FOR_CLAIMS

# The scheduler's watches may come back a minute later than this process's.
_AFTER_SECONDS = (5.0, 20.0, 65.0)


class Requeuer:
    def __init__(self, api: Api, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._clock = api, clock
        self._times: RetryTimes[tuple[str, str]] = RetryTimes()
        """For a pod's UID with a class."""

    def run(self, satisfiable: Iterable[tuple[Pod, str]]) -> float | None:
        """Takes all such pods, each with the name of a class that it asks for. Returns the seconds until the next."""
        now, times = self._clock(), self._times
        keys = {(pod.metadata.uid, name) for pod, name in satisfiable if _was_refused_devices(pod)}
        times.follow(dict.fromkeys(keys, _AFTER_SECONDS), now)

        def change_class(changed: str) -> None:
            annotate_for_retry(self._api, DEVICE_CLASSES, changed)
            for uid, name in keys:
                if name == changed:
                    times.tried((uid, name), now)

        attempt_each(sorted({name for _, name in times.due(now)}), change_class)
        return times.seconds_left(now)

    def start_over(self) -> None:
        """For an outage. A pod that is tied to one node may have spent its tries on another node's free devices."""
        self._times = RetryTimes()


def _was_refused_devices(pod: Pod) -> bool:
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return scheduled is not None and NO_DEVICES_FOR_CLAIMS in scheduled.message
