"""Keeps the host in step with the pools that say `prepare`.

It changes one device at a time, from a fresh look and a fresh evaluation, and only while the pools and the holders
are both certain. Stopping the agent changes nothing: the next one carries on from the undo log.
A device that cannot be read, or whose write has not returned, is left as it is, and holds up no other.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from core.apis.devicepool import Group
from plugin.evaluation.memory import Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import FeatureContext
from plugin.features.vfio import changes
from plugin.features.vfio.openers import group_use
from plugin.features.vfio.originals import Binding, Original, Originals, subject
from plugin.features.vfio.plan import Plan, action, may_select, offered_behind, plans
from plugin.features.vfio.steps import Step
from plugin.features.vfio.usage import Usage
from plugin.host.hardware import Host
from plugin.host.pci_bus import Function
from plugin.model.advice import Advice
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings

log = logging.getLogger(__name__)

# Each attempt may take the device from its driver for a moment.
PREPARE_AGAIN_SECONDS = 600.0
RETRY_SECONDS = 30.0
_HUNG_CHECK_SECONDS = 1.0
_HUNG = "the kernel has not finished changing {}: stop whatever has it open on the node, or reboot"
_NO_OVERLAY = "`prepare` does nothing without the vfio overlay: install with `devwarden manifests --with vfio`"
_HELD = "a pod holds it, or something behind it"


class Preparer:
    def __init__(self, context: FeatureContext, originals: Originals) -> None:
        self._context, self._originals = context, originals
        self._obstacle = originals.obstacle if "vfio" in context.allowed else _NO_OVERLAY
        # These are written by `reconcile` and read by `advise`, on another thread.
        self._memory = Memory()
        self._busy: frozenset[str] = frozenset()
        self._failed: dict[str, tuple[float, str]] = {}
        """By subject: until when it is left unprepared, and why."""
        self._postponed: dict[str, tuple[float, str]] = {}
        """By subject: until when it is left just as it is, and why."""
        self._hung: dict[str, tuple[Step, frozenset[str]]] = {}
        """By subject: the step that has not ended, and all the subjects of its device."""

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        usage = Usage.of(snapshot.holdings, self._memory)
        advice.prepared = {key: usage.may_cover(key, snapshot.host) for key in self._originals.entries}
        if self._obstacle:
            advice.warnings += [(pool.resource, self._obstacle) for pool in snapshot.pools if pool.spec.prepare]
            return
        findings = {**snapshot.findings, **advice.findings}
        found = list(self._plans(snapshot, findings, usage))
        # Whatever pool now selects it, no pod may get a function that is about to leave vfio-pci.
        unwanted = self._unwanted(snapshot, findings, [plan for _, plan in found])
        leaving = {*unwanted, *self._busy, *self._hung}
        delays = {key: delay for key in (*unwanted, *self._hung) if (delay := self._delay(key))}
        late = [f"{key} is not put back yet: {delays[key]}" for key in unwanted if key in delays]
        advice.warnings += [(pool.resource, text) for pool in snapshot.pools if pool.spec.prepare for text in late]
        for resource, each in findings.items() if leaving else ():
            for device in each.devices:
                for key in sorted(leaving.intersection(device.attributes.get("functions", "").split(","))):
                    if key in delays or (resource, device.id) not in advice.withheld:
                        advice.withheld[resource, device.id] = delays.get(key, "its driver is about to be changed")
        for resource, plan in found:
            if not plan.doubt and (not plan.changes or plan.refusals == [_HELD]):
                continue
            reason = f"not prepared: {plan.obstacle}" if plan.obstacle else "it is being prepared"
            # A fault is a loss to a holder, so a device that works is only withheld.
            if plan.device.fault:
                advice.findings[resource] = findings[resource] = _with_fault(findings[resource], plan.device, reason)
            else:
                advice.withheld[resource, plan.device.id] = reason

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        host, usage = Host(self._context.root), Usage.of(snapshot.holdings, verdict.memory)
        advised, self._memory = Usage.of(snapshot.holdings, self._memory), verdict.memory
        # The advice was given before this evaluation had said which grants have ended.
        if self._originals.entries and usage != advised:
            self._context.rescan()
        for key, (step, subjects) in self._hung.items():
            if not step.running:
                self._conclude(step, subjects)
                self._hung = {other: each for other, each in self._hung.items() if other != key}
                self._context.rescan()
        if snapshot.certain and not self._obstacle:
            self._forget_the_gone(host)
            try:
                self._change_one(snapshot, usage, host)
            finally:
                if self._busy:
                    self._busy = frozenset()
                    self._context.rescan()
        return _HUNG_CHECK_SECONDS if self._hung else None

    def _forget_the_gone(self, host: Host) -> None:
        for key, original in self._originals.entries.items():
            with suppress(UnreadableError):
                if key not in self._hung and changes.has_gone(original, host):
                    self._originals.forget(original)
                    self._context.rescan()

    def _change_one(self, snapshot: Snapshot, usage: Usage, host: Host) -> None:
        found = [plan for _, plan in self._plans(snapshot, snapshot.findings, usage)]
        selected = {each for plan in found for each in plan.subjects}
        unwanted = self._unwanted(snapshot, snapshot.findings, found)
        if not any(_unsearched(snapshot, snapshot.findings)):
            self._failed = {key: failure for key, failure in self._failed.items() if key in selected}
        for key, original in unwanted.items():
            with suppress(UnreadableError):
                if not self._delay(key) and changes.is_there(original, host) and not usage.covers(key, host):
                    if self._is_open_on_the_node(original, host):
                        continue
                    self._busy = frozenset([key])
                    self._take(Step(changes.undo, original, self._context.root))
                    return
        if plan := next((plan for plan in found if plan.changes and not (plan.refusals or plan.doubt)), None):
            self._prepare(plan)

    def _is_open_on_the_node(self, original: Original, host: Host) -> bool:
        """Unbinding asks a VM to give the device up. Only the privileged agent of `create` can look."""
        if not (isinstance(original, Binding) and "create" in self._context.allowed):
            return False
        key = subject(original)
        if reason := group_use(host, Function(host, key).sysfs):
            self._postponed = self._postponed | {key: (time.monotonic() + RETRY_SECONDS, reason)}
            self._context.rescan()
        return bool(reason)

    def _plans(self, snapshot: Snapshot, findings: Mapping[str, Findings], usage: Usage) -> Iterator[tuple[str, Plan]]:
        # Not the snapshot's host, which would watch every folder that the hazards are looked for in.
        host = Host(self._context.root)
        for pool in snapshot.pools:
            for plan in plans(pool, findings[pool.resource], host):
                doubt = next(filter(None, map(self._delay, plan.subjects)), plan.doubt)
                try:
                    if plan.changes and not plan.refusals:
                        plan.refusals.extend(self._objections(plan, findings, usage, host)[:1])
                except UnreadableError as error:
                    doubt = doubt or str(error)
                yield pool.resource, replace(plan, doubt=doubt)

    def _delay(self, key: str) -> str:
        """Why this subject may not be touched now."""
        until, reason = self._postponed.get(key, (0, ""))
        return _HUNG.format(key) if key in self._hung else reason if time.monotonic() < until else ""

    def _objections(self, plan: Plan, findings: Mapping[str, Findings], usage: Usage, host: Host) -> list[str]:
        subjects = list(map(subject, plan.changes))
        held = [_HELD for each in subjects if usage.covers(each, host)]
        failures = (self._failed.get(each, (0, "")) for each in subjects)
        offered = offered_behind(plan, findings)
        return [*held, *offered, *(reason for until, reason in failures if time.monotonic() < until)]

    def _unwanted(
        self, snapshot: Snapshot, findings: Mapping[str, Findings], found: Iterable[Plan]
    ) -> dict[str, Original]:
        """By subject. A device whose preparation failed or was refused halfway is put back whole."""
        wanted = {each for plan in found if plan.doubt or not plan.refusals for each in plan.subjects}
        unsearched = list(_unsearched(snapshot, findings))
        return {
            key: original
            for key, original in self._originals.entries.items()
            if key not in wanted and not any(may_select(group, original) for group in unsearched)
        }

    def _prepare(self, plan: Plan) -> None:
        self._busy = frozenset(plan.subjects)
        try:
            self._originals.record(plan.changes)
        except OSError as error:
            self._give_up(self._busy, error)
            return
        for original in plan.changes:
            log.info("about to %s", action(original))
            if not self._take(Step(changes.make, original, self._context.root)):
                return

    def _take(self, step: Step) -> bool:
        """True if it has ended well."""
        step.start()
        if step.running:
            key = subject(step.original)
            log.warning(_HUNG.format(key))
            self._hung = self._hung | {key: (step, self._busy)}
            return False
        self._conclude(step, self._busy)
        return step.error is None

    def _conclude(self, step: Step, subjects: frozenset[str]) -> None:
        key, error, restoring = subject(step.original), step.error, step.change is changes.undo
        if restoring and not error:
            try:
                self._originals.forget(step.original)
                log.info("put back %s", key)
            except OSError as unsaved:
                error = unsaved
        # Neither of those two says that the driver has refused, so neither is a reason to roll back.
        if error and (restoring or isinstance(error, UnreadableError | TimeoutError)):
            log.warning("cannot %s %s, and will try again: %s", "put back" if restoring else "prepare", key, error)
            self._postponed = self._postponed | {key: (time.monotonic() + RETRY_SECONDS, str(error))}
        elif error:
            self._give_up(subjects, error)

    def _give_up(self, subjects: frozenset[str], error: OSError) -> None:
        log.warning("cannot prepare %s: %s", min(subjects), error)
        self._failed = self._failed | dict.fromkeys(subjects, (time.monotonic() + PREPARE_AGAIN_SECONDS, str(error)))


def _unsearched(snapshot: Snapshot, findings: Mapping[str, Findings]) -> Iterator[Group]:
    """The groups that may want more devices prepared than they have found."""
    for pool in snapshot.pools:
        if pool.spec.prepare and not pool.spec.external:
            yield from (pool.spec.groups[index] for index in findings[pool.resource].failed)


def _with_fault(findings: Findings, device: Device, fault: str) -> Findings:
    devices = [structs.replace(each, fault=fault) if each is device else each for each in findings.devices]
    return replace(findings, devices=devices)
