"""What a container receives with its devices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from core.kube.kubevirt import function_resource
from core.names import ids_variable
from plugin.model.devices import Device, File


@dataclass(frozen=True)
class Allocation:
    env: dict[str, str]
    files: tuple[File, ...]
    """Host paths here are the container runtime's: links, or paths that start with `--host-root`."""


class StartGate(Protocol):
    """Decides whether a container may be created now with the shares that it was allocated earlier."""

    def guards(self, resource: str) -> bool:
        """Whether the kubelet should ask before it creates a container that holds this resource."""

    def obstacle(self, resource: str, shares: Sequence[str]) -> str:
        """Why the container must wait; empty if it need not. Raises UnavailableError if waiting is of no use."""


def allocate(
    resource: str, devices: Iterable[Device], host_root: str = "/", links: Mapping[str, str] | None = None
) -> Allocation:
    """The same devices give the same result in any order, and two shares of one give its files once.

    `links` gives, by a file's path on the host, the path that the runtime is told in its place.
    """
    ordered = sorted({device.id: device for device in devices}.values(), key=lambda device: natural_order(device.id))
    files: dict[str, File] = {}
    for file in (file for device in ordered for file in device.files):
        if all(taken.host != file.host for taken in files.values()) or file.container not in files:
            container = _free_path(file.container, files)
            files[container] = replace(file, container=container)
    env = {name: value for device in ordered for name, value in device.env.items()}
    env[ids_variable(resource)] = ",".join(device.id for device in ordered)
    paths = {file.host: host_root.rstrip("/") + file.host for file in files.values()} | dict(links or {})
    return Allocation(
        env | _launcher_variables(resource, ordered),
        tuple(replace(file, host=paths[file.host]) for file in files.values()),
    )


def natural_order(device_id: str) -> tuple[int, str]:
    """Puts CPU 2 before CPU 10."""
    return (int(device_id) if device_id.isdecimal() else 0), device_id


def _free_path(wanted: str, taken: dict[str, File]) -> str:
    """Two devices with one `mountPath` would hide each other, so the second gets `<path>.1`."""
    path, copies = wanted, 0
    while path in taken:
        copies += 1
        path = f"{wanted}.{copies}"
    return path


def _launcher_variables(resource: str, devices: list[Device]) -> dict[str, str]:
    """virt-launcher takes one address for each entry of the VM's spec, so primaries come first.

    It looks up an entry's variable by name, whichever allocation has set it. So a further function has one too.
    """
    variables = [variable for device in devices for variable in device.variables]
    values: dict[str, list[str]] = {}
    for variable in variables:
        values.setdefault(_variable_name(variable.prefix, resource), []).extend(variable.primary)
    for variable in variables:
        values[_variable_name(variable.prefix, resource)].extend(variable.siblings)
        for number, address in enumerate(variable.siblings, 1):
            values.setdefault(_variable_name(variable.prefix, function_resource(resource, number)), []).append(address)
    return {name: ",".join(addresses) for name, addresses in values.items()}


def _variable_name(prefix: str, resource: str) -> str:
    """Hyphens stay."""
    return f"{prefix}_{resource.upper().replace('/', '_').replace('.', '_')}"
