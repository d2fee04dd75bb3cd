"""Keeps the cards in step with the pools that say `create`.

It makes one change at a time, and only while the pools and the holders are both certain. A device is removed only
after a scan has withheld it and the evaluation of that scan has found no grant of it, so nobody can be given it
meanwhile. Stopping the agent changes nothing: the next one carries on from the records.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from core.text.phrases import some
from plugin.evaluation.memory import Memory
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import FeatureContext
from plugin.features.vfio.creation import changes
from plugin.features.vfio.creation.plan import CardPlan, Removal, creating, plans
from plugin.features.vfio.creation.records import Record, Records, key_of
from plugin.features.vfio.creation.users import holders, host_use
from plugin.features.vfio.hazards import within
from plugin.features.vfio.usage import Usage
from plugin.host import blocking
from plugin.host.hardware import Host, Past
from plugin.model.advice import Advice
from plugin.model.errors import UnreadableError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0
RETRY_SECONDS = 60.0
_CHECK_SECONDS = 1.0
_NO_COMPONENT = "`create` does nothing without its component: install with `devwarden manifests --with create`"
_LEAVING = "it is about to be removed"

_Change = Callable[[Record], None]


@dataclass(frozen=True)
class _Due:
    """What one scan has found may be done now."""

    scan: Host
    steps: list[Removal | Record]


class Creator:
    def __init__(self, context: FeatureContext, records: Records) -> None:
        self._context, self._records = context, records
        self._obstacle = self._records.obstacle if "create" in context.allowed else _NO_COMPONENT
        self._memory = Memory()
        self._failed: dict[tuple[_Change, Record], tuple[float, str]] = {}
        """Until when it is not tried again, and why."""
        self._lock = threading.Lock()
        self._due: _Due | None = None
        self._running: dict[str, list[str]] = {}
        """By card: the folders of the devices that the step under way removes."""

    def advise(self, snapshot: Snapshot, advice: Advice, past: Past) -> None:
        with self._lock:
            self._due, running = None, dict(self._running)
        pools, records = creating(snapshot.pools), self._records.entries
        advice.created = {str(record): False for record in records.values()}
        if self._obstacle or not (pools or records):
            advice.warnings += [(pool.resource, self._obstacle) for pool in pools]
            return
        _withhold([folder for folders in running.values() for folder in folders], snapshot, advice)
        # Not the snapshot's host, which would watch every folder that the hazards are looked for in.
        host, node = Host(self._context.root, past), snapshot.cluster.node
        try:
            found = plans(pools, records.values(), host, node.metadata.name if node else socket.gethostname())
            for record in records.values():
                folders = changes.folders(record, host)
                advice.created[str(record)] = any(holders(each, snapshot, self._memory) for each in folders)
        except UnreadableError as error:
            advice.warnings += [(pool.resource, f"nothing is created or removed while {error}") for pool in pools]
            return
        steps: list[Removal | Record] = []
        for plan in found:
            advice.warnings += plan.warnings
            if plan.card not in running:
                steps += self._steps(plan, snapshot, advice, host)
            elif (blocking.seconds_blocked(self._key(plan.card)) or 0) >= PATIENCE_SECONDS:
                advice.warnings.append((plan.resource, f"the kernel has not finished changing {plan.card}"))
        with self._lock:
            # A step that has ended meanwhile makes this plan out of date, and has asked for another scan.
            if records is self._records.entries and running == self._running:
                self._due = _Due(snapshot.host, steps)

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> bool:
        """Returns whether it has made a change, and so has asked for another scan."""
        self._memory, usage = verdict.memory, Usage.of(snapshot.holdings, verdict.memory)
        for card in [card for card in self._running if blocking.seconds_blocked(self._key(card)) is None]:
            self._finish(card)
        with self._lock:
            due = self._due.steps if self._due and self._due.scan is snapshot.host and snapshot.certain else []
            step = next((each for each in due if not _is_granted(each, usage)), None)
            if step is None:
                return False
            record = step.record if isinstance(step, Removal) else step
            self._due, self._running[record.card] = None, step.folders if isinstance(step, Removal) else []
        change = self._remove if isinstance(step, Removal) else self._add
        try:
            blocking.call(self._key(record.card), partial(self._attempt, change, record), PATIENCE_SECONDS)
            self._finish(record.card)
        except TimeoutError:
            self._context.rescan()
        return True

    @property
    def check_again(self) -> float | None:
        """The seconds after which to see whether a change that outlasted `reconcile` has ended."""
        return _CHECK_SECONDS if self._running else None

    def _steps(self, plan: CardPlan, snapshot: Snapshot, advice: Advice, host: Host) -> Iterator[Removal | Record]:
        """Withholds what is to go, says what a change waits for, and yields the changes that need not wait."""
        for removal in plan.removals:
            held = {folder: holders(folder, snapshot, self._memory) for folder in removal.folders}
            users = some(name for names in held.values() for name in names)
            reason = f"it waits for {users}" if users else host_use(removal, host)
            reason = reason or self._failure(self._remove, removal.record)
            # While the change waits, those that it would only make again stay in service.
            leaving = removal.folders[removal.returning :] if reason else removal.folders
            _withhold([folder for folder in leaving if not held[folder]], snapshot, advice)
            if reason:
                change = f"replace {removal.record} with {removal.returning}" if removal.returning else ""
                text = f"cannot yet {change or f'remove {removal.record}'}: {reason}"
                advice.warnings.append((plan.resource or removal.record.resource, text))
                advice.created[str(removal.record)] = True
            else:
                yield removal
        on_record = {key_of(removal.record) for removal in plan.removals}
        for record in plan.additions[:1]:
            if reason := self._failure(self._add, record):
                advice.warnings.append((plan.resource, f"cannot create {record}: {reason}"))
            elif key_of(record) not in on_record:
                yield record

    def _attempt(self, change: _Change, record: Record) -> None:
        try:
            change(record)
        except OSError as error:
            log.warning("cannot change %s: %s", record, error)
            now = time.monotonic()
            recent = {each: failure for each, failure in self._failed.items() if failure[0] > now}
            self._failed = recent | {(change, record): (now + RETRY_SECONDS, str(error))}

    def _add(self, record: Record) -> None:
        log.info("about to create %s", record)
        self._records.add(record)
        self._records.add(changes.make(record, self._context.root))

    def _remove(self, record: Record) -> None:
        changes.undo(record, self._context.root, self._running[record.card])
        self._records.forget(record)
        log.info("removed %s", record)

    def _failure(self, change: _Change, record: Record) -> str:
        until, reason = self._failed.get((change, record), (0, ""))
        return reason if time.monotonic() < until else ""

    def _finish(self, card: str) -> None:
        with self._lock:
            self._due = None
            del self._running[card]
        self._context.rescan()

    def _key(self, card: str) -> str:
        return f"{self._context.root}/{card}/create"


def _is_granted(step: Removal | Record, usage: Usage) -> bool:
    folders = step.folders if isinstance(step, Removal) else []
    return any(within(device.sysfs, folder) for device in usage.devices for folder in folders)


def _withhold(folders: list[str], snapshot: Snapshot, advice: Advice) -> None:
    for resource, findings in {**snapshot.findings, **advice.findings}.items() if folders else ():
        for device in findings.devices:
            if any(within(device.sysfs, folder) for folder in folders):
                advice.withheld[resource, device.id] = _LEAVING
