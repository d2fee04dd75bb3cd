"""Each device's own state, whoever holds it.

A fault counts against a holder only if the device had been working under the group and the probes that
are in force now. So a mistyped selector or probe takes devices out of service, and evicts nothing.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from core.apis import quarantines
from core.apis.devicepool import Flap
from core.apis.nodedevices import Health
from core.catalog.pools import Pool
from core.text.quantities import seconds
from plugin.evaluation.digests import digest
from plugin.evaluation.memory import DeviceRecord
from plugin.evaluation.snapshot import Snapshot
from plugin.model.devices import Device
from plugin.model.findings import Absence, Gone, NotSelected, Unknown

_UNREAD = "its probes have not been read yet"
_DISCONNECTED = (
    "its plugin lists no healthy device, which cannot be told from its being disconnected: nothing is evicted"
)


@dataclass(frozen=True)
class Assessment:
    record: DeviceRecord
    health: Health
    reason: str = ""
    trouble: Gone | Unknown | None = None
    """What it means for its holders. None if they have a working device."""
    found: bool = True
    """This scan's search found it."""


def assess(pool: Pool, records: Mapping[str, DeviceRecord], snapshot: Snapshot) -> dict[str, Assessment]:
    """Every device that is there or remembered, by id."""
    findings, digests = snapshot.findings[pool.resource], snapshot.digests[pool.resource]
    assessments = {}
    for device in findings.devices:
        selectors = digests[findings.groups[device.id]] if device.id in findings.groups else ""
        assessments[device.id] = _present(pool, device, selectors, records.get(device.id), snapshot)
    for device_id in sorted(records.keys() - assessments.keys()):
        assessments[device_id] = _absent(pool, records[device_id], snapshot)
    for device_id, assessment in assessments.items():
        quarantine = quarantines.in_force(snapshot.desired.quarantine, device_id, assessment.record.device.attributes)
        if quarantine and assessment.record.present and not pool.spec.external:
            reason = quarantine.reason or "no reason was given"
            assessments[device_id] = dataclasses.replace(assessment, health="Quarantined", reason=reason)
    return assessments


def _present(pool: Pool, device: Device, selectors: str, before: DeviceRecord | None, snapshot: Snapshot) -> Assessment:
    probed = device.fault or snapshot.probes.get((pool.resource, device.id), "")
    last = before.problem if before and before.present else _UNREAD
    problem = probed if isinstance(probed, str) else last
    record = replace(before or DeviceRecord(device), device=device, selectors=selectors, present=True, problem=problem)
    terms = digest((selectors, pool.spec.health.probes))
    if probed == "":
        record = replace(record, proven=terms)
    record = _age(record, pool, snapshot)
    if before:
        record = _note_change(before, record, pool, snapshot.uptime)

    trouble: Gone | Unknown | None = None
    if not isinstance(probed, str):
        trouble = probed or Unknown(problem)
    elif problem and record.proven == terms:
        trouble = Gone(problem)
    reason = (trouble.reason if trouble else problem) or _hold(record, pool.spec.health.flap)
    reason = reason or snapshot.withheld.get((pool.resource, device.id), "")
    return Assessment(record, "Unhealthy" if reason else "Healthy", reason, trouble)


def _absent(pool: Pool, before: DeviceRecord, snapshot: Snapshot) -> Assessment:
    absence, kept = absence_of(before, pool, snapshot), _age(before, pool, snapshot)
    record = replace(kept, present=False, problem="")
    match absence:
        case Gone():
            record = _note_change(before, record, pool, snapshot.uptime)
            return Assessment(record, "Missing", absence.reason, absence, found=False)
        case NotSelected():
            return Assessment(record, "Unhealthy", absence.reason, found=False)
        case Unknown():
            # Ours stays listed, with the reason. Another plugin's would stay for ever if that plugin were removed.
            return Assessment(record if pool.spec.external else kept, "Unhealthy", absence.reason, absence, found=False)


def absence_of(record: DeviceRecord, pool: Pool, snapshot: Snapshot) -> Absence:
    digests = snapshot.digests[pool.resource]
    if record.selectors not in digests:
        return NotSelected("the pool no longer selects it")
    index = digests.index(record.selectors)
    searched = index not in snapshot.findings[pool.resource].failed
    if pool.spec.external:
        return Gone("its plugin no longer lists it as healthy") if searched else Unknown(_DISCONNECTED)
    return snapshot.absence(record.device, pool.spec.groups[index], searched)


def _age(record: DeviceRecord, pool: Pool, snapshot: Snapshot) -> DeviceRecord:
    flap, now, released = _flap(pool), snapshot.uptime, snapshot.desired.released.get(record.device.id, record.released)
    if released != record.released:
        return replace(record, changes=(), held_until=0, released=released)
    changes = tuple(moment for moment in record.changes if moment > now - seconds(flap.window))
    held_until = record.held_until if flap.changes and now < record.held_until else 0
    return replace(record, changes=changes, held_until=held_until)


def _note_change(before: DeviceRecord, record: DeviceRecord, pool: Pool, now: float) -> DeviceRecord:
    flap = _flap(pool)
    if not (flap.changes and before.proven) or _working(before) == _working(record):
        return record
    changes = (*record.changes, now)[-flap.changes :]
    held_until = now + seconds(flap.hold) if len(changes) == flap.changes else record.held_until
    return replace(record, changes=changes, held_until=held_until)


def _flap(pool: Pool) -> Flap:
    # Another plugin would go on offering a device that is held out of service.
    return Flap(changes=0) if pool.spec.external else pool.spec.health.flap


def _working(record: DeviceRecord) -> bool:
    return record.present and not record.problem


def _hold(record: DeviceRecord, flap: Flap) -> str:
    if not record.held_until:
        return ""
    cause = f"it changed {flap.changes} times within {flap.window}, and is held out of service for {flap.hold}"
    return f"{cause}: `devwarden release {record.device.id}` lifts the hold"
