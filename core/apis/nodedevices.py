"""The NodeDevices resource: one node's devices, as its agent reports them."""

from typing import Annotated, Literal

from core.apis.devicepool import KubeletApi, doc
from core.kube.meta import Kind, Object, Struct, object_key
from core.names import API_VERSION

Health = Literal["Healthy", "Unhealthy", "Missing", "Quarantined"]


class Quarantine(Struct, frozen=True):
    """Takes a device out of service in every pool of this node."""

    reason: Annotated[str, doc("Why, for whoever finds it.")] = ""
    drain: Annotated[bool, doc("Also move its holders.")] = False
    serial: Annotated[str, doc("The card's serial number, by which it is recognised in any slot of this node.")] = ""
    resource: Annotated[str, doc("The resource under which it is listed while it is unplugged.")] = ""


class NodeDevicesSpec(Struct, frozen=True):
    quarantine: Annotated[dict[str, Quarantine], doc("By device id, or by the address of a card.")] = {}
    released: Annotated[dict[str, str], doc("By device id: any new value, such as the time, lifts a flap hold.")] = {}


class Loss(Struct, frozen=True):
    reason: str
    since: str


class Repair(Struct, frozen=True):
    """A container that was started again in its pod, because its device came back under other numbers."""

    reason: str
    time: str


class Holder(Struct, frozen=True):
    """A container that the kubelet has given the device to."""

    namespace: str
    name: str
    container: str
    uid: Annotated[str, doc("The pod's. Empty until the kubelet has reported the pod's start.")] = ""
    shares: int = 1
    resource: Annotated[str, doc("The name that it holds the device under, if not the pool's.")] = ""
    virtual_machine: Annotated[str, doc("The KubeVirt VM that this pod runs, in the same namespace.")] = ""
    unprepared: Annotated[bool, doc("Its claim is allocated, and the kubelet has yet to have it prepared.")] = False
    at_risk: Annotated[bool, doc("The grace period is running.")] = False
    lost: Annotated[Loss | None, doc("The grace period is over. The controller acts on this mark.")] = None
    repaired: Annotated[Repair | None, doc("The last time that it was repaired in place.")] = None

    @property
    def pod_key(self) -> str:
        return object_key(self.namespace, self.name)


class PathReport(Struct, frozen=True):
    host: str
    container: str
    mode: Annotated[str, doc("Permission bits, in octal.")] = ""
    owner: Annotated[str, doc("`uid:gid`.")] = ""


class DeviceReport(Struct, frozen=True):
    id: str
    health: Health
    reason: str = ""
    since: Annotated[str, doc("When `health` last changed.")] = ""
    on_hold: Annotated[bool, doc("It has flapped, and is held out of service.")] = False
    withheld: Annotated[bool, doc("It works, but is held through another pool, and so is not offered.")] = False
    shares: int = 1
    fingerprint: Annotated[str, doc("`vendor:product:serial`, where that tells the device from all others.")] = ""
    numa_node: int | None = None
    attributes: dict[str, str] = {}
    paths: tuple[PathReport, ...] = ()
    holders: tuple[Holder, ...] = ()
    unit: Annotated[str, doc("Set if another pool offers it too. Entries with the same value are one device.")] = ""


class ResourceCounts(Struct, frozen=True):
    """A resource without its devices: all that scheduling needs."""

    resource: str
    pool: str = ""
    api: Annotated[KubeletApi, doc("How the agent serves it.")] = "DevicePlugin"
    serving: Annotated[bool, doc("The kubelet has this list.")] = False
    total: Annotated[int, doc("Shares, in any health.")] = 0
    healthy: Annotated[int, doc("Shares that are offered to the kubelet.")] = 0
    used: Annotated[int, doc("Shares that pods hold, of dead devices too.")] = 0
    numa_free: Annotated[dict[str, int], doc("Healthy shares that nobody holds, by NUMA node.")] = {}
    numa_healthy: Annotated[dict[str, int], doc("Healthy shares, held or not, by NUMA node.")] = {}
    withheld: Annotated[int, doc("Shares that work, but whose device is held through another pool.")] = 0
    overlaps: Annotated[dict[str, int], doc("By resource: how many of these devices its holders can take away.")] = {}

    @property
    def free(self) -> int:
        """A holder of a dead device hides a healthy share, as it does from the scheduler."""
        return max(0, self.healthy - self.used) if self.serving else 0


class ResourceReport(ResourceCounts, frozen=True):
    reason: Annotated[str, doc("Why the kubelet is not being served.")] = ""
    unmatched: Annotated[tuple[str, ...], doc("Each selector that matched nothing, and why.")] = ()
    warnings: tuple[str, ...] = ()
    creatable: Annotated[int, doc("How many more vGPUs or virtual functions could be created.")] = 0
    shared_serials: Annotated[tuple[str, ...], doc("Serials that this node has seen on two devices at once.")] = ()
    devices: tuple[DeviceReport, ...] = ()


class Summary(Struct, frozen=True):
    """The node's totals. The controller writes them, so that they are right when the agent is dead."""

    devices: int = 0
    total: int = 0
    healthy: int = 0
    used: int = 0
    free: int = 0
    reason: Annotated[str, doc("Why nothing is free here, whatever the devices' health.")] = ""


class VmRun(Struct, frozen=True):
    """What a VM's launcher held, for a controller that was down while it ran."""

    namespace: str
    name: str
    pod: Annotated[str, doc("The launcher's UID.")]
    started: Annotated[str, doc("When the launcher was created.")]
    devices: Annotated[dict[str, tuple[str, ...]], doc("Their ids, by resource.")]


class NodePower(Struct, frozen=True):
    """What has become of the PowerConfig's `nodeSettings` here."""

    uncore: Annotated[tuple[str, ...], doc("Each die that is tuned, with its frequencies.")] = ()
    other_cpus: Annotated[str, doc("The CPUs that are changed and have no profile, as with only C-states.")] = ""
    schedule_entry: Annotated[str, doc("The time of the entry that came last.")] = ""
    errors: tuple[str, ...] = ()


class NodeDevicesStatus(Struct, frozen=True):
    boot_id: Annotated[str, doc("The report counts only while this is the Node's.")] = ""
    agent_version: str = ""
    resources: tuple[ResourceReport, ...] = ()
    cpu_profiles: Annotated[dict[str, str], doc("The CPUs that each power profile is applied to.")] = {}
    power: NodePower | None = None
    prepared: Annotated[
        dict[str, bool], doc("The PCI functions and USB files to put back; true if a pod holds it.")
    ] = {}
    created: Annotated[dict[str, bool], doc("The virtual functions and vGPUs to remove; true if in use.")] = {}
    vm_runs: Annotated[tuple[VmRun, ...], doc("The last run here of each VM that lately held a device.")] = ()
    summary: Summary | None = None


class NodeDevices(Object, frozen=True):
    """The devices of the Node with the same name."""

    spec: NodeDevicesSpec = NodeDevicesSpec()
    status: NodeDevicesStatus = NodeDevicesStatus()

    @property
    def on_hold(self) -> list[str]:
        return [device.id for report in self.status.resources for device in report.devices if device.on_hold]

    @property
    def out_of_service(self) -> list[str]:
        """The ids that `release` applies to."""
        return list(dict.fromkeys([*self.spec.quarantine, *self.on_hold]))

    def resource(self, name: str) -> ResourceReport | None:
        return next((report for report in self.status.resources if report.resource == name), None)


NODE_DEVICES = Kind(API_VERSION, "NodeDevices", "nodedevices", NodeDevices)
