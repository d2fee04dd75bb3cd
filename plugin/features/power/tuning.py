"""Gives CPUs their settings, and takes them back.

A file's earlier value is on disk before the file is first written, so whichever agent comes next can restore it.
"""

import logging
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass

from core.kube.meta import Struct
from core.text.cpulists import format_cpus
from plugin.features.interface import FeatureContext
from plugin.features.power.files import CpuFiles
from plugin.features.power.settings import Settings
from plugin.features.undo_log import UndoLog
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree
from plugin.model.errors import UnreadableError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    profile: str
    """Empty for a CPU that has only C-states."""
    settings: Settings


class _Tuned(Struct, frozen=True):
    earlier: Settings
    profile: str = ""
    """Empty until one has been applied whole."""


class Tuner:
    def __init__(self, context: FeatureContext) -> None:
        self._root = context.root
        self._log: UndoLog[_Tuned] = UndoLog(context, "cpu-settings.json", "cpus", _Tuned)
        self.obstacle = self._log.obstacle
        self._files: dict[int, CpuFiles] = {}
        self._cpus = {int(cpu): tuned for cpu, tuned in self._log.entries.items()}

    @property
    def busy(self) -> bool:
        """Whether any CPU has something to be put back."""
        return bool(self._cpus)

    @property
    def without_profile(self) -> str:
        """The CPUs that have something to be put back, and are not among those `applied`."""
        return format_cpus(cpu for cpu, tuned in self._cpus.items() if not tuned.profile)

    @property
    def applied(self) -> dict[str, str]:
        """The CPUs that have each profile."""
        profiles = sorted({tuned.profile for tuned in self._cpus.values()} - {""})
        return {name: format_cpus(c for c, tuned in self._cpus.items() if tuned.profile == name) for name in profiles}

    def converge(self, targets: Mapping[int, Target], certain: bool, in_doubt: Container[int]) -> dict[int, str]:
        """Gives CPUs their targets, and all others their earlier values. Returns what failed.

        Unless the targets are `certain`, it only keeps CPUs at the profiles that they have.
        Those `in_doubt` are left alone.
        """
        if not certain:
            profiles = {cpu: tuned.profile for cpu, tuned in self._cpus.items()}
            targets = {cpu: target for cpu, target in targets.items() if target.profile == profiles.get(cpu)}
        if not (targets or self._cpus):
            return {}
        host, failures = FileTree(self._root), {}
        due = sorted(targets.keys() | {cpu for cpu in self._cpus if certain and cpu not in in_doubt})
        # An offline CPU's files cannot be written, so its record waits for it. Without the list, the files tell.
        with suppress(UnreadableError):
            due = sorted(cpu_topology.online(host).intersection(due))
        try:
            for cpu in (cpu for cpu in due if cpu in targets):
                if failure := self._record(host, cpu, targets[cpu].settings):
                    failures[cpu] = failure
            self._save()
        except OSError as error:
            failures = {cpu: f"its earlier values cannot be saved: {error}" for cpu in due if cpu in targets}
        for cpu in (cpu for cpu in due if cpu not in failures):
            if failure := self._change(host, cpu, targets.get(cpu)):
                failures[cpu] = failure
        try:
            self._save()
        except OSError as error:
            log.warning("cannot save which CPUs are tuned: %s", error)
        return failures

    def _record(self, host: FileTree, cpu: int, settings: Settings) -> str:
        tuned = self._cpus.get(cpu, _Tuned({}))
        try:
            earlier = {name: CpuFiles(cpu).read(host, name) for name in settings if name not in tuned.earlier}
        except UnreadableError as error:
            return str(error)
        if unreadable := [name for name, value in earlier.items() if not value]:
            return f"{unreadable[0]} cannot be read"
        self._cpus[cpu] = _Tuned(tuned.earlier | earlier, tuned.profile)
        return ""

    def _change(self, host: FileTree, cpu: int, target: Target | None) -> str:
        tuned = self._cpus[cpu]
        values = tuned.earlier | (target.settings if target else {})
        written, failures = self._files.setdefault(cpu, CpuFiles(cpu)).set(host, values)
        if failures:
            if written and target and target.profile != tuned.profile:
                self._cpus[cpu] = _Tuned(tuned.earlier)
            return failures[0]
        if target:
            self._cpus[cpu] = _Tuned({name: tuned.earlier[name] for name in target.settings}, target.profile)
        else:
            del self._cpus[cpu], self._files[cpu]
        profile = target.profile if target else ""
        if profile != tuned.profile:
            log.info("tuned a CPU" if target else "restored a CPU", extra={"cpu": cpu, "profile": profile})
        elif written:
            log.debug("corrected drift", extra={"cpu": cpu, "files": written})
        return ""

    def _save(self) -> None:
        self._log.save({str(cpu): tuned for cpu, tuned in self._cpus.items()})
