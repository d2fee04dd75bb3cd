"""KubeVirt's own plugin serves no pool's name or hardware. The controller says so once, in an Event that expires."""

from collections.abc import Iterator

from cli.doctor.results import CheckContext, Outcome
from cli.inventory.reading import if_allowed
from controller.reconcilers.kubevirt_permits.permits import conflicts
from core.kube.kubevirt import INSTALLATIONS

ORDER = 62


def check(context: CheckContext) -> Iterator[Outcome]:
    for installation in if_allowed(context.api, INSTALLATIONS) or ():
        permitted = installation.spec.configuration.permitted_host_devices
        for pool, message in conflicts(permitted, context.snapshot.catalog):
            yield Outcome("warn", f"{pool.name}: {message}")
