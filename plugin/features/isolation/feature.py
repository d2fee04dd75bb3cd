"""Keeps a pool's CPUs for its holders, as far as an agent can: from the static CPU policy, and from the agent itself.

Where other pods can still run on them, it says so.
"""

import os
from collections import defaultdict
from contextlib import suppress

from core.text.cpulists import cpus_among, format_cpus
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.cpu_pools import all_cpus_found, pool_cpus
from plugin.features.interface import Feature, FeatureContext
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree
from plugin.model.advice import Advice
from plugin.model.errors import UnreadableError
from plugin.model.holdings import CPU

# The static policy rewrites the agent's cpuset too, which on older kernels resets its affinity.
_RECHECK_SECONDS = 5.0
_CONTESTED = "the kubelet's static CPU policy may also hand it out: add it to the kubelet's reservedSystemCPUs"


def create(context: FeatureContext) -> Feature:
    return IsolationFeature(context)


class IsolationFeature:
    name = "isolation"

    def __init__(self, context: FeatureContext) -> None:
        self._root = context.root
        self._kubelets: frozenset[int] = frozenset()
        self._isolated: frozenset[int] = frozenset()
        self._avoided: frozenset[int] = frozenset()

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        if CPU in snapshot.allocatable:  # Absent while the kubelet is away, when its last word holds.
            self._kubelets = cpus_among(snapshot.allocatable[CPU])
        offered: dict[str, set[int]] = defaultdict(set)
        for resource, cpu, _ in pool_cpus(snapshot):
            if cpu in self._kubelets:
                advice.withheld[resource, str(cpu)] = _CONTESTED
            else:
                offered[resource].add(cpu)
        for resource, cpus in offered.items():
            try:
                warnings = _intrusions(cpus & (own_cpuset(FileTree()) or cpus), cpu_topology.isolated(snapshot.host))
            except UnreadableError as error:
                warnings = [f"other pods may run on its CPUs: {error}"]
            advice.warnings += [(resource, warning) for warning in warnings]

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        with suppress(UnreadableError):
            self._isolated = cpu_topology.isolated(FileTree(self._root))
        avoided = self._isolated | {cpu for _, cpu, _ in pool_cpus(snapshot)}
        if not all_cpus_found(snapshot):
            avoided |= self._avoided
        if avoided or self._avoided:
            _move_threads(frozenset(range(os.sysconf("SC_NPROCESSORS_CONF"))) - avoided)
        self._avoided = avoided
        return _RECHECK_SECONDS if avoided and self._kubelets else None


def own_cpuset(container: FileTree) -> frozenset[int]:
    """The agent is a pod like any other, so this is where the kubelet lets pods run. Empty if it is not there."""
    # Under cgroup v2, a privileged container sees the host's whole hierarchy. Any other has its own group at the top.
    lines = (container.read("/proc/self/cgroup") or "").splitlines()
    group = next((line.removeprefix("0::") for line in lines if line.startswith("0::")), "")
    files = (f"/sys/fs/cgroup{group.rstrip('/')}/cpuset.cpus.effective", "/sys/fs/cgroup/cpuset/cpuset.effective_cpus")
    return next(filter(None, (cpu_topology.listed(container, file) for file in files)), frozenset())


def _intrusions(open_to_all: set[int], isolated: frozenset[int]) -> list[str]:
    fix = "use the static CPU policy with strict-cpu-reservation, and list them in reservedSystemCPUs"
    warnings = []
    if cpus := open_to_all - isolated:
        warnings.append(f"other pods run on CPUs {format_cpus(cpus)} too: boot with isolcpus=, or {fix}")
    if cpus := open_to_all & isolated:
        warnings.append(f"other pods can run on isolated CPUs {format_cpus(cpus)}, which are in their cpuset: {fix}")
    return warnings


def _move_threads(cpus: frozenset[int]) -> None:
    """Affinity belongs to each thread, and a new thread inherits its parent's."""
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError):  # The thread has ended, or its cpuset has none of these CPUs.
            os.sched_setaffinity(int(thread), cpus)
