"""What pods hold, and which changes to the nodes they rely on. Nothing here talks to the cluster."""

from collections.abc import Iterable, Iterator

from core.apis.nodedevices import NodeDevices
from core.catalog.pools import Catalog


def held(reports: Iterable[NodeDevices]) -> list[tuple[str, str, str, str]]:
    """The node, resource, device and pod of each holding."""
    return sorted(
        {
            (report.metadata.name, offered.resource, device.id, holder.pod_key)
            for report in reports
            for offered in report.status.resources
            for device in offered.devices
            for holder in device.holders
        }
    )


def changes(reports: Iterable[NodeDevices], catalog: Catalog, *, in_use: bool) -> dict[str, list[str]]:
    """By node: the changes that pods rely on, or those that are free to be put back."""
    found = {
        report.metadata.name: [change for change, used in _changes(report, catalog) if used == in_use]
        for report in reports
    }
    return {node: each for node, each in found.items() if each}


def _changes(report: NodeDevices, catalog: Catalog) -> Iterator[tuple[str, bool]]:
    for subject, used in sorted(report.status.prepared.items()):
        yield f"the {'owner' if subject.startswith('/') else 'driver'} of {subject}", used
    yield from sorted(report.status.created.items())
    if power := report.status.power:
        yield from ((f"the uncore {die}", False) for die in power.uncore)
        if power.other_cpus:
            yield f"the C-states of CPUs {power.other_cpus}", False
    profiles = catalog.power.profiles if catalog.power else {}
    for name, cpus in sorted(report.status.cpu_profiles.items()):
        offered = report.resource(profiles[name].resource) if name in profiles else None
        yield f"the power profile {name} of CPUs {cpus}", bool(offered and offered.used)
