"""Pods that name a power profile, and those whose custom devices are to be accounted for."""

from controller.admission.cel import any_annotation, any_container, any_of, literal
from core.apis.power import PROFILE_ANNOTATION
from core.catalog.pools import Catalog


def required(catalog: Catalog, pod: str) -> str:
    """Without the rewrite, an annotated pod would run untuned and nobody would know."""
    return _annotated(pod) if catalog.power else ""


def optional(catalog: Catalog, pod: str) -> str:
    """With CPU pools and no PowerConfig, an annotated pod is told what is missing."""
    if not (power := catalog.power):
        has_cpus = any(pool.spec.cpu_selectors for pool in catalog.pools.values())
        return _annotated(pod) if has_cpus else ""
    test = f"k.startsWith({literal(f'{power.spec.resource_domain}/')})"
    if power.spec.cpu_accounting == "Request" and power.spec.custom_devices:
        test += f" || k in {literal(sorted(power.spec.custom_devices))}"
    return any_of([_annotated(pod), any_container(pod, f"c.?resources.?limits.orValue({{}}).exists(k, {test})")])


def _annotated(pod: str) -> str:
    test = f"k == {literal(PROFILE_ANNOTATION)} || k.startsWith({literal(f'{PROFILE_ANNOTATION}.')})"
    return any_annotation(pod, test)
