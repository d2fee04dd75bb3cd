"""What DRA pools leave in the cluster, told from what belongs to other drivers and to users."""

import re

from cli.uninstall.objects import listed
from core.dra.names import class_name, class_selector
from core.kube.claim_requests import TEMPLATE_PREFIX
from core.kube.client import Api
from core.kube.pods import PODS, Pod
from core.kube.resource_api import (
    DEVICE_CLASSES,
    RESOURCE_CLAIM_TEMPLATES,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
    CelSelector,
    DeviceSelector,
)
from core.names import DRA_DRIVER

_TEMPLATE = re.compile(f"{TEMPLATE_PREFIX}[0-9a-f]{{32}}")


def holders(api: Api) -> list[Pod]:
    """The unfinished pods for which a claim on our devices is reserved, whoever wrote the claim."""
    ours = (each for each in listed(api, RESOURCE_CLAIMS) if any(d.driver == DRA_DRIVER for d in each.allocated))
    reserved = {pod.uid for claim in ours for pod in claim.pods}
    return [pod for pod in api.list(PODS) if pod.metadata.uid in reserved and not pod.finished] if reserved else []


def remove_classes(api: Api) -> None:
    """Without its class, no further claim is allocated."""
    for each in listed(api, DEVICE_CLASSES):
        pool = each.metadata.name.removesuffix(f".{DRA_DRIVER}")
        if each.metadata.name == class_name(pool) and each.spec.selectors == _selectors(pool):
            api.delete(DEVICE_CLASSES, each.metadata.key)


def remove_records(api: Api) -> None:
    """Once the controller and the agents have stopped, or they would write them again."""
    remove_classes(api)
    for template in listed(api, RESOURCE_CLAIM_TEMPLATES):
        if _TEMPLATE.fullmatch(template.metadata.name):
            api.delete(RESOURCE_CLAIM_TEMPLATES, template.metadata.key)
    for each in listed(api, RESOURCE_SLICES):
        if each.spec.driver == DRA_DRIVER:
            api.delete(RESOURCE_SLICES, each.metadata.key)


def _selectors(pool: str) -> tuple[DeviceSelector, ...]:
    return (DeviceSelector(CelSelector(class_selector(pool))),)
