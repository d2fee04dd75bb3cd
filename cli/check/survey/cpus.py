"""The CPUs that the kernel isolates."""

from collections.abc import Iterator

from cli.check.survey.proposals import Names, Proposal
from core.apis.devicepool import CpuSelector, Group
from core.text.cpulists import format_cpus
from plugin.host import cpu_topology
from plugin.host.hardware import Host

_PINNING = "A program pins itself to the CPUs that it is given. With the power component, `pin: true` does that for it."


def propose(host: Host, names: Names) -> Iterator[Proposal]:
    if cpus := cpu_topology.isolated(host):
        group = Group(cpus=CpuSelector(isolated=True))
        yield Proposal(names.like("isolated cpus"), [f"Isolated CPUs {format_cpus(cpus)}"], [group], [_PINNING])
