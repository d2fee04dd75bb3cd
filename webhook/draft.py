"""A pod on its way through the rules.

It is the API server's own JSON, and every edit is also kept as a JSON Patch operation. So the patch names
only what a rule changed, and no field is dropped for being unknown.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from core.apis.devicepool import PoolStatus
from core.catalog.pools import Catalog, Pool
from core.dra.device_classes import DeviceClasses
from core.kube.claim_requests import REQUESTS_ANNOTATION, ClaimRequest, read_requests
from core.kube.meta import ObjectMeta, Struct
from core.kube.pods import Amounts, Container, PodClaim
from core.text.quantities import whole_number
from webhook.workloads import Workload

Json = dict[str, Any]
Path = tuple[str | int, ...]

MAX_CONTAINERS = 1000
MAX_AMOUNTS = 20_000
# Each note repeats a container's name, which has not been validated yet.
_NOTE_LENGTH = 1024
_Containers = Annotated[tuple[Container, ...], msgspec.Meta(max_length=MAX_CONTAINERS)]


class RefusalError(Exception):
    """The pod cannot work as written. The message says how to fix it."""


class WorkloadRefusalError(RefusalError):
    """A refusal that also stops a Deployment or Job with such pods. Of the others, a workload is only warned."""


@dataclass(frozen=True)
class Context:
    """All that a rule knows besides the pod."""

    catalog: Catalog
    scheduler: str
    """The bundled scheduler's name. Empty when the cluster's own scheduler calls the extender."""
    status: Callable[[Pool], PoolStatus]
    classes: DeviceClasses
    workload: Workload | None = None
    """Set when the pod is a workload's template, which is never changed."""


class _SecurityContext(Struct, frozen=True):
    supplemental_groups: tuple[int, ...] = ()


class _Spec(Struct, frozen=True):
    # Validation comes after admission, so even the containers may be missing.
    containers: _Containers | None = None
    init_containers: _Containers = ()
    node_name: str = ""
    resource_claims: tuple[PodClaim, ...] = ()
    scheduler_name: str = ""
    runtime_class_name: str = ""
    tolerations: tuple[dict[str, str | int], ...] = ()
    security_context: _SecurityContext = _SecurityContext()


class _Shape(Struct, frozen=True):
    """The types of the fields that rules read. Checked once, so that no rule has to."""

    metadata: ObjectMeta = ObjectMeta()
    spec: _Spec = _Spec()


@dataclass(frozen=True)
class DraftContainer:
    path: Path
    json: Json

    @property
    def name(self) -> str:
        return str(self.json.get("name", ""))

    @property
    def plain_init(self) -> bool:
        """An init container that is not a sidecar."""
        return self.path[1] == "initContainers" and self.json.get("restartPolicy") != "Always"

    @property
    def limits(self) -> Amounts:
        return self.amounts("limits")

    @property
    def requests(self) -> Amounts:
        return self.amounts("requests")

    @property
    def demand(self) -> dict[str, int]:
        """The extended resources of which it asks for at least one."""
        amounts = (self.requests | self.limits).items()
        return {name: count for name, amount in amounts if "/" in name and (count := whole_number(amount))}

    @property
    def claims(self) -> list[Json]:
        return list(self.json.get("resources", {}).get("claims", ()))

    def amounts(self, section: str) -> Amounts:
        return dict(self.json.get("resources", {}).get(section, {}))

    def place(self, section: str, resource: str) -> Path:
        return *self.path, "resources", section, resource


class Draft:
    def __init__(self, pod: Json) -> None:
        """Takes `pod` over and edits it. Raises msgspec.ValidationError if it is not shaped like one."""
        msgspec.convert(pod, _Shape)
        self.json = pod
        self.patch: list[Json] = []
        self.changes: dict[str, None] = {}
        """What was changed, in words, for the pod's annotation. Like the warnings, a set that keeps its order."""
        self.warnings: dict[str, None] = {}
        self.containers = [
            DraftContainer(("spec", kind, index), container)
            for kind in ("containers", "initContainers")
            for index, container in enumerate(self.spec.get(kind) or ())
        ]
        if sum(len(container.limits) + len(container.requests) for container in self.containers) > MAX_AMOUNTS:
            raise msgspec.ValidationError(f"the pod is over the limit of {MAX_AMOUNTS:,} requests and limits")

    @property
    def spec(self) -> Json:
        spec: Json = self.json.get("spec", {})
        return spec

    @property
    def annotations(self) -> dict[str, str]:
        annotations: dict[str, str] = self.json.get("metadata", {}).get("annotations", {})
        return annotations

    @property
    def claims(self) -> list[Json]:
        return list(self.spec.get("resourceClaims", ()))

    def amounts(self, section: str) -> Amounts:
        """Its pod-level `requests` or `limits`."""
        return (self.spec.get("resources") or {}).get(section) or {}

    @property
    def claim_requests(self) -> dict[str, ClaimRequest]:
        """The claims that the webhook has made already, by name."""
        recorded = read_requests(self.annotations.get(REQUESTS_ANNOTATION, ""))
        templates = {claim.get("name", ""): claim.get("resourceClaimTemplateName", "") for claim in self.claims}
        return {name: recorded[template] for name, template in templates.items() if template in recorded}

    def pools(self, catalog: Catalog) -> list[Pool]:
        """The pools that the pod asks for, in the order in which it names them."""
        named = (catalog.find(name) for container in self.containers for name in container.demand)
        return list({pool.resource: pool for pool in named if pool}.values())

    def set(self, path: Path, value: object) -> None:
        """Makes the objects above it that are missing."""
        parent: Any = self.json
        for depth, step in enumerate(path[:-1], start=1):
            if isinstance(step, str) and step not in parent:
                parent[step] = {}
                self.patch.append({"op": "add", "path": _pointer(path[:depth]), "value": {}})
            parent = parent[step]
        # A copy, or a later edit inside the value would also rewrite this operation.
        parent[path[-1]] = deepcopy(value)
        self.patch.append({"op": "add", "path": _pointer(path), "value": value})

    def remove(self, path: Path) -> None:
        parent: Any = self.json
        for step in path[:-1]:
            parent = parent[step]
        del parent[path[-1]]
        self.patch.append({"op": "remove", "path": _pointer(path)})

    def remove_amount(self, container: DraftContainer, resource: str) -> None:
        """Its limit and its request. A section that this empties goes too, as the API server would drop it."""
        for section in ("limits", "requests"):
            if resource in (amounts := container.amounts(section)):
                place = container.place(section, resource)
                self.remove(place if len(amounts) > 1 else place[:-1])

    def note(self, change: str) -> None:
        self.changes[change[:_NOTE_LENGTH]] = None

    def warn(self, warning: str) -> None:
        self.warnings[warning[:_NOTE_LENGTH]] = None


def _pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
