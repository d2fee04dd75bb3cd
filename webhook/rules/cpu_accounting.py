"""With `cpuAccounting: Request`, a container's `cpu` request also counts its custom devices.

A limit grows with the request. A sum that the static CPU policy would answer with exclusive CPUs of its own gets
one millicore more, which keeps a Guaranteed pod Guaranteed.
"""

import math
from fractions import Fraction

from core.names import GROUP
from webhook.cpus import amount_of, device_cpus, requests_of
from webhook.draft import Context, Draft, DraftContainer

ORDER = 50

ACCOUNTED_ANNOTATION = f"{GROUP}/cpu-accounted"
MILLICORE = Fraction(1, 1000)


def apply(pod: Draft, context: Context) -> None:
    power = context.catalog.power
    if not power or power.spec.cpu_accounting != "Request":
        return
    accounted = pod.annotations.get(ACCOUNTED_ANNOTATION, "").split(",")
    added = Fraction(0)
    for container in pod.containers:
        count = sum(device_cpus(container, context.catalog).values())
        request = amount_of("cpu", requests_of(container))
        # Anyone can write the annotation, so it counts only beside a request that covers the devices.
        if count and request >= 0 and not (container.name in accounted and request >= count):
            added += _raise_container(pod, container, request, count)
            accounted.append(container.name)
    if added:
        _raise_pod(pod, added)
        pod.set(("metadata", "annotations", ACCOUNTED_ANNOTATION), ",".join(dict.fromkeys(filter(None, accounted))))


def _raise_container(pod: Draft, container: DraftContainer, request: Fraction, count: int) -> Fraction:
    limit, added = amount_of("cpu", container.limits), Fraction(count)
    if limit:
        added += MILLICORE if limit == request and _rounded(request).denominator == 1 else 0
        pod.set(container.place("limits", "cpu"), _text(limit + added))
    elif "cpu" in container.limits:  # Zero means no limit, but no request may be above it.
        pod.remove(container.place("limits", "cpu"))
    pod.set(container.place("requests", "cpu"), _text(request + added))
    pod.note(f"{container.name}: raised the cpu request to {_text(request + added)} for its custom devices")
    return added


def _raise_pod(pod: Draft, added: Fraction) -> None:
    """Pod-level resources must cover the containers'."""
    for section in ("requests", "limits"):
        if "cpu" in (amounts := pod.amounts(section)):
            pod.set(("spec", "resources", section, "cpu"), _text(amount_of("cpu", amounts) + added))


def _rounded(cpu: Fraction) -> Fraction:
    """Up to a millicore, as the API server does."""
    return math.ceil(cpu / MILLICORE) * MILLICORE


def _text(cpu: Fraction) -> str:
    cpu = _rounded(cpu)
    return str(cpu) if cpu.denominator == 1 else f"{cpu / MILLICORE}m"
