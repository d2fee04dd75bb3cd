"""The node as one scan found it: the evaluation's input, and the features'."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from core.apis.devicepool import Group
from core.catalog.pools import Pool
from plugin.evaluation.digests import selector_digests
from plugin.host.hardware import Host
from plugin.model.desired_state import ClusterView, DesiredState
from plugin.model.devices import Device
from plugin.model.findings import Absence, Findings, Unknown
from plugin.model.holdings import Allocatable, Holding

DeviceKey = tuple[str, str]
"""A resource, and the id of one of its devices."""


@dataclass(frozen=True)
class Snapshot:
    desired: DesiredState
    host: Host
    findings: Mapping[str, Findings]
    """By resource."""
    absence: Callable[[Device, Group, bool], Absence]
    """Why a group no longer finds a device, given whether it could be searched in full."""
    uptime: float
    """Times every wait."""
    time: str
    """Shown to people."""
    holdings: Sequence[Holding] = ()
    allocatable: Allocatable = field(default_factory=dict)
    cluster: ClusterView = field(default_factory=ClusterView)
    certain: bool = False
    """The desired state and the holders are both current. While this is false, a feature undoes nothing."""
    probes: Mapping[DeviceKey, str | Unknown | None] = field(default_factory=dict)
    """Why a device fails its probes: empty if it passes, and None if they have not been read yet."""
    withheld: Mapping[DeviceKey, str] = field(default_factory=dict)
    """Why a feature wants a device out of service. That is never a loss."""
    may_stop: bool = False
    """The administrator lets the agent stop a container, so that it starts again with its device's new files."""

    @property
    def pools(self) -> Sequence[Pool]:
        return self.desired.pools

    @property
    def runtime(self) -> str:
        """As in `containerd://2.1.4`. Empty without the API."""
        return self.cluster.node.status.node_info.container_runtime_version if self.cluster.node else ""

    @cached_property
    def digests(self) -> dict[str, list[str]]:
        return {pool.resource: selector_digests(pool) for pool in self.pools}
