"""Each pool is in force, matches devices, and is being served."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome, by_node
from cli.inventory.snapshot import Snapshot
from core.apis import quarantines
from core.apis.nodedevices import ResourceReport
from core.catalog.pools import Pool
from core.text.phrases import counted, some

ORDER = 60


def check(context: CheckContext) -> Iterator[Outcome]:
    snapshot, catalog = context.snapshot, context.snapshot.catalog
    for name, problem in (*catalog.invalid.items(), *catalog.conflicts.items()):
        yield Outcome("fail", f"{name}: {problem}", f"mend it with `kubectl edit devicepool {name}`")
    for (kind, name), objection in catalog.power_objections.items():
        yield Outcome("fail", f"{kind} {name}: {objection}", f"mend it with `kubectl edit {kind.lower()} {name}`")
    if not (catalog.pools or catalog.invalid):
        yield Outcome("warn", "there is no DevicePool", "`devwarden check --node NAME` proposes some")
    for pool in catalog.pools.values():
        yield from _pool(pool, snapshot)
    for node, report in snapshot.reports.items():
        for device in quarantines.absent(report):
            advice = f"`devwarden release {device} --node {node}` forgets it"
            yield Outcome("warn", f"{node}: {device} is quarantined, and is not there", advice)


def _pool(pool: Pool, snapshot: Snapshot) -> Iterator[Outcome]:
    reports = {
        node: report
        for node, found in snapshot.reports.items()
        if (report := found.resource(pool.resource)) and not snapshot.stale_report_reason(node)
    }
    having = [report for report in reports.values() if report.devices]
    if having:
        devices = counted(sum(len(report.devices) for report in having), "device")
        yield Outcome("ok", f"{pool.name}: {devices} on {counted(len(having), 'node')}")
    elif reports:
        why = some((text for report in reports.values() for text in report.unmatched), 3)
        advice = "start its plugin" if pool.spec.external else "`devwarden check --node NAME` lists what is there"
        yield Outcome("warn", f"{pool.name} matches nothing" + (why and f": {why}"), advice)
    else:
        yield Outcome("warn", f"{pool.name} is on no node", "check its nodeSelector, and the agents")
    yield from by_node((node, outcome) for node, report in reports.items() for outcome in _trouble(pool, report))


def _trouble(pool: Pool, report: ResourceReport) -> Iterator[Outcome]:
    if report.total and not report.serving:
        yield Outcome("fail", f"{pool.resource} is not being served: {report.reason}")
    for warning in report.warnings:
        yield Outcome("warn", f"{pool.name}: {warning}")
    if any(device.health != "Healthy" for device in report.devices):
        yield Outcome("warn", f"{pool.name} has devices out of service", f"see `devwarden devices {pool.name}`")
