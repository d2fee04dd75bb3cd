"""KubeVirt's objects, as far as devwarden reads them, and what it writes on them."""

import re
from typing import Any, Literal

from core.kube.meta import Kind, Object, Struct
from core.names import GROUP

API_VERSION = "kubevirt.io/v1"

HARVESTER_ANNOTATION = "harvesterhci.io/deviceAllocationDetails"
ASSIGNMENT_ANNOTATION = f"{GROUP}/vm-devices"
RENAME_ANNOTATION = f"{GROUP}/rename-devices"
PERMITTED_ANNOTATION = f"{GROUP}/permitted"
CLOSED_ANNOTATION = f"{GROUP}/permitted-was-empty"

LAUNCHER_USER = 107

Section = Literal["hostDevices", "gpus"]


class Entry(Struct, frozen=True):
    """A VM's request for one device. `name` is only a label."""

    name: str = ""
    device_name: str = ""
    """The resource."""


class Devices(Struct, frozen=True):
    host_devices: tuple[Entry, ...] = ()
    gpus: tuple[Entry, ...] = ()

    @property
    def entries(self) -> list[tuple[Section, int, Entry]]:
        """Each with its place in the spec."""
        sections: dict[Section, tuple[Entry, ...]] = {"hostDevices": self.host_devices, "gpus": self.gpus}
        return [(section, *placed) for section, entries in sections.items() for placed in enumerate(entries)]


class Domain(Struct, frozen=True):
    devices: Devices = Devices()


class InstanceSpec(Struct, frozen=True):
    domain: Domain = Domain()


class MigrationState(Struct, frozen=True):
    completed: bool = False
    failed: bool = False


class InstanceStatus(Struct, frozen=True):
    phase: str = ""
    node_name: str = ""
    """During a migration, the source until the target has taken over."""
    migration_state: MigrationState | None = None


class Instance(Object, frozen=True):
    """One run of a VM, with the spec that it was started with. It may also stand alone."""

    spec: InstanceSpec = InstanceSpec()
    status: InstanceStatus = InstanceStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def migrating(self) -> bool:
        state = self.status.migration_state
        return state is not None and not (state.completed or state.failed)

    @property
    def machine_uid(self) -> str:
        """Of the VM that owns it, which has the same name. Empty if it stands alone."""
        owner = self.metadata.controller
        return owner.uid if owner and owner.kind == MACHINES.name else ""


class Template(Struct, frozen=True):
    spec: InstanceSpec = InstanceSpec()


class MachineSpec(Struct, frozen=True):
    template: Template = Template()
    run_strategy: str = ""
    running: bool = False
    """The older form of `run_strategy`."""

    @property
    def strategy(self) -> str:
        return self.run_strategy or ("Always" if self.running else "Halted")


class Machine(Object, frozen=True):
    spec: MachineSpec = MachineSpec()


Permits = dict[str, list[dict[str, Any]] | None]
"""`permittedHostDevices`, left untyped so that other people's entries are written back whole."""


class MediatedDevicesConfiguration(Struct, frozen=True):
    enabled: bool | None = None
    mediated_device_types: tuple[str, ...] = ()
    mediated_devices_types: tuple[str, ...] = ()
    """The older spelling."""
    node_mediated_device_types: tuple["MediatedDevicesConfiguration", ...] = ()

    @property
    def types(self) -> set[str]:
        """Those that virt-handler creates on every node. An entry for some nodes replaces the list there."""
        by_node = (each.types for each in self.node_mediated_device_types if each.types)
        return {*self.mediated_device_types, *self.mediated_devices_types}.intersection(*by_node)


class DeveloperConfiguration(Struct, frozen=True):
    feature_gates: tuple[str, ...] | None = None


class Configuration(Struct, frozen=True):
    permitted_host_devices: Permits | None = None
    mediated_devices_configuration: MediatedDevicesConfiguration = MediatedDevicesConfiguration()
    developer_configuration: DeveloperConfiguration = DeveloperConfiguration()

    @property
    def removes_vgpus(self) -> bool:
        """Whether virt-handler removes each mediated device whose type this does not name."""
        if (enabled := self.mediated_devices_configuration.enabled) is not None:
            return enabled
        return "DisableMDEVConfiguration" not in (self.developer_configuration.feature_gates or ())


class InstallationSpec(Struct, frozen=True):
    configuration: Configuration = Configuration()


class Installation(Object, frozen=True):
    spec: InstallationSpec = InstallationSpec()

    @property
    def hyperconverged(self) -> bool:
        """Whether the HyperConverged operator keeps this object, and so undoes any change to it."""
        owned = any(owner.kind == "HyperConverged" for owner in self.metadata.owner_references)
        return owned or self.metadata.labels.get("app.kubernetes.io/managed-by") == "hco-operator"


MACHINES = Kind(API_VERSION, "VirtualMachine", "virtualmachines", Machine)
INSTANCES = Kind(API_VERSION, "VirtualMachineInstance", "virtualmachineinstances", Instance)
INSTALLATIONS = Kind(API_VERSION, "KubeVirt", "kubevirts", Installation)


class AssignedDevice(Struct, frozen=True, kw_only=True):
    name: str
    """As Harvester names it."""
    section: Section
    entry: str = ""
    """The name of the spec's entry that got it. Empty if that cannot be known."""
    resource: str
    id: str
    address: str = ""
    uuid: str = ""
    parent: str = ""
    """The card that a vGPU or a virtual function is part of."""
    lost: str = ""


class Assignment(Struct, frozen=True):
    """The value of ASSIGNMENT_ANNOTATION: what a running VM has. It is also all that the renaming remembers."""

    node: str
    devices: tuple[AssignedDevice, ...]
    owner: str
    """The UID of the annotated object, so that a clone does not take it for its own."""
    instance: str
    pod: str
    started: str = ""
    """When the pod was created."""


def function_resource(resource: str, number: int) -> str:
    """The name by which a VM asks for a further function of its card. The first further one is number 1."""
    return f"{resource}-function-{number}"


def card_resource(resource: str) -> str:
    """The inverse of `function_resource`. Empty for any other name."""
    return match[1] if (match := re.fullmatch("(.+)-function-[0-9]+", resource)) else ""
