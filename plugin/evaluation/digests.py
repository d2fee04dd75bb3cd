"""Short names for the settings under which a device was found. They are stored, so they must never change."""

import hashlib

import msgspec
from msgspec.structs import replace

from core.catalog.pools import Pool

_EXTERNAL = "external"


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]


def selector_digests(pool: Pool) -> list[str]:
    """One for each group. They tell a device that has left from one that an edit has deselected."""
    if pool.spec.external:
        return [_EXTERNAL]
    return [digest(replace(group.on_every_node(), count=1, create=None)) for group in pool.spec.groups]
