"""Reads the files that say whether a device works.

Each read has a thread of its own, because a read of a hung driver's file cannot be interrupted. At its timeout the
verdict is Unknown, and it is not repeated until it has returned. Those threads have a bound of their own, so that
hung probes take none from discovery. Only a file that is absent, or whose content is wrong, fails a probe.
A reason never quotes a number that was read, so it stays the same while a temperature wanders.
"""

import errno
import math
import os
import posixpath
import re
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from core.apis.devicepool import Probe
from core.text import patterns
from core.text.escaping import printable
from core.text.quantities import seconds
from plugin.host.filetree import FileTree, decode
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.findings import Unknown

MAX_READS = 64
# One hung driver blocks the same probe of each of its devices, and must leave threads for the other probes.
MAX_READS_BY_PATH = MAX_READS // 4
_MAX_BYTES = 4096
_ABSENT = (errno.ENOENT, errno.ENODEV, errno.ENXIO)
# So that a pattern that runs out of time takes no more than a hundredth of a CPU.
_PATTERN_REST_SECONDS = 100 * patterns.MAX_SECONDS

Key = TypeVar("Key")
Root = str | os.PathLike[str]
Verdict = str | Unknown
"""Empty if the probe passes, else why it fails, or why that cannot be told."""


@dataclass(frozen=True)
class _Check:
    """Devices that have an absolute path in common share its reading."""

    probe: Probe
    folder: str

    @classmethod
    def of(cls, device: Device, probe: Probe) -> "_Check":
        return cls(probe, "/" if probe.path.startswith("/") else device.sysfs)


class Prober(Generic[Key]):
    """`on_change` is called from any thread, and must not block."""

    def __init__(self, root: Root, on_change: Callable[[], None]) -> None:
        self._root = root
        self._on_change = on_change
        self._changed = threading.Condition()
        self._wanted: dict[Key, list[_Check]] = {}
        self._due: dict[_Check, float] = {}
        """For each wanted check: when to read next or, during a read, when that times out."""
        self._reading: set[_Check] = set()
        self._overdue: set[_Check] = set()
        self._queued: dict[_Check, None] = {}
        """The checks that are due and have no thread yet, oldest first. Their timeouts run too."""
        self._verdicts: dict[_Check, Verdict] = {}
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="prober", daemon=True)
        self._thread.start()

    def results(self, wanted: Mapping[Key, tuple[Device, tuple[Probe, ...]]]) -> dict[Key, Verdict | None]:
        """Probes these and no others. By key, the verdict of all its probes, or None before the first reading."""
        with self._changed:
            self._wanted = {key: [_Check.of(device, p) for p in probes] for key, (device, probes) in wanted.items()}
            checks = {check for checks in self._wanted.values() for check in checks}
            if checks != self._due.keys():
                self._due = {check: self._due.get(check, 0) for check in checks}
                self._queued = {check: None for check in self._queued if check in checks}
                self._verdicts = {check: verdict for check, verdict in self._verdicts.items() if check in checks}
                self._changed.notify()
            return self._results()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _results(self) -> dict[Key, Verdict | None]:
        return {key: _combined([self._verdicts.get(check) for check in checks]) for key, checks in self._wanted.items()}

    def _run(self) -> None:
        while True:
            with self._changed:
                if self._closed:
                    return
                now = time.monotonic()
                changes = [self._advance(check, now) for check, when in list(self._due.items()) if when <= now]
                changed = self._start_queued(now) | any(changes)
                if not changed:
                    soonest = min(self._due.values(), default=math.inf)
                    self._changed.wait(min(soonest - now, threading.TIMEOUT_MAX) if soonest < math.inf else None)
            if changed:
                self._on_change()

    def _advance(self, check: _Check, now: float) -> bool:
        if check in self._reading:
            self._due[check] = math.inf
            self._overdue.add(check)
            return self._record(check, _timed_out(check.probe))
        if check in self._queued:
            self._due[check] = math.inf
            return self._record(check, Unknown(f"{check.probe.path} cannot be read: too many other reads are stuck"))
        self._due[check] = now + seconds(check.probe.timeout)
        self._queued[check] = None
        return False

    def _start_queued(self, now: float) -> bool:
        changed, paths = False, Counter(check.probe.path for check in self._reading)
        for check in list(self._queued):
            if len(self._reading) >= MAX_READS or paths[check.probe.path] >= MAX_READS_BY_PATH:
                continue
            del self._queued[check]
            try:
                threading.Thread(target=self._read, args=(check,), name="probe", daemon=True).start()
            except RuntimeError as error:  # The pod is at its limit of processes.
                self._due[check] = now + seconds(check.probe.period)
                changed |= self._record(check, Unknown(f"{check.probe.path} cannot be read: {error}"))
                continue
            self._due[check] = now + seconds(check.probe.timeout)
            self._reading.add(check)
            paths[check.probe.path] += 1
        return changed

    def _read(self, check: _Check) -> None:
        probe, rest = check.probe, seconds(check.probe.period)
        try:
            verdict = _verdict(self._root, check)
        except TimeoutError:
            verdict = Unknown(f"{probe.path} takes too long to match against {probe.pattern!r}: simplify the pattern")
            rest = max(rest, _PATTERN_REST_SECONDS)
        except ValueError as error:
            verdict = Unknown(f"the pattern for {probe.path} cannot be used: {error}")
        with self._changed:
            # A late answer does not count, or a file that is always slow would flap.
            verdict = _timed_out(probe) if check in self._overdue else verdict
            self._reading.discard(check)
            self._overdue.discard(check)
            self._changed.notify()
            if self._closed or check not in self._due:
                return
            self._due[check] = time.monotonic() + rest
            changed = self._record(check, verdict)
        if changed:
            self._on_change()

    def _record(self, check: _Check, verdict: Verdict) -> bool:
        """True if that changes a device's result."""
        if self._verdicts.get(check) == verdict:
            return False
        before = self._results()
        self._verdicts[check] = verdict
        return self._results() != before


def probe_once(root: Root, device: Device, probes: Iterable[Probe]) -> str:
    """Waits for one reading of each. Empty if all pass, else the reason."""
    changed = threading.Event()
    wanted = {device.id: (device, tuple(probes))}
    with closing(Prober[str](root, changed.set)) as prober:
        while (result := prober.results(wanted)[device.id]) is None:
            changed.wait()
            changed.clear()
    return result.reason if isinstance(result, Unknown) else result


def compare(probe: Probe, text: str) -> str:
    """Why the reading fails the probe, or nothing. Raises what `patterns.is_found` does."""
    if probe.equals is not None and text != probe.equals.strip():
        reading = "" if re.search(r"\d", text) else f"{printable(text, 40)!r}, "
        return f"{probe.path} is {reading}not {probe.equals!r}"
    if probe.pattern is not None and not patterns.is_found(probe.pattern, text):
        return f"{probe.path} does not match {probe.pattern!r}"
    if probe.min is None and probe.max is None:
        return ""
    number = _number(text)
    if math.isnan(number):
        return f"{probe.path} is not a number"
    if probe.min is not None and number < probe.min:
        return f"{probe.path} is below {probe.min:.15g}"
    if probe.max is not None and number > probe.max:
        return f"{probe.path} is above {probe.max:.15g}"
    return ""


def _number(text: str) -> float:
    try:
        return float(int(text, 16)) if text.lower().startswith("0x") else float(text)
    except (ValueError, OverflowError):
        return math.nan


def _verdict(root: Root, check: _Check) -> Verdict:
    probe, name = check.probe, check.probe.path
    if not check.folder:
        return Unknown(f"{name} cannot be read: the device has no sysfs folder, so give an absolute path")
    tree, is_device = FileTree(root), False
    try:
        path = tree.resolve(posixpath.join(check.folder, name))
        if path is None:
            return f"{name} does not exist"
        if not path.startswith(("/sys/", "/dev/")):
            return Unknown(f"{name} leads out of /sys and /dev")
        kind = stat.S_IFMT(os.lstat(tree.real(path)).st_mode)
        is_device = kind in (stat.S_IFCHR, stat.S_IFBLK)
        # The pod may not open a device. That would also reset many a serial one, and take data from its holder.
        if (is_device or kind == stat.S_IFDIR) and (probe.equals, probe.pattern, probe.min, probe.max) == (None,) * 4:
            return ""
        with open(tree.real(path), "rb", buffering=0, opener=_open_without_terminal) as file:
            content = file.read(_MAX_BYTES)
    except UnreadableError as error:
        return Unknown(str(error))
    except OSError as error:
        if is_device and isinstance(error, PermissionError):
            fix = "drop the comparison to check that it exists, or probe a file under /sys"
            return Unknown(f"{name} is a device file, which the agent may not open: {fix}")
        reason = f"{name} cannot be read: {error.strerror}"
        return reason if error.errno in _ABSENT else Unknown(reason)
    return compare(probe, decode(content))


def _open_without_terminal(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOCTTY)


def _timed_out(probe: Probe) -> Unknown:
    return Unknown(f"{probe.path} gave no answer within {probe.timeout}")


def _combined(verdicts: list[Verdict | None]) -> Verdict | None:
    """A failure is evidence whatever the other probes say, so it comes first."""
    troubles = sorted(filter(None, verdicts), key=lambda verdict: isinstance(verdict, Unknown))
    return next(iter(troubles), None if None in verdicts else "")
