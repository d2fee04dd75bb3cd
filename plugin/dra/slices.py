"""What a pool's ResourceSlices say: each healthy share as a device. The scheduler takes the first that fits."""

import re
from collections.abc import Mapping

from core.apis.selectors.gpu import nominal_memory
from core.catalog.pools import Pool
from core.dra.attributes import attributes_of, slice_device
from core.dra.names import device_name, pool_attribute
from core.kube.resource_api import MAX_SLICE_DEVICES, SliceDevice
from core.text.cpulists import parse_cpus
from plugin.model.allocation import natural_order
from plugin.model.devices import Device
from plugin.model.offers import Listing

_PCIE_ROOT = re.compile(r"/(pci[0-9a-f]{4,}:[0-9a-f]{2})/")

Pages = list[tuple[SliceDevice, ...]]
"""The devices of each of a pool's slices."""


def pages(pool: Pool, listing: Listing) -> Pages:
    """An unhealthy share keeps its place, so that a change of health rewrites one slice."""
    offers, attributes = listing.offers, attributes_of(pool.spec)
    shares = sorted(offers, key=lambda share: _rank(share, offers[share].device, listing.placement))
    facts = {
        device.id: _facts(pool, device)
        for device in {offer.device.id: offer.device for offer in offers.values()}.values()
    }
    return [
        tuple(
            slice_device(
                device_name(share), attributes, {**facts[offers[share].device.id], "share": str(_index(share))}
            )
            for share in shares[first : first + MAX_SLICE_DEVICES]
            if offers[share].healthy
        )
        for first in range(0, len(shares), MAX_SLICE_DEVICES)
    ]


def _index(share: str) -> int:
    number = share.partition("#")[2]
    return int(number) if number.isdecimal() else 0


def _rank(share: str, device: Device, placement: str) -> tuple[object, ...]:
    """A NUMA node's devices stand together, and a core's threads. `Spread` takes one share of each device in turn."""
    place = (device.numa_node or 0, _core(device), natural_order(device.id))
    return (_index(share), place) if placement == "Spread" else (place, _index(share))


def _core(device: Device) -> int:
    return min(parse_cpus(device.neighbourhood), default=-1)


def _facts(pool: Pool, device: Device) -> Mapping[str, str]:
    facts = {"model": device.attributes.get("name", ""), **device.attributes}
    facts |= {"pool": pool_attribute(pool.name), "id": device.id}
    if device.numa_node is not None:
        facts["numaNode"] = str(device.numa_node)
    if device.files:
        facts["path"] = device.files[0].link or device.files[0].host
    if root := _PCIE_ROOT.search(device.sysfs):
        facts["pcieRoot"] = root[1]
    if device.neighbourhood:
        facts |= {"cpu": device.id, "core": str(_core(device))}
    if facts.get("memory", "").isdecimal():
        facts["memory"] = str(nominal_memory(int(facts["memory"])))
    return facts
