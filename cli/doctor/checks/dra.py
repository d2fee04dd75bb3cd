"""The cluster has what each DRA pool needs. What an agent lacks, such as CDI, is in its report, and so in `pools`."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome, by_node
from cli.inventory.snapshot import Snapshot
from core.catalog.pools import Pool
from core.dra.names import class_name, slice_pool
from core.kube.resource_api import API_VERSION
from core.names import DRA_DRIVER, NAMESPACE
from core.text.phrases import counted

ORDER = 65

_UPGRADE = "upgrade to Kubernetes 1.34, or set `api: DevicePlugin` in the pool"
_CONTROLLER = f"the controller makes it: read `kubectl -n {NAMESPACE} logs deployment/devwarden-controller`"
_AGENT = "if this lasts, read the log of the node's agent"


def check(context: CheckContext) -> Iterator[Outcome]:
    snapshot = context.snapshot
    for pool in (each for each in snapshot.catalog.pools.values() if each.spec.uses_dra):
        if not snapshot.serves_dra:
            yield Outcome("fail", f"{pool.name} uses DRA, and the API server does not serve {API_VERSION}", _UPGRADE)
        elif snapshot.classes is None or snapshot.slices is None:
            yield Outcome("skip", f"{pool.name}: you may not list both deviceclasses and resourceslices")
        else:
            yield from _pool(pool, snapshot)


def _pool(pool: Pool, snapshot: Snapshot) -> Iterator[Outcome]:
    publishing = {
        node
        for node, devices in snapshot.published.items()
        for ours in [(DRA_DRIVER, slice_pool(node, pool.resource))]
        if any((each.driver, each.pool) == ours and each.complete for each in devices)
    }
    if (name := class_name(pool.name)) not in (snapshot.classes or ()):
        yield Outcome("fail", f"{pool.name} has no DeviceClass {name}", _CONTROLLER)
    elif publishing:
        yield Outcome("ok", f"{pool.name}: the class {name}, with slices on {counted(len(publishing), 'node')}")
    yield from by_node(
        (node, Outcome("fail", f"no complete ResourceSlice lists the devices of {pool.name}", _AGENT))
        for node, found in snapshot.reports.items()
        if (report := found.resource(pool.resource)) and report.api == "DRA" and report.serving and report.healthy
        if node not in publishing and not snapshot.stale_report_reason(node)
    )
