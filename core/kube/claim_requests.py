"""How a pod records the limits that the webhook has turned into resource claims.

A request says all that its ResourceClaimTemplate holds, and the template's name is a digest of it. So the webhook needs
to write nothing, equal requests share a template, and no pod can have another's template made with other content.
"""

import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated

import msgspec

from core.kube.meta import Struct
from core.kube.resource_api import MAX_CLAIM_DEVICES
from core.names import GROUP

REQUESTS_ANNOTATION = f"{GROUP}/claims"
TEMPLATE_PREFIX = "devwarden-"

_Count = Annotated[int, msgspec.Meta(ge=1, le=MAX_CLAIM_DEVICES)]


class ClaimRequest(Struct, frozen=True):
    """What one container asks of one pool. A new field needs a default, which keeps the older digests as they are."""

    pool: str
    resource: str
    count: _Count
    selector: str = ""
    threads_per_core: _Count = 1
    """Above 1, the CPUs come in whole cores."""
    single_numa_node: bool = False
    aligned_with: "tuple[ClaimRequest, ...]" = ()
    """What the container asks of other pools, in the same claim, so that all is on one NUMA node."""

    @property
    def parts(self) -> "tuple[ClaimRequest, ...]":
        """One for each pool."""
        return self, *self.aligned_with

    @property
    def is_constrained(self) -> bool:
        """Whether it asks for more than any `count` devices of the pool."""
        return bool(self.selector or self.threads_per_core > 1 or self.single_numa_node)

    @property
    def template_name(self) -> str:
        digest = hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()
        return TEMPLATE_PREFIX + digest[:32]


def write_requests(requests: Iterable[ClaimRequest]) -> str:
    return msgspec.json.encode(list(dict.fromkeys(requests))).decode()


@lru_cache(maxsize=256)
def read_requests(annotation: str) -> Mapping[str, ClaimRequest]:
    """By template name. Empty if the annotation is not what `write_requests` gives."""
    try:
        return {each.template_name: each for each in msgspec.json.decode(annotation, type=list[ClaimRequest])}
    except (msgspec.DecodeError, RecursionError):
        return {}
