"""Names that users and other programs rely on. Changing one breaks them."""

import re

VERSION = "0.2.0"

GROUP = "devwarden.io"
API_VERSION = f"{GROUP}/v1alpha1"
NAMESPACE = "devwarden-system"
SCHEDULER = "devwarden"
PARTS_SELECTOR = "app.kubernetes.io/name=devwarden"
AGENT_SELECTOR = f"{PARTS_SELECTOR},app.kubernetes.io/component=plugin"

# A limit of zero that marks a device pod, so that one `managedResources` entry covers every pool.
MANAGED_RESOURCE = f"{GROUP}/managed"

# Starts each reason for which the extender refuses a node. The controller wakes the pods that show it.
REFUSAL_PREFIX = "devwarden: "

CHANGES_ANNOTATION = f"{GROUP}/changes"
DEVICES_ANNOTATION = f"{GROUP}/devices"
EVICT_ANNOTATION = f"{GROUP}/evict"
RETRY_ANNOTATION = f"{GROUP}/retry"
SELECTOR_ANNOTATION = f"{GROUP}/selector"

DRA_DRIVER = GROUP


def ids_variable(resource: str) -> str:
    """The variable in which a container finds the ids of its devices."""
    return f"DEVWARDEN_{re.sub('[^A-Z0-9]', '_', resource.upper())}_IDS"
