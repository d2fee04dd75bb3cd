"""Our resources in KubeVirt's `permittedHostDevices`."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from core.apis.validation import hex_id
from core.catalog.pools import Catalog, Pool
from core.kube.kubevirt import Permits, card_resource

Permit = dict[str, Any]

EXTERNAL = "externalResourceProvider"
MEDIATED = "mediatedDevices"
# KubeVirt requires a selector, and reads it only for what it serves itself.
NO_IDS = "0000:0000"


def permitted(
    present: Permits | None, added: set[str], catalog: Catalog, *, removes_vgpus: bool = True
) -> tuple[Permits | None, set[str]]:
    """The lists as they should be, and the resources whose entries are ours to remove. `added` are those so far.

    While KubeVirt `removes_vgpus`, a type's entry is all that protects its vGPUs, and so it is never taken out.
    """
    wanted = {pool.resource: permits for pool in catalog.pools.values() if (permits := list(permits_of(pool, catalog)))}
    lists = {name: deepcopy(entries or []) for name, entries in (present or {}).items()}
    for name, entries in lists.items():
        if not (name == MEDIATED and removes_vgpus):
            lists[name] = [entry for entry in entries if entry.get("resourceName") not in added - wanted.keys()]
    added = added & {entry.get("resourceName") for entries in lists.values() for entry in entries}
    for resource, permits in wanted.items():
        existing = [entry for entries in lists.values() for entry in entries if entry.get("resourceName") == resource]
        types = {type_key(entry.get("mdevNameSelector", "")) for entry in existing}
        for name, selector in permits:
            kind = type_key(selector.get("mdevNameSelector", ""))
            if kind not in types if name == MEDIATED else not types:
                lists.setdefault(name, []).append({**selector, "resourceName": resource, EXTERNAL: True})
                types.add(kind)
        if not existing:
            added.add(resource)
        for entry in existing:
            entry[EXTERNAL] = True
    if lists == {name: entries or [] for name, entries in (present or {}).items()}:
        return present, added
    # With no list at all KubeVirt permits everything, as it did before the first entry.
    return {name: entries or None for name, entries in lists.items()} if any(lists.values()) else None, added


def permits_of(pool: Pool, catalog: Catalog) -> Iterator[tuple[str, Permit]]:
    """For each selector whose devices a VM can use: KubeVirt's list, and its selector there."""
    if card_resource(pool.resource) in catalog.pools:
        yield "pciHostDevices", {"pciVendorSelector": NO_IDS}
    for group in pool.spec.groups:
        for pci in (pci for pci in group.pci if not pci.expose):
            # With `create`, the ids may be the card's, which the pool does not offer.
            known = pci.vendor and pci.device and not group.creates
            yield (
                "pciHostDevices",
                {"pciVendorSelector": f"{hex_id(pci.vendor)}:{hex_id(pci.device)}" if known else NO_IDS},
            )
        for mdev in group.mdev:
            name = " ".join(mdev.type.split())
            yield MEDIATED, {"mdevNameSelector": f"nvidia-{name}" if name.isdecimal() else name}
        if whole := [usb for usb in group.usb if "bus" in (usb.expose or ("bus",))]:
            yield "usb", {"selectors": [{"vendor": hex_id(u.vendor), "product": hex_id(u.product)} for u in whole]}


def type_key(selector: str) -> str:
    """What virt-handler compares with a vGPU type's name and id."""
    return selector.replace(" ", "_").strip()
