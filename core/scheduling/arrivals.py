"""Counts the pods that are bound to a node, and that its report does not show as holders yet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from core.kube.pods import Pod


class _Holder(Protocol):
    @property
    def pod_key(self) -> str: ...


class _Device(Protocol):
    @property
    def holders(self) -> Sequence[_Holder]: ...


class _Resource(Protocol):
    """The extender reads less of a report than the others do."""

    @property
    def resource(self) -> str: ...

    @property
    def devices(self) -> Sequence[_Device]: ...


def arriving(resources: Iterable[_Resource], pods: Iterable[Pod]) -> Counter[str]:
    """Their shares by resource, given one node's report and pods.

    A report names a holder long before its pod runs, so only Pending pods can be missing from it.
    """
    demands = {pod.metadata.key: pod.spec.demand for pod in pods if pod.status.phase == "Pending"}
    shares: Counter[str] = Counter()
    for report in resources if demands else ():
        holders = {holder.pod_key for device in report.devices for holder in device.holders}
        shares[report.resource] = sum(demand[report.resource] for key, demand in demands.items() if key not in holders)
    return +shares
