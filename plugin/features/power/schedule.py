"""What a daily schedule comes to at one moment. It needs no memory, so a restart changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.apis.node_power import CStateRule, ScheduleEntry
from core.text.timestamps import time_of_day


@dataclass(frozen=True)
class Scheduled:
    entries: tuple[ScheduleEntry, ...] = ()
    """The one that came last is the first."""

    @property
    def shared_profile(self) -> str:
        return next((entry.shared_profile for entry in self.entries if entry.shared_profile), "")

    @property
    def c_states(self) -> tuple[CStateRule, ...]:
        return next((entry.c_states for entry in self.entries if entry.c_states), ())

    def profile_of(self, labels: Mapping[str, str]) -> str:
        """For a pod. Empty if it keeps its own."""
        rules = (rule for entry in self.entries for rule in entry.pods)
        return next((rule.profile for rule in rules if rule.selector.matches(labels)), "")


def scheduled_at(now: float, schedule: Sequence[ScheduleEntry], time_zone: str) -> Scheduled:
    """A time that daylight saving skips comes with the change, and one that it repeats counts the first time only."""
    if not schedule:
        return Scheduled()
    from zoneinfo import ZoneInfo  # An agent without a schedule need not carry it.

    local = datetime.fromtimestamp(now, ZoneInfo(time_zone))

    def rank(entry: ScheduleEntry) -> tuple[object, ...]:
        time = time_of_day(entry.time)
        has_come = time <= local.time() or datetime.combine(local.date(), time, local.tzinfo).timestamp() <= now
        return has_come, time

    return Scheduled(tuple(sorted(schedule, key=rank, reverse=True)))
