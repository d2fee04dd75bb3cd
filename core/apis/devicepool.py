"""The DevicePool resource. The CRD's schema and the reference page are generated from these types."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from core.kube.meta import Condition, Kind, LabelSelector, Object, Struct
from core.names import API_VERSION, GROUP
from core.text.quantities import DURATION_PATTERN

# One list of shares must fit the kubelet's 4 MiB message, at about 76 bytes each.
MAX_SHARES = 50_000

Duration = Annotated[str, Meta(pattern=DURATION_PATTERN)]
Count = Annotated[int, Meta(ge=0, le=MAX_SHARES)]
Action = Literal["Evict", "Report"]
KubeletApi = Literal["DevicePlugin", "DRA"]


def doc(text: str) -> Meta:
    return Meta(description=text)


class PathSelector(Struct, frozen=True):
    """Device files by path. The entries of one group are zipped: each device takes one match of each."""

    path: Annotated[str, doc("An absolute path or a Go glob (`*`, `?`, `[0-9]`, `[^0]`). Links are followed.")]
    mount_path: Annotated[str, doc("The path in the container. With a trailing `/`, the file keeps its name.")] = ""
    type: Annotated[Literal["Device", "Mount"], doc("Hand over a device file, or bind-mount the path.")] = "Device"
    permissions: Annotated[str, doc("For a Device: any of `r`, `w` and `m`.")] = "mrw"
    read_only: Annotated[bool, doc("For a Mount.")] = False
    limit: Annotated[Count, doc("In how many of the group's devices one match may take part.")] = 1
    optional: Annotated[bool, doc("Offer the device without this entry when nothing matches it.")] = False


class UsbSelector(Struct, frozen=True):
    """USB devices by id or by port."""

    vendor: Annotated[str, doc('Four hex digits, quoted: `"10c4"`. Needed unless `port` is given.')] = ""
    product: Annotated[str, doc("Four hex digits, quoted. Needed unless `port` is given.")] = ""
    serial: Annotated[str, doc("The exact serial number, quoted. Empty matches any.")] = ""
    port: Annotated[str, doc('Where it is plugged in, quoted: `"1-2.3"`. Empty matches any.')] = ""
    expose: Annotated[
        tuple[str, ...],
        doc("Hand over its files of these classes, such as `tty`, `dvb` or `block`. By default only `bus`."),
    ] = ()
    mount_path: Annotated[str, doc("The path in the container. With a trailing `/`, files keep their names.")] = ""


class PciSelector(Struct, frozen=True, rename={"class_id": "class", "mount_path": "mountPath"}):
    """PCI functions, for VFIO unless `expose` is given. Every other field that is given must match."""

    vendor: Annotated[str, doc("Four hex digits, quoted.")] = ""
    device: Annotated[str, doc("Four hex digits, quoted.")] = ""
    class_id: Annotated[str, doc('The first two, four or six hex digits of the class: `"0300"`.')] = ""
    driver: Annotated[str, doc("The driver that the function is bound to.")] = ""
    address: Annotated[str, doc('As in `"0000:08:00.2"`.')] = ""
    parent: Annotated[str, doc("Only the virtual functions of the physical function at this address.")] = ""
    expose: Annotated[
        tuple[str, ...],
        doc("Leave it on its own driver, and hand over its files of these classes, such as `accel` or `apex`."),
    ] = ()
    mount_path: Annotated[str, doc("With `expose`: the path in the container, as for `usb`.")] = ""


class MdevSelector(Struct, frozen=True):
    """Mediated devices and vGPUs."""

    type: Annotated[str, doc("The type's name (`NVIDIA A2-4Q`) or its id (`nvidia-745`).")]
    parent: Annotated[str, doc("Only those on the card at this address, or on its virtual functions.")] = ""


class GpuSelector(Struct, frozen=True):
    """GPUs. Every field that is given must match; an empty selector matches all that can render or compute."""

    vendor: Annotated[str, doc("Four hex digits, quoted.")] = ""
    device: Annotated[str, doc("Four hex digits, quoted.")] = ""
    driver: Annotated[str, doc("As in `i915`, `xe` or `amdgpu`.")] = ""
    address: Annotated[str, doc('As in `"0000:03:00.0"`, or on a board `fb000000.gpu`.')] = ""
    min_memory: Annotated[str | int, doc("The least memory of its own that it must have: `16Gi`.")] = ""


class CpuSelector(Struct, frozen=True):
    """CPUs as devices. Their ids are the CPU numbers."""

    isolated: Annotated[bool, doc("Offer the CPUs that the kernel isolates.")] = False
    list: Annotated[str, doc('Offer these CPUs: `"2-7,18"`.')] = ""
    reserved: Annotated[str, doc("Never offer these CPUs.")] = ""
    whole_cores: Annotated[bool, doc("Refuse a request that would split a core between containers.")] = False
    threads_per_core: Annotated[int, Meta(ge=1, le=8), doc("For `wholeCores`: a request is a multiple of this.")] = 2
    single_numa_node: Annotated[bool, doc("Serve the whole pod, of all its pools, from one NUMA node.")] = False
    pin: Annotated[bool, doc("Confine each container to its CPUs. Needs the `power` overlay.")] = False


# msgspec leaves a default out of a group's digest only if it is the very same object.
_ALL_NODES = LabelSelector()
_CREATE = (
    "For `pci` and `mdev`: how many virtual functions or vGPUs each matching card should have, as a number or `all`. "
    "Needs the `create` component."
)


class Group(Struct, frozen=True):
    """One kind of selector, and how its matches are shared."""

    paths: tuple[PathSelector, ...] = ()
    usb: tuple[UsbSelector, ...] = ()
    pci: tuple[PciSelector, ...] = ()
    mdev: tuple[MdevSelector, ...] = ()
    gpu: tuple[GpuSelector, ...] = ()
    cpus: CpuSelector | None = None
    count: Annotated[Count, doc("Shares per device: how many containers may hold it at once.")] = 1
    bundle: Annotated[bool, doc("For `usb`: all matches together are one device.")] = False
    node_selector: Annotated[LabelSelector, doc("The nodes where this group applies. All by default.")] = _ALL_NODES
    create: Annotated[str | int | None, doc(_CREATE)] = None

    @property
    def kinds(self) -> list[str]:
        """The selector fields that are set. A valid group has exactly one."""
        return [kind for kind in KINDS if getattr(self, kind)]

    @property
    def shares(self) -> int:
        return self.count or 1

    @property
    def creates(self) -> bool:
        return self.create is not None

    def on_every_node(self) -> "Group":
        return replace(self, node_selector=_ALL_NODES)


_SETTINGS = ("count", "bundle", "node_selector", "create")
KINDS = tuple(field for field in Group.__struct_fields__ if field not in _SETTINGS)


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class Inject(Struct, frozen=True):
    """What the webhook adds to each pod that asks for the pool."""

    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: Annotated[str | None, doc("Set unless the pod names its own.")] = None
    supplemental_groups: Annotated[tuple[int, ...], doc("Group ids that let a non-root user open the files.")] = ()


class Probe(Struct, frozen=True):
    """A file whose content says that a device works. With no comparison, it need only be readable.

    A device file need only exist, since the agent's pod may not open it.
    """

    path: Annotated[str, doc("Under `/sys` or `/dev`, or relative to the device's sysfs folder.")]
    equals: Annotated[str | None, doc("The content, less surrounding white space.")] = None
    pattern: Annotated[str | None, doc("A Python regular expression that is found in the content within 0.5 s.")] = None
    min: Annotated[float | None, doc("The lowest good number.")] = None
    max: Annotated[float | None, doc("The highest good number.")] = None
    period: Annotated[Duration, doc("How often to read it.")] = "2s"
    timeout: Annotated[Duration, doc("A read that takes longer makes the device Unhealthy, and evicts nothing.")] = "2s"


class Flap(Struct, frozen=True):
    """A device that changes too often is held out of service. That alone evicts nothing."""

    changes: Annotated[int, Meta(ge=0, le=1000), doc("How many changes of health are too many. 0 turns it off.")] = 6
    window: Duration = "1m"
    hold: Duration = "5m"


class HealthPolicy(Struct, frozen=True):
    probes: tuple[Probe, ...] = ()
    # Ten replugs, since a few in a minute are how anyone sets a device up.
    flap: Annotated[Flap, doc("If this is left out, `changes` is 20.")] = Flap(changes=20)


class OnLoss(Struct, frozen=True):
    """What happens to the holders of a device that is gone or broken."""

    action: Annotated[Action | None, doc("`Evict` by default; `Report` for an external pool.")] = None
    after: Annotated[Duration, doc("The grace period.")] = "10s"
    force_after: Annotated[Duration | None, doc("Delete a pod that is still there this long after the loss.")] = None
    bare_pods: Annotated[
        bool, doc("Also evict pods that nothing will replace, and VMs that nothing will start again.")
    ] = False
    virtual_machines: Annotated[Action, doc("What happens to KubeVirt VMs.")] = "Report"


class PoolSpec(Struct, frozen=True):
    resource: Annotated[str, doc("The resource that pods ask for. Immutable; `devwarden.io/<name>` by default.")] = ""
    aliases: Annotated[tuple[str, ...], doc("Other names, which the webhook rewrites to `resource`.")] = ()
    node_selector: Annotated[LabelSelector, doc("The nodes that offer the pool. All by default.")] = LabelSelector()
    groups: Annotated[tuple[Group, ...], doc("What to offer. Groups add up.")] = ()
    api: Annotated[KubeletApi, doc("How the kubelet is served. `DRA` needs Kubernetes 1.34 and CDI.")] = "DevicePlugin"
    external: Annotated[bool, doc("Another plugin serves `resource`. There are no groups.")] = False
    placement: Annotated[Literal["Spread", "Pack"], doc("Across nodes, and across a node's shared devices.")] = "Spread"
    prepare: Annotated[bool, doc("Ready `pci` and `usb` devices for VMs. Needs the `vfio` overlay.")] = False
    inject: Inject = Inject()
    health: HealthPolicy = HealthPolicy()
    on_loss: OnLoss = OnLoss()
    namespace_selector: Annotated[LabelSelector, doc("The namespaces that may use it. All by default.")] = (
        LabelSelector()
    )
    telemetry: Annotated[bool, doc("Report each GPU's load, memory and temperature as metrics.")] = False

    @property
    def is_restricted(self) -> bool:
        return bool(self.namespace_selector.match_labels or self.namespace_selector.match_expressions)

    @property
    def uses_dra(self) -> bool:
        return self.api == "DRA"

    def applies_to(self, labels: Mapping[str, str]) -> bool:
        """Whether a node with these labels offers the pool."""
        groups = not self.groups or any(group.node_selector.matches(labels) for group in self.groups)
        return groups and self.node_selector.matches(labels)

    @property
    def loss_action(self) -> Action:
        return self.on_loss.action or ("Report" if self.external else "Evict")

    @property
    def whole_core(self) -> int:
        """A request must be a multiple of this."""
        return math.lcm(*(cpus.threads_per_core for cpus in self.cpu_selectors if cpus.whole_cores))

    @property
    def single_numa_node(self) -> bool:
        return any(selector.single_numa_node for selector in self.cpu_selectors)

    @property
    def cpu_selectors(self) -> list[CpuSelector]:
        return [group.cpus for group in self.groups if group.cpus]


Conditions = Annotated[tuple[Condition, ...], doc("`Accepted` is false, with the reason, for a bad edit.")]
_POOL_CONDITIONS = (
    "`Accepted` is false for a bad edit, `Served` if a node cannot serve a DRA pool, "
    "and `Restricted` until its `namespaceSelector` is enforced. Each says why."
)


class PoolStatus(Struct, frozen=True):
    resource: Annotated[str, doc("The resource that the pool is served as.")] = ""
    nodes: Annotated[int, doc("Nodes that have a device of the pool.")] = 0
    devices: Annotated[int, doc("Physical devices.")] = 0
    total: Annotated[int, doc("Shares, in any health.")] = 0
    healthy: Annotated[int, doc("Shares that are in service.")] = 0
    used: Annotated[int, doc("Shares that pods hold.")] = 0
    withheld: Annotated[int, doc("Healthy shares whose device is held through another pool.")] = 0
    free: Annotated[int, doc("Shares on which a pod would be scheduled now.")] = 0
    conditions: Annotated[tuple[Condition, ...], doc(_POOL_CONDITIONS)] = ()
    warnings: Annotated[
        tuple[str, ...], doc("The nodes' five commonest warnings, and why they find nothing if none has a device.")
    ] = ()
    last_good_spec: Annotated[PoolSpec | None, doc("What is served while `spec` has a mistake.")] = None
    shared_serials: Annotated[tuple[str, ...], doc("Serial numbers that have been seen on two devices at once.")] = ()
    outside_holders: Annotated[tuple[str, ...], doc("Up to 20 holders that `namespaceSelector` leaves out.")] = ()


class DevicePool(Object, frozen=True):
    """A set of host devices, offered to pods under one resource name."""

    spec: PoolSpec = PoolSpec()
    status: PoolStatus = PoolStatus()

    @property
    def resource(self) -> str:
        return self.spec.resource or f"{GROUP}/{self.metadata.name}"


DEVICE_POOLS = Kind(API_VERSION, "DevicePool", "devicepools", DevicePool)
