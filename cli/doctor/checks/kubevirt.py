"""KubeVirt neither serves nor removes a pool's devices. The controller says so once, in an Event that expires."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome
from cli.inventory.reading import if_allowed
from controller.reconcilers.kubevirt_permits.warnings import pool_warnings
from core.kube.kubevirt import INSTALLATIONS

ORDER = 62


def check(context: CheckContext) -> Iterator[Outcome]:
    for installation in if_allowed(context.api, INSTALLATIONS) or ():
        for warning in pool_warnings(installation, context.snapshot.catalog, context.snapshot.reports.values()):
            yield Outcome("warn", f"{warning.pool.name}: {warning.message}")
