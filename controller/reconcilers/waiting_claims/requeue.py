"""Has the scheduler try a pod again that it refused for want of devices, and for which there are enough now.

kube-scheduler 1.34 does that when a claim is released, but not when one is deleted. After an outage it sees only the
deletion, and would leave the pod for five minutes. It ignores a change to the pod, but not one to a DeviceClass.
"""

import time
from collections.abc import Callable, Iterable
from functools import partial

from controller.attempts import attempt_each
from controller.nudges import annotate_for_retry
from core.kube.client import Api
from core.kube.meta import find_condition
from core.kube.pods import Pod
from core.kube.resource_api import DEVICE_CLASSES

# The scheduler's watches may come back a minute later than this process's.
_AFTER_SECONDS = (5.0, 20.0, 65.0)
_NO_DEVICES = "cannot allocate all claims"

_Times = dict[tuple[str, str], list[float]]
"""By pod UID and class: when its remaining tries are due."""


class Requeuer:
    def __init__(self, api: Api, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._clock = api, clock
        self._times: _Times = {}

    def run(self, satisfiable: Iterable[tuple[Pod, str]]) -> float | None:
        """Takes all such pods, each with the name of a class that it asks for. Returns the seconds until the next."""
        now = self._clock()
        keys = {(pod.metadata.uid, name) for pod, name in satisfiable if _was_refused_devices(pod)}
        self._times = times = {key: self._times.get(key, [now + delay for delay in _AFTER_SECONDS]) for key in keys}
        due = {name for (_, name), moments in times.items() if moments and moments[0] <= now}
        attempt_each(sorted(due), partial(self._change_class, times, now))
        return min((moments[0] - now for moments in times.values() if moments), default=None)

    def start_over(self) -> None:
        """For an outage. A pod that is tied to one node may have spent its tries on another node's free devices."""
        self._times = {}

    def _change_class(self, times: _Times, now: float, name: str) -> None:
        annotate_for_retry(self._api, DEVICE_CLASSES, name)
        times |= {key: [moment for moment in times[key] if moment > now] for key in times if key[1] == name}


def _was_refused_devices(pod: Pod) -> bool:
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return scheduled is not None and _NO_DEVICES in scheduled.message
