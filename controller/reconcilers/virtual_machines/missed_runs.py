"""A run that began and ended while no controller was there to see it. The agents' reports tell what it had."""

from collections.abc import Iterable

from msgspec.structs import replace

from controller.reconcilers.virtual_machines.assignment import pair
from core.apis.nodedevices import NodeDevices
from core.catalog.pools import Catalog
from core.kube.kubevirt import Assignment, Machine


def last_run(machine: Machine, seen: Assignment, reports: Iterable[NodeDevices], catalog: Catalog) -> Assignment:
    """`seen` unless a later run is known. That is taken to have had the entries that the VM has now."""
    metadata = machine.metadata
    later = [
        (run, report)
        for report in reports
        for run in report.status.vm_runs
        if (run.namespace, run.name) == (metadata.namespace, metadata.name)
        and run.pod != seen.pod
        # Release 0.1 did not record when a run started.
        and run.started >= seen.started > ""
    ]
    if not later:
        return seen
    run, report = max(later, key=lambda each: each[0].started)
    had = [
        (resource.resource, device)
        for resource in report.status.resources
        for device in resource.devices
        if device.id in run.devices.get(resource.resource, ())
    ]
    devices = tuple(pair(machine.spec.template.spec.domain.devices, had, report, catalog))
    return replace(seen, node=report.metadata.name, devices=devices, instance="", pod=run.pod, started=run.started)
