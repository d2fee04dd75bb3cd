"""What a pod's status tells of one of its containers, and of what the kubelet will do when that ends."""

from dataclasses import dataclass

from core.kube.pods import ContainerStatus, Pod, StateDetail
from core.text.timestamps import unix_time

# The kubelet's defaults.
_FIRST_BACK_OFF_SECONDS = 10
_LAST_BACK_OFF_SECONDS = 300
_BACK_OFF_RESET_SECONDS = 600


@dataclass(frozen=True)
class PodContainer:
    pod: Pod
    name: str

    @property
    def id(self) -> str:
        """The runtime's, of the last one that was created under this name."""
        return self._status.container_id.rpartition("/")[2]

    @property
    def running_since(self) -> float | None:
        """Unix time, rounded down to a second. None unless it is running."""
        running = self._status.state.running
        return unix_time(running.started_at) if running and running.started_at else None

    @property
    def has_ended(self) -> bool:
        """It has run, and does not now."""
        return bool(self.id) and self.running_since is None

    @property
    def restart_policy(self) -> str:
        spec = self.pod.spec
        own = {container.name: container.restart_policy for container in (*spec.init_containers, *spec.containers)}
        policy = own.get(self.name) or spec.restart_policy or "Always"
        runs_once = not own.get(self.name) and any(container.name == self.name for container in spec.init_containers)
        return "OnFailure" if runs_once and policy == "Always" else policy

    @property
    def finished(self) -> bool:
        """It has ended, and the kubelet will not start it again."""
        ended, policy = self._status.state.terminated, self.restart_policy
        return ended is not None and (policy == "Never" or (policy == "OnFailure" and ended.exit_code == 0))

    @property
    def ended_at(self) -> float:
        """The Unix time at which the last one ended, rounded down to a second. 0 if the status does not say."""
        ended = self._status.state.terminated or self._status.last_state.terminated
        return unix_time(ended.finished_at) if ended and ended.finished_at else 0

    def had_ended_by(self, moment: float) -> bool:
        """Whether it surely ran no more at that Unix time."""
        return self.has_ended and self.ended_at + 1 <= moment

    def back_off(self, now: float) -> float:
        """How long the kubelet would leave it waiting, from its end or from `now` (Unix time), whichever is later.

        The kubelet does not say, so this goes by the count of restarts and by how long the last two runs lasted.
        """
        status = self._status
        runs = [run for run in (status.state.running, status.state.terminated, status.last_state.terminated) if run]
        restarts = next(
            (index for index, run in enumerate(runs) if _seconds_run(run, now) >= _BACK_OFF_RESET_SECONDS),
            status.restart_count,
        )
        if not (runs and restarts):
            return 0
        whole = min(_FIRST_BACK_OFF_SECONDS << (restarts - 1), _LAST_BACK_OFF_SECONDS)
        return max(0, whole - max(0, now - _end(runs[0], now)))

    @property
    def _status(self) -> ContainerStatus:
        statuses = (*self.pod.status.container_statuses, *self.pod.status.init_container_statuses)
        return next((status for status in statuses if status.name == self.name), ContainerStatus())


def _end(run: StateDetail, now: float) -> float:
    return unix_time(run.finished_at) if run.finished_at else now


def _seconds_run(run: StateDetail, now: float) -> float:
    """A container that could not be started is said to have begun in 1970."""
    began = unix_time(run.started_at) if run.started_at else 0
    return _end(run, now) - began if began else 0
