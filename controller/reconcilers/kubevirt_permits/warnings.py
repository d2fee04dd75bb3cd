"""Where KubeVirt's configuration works against a pool. The controller and `devwarden doctor` both say these."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from controller.reconcilers.kubevirt_permits.permits import (
    EXTERNAL,
    MEDIATED,
    NO_IDS,
    Permit,
    permits_of,
    permitted,
    type_key,
)
from core.apis.nodedevices import NodeDevices
from core.catalog.pools import Catalog, Pool
from core.kube.kubevirt import Configuration, Installation, Permits

_TURN_OFF = (
    "set mediatedDevicesConfiguration.enabled: false in KubeVirt's configuration, "
    "or before KubeVirt 1.8 its feature gate DisableMDEVConfiguration"
)


@dataclass(frozen=True)
class PoolWarning:
    pool: Pool
    reason: str
    message: str


def pool_warnings(installation: Installation, catalog: Catalog, reports: Iterable[NodeDevices]) -> list[PoolWarning]:
    configuration = installation.spec.configuration
    competing = conflicts(configuration.permitted_host_devices, catalog)
    return [
        *(PoolWarning(pool, "AlsoServedByKubeVirt", message) for pool, message in competing),
        *(PoolWarning(pool, "VgpusAtRisk", message) for pool, message in _at_risk(configuration, catalog, reports)),
    ]


def left_to_the_operator(installation: Installation, catalog: Catalog) -> Iterator[PoolWarning]:
    """For `--permit-host-devices` on a KubeVirt object that the HyperConverged operator would write back."""
    present = installation.spec.configuration.permitted_host_devices or {}
    wanted, _ = permitted(present, set(), catalog)
    for name, entries in (wanted or {}).items():
        for entry in (entry for entry in entries or () if entry not in (present.get(name) or ())):
            what = entry["resourceName"] + (f" (type {entry['mdevNameSelector']})" if name == MEDIATED else "")
            message = (
                "The HyperConverged operator owns the KubeVirt object, so devwarden does not write it. "
                f"Add {what} to the HyperConverged object's permittedHostDevices, with {EXTERNAL}: true"
            )
            yield PoolWarning(catalog.pools[entry["resourceName"]], "NotPermitted", message)


def conflicts(present: Permits | None, catalog: Catalog) -> Iterator[tuple[Pool, str]]:
    """Each pool whose name or hardware KubeVirt's own plugin is told to serve, with what to do about it."""
    served = [entry for entries in (present or {}).values() for entry in entries or () if not entry.get(EXTERNAL)]
    for pool in catalog.pools.values():
        hardware = {each for _, selector in permits_of(pool, catalog) for each in _hardware(selector)}
        for entry in () if pool.spec.external else served:
            resource, fix = entry.get("resourceName"), f"set {EXTERNAL}: true on its entry in permittedHostDevices"
            if resource == pool.resource:
                yield pool, f"KubeVirt's own plugin also serves {resource}: {fix}"
            elif common := hardware & _hardware(entry):
                yield pool, f"KubeVirt's own plugin also serves {min(common)}, as {resource}: remove one of the two"


def _at_risk(
    configuration: Configuration, catalog: Catalog, reports: Iterable[NodeDevices]
) -> Iterator[tuple[Pool, str]]:
    """virt-handler keeps the types that it creates itself, and those of entries for an external provider."""
    pools = [pool for pool in catalog.pools.values() if any(group.mdev for group in pool.spec.groups)]
    if not (pools and configuration.removes_vgpus):
        return
    entries = (configuration.permitted_host_devices or {}).get(MEDIATED) or ()
    kept = {type_key(entry.get("mdevNameSelector", "")) for entry in entries if entry.get(EXTERNAL)}
    kept |= configuration.mediated_devices_configuration.types
    # A pool may name a type by its id and KubeVirt by its name. And a vGPU without a UUID is no mediated device.
    devices = (device for report in reports for each in report.status.resources for device in each.devices)
    for facts in (device.attributes for device in devices if "typeId" in device.attributes):
        if kept & (names := {type_key(facts["type"]), facts["typeId"]}) or "uuid" not in facts:
            kept |= names
    for pool in pools:
        for selector in (permit["mdevNameSelector"] for name, permit in permits_of(pool, catalog) if name == MEDIATED):
            if type_key(selector) not in kept:
                yield pool, f"KubeVirt removes the vGPUs of type {selector}, even those in use: {_TURN_OFF}"


def _hardware(entry: Permit) -> set[str]:
    usb = (f"USB {each.get('vendor')}:{each.get('product')}" for each in entry.get("selectors") or ())
    pci, mdev = entry.get("pciVendorSelector", NO_IDS).lower(), entry.get("mdevNameSelector", "").replace("_", " ")
    return {*usb, f"PCI {pci}", mdev} - {f"PCI {NO_IDS}", f"USB {NO_IDS}", ""}
