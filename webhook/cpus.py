"""How many CPUs of its own a container will have."""

from fractions import Fraction

from core.catalog.pools import Catalog
from core.kube.pods import Amounts
from core.text.quantities import quantity
from webhook.draft import Draft, DraftContainer


def device_cpus(container: DraftContainer, catalog: Catalog) -> dict[str, int]:
    """The custom devices that it asks for."""
    devices = catalog.power.cpu_devices(catalog.aliases) if catalog.power else ()
    return {name: count for name, count in container.demand.items() if name in devices}


def pinnable(pod: Draft) -> bool:
    """The static CPU policy serves only a Guaranteed pod without pod-level resources."""
    return not (pod.amounts("requests") or pod.amounts("limits")) and all(map(_guaranteed, pod.containers))


def kubelet_cpus(container: DraftContainer) -> int:
    """What the static CPU policy gives it in a pod that is `pinnable`: a whole-number request."""
    cpu = amount_of("cpu", container.limits)
    return int(cpu) if cpu.denominator == 1 else 0


def amount_of(resource: str, amounts: Amounts) -> Fraction:
    return quantity(amounts.get(resource, 0)) or Fraction(0)


def requests_of(container: DraftContainer) -> Amounts:
    """A missing request is the limit. The API server has filled that in for a pod, but not for a template."""
    return container.limits | container.requests


def _guaranteed(container: DraftContainer) -> bool:
    limits, requests = container.limits, requests_of(container)
    return all(0 < amount_of(resource, limits) == amount_of(resource, requests) for resource in ("cpu", "memory"))
