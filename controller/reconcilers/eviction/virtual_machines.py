"""What evicting a launcher pod would do to its VM. It is asked of the API server, since few VMs ever lose a device."""

from dataclasses import dataclass

from core.kube.client import Api
from core.kube.kubevirt import INSTANCES, MACHINES
from core.kube.meta import object_key
from core.kube.pods import Pod


@dataclass(frozen=True)
class VmState:
    stays_down: str = ""
    """Why nothing would start it again. Empty if something would."""
    migrating: bool = False


def vm_state(api: Api, launcher: Pod) -> VmState:
    namespace, name = launcher.metadata.namespace, launcher.virtual_machine
    instance = api.get(INSTANCES, object_key(namespace, name))
    if instance is None or instance.metadata.controller is None:
        return VmState("it has no VirtualMachine", bool(instance and instance.migrating))
    if not instance.machine_uid:  # A VirtualMachineInstanceReplicaSet replaces it.
        return VmState("", instance.migrating)
    # A list, which is all that the roles of release 0.1 allow.
    machines = api.list(MACHINES, namespace=namespace, fields=f"metadata.name={name}")
    strategy = machines[0].spec.strategy if machines else "unknown"
    # An eviction shuts the guest down cleanly, which RerunOnFailure takes for the guest's own wish.
    return VmState("" if strategy == "Always" else f"its runStrategy is {strategy}", instance.migrating)
