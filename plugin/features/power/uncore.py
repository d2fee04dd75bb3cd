"""Sets the frequency limits of each die's uncore, through intel_uncore_frequency, and takes them back."""

import logging
import re
from collections.abc import Sequence

from core.apis.node_power import UncoreRule
from plugin.features.interface import FeatureContext
from plugin.features.undo_log import UndoLog
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree
from plugin.host.sysfs_writes import write_attribute
from plugin.model.errors import UnreadableError

log = logging.getLogger(__name__)

_FOLDER = f"{cpu_topology.CPUS}/intel_uncore_frequency"
_DIE = re.compile(r"package_([0-9]+)_die_([0-9]+)")
_NO_DRIVER = "there is no uncore to tune: load the module intel_uncore_frequency, on a processor that it supports"

Limits = tuple[int, int]
"""The lowest and the highest frequency, in kHz."""


class UncoreTuner:
    def __init__(self, context: FeatureContext) -> None:
        self._root = context.root
        self._log: UndoLog[Limits] = UndoLog(context, "uncore.json", "dies", Limits)

    @property
    def busy(self) -> bool:
        """Whether any die has something to be put back."""
        return bool(self._log.entries)

    @property
    def unrestored(self) -> list[str]:
        return [f"{die}: not restored yet" for die in sorted(self._log.entries)]

    def converge(self, rules: Sequence[UncoreRule]) -> tuple[list[str], list[str]]:
        """Gives dies their limits, and all others their earlier ones. Returns what is tuned, and what failed."""
        if not (rules or self.busy):
            return [], []
        host, tuned = FileTree(self._root), []
        try:
            dies = {
                found[0]: (int(found[1]), int(found[2])) for found in map(_DIE.fullmatch, host.list(_FOLDER)) if found
            }
        except UnreadableError as error:
            return self.unrestored, [str(error)]
        if obstacle := self._log.obstacle or ("" if dies else _NO_DRIVER):
            return [], [obstacle]
        errors = [f"there is no {_name(rule)}" for rule in rules if not any(_covers(rule, at) for at in dies.values())]
        for die, at in sorted(dies.items()):
            rule = min((rule for rule in rules if _covers(rule, at)), key=_breadth, default=None)
            try:
                if rule:
                    self._tune(host, die, (rule.min * 1000, rule.max * 1000))
                    tuned.append(f"{die}: {rule.min} to {rule.max} MHz")
                elif die in self._log.entries:
                    self._restore(host, die)
            except (OSError, UnreadableError, ValueError) as error:
                errors.append(f"{die}: {error}")
        return tuned, errors

    def _tune(self, host: FileTree, die: str, limits: Limits) -> None:
        # The driver takes any value that fits its register.
        floor, ceiling = _read(host, die, "initial_")
        if not floor <= limits[0] <= limits[1] <= ceiling:
            wanted = f"{limits[0] // 1000} to {limits[1] // 1000} MHz"
            raise ValueError(f"{wanted} is outside the hardware's {floor // 1000} to {ceiling // 1000} MHz")
        if die not in self._log.entries:
            self._log.save({**self._log.entries, die: _read(host, die)})
            log.info("tuned an uncore", extra={"die": die})
        _write(host, die, limits)

    def _restore(self, host: FileTree, die: str) -> None:
        _write(host, die, self._log.entries[die])
        self._log.save({other: limits for other, limits in self._log.entries.items() if other != die})
        log.info("restored an uncore", extra={"die": die})


def _covers(rule: UncoreRule, at: tuple[int, int]) -> bool:
    return rule.package in (None, at[0]) and rule.die in (None, at[1])


def _breadth(rule: UncoreRule) -> int:
    return (rule.package is None) + (rule.die is None)


def _name(rule: UncoreRule) -> str:
    return f"package {rule.package}" + ("" if rule.die is None else f" with a die {rule.die}")


def _read(host: FileTree, die: str, prefix: str = "") -> Limits:
    low, high = (host.read(f"{_FOLDER}/{die}/{prefix}{end}_freq_khz") or "" for end in ("min", "max"))
    if not (low.isdecimal() and high.isdecimal()):
        raise ValueError("its frequencies cannot be read")
    return int(low), int(high)


def _write(host: FileTree, die: str, limits: Limits) -> None:
    """In the order that never has `min` above `max`."""
    present = _read(host, die)
    for index in (0, 1) if limits[1] < present[0] else (1, 0):
        if limits[index] != present[index]:
            write_attribute(host.real(f"{_FOLDER}/{die}/{('min', 'max')[index]}_freq_khz"), str(limits[index]))
