"""Repair in place: a holder whose device is back under other numbers keeps its pod, and its container starts again.

A grant is renewed as soon as the device is back, so that the next container gets the new files. The repair is done
when the pod's status shows that container running. Until then the holder is at risk, as it is without a repair.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from core.apis.nodedevices import Repair
from core.catalog.pools import Pool
from core.names import EVICT_ANNOTATION
from core.text.escaping import printable
from core.text.timestamps import unix_time
from plugin.evaluation.containers import PodContainer
from plugin.evaluation.memory import Grant, Renewal
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Stop
from plugin.model.devices import Device
from plugin.model.holdings import Holding

# The kubelet's first back-off is worth waiting for. From its second on, a new pod runs sooner.
_MAX_BACK_OFF_SECONDS = 15
_MAX_STOP_SECONDS = 10
# From a container's end until its pod's status shows the next, if there is no back-off.
_RESTART_SECONDS = 5
# For the stop, the back-off, and the kubelet's delay in trying again.
_PATIENCE_SECONDS = 30
# A container's start is known only to the second, and comes up to a second after its files were resolved.
_UNAMBIGUOUS_SECONDS = 2


@dataclass(frozen=True)
class Outlook:
    """What is to become of a holder whose grant has been renewed."""

    obstacle: str = ""
    """Why the repair has not happened, should the holder be lost."""
    wait_until: float = 0
    """The uptime before which it is not lost, even though its grace period is over."""
    stop: Stop | None = None
    spared: bool = False
    """It has never had the old files, or has them no more. The repair goes on for its claim's other containers."""


class Repairer:
    """For one held share. Through a claim, several containers may hold it, and then all must start again."""

    def __init__(self, holding: Holding, pool: Pool, snapshot: Snapshot) -> None:
        self._holding, self._pool, self._snapshot = holding, pool, snapshot

    def renew(self, grant: Grant, device: Device) -> Grant:
        """`device` has the files that the next container is to get."""
        now, containers = self._snapshot.uptime, self._containers
        if grant.renewal and device.files == grant.device.files and self._is_untouched(grant.renewal):
            return replace(grant, renewal=None).with_id(device.id)
        earlier = tuple(container.id for container in containers if container.id)
        # A container that was due to start may just have done so with the last files. A pause tells it from the next.
        since = now + _UNAMBIGUOUS_SECONDS if grant.renewal or not earlier else now
        gone = now if grant.at_risk_since is None else grant.at_risk_since
        if any(container.had_ended_by(self._unix_time(gone)) for container in containers):
            since = max(since, gone + _UNAMBIGUOUS_SECONDS)
        superseded = tuple(dict.fromkeys(grant.renewal.handed_out)) if grant.renewal else ()
        renewal = self._noting_outages(Renewal(device, since, since - 1, earlier, superseded))
        return replace(grant, renewal=renewal).with_id(device.id)

    def complete(self, grant: Grant) -> Grant:
        """Notes that the containers have the new files, if they have."""
        if not (renewal := grant.renewal):
            return grant
        if self._containers and all(self._came_later(each, renewal) for each in self._containers):
            return replace(grant, device=renewal.device, renewal=None, repaired=None)
        if not (self._containers and all(self._is_new(each, renewal) for each in self._containers)):
            return replace(grant, renewal=self._noting_outages(renewal))
        paths = ", ".join(dict.fromkeys(file.host for file in renewal.device.own_files))
        repair = Repair(printable(f"it came back as {paths}", limit=200), self._snapshot.time)
        return replace(grant, device=renewal.device, renewal=None, repaired=repair)

    def outlook(self, renewal: Renewal) -> Outlook:
        """For a device that is back and works. After an outage, the kubelet needs time to update the status."""
        outlook = dataclasses.replace(self._outlook_by_status(renewal), spared=self._is_spared(renewal))
        since = self._snapshot.uptime if renewal.out_of_touch else renewal.in_touch_since
        if since is None:
            return outlook
        return dataclasses.replace(outlook, wait_until=max(outlook.wait_until, since + _PATIENCE_SECONDS))

    def _noting_outages(self, renewal: Renewal) -> Renewal:
        """A pod's status stands still while the API server or the kubelet is away."""
        if not self._snapshot.certain:
            return replace(renewal, out_of_touch=True)
        if renewal.out_of_touch:
            return replace(renewal, out_of_touch=False, in_touch_since=self._snapshot.uptime)
        return renewal

    def _outlook_by_status(self, renewal: Renewal) -> Outlook:
        container = self._container(self._holding)
        if container is None or container.pod.metadata.deletion_timestamp:
            return Outlook("its pod is not running")
        if container.restart_policy == "Never" and container.id:
            return Outlook("its container may not restart")
        stop = None
        if container.running_since is not None and not self._is_new(container, renewal):
            if objection := self._objection(container):
                return Outlook(f"its container has not exited, and {objection}")
            stop = _stop(container)
        if any(each.back_off(self._unix_time(renewal.since)) > _MAX_BACK_OFF_SECONDS for each in self._containers):
            until = self._prompt_restart_seen_by(container, renewal, stop)
            return Outlook("the kubelet's back-off makes a new pod the quicker way", until, stop)
        return Outlook("its container has not come back up", renewal.since + _PATIENCE_SECONDS, stop)

    def _prompt_restart_seen_by(self, container: PodContainer, renewal: Renewal, stop: Stop | None) -> float:
        """A kubelet that has restarted has forgotten its back-off, so the repair may be done at once after all."""
        ended_after = stop.grace_seconds if stop else container.ended_at - self._unix_time(renewal.since)
        return renewal.since + min(max(0, ended_after), _MAX_STOP_SECONDS) + _RESTART_SECONDS

    @property
    def is_waiting(self) -> bool:
        """Whether the kubelet has a container to start for this holder."""
        container = self._container(self._holding)
        return container is not None and container.running_since is None and not container.finished

    def _objection(self, container: PodContainer) -> str:
        """Why the agent leaves it running."""
        metadata = container.pod.metadata
        if self._pool.spec.loss_action == "Report":
            return "the pool has onLoss.action: Report"
        if metadata.annotations.get(EVICT_ANNOTATION, "true").strip().lower() != "true":
            return f"the pod opts out with {EVICT_ANNOTATION}"
        if metadata.controller and metadata.controller.kind == "Job":
            return "a restart might use up its Job's backoffLimit"
        return "" if self._snapshot.may_stop else "stopping it takes the `repair` component"

    def _is_new(self, container: PodContainer, renewal: Renewal) -> bool:
        started = container.running_since
        if started is None or container.id in renewal.earlier:
            return False
        return started > self._unix_time(renewal.started_after)

    def _came_later(self, container: PodContainer, renewal: Renewal) -> bool:
        """Whether its pod has joined the claim since the renewal, as an evicted pod's replacement may."""
        started = container.pod.status.start_time
        if not (self._holding.claim and started) or container.id in renewal.earlier:
            return False
        return unix_time(started) > self._unix_time(renewal.since)

    def _is_spared(self, renewal: Renewal) -> bool:
        if not (self._holding.claim and (container := self._container(self._holding))):
            return False
        is_just_bound = not (container.id or container.pod.status.start_time)
        return is_just_bound or self._came_later(container, renewal) or self._is_new(container, renewal)

    def _is_untouched(self, renewal: Renewal) -> bool:
        """Whether the containers that had the granted files are known to be running still, and to go on doing so."""
        is_stopping = not all(map(self._objection, self._containers))
        if is_stopping or renewal.out_of_touch or renewal.in_touch_since is not None:
            return False
        running = (each.running_since is not None and each.id in renewal.earlier for each in self._containers)
        return self._snapshot.cluster.fresh and bool(self._containers) and all(running)

    def _unix_time(self, uptime: float) -> float:
        """By the clock as it is now, which may have been set meanwhile."""
        return unix_time(self._snapshot.time) - (self._snapshot.uptime - uptime)

    @cached_property
    def _containers(self) -> list[PodContainer]:
        share = self._holding.resource, self._holding.share
        holdings = (each for each in self._snapshot.holdings if (each.resource, each.share) == share)
        return [each for each in map(self._container, holdings) if each and not each.finished]

    def _container(self, holding: Holding) -> PodContainer | None:
        pod = self._snapshot.cluster.pods.get(holding.pod_key)
        return PodContainer(pod, holding.container) if pod and pod.metadata.uid == holding.uid else None


def _stop(container: PodContainer) -> Stop:
    # Under OnFailure, a program that exits with 0 on SIGTERM would pass for having done its work.
    grace = container.pod.spec.termination_grace_period_seconds if container.restart_policy == "Always" else 0
    return Stop(container.id, f"{container.pod.metadata.key}/{container.name}", min(grace, _MAX_STOP_SECONDS))
