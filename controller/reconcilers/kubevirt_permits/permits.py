"""Our resources in KubeVirt's `permittedHostDevices`, and the entries there that compete with a pool."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from core.apis.validation import hex_id
from core.catalog.pools import Catalog, Pool
from core.kube.kubevirt import Permits

Permit = dict[str, Any]

_EXTERNAL = "externalResourceProvider"
# KubeVirt requires a selector, and reads it only for what it serves itself.
_NO_IDS = "0000:0000"


def permitted(present: Permits | None, added: set[str], catalog: Catalog) -> tuple[Permits | None, set[str]]:
    """The lists as they should be, and the resources whose entries are ours to remove. `added` are those so far."""
    wanted = {pool.resource: permit for pool in catalog.pools.values() if (permit := next(_permits(pool), None))}
    lists = {name: deepcopy(entries or []) for name, entries in (present or {}).items()}
    for name, entries in lists.items():
        lists[name] = [entry for entry in entries if entry.get("resourceName") not in added - wanted.keys()]
    added = added & wanted.keys()
    for resource, (name, selector) in wanted.items():
        existing = [entry for entries in lists.values() for entry in entries if entry.get("resourceName") == resource]
        if not existing:
            lists.setdefault(name, []).append({**selector, "resourceName": resource, _EXTERNAL: True})
            added.add(resource)
        for entry in existing:
            entry[_EXTERNAL] = True
    if lists == {name: entries or [] for name, entries in (present or {}).items()}:
        return present, added
    # With no list at all KubeVirt permits everything, as it did before the first entry.
    return {name: entries or None for name, entries in lists.items()} if any(lists.values()) else None, added


def conflicts(present: Permits | None, catalog: Catalog) -> Iterator[tuple[Pool, str]]:
    """Each pool whose name or hardware KubeVirt's own plugin is told to serve, with what to do about it."""
    served = [entry for entries in (present or {}).values() for entry in entries or () if not entry.get(_EXTERNAL)]
    for pool in catalog.pools.values():
        hardware = {each for _, selector in _permits(pool) for each in _hardware(selector)}
        for entry in () if pool.spec.external else served:
            resource, fix = entry.get("resourceName"), f"set {_EXTERNAL}: true on its entry in permittedHostDevices"
            if resource == pool.resource:
                yield pool, f"KubeVirt's own plugin also serves {resource}: {fix}"
            elif common := hardware & _hardware(entry):
                yield pool, f"KubeVirt's own plugin also serves {min(common)}, as {resource}: remove one of the two"


def _permits(pool: Pool) -> Iterator[tuple[str, Permit]]:
    """For each selector whose devices a VM can use: KubeVirt's list, and its selector there."""
    for group in pool.spec.groups:
        for pci in (pci for pci in group.pci if not pci.expose):
            ids = f"{hex_id(pci.vendor)}:{hex_id(pci.device)}" if pci.vendor and pci.device else _NO_IDS
            yield "pciHostDevices", {"pciVendorSelector": ids}
        for mdev in group.mdev:
            yield "mediatedDevices", {"mdevNameSelector": mdev.type}
        if whole := [usb for usb in group.usb if "bus" in (usb.expose or ("bus",))]:
            yield "usb", {"selectors": [{"vendor": hex_id(u.vendor), "product": hex_id(u.product)} for u in whole]}


def _hardware(entry: Permit) -> set[str]:
    usb = (f"USB {each.get('vendor')}:{each.get('product')}" for each in entry.get("selectors") or ())
    pci, mdev = entry.get("pciVendorSelector", _NO_IDS).lower(), entry.get("mdevNameSelector", "").replace("_", " ")
    return {*usb, f"PCI {pci}", mdev} - {f"PCI {_NO_IDS}", f"USB {_NO_IDS}", ""}
