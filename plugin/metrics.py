"""The agent's metrics. Labels are bounded by the number of pools."""

from collections import Counter as Tally
from collections.abc import Iterable
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from core.apis.nodedevices import Health, ResourceReport
from plugin.host import blocking
from plugin.host.attributes import PATIENCE_SECONDS

SCAN_SECONDS = Histogram("devwarden_plugin_scan_seconds", "Time to scan the host and evaluate it.")
ALLOCATE_SECONDS = Histogram("devwarden_plugin_allocate_seconds", "Time to answer Allocate.")
ALLOCATIONS = Counter("devwarden_plugin_allocations", "Containers given devices, or refused.", ["resource", "result"])
CONTAINER_STOPS = Counter(
    "devwarden_plugin_container_stops", "Containers stopped for a repair.", ["resource", "result"]
)
UNREADABLE_FILES = Gauge("devwarden_plugin_unreadable_files", "Files of the host that the last scan could not read.")
REPORT_LAG = Gauge("devwarden_plugin_report_lag_seconds", "How long the agent has had a report that is not published.")

_BLOCKED = Gauge("devwarden_plugin_blocked_calls", "Reads and writes of the host that have not returned.")
_BLOCKED.set_function(lambda: blocking.count(longer_than=PATIENCE_SECONDS))
_DEVICES = Gauge("devwarden_plugin_devices", "This node's devices.", ["resource", "health"])
_SERVING = Gauge("devwarden_plugin_serving", "1 while the kubelet has this resource's list.", ["resource"])


def observe(before: Iterable[ResourceReport], after: Iterable[ResourceReport]) -> None:
    reports = {report.resource: report for report in after}
    for resource in {report.resource for report in before} - reports.keys():
        _DEVICES.remove_by_labels({"resource": resource})
        _SERVING.remove(resource)
    for resource, report in reports.items():
        tally = Tally(device.health for device in report.devices)
        for health in get_args(Health):
            _DEVICES.labels(resource, health).set(tally[health])
        _SERVING.labels(resource).set(report.serving)
