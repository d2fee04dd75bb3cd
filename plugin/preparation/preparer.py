"""Keeps the host in step with the pools that say `prepare`.

It changes one device at a time, from a fresh look and a fresh judgement, and only while the pools and the holders
are both certain. Stopping the agent changes nothing: the next one carries on from the ledger.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from plugin.devices import Device, Findings
from plugin.duty import Advice, Scene, Setup
from plugin.host import Host
from plugin.judging.memory import Memory
from plugin.judging.verdict import Verdict
from plugin.preparation import changes
from plugin.preparation.hazards import within
from plugin.preparation.ledger import Ledger, Original, subject
from plugin.preparation.plan import Plan, action, plans
from plugin.preparation.usage import Usage

log = logging.getLogger(__name__)

# Each attempt may take the device from its driver for a moment.
PREPARE_AGAIN_SECONDS = 600.0
RESTORE_AGAIN_SECONDS = 30.0
_NO_OVERLAY = "`prepare` does nothing without the vfio overlay: install with `devwarden manifests --with vfio`"
_HELD = "a pod holds it, or something behind it"


class Preparer:
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self._setup, self._ledger = setup, ledger
        self._obstacle = ledger.obstacle if "vfio" in setup.allowed else _NO_OVERLAY
        # These are written by `act` and read by `advise`, on another thread.
        self._memory = Memory()
        self._busy: frozenset[str] = frozenset()
        self._failed: dict[str, tuple[float, str]] = {}
        """By subject: until when it is left unprepared, and why."""
        self._stuck: dict[str, float] = {}
        """By subject: when to try again to put it back."""

    def advise(self, scene: Scene, advice: Advice) -> None:
        usage = Usage.of(scene.holdings, self._memory)
        advice.prepared = {key: usage.covers(key, scene.host) for key in self._ledger.originals}
        if self._obstacle:
            advice.warnings += [(pool.resource, self._obstacle) for pool in scene.pools if pool.spec.prepare]
            return
        findings = {**scene.findings, **advice.findings}
        found = list(self._plans(scene, findings, usage))
        # Whatever pool now selects it, no pod may get a function that is about to leave vfio-pci.
        leaving = (self._ledger.originals.keys() - _wanted(plan for _, plan in found)) | self._busy
        for resource, each in findings.items() if leaving else ():
            for device in each.devices:
                if leaving.intersection(device.attributes.get("functions", "").split(",")):
                    advice.withheld[resource, device.id] = "its driver is about to be changed"
        for resource, plan in found:
            if not plan.changes or plan.refusals == [_HELD]:
                continue
            reason = f"not prepared: {'; '.join(plan.refusals)}" if plan.refusals else "it is being prepared"
            # A fault is a loss to a holder, so a device that works is only withheld.
            if plan.device.fault:
                advice.findings[resource] = findings[resource] = _with_fault(findings[resource], plan.device, reason)
            else:
                advice.withheld[resource, plan.device.id] = reason

    def act(self, scene: Scene, verdict: Verdict) -> float | None:
        host, usage = Host(self._setup.root), Usage.of(scene.holdings, verdict.memory)
        advised, self._memory = Usage.of(scene.holdings, self._memory), verdict.memory
        # The advice was given before this judgement had said which grants have ended.
        if self._ledger.originals and usage != advised:
            self._setup.rejudge()
        if self._obstacle or not scene.certain:
            return None
        for original in self._ledger.originals.values():
            if changes.has_gone(original, host):
                self._ledger.forget(original)
                self._setup.rejudge()
        found = [plan for _, plan in self._plans(scene, scene.findings, usage)]
        selected = {each for plan in found for each in plan.subjects}
        self._failed = {key: failure for key, failure in self._failed.items() if key in selected}
        try:
            if unwanted := next(self._unwanted(scene, _wanted(found), usage, host), None):
                self._restore(unwanted)
            elif plan := next((plan for plan in found if plan.changes and not plan.refusals), None):
                self._prepare(plan)
        finally:
            if self._busy:
                self._busy = frozenset()
                self._setup.rejudge()
        return None

    def _plans(self, scene: Scene, findings: Mapping[str, Findings], usage: Usage) -> Iterator[tuple[str, Plan]]:
        # Not the scene's host, which would watch every folder that the hazards are looked for in.
        host = Host(self._setup.root)
        for pool in scene.pools:
            for plan in plans(pool, findings[pool.resource], host):
                if plan.changes and not plan.refusals:
                    plan.refusals.extend(self._objections(plan, findings, usage, host)[:1])
                yield pool.resource, plan

    def _objections(self, plan: Plan, findings: Mapping[str, Findings], usage: Usage, host: Host) -> list[str]:
        subjects = list(map(subject, plan.changes))
        held = [_HELD for each in subjects if usage.covers(each, host)]
        failures = (self._failed.get(each, (0, "")) for each in subjects)
        offered = [
            f"{device.id} is behind it, and is offered as {resource}"
            for resource, found in findings.items()
            for device in found.devices
            if device.id != plan.device.id
            and any(within(device.sysfs, plan.subjects[each]) for each in subjects if not each.startswith("/"))
        ]
        return [*held, *offered, *(reason for until, reason in failures if time.monotonic() < until)]

    def _unwanted(self, scene: Scene, wanted: set[str], usage: Usage, host: Host) -> Iterator[Original]:
        if any(scene.findings[pool.resource].failed for pool in scene.pools if pool.spec.prepare):
            return
        for key, original in self._ledger.originals.items():
            due = key not in wanted and time.monotonic() >= self._stuck.get(key, 0)
            if due and changes.is_there(original, host) and not usage.covers(key, host):
                yield original

    def _prepare(self, plan: Plan) -> None:
        self._busy = frozenset(plan.subjects)
        try:
            self._ledger.record(plan.changes)
            for original in plan.changes:
                log.info("about to %s", action(original))
                changes.make(original, Host(self._setup.root))
        except OSError as error:
            log.warning("cannot prepare %s: %s", plan.device.id, error)
            failure = time.monotonic() + PREPARE_AGAIN_SECONDS, str(error)
            self._failed = self._failed | dict.fromkeys(plan.subjects, failure)

    def _restore(self, original: Original) -> None:
        key = subject(original)
        self._busy = frozenset([key])
        try:
            changes.undo(original, Host(self._setup.root))
            self._ledger.forget(original)
            log.info("put back %s", key)
        except OSError as error:
            log.warning("cannot put back %s, and will try again: %s", key, error)
            self._stuck[key] = time.monotonic() + RESTORE_AGAIN_SECONDS


def _wanted(plans: Iterable[Plan]) -> set[str]:
    """A device whose preparation failed or was refused halfway is put back whole."""
    return {each for plan in plans if not plan.refusals for each in plan.subjects}


def _with_fault(findings: Findings, device: Device, fault: str) -> Findings:
    devices = [structs.replace(each, fault=fault) if each is device else each for each in findings.devices]
    return replace(findings, devices=devices)
