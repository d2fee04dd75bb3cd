"""Whether each holder still has what it was given, and when it has lost it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from core.apis import quarantines
from core.apis.nodedevices import Loss, Repair
from core.catalog.pools import Pool
from core.text.quantities import seconds
from plugin.evaluation.health import Assessment, absence_of
from plugin.evaluation.memory import Grant
from plugin.evaluation.renumbering import has_changed_ids, link_obstacle, repoint, traced_files, usb_files
from plugin.evaluation.repair import Outlook, Repairer
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import ShareKey, Stop
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError
from plugin.model.findings import Gone, NotSelected, Unknown
from plugin.model.holdings import Holding

# Firmware loads within this time. A product that appears in the same port any later may have been put there by hand.
_CHANGE_OF_IDS_SECONDS = 5
_RENUMBERED = "it came back under another device number"


@dataclass(frozen=True)
class HeldShare:
    """One held share."""

    holding: Holding
    grant: Grant | None = None
    """None for an id that no device is known by."""
    stale: bool = True
    """Its files are not, or no longer, those of a device in its pool."""
    at_risk: bool = False
    lost: Loss | None = None
    lost_from: float = 0
    """The uptime at which a holder that is at risk will be lost."""
    away: bool = False
    """The latest files of its grant are known not to lead to its device."""
    stop: Stop | None = None

    @property
    def key(self) -> ShareKey:
        return self.holding.resource, self.holding.share

    @property
    def repaired(self) -> Repair | None:
        return self.grant.repaired if self.grant else None

    @property
    def device_id(self) -> str:
        return self.grant.device.id if self.grant else self.holding.share


class HolderEvaluator:
    """Evaluates the holdings of one pool."""

    def __init__(self, pool: Pool, assessments: Mapping[str, Assessment], snapshot: Snapshot) -> None:
        self._pool, self._assessments, self._snapshot = pool, assessments, snapshot

    def evaluate(self, holding: Holding, grant: Grant | None) -> HeldShare:
        if grant is None or (grant.uid and holding.uid and not self._still_holds(grant, holding)):
            grant = self._adopt(holding.share) or (grant and Grant(grant.device, grant.selectors))
        if grant is None:
            return HeldShare(holding)
        uid = "" if holding.uid == grant.predecessor and not holding.claim else holding.uid
        claim = "" if holding.unprepared else holding.claim
        grant = self._follow(self._recognise(replace(grant, uid=uid or grant.uid, claim=claim, unheld_since=None)))
        repairer = Repairer(holding, self._pool, self._snapshot)
        if (grant.linked or holding.claim) and not (holding.virtual_machine or holding.unprepared):
            grant = self._renew(holding, repairer.complete(grant), repairer)
        assessment = self._assessments.get(grant.device.id)
        if assessment is None:
            return HeldShare(holding, grant, stale=not holding.unprepared)
        if holding.unprepared:  # It has no files yet, so it goes by the device as it is.
            grant = replace(grant, device=assessment.record.device, renewal=None)
            return self._time(holding, grant, False, assessment.trouble, Outlook())
        if not assessment.found:
            trouble = self._trouble(grant, assessment)
            return dataclasses.replace(
                self._time(holding, grant, True, trouble, Outlook()), away=isinstance(trouble, Gone)
            )
        return self._compare(holding, grant, assessment, repairer)

    def _compare(self, holding: Holding, grant: Grant, assessment: Assessment, repairer: Repairer) -> HeldShare:
        """For a device that is there, and may have other files than its holder."""
        record, trouble = assessment.record, self._trouble(grant, assessment)
        outdated = self._outdated(grant.device, grant, assessment)
        moved_on = self._outdated(grant.latest, grant, assessment) if grant.renewal else outdated
        away = isinstance(moved_on, Gone)
        detached = [file for file in grant.latest.detachable if _mark(file) not in _all_files(record.device)]
        if _essence(grant.device) <= _all_files(record.device):
            grant = replace(grant, selectors=record.selectors)

        outlook = Outlook(self._why_not_renewed(holding, grant)) if away else Outlook()
        if grant.renewal and not (moved_on or assessment.trouble or record.device.fault):
            outdated, outlook = outdated or Gone(_RENUMBERED), repairer.outlook(grant.renewal)
        if outdated and not isinstance(trouble, Gone) and not record.device.fault:
            note = outlook.obstacle and f"; it is not repaired in place because {outlook.obstacle}"
            trouble = dataclasses.replace(outdated, reason=outdated.reason + note)
        elif detached and not (trouble or holding.claim) and repairer.is_waiting:
            # The kubelet replays the files that it was first given.
            trouble = self._lacks(detached)
        held_share = self._time(holding, grant, bool(outdated or detached), trouble, outlook)
        return dataclasses.replace(held_share, away=away)

    def _lacks(self, files: list[File]) -> Gone | Unknown | None:
        try:
            missing = [file.host for file in files if not self._snapshot.host.intact(file)]
        except UnreadableError as error:
            return Unknown(str(error))
        return Gone(f"its container cannot start again, since {missing[0]} has gone") if missing else None

    def _time(
        self, holding: Holding, grant: Grant, stale: bool, trouble: Gone | Unknown | None, outlook: Outlook
    ) -> HeldShare:
        now, grace = self._snapshot.uptime, seconds(self._pool.spec.on_loss.after)
        quarantine = quarantines.in_force(self._snapshot.desired.quarantine, grant.device.id, grant.device.attributes)
        if quarantine and quarantine.drain and not self._pool.spec.external:
            trouble, grace = Gone(f"it is being drained: {quarantine.reason or 'no reason was given'}"), 0
            outlook = Outlook()
        if isinstance(trouble, Unknown):
            # A device that cannot be read may be back, so that time is no part of a grace period.
            return HeldShare(
                holding, replace(grant, at_risk_since=None) if stale and not grant.lost_at else grant, stale
            )
        if trouble is None:
            return HeldShare(holding, replace(grant, at_risk_since=None, lost_at=""), stale)
        since = now if grant.at_risk_since is None else grant.at_risk_since
        lost_from = max(since + grace, outlook.wait_until)
        lost_at = (grant.lost_at or self._snapshot.time) if now >= lost_from else ""
        lost = Loss(trouble.reason, lost_at) if lost_at else None
        grant = replace(grant, at_risk_since=since, lost_at=lost_at)
        if outlook.spared:  # The grant's times are those of the claim's other holders.
            return HeldShare(holding, grant, stale)
        return HeldShare(holding, grant, stale, not lost, lost, lost_from, stop=outlook.stop)

    def _renew(self, holding: Holding, grant: Grant, repairer: Repairer) -> Grant:
        """If the device is back under other numbers, with a counterpart of each file that the holder needs."""
        assessment = self._assessments.get(grant.device.id)
        if assessment and assessment.health == "Missing":
            # The kubelet replays a device plugin's variables, which name the id.
            assessment = self._under_other_ids(grant) if holding.claim else None
        elif assessment and not (grant.renewal or isinstance(self._outdated(grant.device, grant, assessment), Gone)):
            return grant
        if not (assessment and assessment.found):
            return grant
        device = repoint(grant.latest, assessment.record.device)
        if grant.renewal and _all_files(device) == _all_files(grant.latest):
            # udev sets a new file's mode and owner a moment after the kernel has made it.
            return replace(grant, renewal=replace(grant.renewal, device=device)).with_id(device.id)
        complete = traced_files(device) and _essence(device) <= _all_files(assessment.record.device)
        return repairer.renew(grant, device) if complete else grant

    def _under_other_ids(self, grant: Grant) -> Assessment | None:
        """A device whose id is made from its vendor and product has another once it has loaded its firmware."""
        if grant.at_risk_since is not None and self._snapshot.uptime > grant.at_risk_since + _CHANGE_OF_IDS_SECONDS:
            return None
        held = [holding.share for holding in self._snapshot.holdings if holding.resource == self._pool.resource]
        found = ((each, each.record.device) for each in self._assessments.values() if each.found)
        changed = (
            each for each, device in found if has_changed_ids(grant.latest, device) and not any(map(device.owns, held))
        )
        return next(changed, None)

    def _why_not_renewed(self, holding: Holding, grant: Grant) -> str:
        if holding.virtual_machine or not (holding.claim or usb_files(grant.device)):
            return ""
        if grant.linked or holding.claim:
            return "its new files cannot be matched with the old ones"
        return link_obstacle(grant.device, self._snapshot.runtime) or "the pod was given no link to it"

    def _still_holds(self, grant: Grant, holding: Holding) -> bool:
        """Two pods that hold one share at once go by the one grant that there is of it."""
        if grant.claim and grant.claim == holding.claim and not holding.unprepared:
            return True
        return grant.uid == holding.uid or any(
            (other.resource, other.share, other.uid) == (holding.resource, holding.share, grant.uid)
            for other in self._snapshot.holdings
        )

    def _adopt(self, share: str) -> Grant | None:
        """For a share that this agent has no record of handing over: take the device as it is."""
        assessment = self._by_share.get(share)
        return Grant(assessment.record.device, assessment.record.selectors) if assessment else None

    @cached_property
    def _by_share(self) -> dict[str, Assessment]:
        present_last = sorted(self._assessments.values(), key=lambda assessment: assessment.record.present)
        return {
            share: assessment
            for assessment in present_last
            for share in (*assessment.record.device.legacy_ids(), *assessment.record.device.share_ids())
        }

    def _recognise(self, grant: Grant) -> Grant:
        """Release 0.1 stored less of what is behind some files."""
        own = self._assessments.get(grant.device.id)
        if grant.linked or (own and own.found and _all_files(grant.device) <= _all_files(own.record.device)):
            return grant
        return replace(grant, device=self._snapshot.host.recognise(grant.device))

    def _follow(self, grant: Grant) -> Grant:
        """A device's id changes under its holder when a twin with its serial comes or goes, or a group is edited."""
        own, files = self._assessments.get(grant.device.id), _essence(grant.latest)
        if files and not (own and own.record.present):
            for record in (assessment.record for assessment in self._assessments.values()):
                if record.present and files == _essence(record.device):
                    return grant.with_id(record.device.id)
        return grant

    def _trouble(self, grant: Grant, assessment: Assessment) -> Gone | Unknown | None:
        """The device may have had other files since the grant, and the loss of those is nothing to this holder."""
        record, trouble, files = assessment.record, assessment.trouble, grant.latest.own_files
        if not (isinstance(trouble, Gone) and files):
            return trouble
        if not assessment.found:
            absence = absence_of(replace(record, device=grant.latest), self._pool, self._snapshot)
            return None if isinstance(absence, NotSelected) else absence
        try:
            return None if record.device.fault and all(map(self._snapshot.host.intact, files)) else trouble
        except UnreadableError as error:
            return Unknown(str(error))

    def _outdated(self, granted: Device, grant: Grant, assessment: Assessment) -> Gone | Unknown | None:
        """The device has other files than were granted.

        The host cannot tell twins apart, so it has the last word only where that has an innocent cause: another group
        hands over other files, or the id has passed to a twin of a device that cannot be read.
        """
        current, regrouped = _all_files(assessment.record.device), grant.selectors != assessment.record.selectors
        incomplete = bool(self._snapshot.findings[self._pool.resource].failed)
        missing = _essence(granted) - current
        others = [file for file in granted.files if _mark(file) in missing]
        try:
            for file in others:
                if not ((regrouped or incomplete) and self._snapshot.host.intact(file)):
                    return Gone(f"{_RENUMBERED}, and {file.host} no longer leads to it")
        except UnreadableError as error:
            return Unknown(str(error))
        return Unknown("its pool could not be searched in full") if others and not regrouped else None


def _mark(file: File) -> tuple[str, ...]:
    return (*file.key, file.behind)


def _essence(device: Device) -> set[tuple[str, ...]]:
    detachable = device.detachable
    return {_mark(file) for file in device.files if file.essential and file not in detachable}


def _all_files(device: Device) -> set[tuple[str, ...]]:
    return set(map(_mark, device.files))
