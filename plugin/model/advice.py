"""What the features add to a scan."""

from dataclasses import dataclass, field

from core.apis.nodedevices import NodePower, VmRun
from plugin.model.findings import Findings


@dataclass
class Advice:
    withheld: dict[tuple[str, str], str] = field(default_factory=dict)
    """By resource and device id: why it must not be offered. That is never a loss."""
    findings: dict[str, Findings] = field(default_factory=dict)
    """By resource: the devices of a pool that has no groups to discover them with."""
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """Each with its resource."""
    cpu_profiles: dict[str, str] = field(default_factory=dict)
    power: NodePower | None = None
    prepared: dict[str, bool] = field(default_factory=dict)
    created: dict[str, bool] = field(default_factory=dict)
    vm_runs: tuple[VmRun, ...] = ()
