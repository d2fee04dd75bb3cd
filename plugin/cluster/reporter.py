"""Tells the cluster, the log and the metrics what the agent has concluded, whenever that changes."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from core.apis.health_changes import health_changes
from core.apis.nodedevices import NodeDevicesStatus, ResourceReport
from core.kube.errors import ApiError
from core.names import VERSION
from core.text.escaping import printable
from plugin import metrics
from plugin.cluster.report_size import fit
from plugin.evaluation.verdict import Verdict
from plugin.model.advice import Advice

if TYPE_CHECKING:
    from plugin.cluster.client import ClusterClient

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, cluster: "ClusterClient | None") -> None:
        self._cluster = cluster
        self._status = NodeDevicesStatus(agent_version=VERSION)

    def report(self, verdict: Verdict, advice: Advice, reasons: Mapping[str, str]) -> None:
        """`reasons` says for each resource why the kubelet is not being served, or is empty."""

        def complete(report: ResourceReport) -> ResourceReport:
            reason = printable(reasons[report.resource])
            advised = tuple(printable(text) for resource, text in advice.warnings if resource == report.resource)
            return replace(report, serving=not reason, reason=reason, warnings=report.warnings + advised)

        before, after = self._status.resources, fit(tuple(map(complete, verdict.reports.values())))
        if after != before:
            metrics.observe(before, after)
            _log(before, after)
        self._status = replace(
            self._status,
            resources=after,
            cpu_profiles=advice.cpu_profiles,
            power=advice.power,
            prepared=advice.prepared,
            created=advice.created,
            vm_runs=advice.vm_runs,
        )
        if self._cluster:
            self._cluster.publish(self._status)

    def close(self) -> None:
        """Says that nothing is served, so that no pod is sent here in the moment before the pod's status shows it."""
        if not (self._cluster and self._cluster.published):
            return
        stopping = (replace(report, serving=False, reason="the agent is stopping") for report in self._status.resources)
        self._cluster.publish(replace(self._status, resources=tuple(stopping)))
        try:
            self._cluster.flush()
        except ApiError as error:
            log.warning("cannot publish the last report: %s", error)


def _log(before: tuple[ResourceReport, ...], after: tuple[ResourceReport, ...]) -> None:
    for change in health_changes(before, after):
        log.info(str(change), extra={"resource": change.resource, "device": change.device, "health": change.health})
    said = {(report.resource, text) for report in before for text in (*report.unmatched, *report.warnings)}
    for report in after:
        for text in (*report.unmatched, *report.warnings):
            if (report.resource, text) not in said:
                log.warning(text, extra={"resource": report.resource})
