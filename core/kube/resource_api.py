"""The kinds of resource.k8s.io/v1, which Kubernetes serves from 1.34.

The API server leaves out an empty list, except that it writes null for a slice's devices and a claim's requests.
"""

from msgspec import field
from msgspec.structs import force_setattr

from core.kube.meta import Kind, Object, Struct

API_VERSION = "resource.k8s.io/v1"
NO_DEVICES_FOR_CLAIMS = "cannot allocate all claims"
"""In kube-scheduler's refusal of a pod. It mentions claims in every other refusal too."""

MAX_SLICE_DEVICES = 128
MAX_CLAIM_DEVICES = 32
MAX_SELECTOR_BYTES = 10 * 1024
MAX_ATTRIBUTE_BYTES = 64


class DeviceAttribute(Struct, frozen=True, rename={"integer": "int", "boolean": "bool"}):
    """Exactly one field is set."""

    string: str | None = None
    integer: int | None = None
    boolean: bool | None = None
    version: str | None = None

    @property
    def value(self) -> str | int | bool:
        return next((each for each in (self.string, self.integer, self.boolean, self.version) if each is not None), "")


class DeviceCapacity(Struct, frozen=True):
    value: str
    """A quantity."""


class DeviceTaint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""


class SliceDevice(Struct, frozen=True):
    """A name without a domain, among its attributes and capacities, is in the driver's."""

    name: str
    attributes: dict[str, DeviceAttribute] = {}
    capacity: dict[str, DeviceCapacity] = {}
    node_name: str = ""
    """Only in a slice whose devices are on different nodes."""
    taints: tuple[DeviceTaint, ...] = ()
    allow_multiple_allocations: bool = False


class SlicePool(Struct, frozen=True):
    name: str
    generation: int
    """Only the slices with a pool's highest generation count."""
    resource_slice_count: int


class ResourceSliceSpec(Struct, frozen=True):
    driver: str
    pool: SlicePool
    node_name: str = ""
    nullable_devices: tuple[SliceDevice, ...] | None = field(name="devices", default=())

    def __post_init__(self) -> None:
        force_setattr(self, "nullable_devices", self.devices)  # So that it equals the slice that was written.

    @property
    def devices(self) -> tuple[SliceDevice, ...]:
        return self.nullable_devices or ()


class ResourceSlice(Object, frozen=True):
    spec: ResourceSliceSpec = ResourceSliceSpec("", SlicePool("", 0, 0))


class CelSelector(Struct, frozen=True):
    expression: str


class DeviceSelector(Struct, frozen=True):
    cel: CelSelector | None = None


class ExactRequest(Struct, frozen=True):
    device_class_name: str
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    """With `All`, `count` means nothing."""
    count: int = 1
    admin_access: bool = False
    name: str = ""
    """Only in `firstAvailable`."""


class DeviceRequest(Struct, frozen=True):
    name: str
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def alternatives(self) -> tuple[ExactRequest, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class DeviceConstraint(Struct, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class DeviceClaim(Struct, frozen=True):
    nullable_requests: tuple[DeviceRequest, ...] | None = field(name="requests", default=())
    constraints: tuple[DeviceConstraint, ...] = ()

    @property
    def requests(self) -> tuple[DeviceRequest, ...]:
        return self.nullable_requests or ()


class ResourceClaimSpec(Struct, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Struct, frozen=True):
    request: str
    """`<request>/<alternative>` if the request has `firstAvailable`."""
    driver: str
    pool: str
    device: str
    admin_access: bool = False
    """The claim may use the device beside its holder, and does not hold it."""


class AllocatedDevices(Struct, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class ClaimAllocation(Struct, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()


class ClaimConsumer(Struct, frozen=True):
    """It is in the claim's namespace."""

    resource: str
    name: str
    uid: str


class ResourceClaimStatus(Struct, frozen=True):
    allocation: ClaimAllocation | None = None
    reserved_for: tuple[ClaimConsumer, ...] = ()


class ResourceClaim(Object, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()

    @property
    def allocated(self) -> tuple[AllocatedDevice, ...]:
        """Of every driver."""
        return self.status.allocation.devices.results if self.status.allocation else ()

    @property
    def pods(self) -> list[ClaimConsumer]:
        return [consumer for consumer in self.status.reserved_for if consumer.resource == "pods"]


class ResourceClaimTemplateSpec(Struct, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    spec: ResourceClaimTemplateSpec = ResourceClaimTemplateSpec()


class DeviceClassSpec(Struct, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True):
    spec: DeviceClassSpec = DeviceClassSpec()


RESOURCE_SLICES = Kind(API_VERSION, "ResourceSlice", "resourceslices", ResourceSlice)
RESOURCE_CLAIMS = Kind(API_VERSION, "ResourceClaim", "resourceclaims", ResourceClaim)
RESOURCE_CLAIM_TEMPLATES = Kind(API_VERSION, "ResourceClaimTemplate", "resourceclaimtemplates", ResourceClaimTemplate)
DEVICE_CLASSES = Kind(API_VERSION, "DeviceClass", "deviceclasses", DeviceClass)
