"""One pool's list for the kubelet, and its report for the cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from core.apis.nodedevices import DeviceReport, Holder, PathReport, ResourceReport
from core.catalog.pools import Pool
from core.text.escaping import printable
from plugin.evaluation.health import Assessment
from plugin.evaluation.loss import HeldShare
from plugin.evaluation.memory import DeviceRecord, Grant
from plugin.model.allocation import natural_order
from plugin.model.devices import Device
from plugin.model.findings import Findings
from plugin.model.offers import Offer

_UNKNOWN = "it is held under an id that no device here has"


@dataclass
class PoolListing:
    offers: dict[str, Offer] = field(default_factory=dict)
    devices: list[DeviceReport] = field(default_factory=list)
    records: dict[str, DeviceRecord] = field(default_factory=dict)
    """What is still worth remembering."""


def list_pool(
    pool: Pool,
    assessments: Mapping[str, Assessment],
    held_shares: Sequence[HeldShare],
    grants: Mapping[str, Grant],
    stale: Sequence[HeldShare],
    time: str,
) -> PoolListing:
    """`held_shares` and `grants` are this pool's. `stale` are the stale ones of the whole node."""
    by_device: dict[str, list[HeldShare]] = defaultdict(list)
    for held_share in held_shares:
        by_device[held_share.device_id].append(held_share)
    held_ids = {held_share.holding.share for held_share in held_shares if held_share.holding.resource == pool.resource}
    listed = (each.record.device for key, each in assessments.items() if each.record.present or key in by_device)
    earlier = _earlier_ids(grants, held_ids.union(*(device.share_ids() for device in listed)))

    listing = PoolListing()
    for device_id in sorted(assessments.keys() | by_device.keys(), key=natural_order):
        held = by_device.get(device_id, [])
        assessment = assessments.get(device_id) or Assessment(DeviceRecord(Device(device_id)), "Unhealthy", _UNKNOWN)
        record, health, reason = assessment.record, assessment.health, assessment.reason
        own = list(
            dict.fromkeys(
                held_share.holding.share for held_share in held if held_share.holding.resource == pool.resource
            )
        )
        if health == "Healthy" and (reason := _withheld(record.device, held, own, stale)):
            health = "Unhealthy"
        if device_id in assessments:
            if health != record.health or not record.since:
                record = replace(record, health=health, since=time)
            if record.present or held or record.changes or record.held_until:
                listing.records[device_id] = record
        if not (record.present or held):
            continue
        # A share that is held under an earlier id is listed under that id, in place of one of the device's own.
        spare = earlier[device_id] + [share for share in record.device.share_ids() if share not in held_ids]
        shares = (own + spare)[: max(record.device.shares, len(own))]
        under_aliases = sum(held_share.holding.resource != pool.resource for held_share in held)
        usable = max(len(own), record.device.shares - under_aliases) if health == "Healthy" else 0
        listing.offers |= dict.fromkeys(shares[:usable], Offer(record.device, True))
        listing.offers |= dict.fromkeys(shares[usable:], Offer(record.device, False))
        listing.devices.append(replace(_device_report(pool, record, held), health=health, reason=printable(reason)))
    return listing


def report_pool(
    pool: Pool,
    listing: PoolListing,
    held_shares: Sequence[HeldShare],
    findings: Findings,
    shared_serials: tuple[str, ...],
) -> ResourceReport:
    held = {held_share.holding.share for held_share in held_shares if held_share.holding.resource == pool.resource}
    healthy = {share: offer.device for share, offer in listing.offers.items() if offer.healthy}
    numa_healthy = Counter(str(device.numa_node) for device in healthy.values() if device.numa_node is not None)
    numa_free = dict.fromkeys(numa_healthy, 0)
    for share, device in healthy.items():
        if device.numa_node is not None and share not in held:
            numa_free[str(device.numa_node)] += 1
    return ResourceReport(
        resource=pool.resource,
        pool=pool.name,
        api=pool.spec.api,
        total=len(listing.offers),
        healthy=len(healthy),
        used=len(held),
        numa_free=numa_free,
        numa_healthy=dict(numa_healthy),
        unmatched=tuple(map(printable, findings.unmatched)),
        warnings=tuple(map(printable, (*findings.warnings, *_double_holders(held_shares)))),
        creatable=findings.creatable,
        shared_serials=shared_serials,
        devices=tuple(
            replace(device, fingerprint="") if device.fingerprint in shared_serials else device
            for device in listing.devices
        ),
    )


def _double_holders(held_shares: Sequence[HeldShare]) -> Iterator[str]:
    """Pods that have one ResourceClaim between them hold its shares rightly, and an unprepared claim has no files."""
    pods: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for holding in (held_share.holding for held_share in held_shares if not held_share.holding.unprepared):
        pods[holding.resource, holding.share][holding.claim or holding.pod_key] = holding.pod_key
    for (_, share), names in pods.items():
        if len(names) > 1:
            yield f"the kubelet has given {share} to {' and '.join(sorted(names.values()))} at once: delete all but one"


def _earlier_ids(grants: Mapping[str, Grant], taken: set[str]) -> defaultdict[str, list[str]]:
    """By device, the earlier ids that were held until lately.

    They stay while their grants do. A waiting pod arrives just as the holder leaves, and would be refused for good
    if the id that the kubelet had chosen for it changed at that moment.
    """
    found = defaultdict(list)
    for share in sorted(grants.keys() - taken):
        found[grants[share].device.id].append(share)
    return found


def _withheld(device: Device, held: list[HeldShare], own: list[str], stale: Sequence[HeldShare]) -> str:
    """Why a healthy device must not be offered: a container that does not hold it here can still open it."""
    if not own and len(held) >= device.shares:
        return f"withheld: {held[0].holding.pod_key} still holds it as {held[0].holding.resource}"
    for held_share in stale:
        if held_share.grant is None or held_share in held:
            continue
        granted = {file.key: file for file in held_share.grant.handed_out if file.essential}
        for file in device.files:
            # One more holder of a device that is shared anyway is no harm, unless it was given another device.
            if file.key in granted and (device.shares == 1 or file.behind != granted[file.key].behind):
                return f"withheld: {held_share.holding.pod_key} still has {file.host}, as {held_share.holding.resource}"
        if claims := sorted(set(device.claims) & set(held_share.grant.device.claims)):
            return f"withheld: {held_share.holding.pod_key} still has {claims[0]}, as {held_share.holding.resource}"
    return ""


def _device_report(pool: Pool, record: DeviceRecord, held: list[HeldShare]) -> DeviceReport:
    device = record.device
    containers = Counter(replace(held_share.holding, share="") for held_share in held)
    worst = {
        replace(held_share.holding, share=""): held_share
        for held_share in sorted(held, key=lambda held_share: (held_share.lost is not None, held_share.at_risk))
    }
    holders = tuple(
        Holder(
            holding.namespace,
            holding.name,
            holding.container,
            holding.uid,
            shares,
            resource="" if holding.resource == pool.resource else holding.resource,
            virtual_machine=holding.virtual_machine,
            unprepared=holding.unprepared,
            at_risk=worst[holding].at_risk,
            lost=worst[holding].lost,
            repaired=worst[holding].repaired,
        )
        for holding, shares in containers.items()
    )
    return DeviceReport(
        id=device.id,
        health=record.health,
        since=record.since,
        on_hold=bool(record.held_until),
        shares=device.shares,
        fingerprint=printable(device.fingerprint),
        numa_node=device.numa_node,
        attributes={name: printable(value, limit=256) for name, value in device.attributes.items()},
        paths=tuple(PathReport(printable(f.host), printable(f.container), f.mode, f.owner) for f in device.files),
        holders=holders,
    )
