"""Reads who holds what through DRA from the scheduler's record, which is the ResourceClaims."""

from collections.abc import Iterator

from core.kube.resource_api import ClaimConsumer, ResourceClaim
from lab.chaos.cast import serial_of


def claimed(claim: ResourceClaim) -> Iterator[tuple[ClaimConsumer, str, str]]:
    """Each pod that a claim is reserved for, with the node and the serial."""
    for device in claim.allocated:
        yield from ((pod, device.pool.partition("/")[0], serial_of(device.device)) for pod in claim.pods)
