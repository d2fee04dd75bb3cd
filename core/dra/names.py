"""What pools and shares are called in DRA.

The scheduler knows a held device by its driver, pool and name alone. If a release changed one of these names, every
held device would look free.
"""

import hashlib
import re

from core.names import DRA_DRIVER

CDI_LABEL = f"{DRA_DRIVER}/cdi"
"""On a Node, with the value `true`: the administrator's word that its container runtime has CDI turned on."""

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_MAX_LABEL = 63
_DIGEST_LENGTH = 10


def pool_attribute(pool: str) -> str:
    """The value of the attribute `pool`, for the DevicePool with this name. It is that name, unless it is too long."""
    return _fitted(pool, _SUBDOMAIN, _MAX_LABEL)


def class_name(pool: str) -> str:
    """The DeviceClass of the DevicePool with this name."""
    return f"{pool_attribute(pool)}.{DRA_DRIVER}"


def class_selector(pool: str) -> str:
    """The driver comes first, since other drivers' devices lack the attribute."""
    return f'device.driver == "{DRA_DRIVER}" && device.attributes["{DRA_DRIVER}"].pool == "{pool_attribute(pool)}"'


def slice_pool(node: str, resource: str) -> str:
    """What slices and claims call one node's part of a pool. A share is held under its resource, so that names it.

    The agent's admission policy wants the node's name first and whole.
    """
    return f"{node}/{_fitted(resource, f'{_SUBDOMAIN}/{_SUBDOMAIN}', _MAX_LABEL)}"


def slice_name(node: str, resource: str, index: int) -> str:
    return f"{digested(f'{node}/{resource}', _MAX_LABEL)}-{index:03}"


def device_name(share: str) -> str:
    """What slices and claims call the share with this id."""
    return _fitted(share, _LABEL, _MAX_LABEL)


def _fitted(text: str, pattern: str, limit: int) -> str:
    return text if len(text) <= limit and re.fullmatch(pattern, text) else digested(text, limit)


def digested(text: str, limit: int) -> str:
    """A DNS label: as much of the text as fits, and a hash of the whole."""
    legible = re.sub("[^a-z0-9]+", "-", text.lower())[: limit - _DIGEST_LENGTH - 1].strip("-")
    digest = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:_DIGEST_LENGTH]
    return f"{legible}-{digest}".lstrip("-")
