"""Each pod that needs a single NUMA node has one."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome
from core.scheduling import numa

ORDER = 66


def check(context: CheckContext) -> Iterator[Outcome]:
    advice = f"set {numa.KUBELET_SETTING} in that node's kubelet, then delete the pod"
    for node, report in sorted(context.snapshot.reports.items()):
        for (key, _), where in numa.misaligned(report, context.snapshot.catalog).items():
            yield Outcome("warn", f"{node}: the pod {key} has devices on several NUMA nodes: {where}", advice)
