"""What is wrong with a PowerConfig's `nodeSettings` on any node."""

from collections.abc import Iterator, Sequence

from core.apis.node_power import CStateRule, NodeSettings, ScheduleEntry, UncoreRule
from core.apis.validation import Problem, check_cpus
from core.text.timestamps import time_of_day

MAX_ENTRIES = 256
"""In each list."""

# The driver's register has seven bits, in steps of 100 MHz.
UNCORE_STEP, _UNCORE_MAX = 100, 12700


def check_node_settings(settings: NodeSettings) -> Iterator[Problem]:
    lists = {"uncore": settings.uncore, "cStates": settings.c_states, "schedule": settings.schedule}
    if long := [name for name, entries in lists.items() if len(entries) > MAX_ENTRIES]:
        yield Problem((long[0],), f"at most {MAX_ENTRIES} can be listed: remove some")
        return
    for index, rule in enumerate(settings.uncore):
        yield from (problem.under("uncore", index) for problem in check_uncore(rule))
    yield from _check_c_states(settings.c_states)
    for profile, cpus in settings.reserved_profiles.items():
        yield from check_cpus(cpus, "reservedProfiles", profile)
    yield from check_schedule(settings.time_zone, settings.schedule)


def check_uncore(rule: UncoreRule) -> Iterator[Problem]:
    for name, value in (("min", rule.min), ("max", rule.max)):
        if value % UNCORE_STEP or not 0 < value <= _UNCORE_MAX:
            fix = f"write MHz, as a multiple of {UNCORE_STEP} up to {_UNCORE_MAX}"
            yield Problem((name,), f"{value} is not an uncore frequency: {fix}")
    if rule.max < rule.min:
        yield Problem(("max",), f"{rule.max} is below min {rule.min}: swap them")
    if rule.die is not None and rule.package is None:
        yield Problem(("die",), "each package numbers its own dies: give `package` too")


def check_schedule(time_zone: str, schedule: Sequence[ScheduleEntry]) -> Iterator[Problem]:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # An agent without a schedule need not carry it.

    try:
        ZoneInfo(time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        yield Problem(("timeZone",), f"{time_zone!r} is not a time zone: write one such as Europe/Dublin or UTC")
    times = set()
    for index, entry in enumerate(schedule):
        try:
            if (time := time_of_day(entry.time)) in times:
                yield Problem(("schedule", index, "time"), f"two entries are for {entry.time}: merge them")
            times.add(time)
        except ValueError as error:
            yield Problem(("schedule", index, "time"), str(error))
        yield from (problem.under("schedule", index) for problem in _check_c_states(entry.c_states))


def _check_c_states(rules: Sequence[CStateRule]) -> Iterator[Problem]:
    for index, rule in enumerate(rules):
        if sum(map(bool, (rule.cpus, rule.profile, rule.shared))) != 1:
            yield Problem(("cStates", index), "give exactly one of `cpus`, `profile` and `shared`")
        yield from check_cpus(rule.cpus, "cStates", index, "cpus")
