"""Pods that choose among devices, whatever the pools are, since a selector must never be ignored.

Also copies of a pod that has had its limits turned into claims, whose pool may have changed since.
"""

from controller.admission.cel import any_annotation, literal
from core.catalog.pools import Catalog
from core.kube.claim_requests import REQUESTS_ANNOTATION
from core.names import SELECTOR_ANNOTATION

IS_CLAIM_ANNOTATION = f"k.startsWith({literal(SELECTOR_ANNOTATION)}) || k == {literal(REQUESTS_ANNOTATION)}"


def required(catalog: Catalog, pod: str) -> str:
    return any_annotation(pod, IS_CLAIM_ANNOTATION)


def optional(catalog: Catalog, pod: str) -> str:
    """Also a workload that has the annotation on itself, where its pods would never get it."""
    return " || ".join(required(catalog, each) for each in dict.fromkeys((pod, "object")))
