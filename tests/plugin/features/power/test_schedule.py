from datetime import datetime

import msgspec
import pytest

from core.apis.node_power import ScheduleEntry
from plugin.features.power.schedule import scheduled_at


def at(utc, *entries):
    schedule = msgspec.convert(entries, list[ScheduleEntry])
    return scheduled_at(datetime.fromisoformat(f"{utc}Z").timestamp(), schedule, "Europe/Berlin")


def shared(**times):
    return [{"time": time, "sharedProfile": name} for name, time in times.items()]


@pytest.mark.parametrize(
    ("utc", "expected"),
    [
        ("2027-01-01T20:59:59", "day"),
        ("2027-01-01T21:00:00", "night"),
        ("2027-01-01T23:00:00", "night"),
        ("2027-01-02T04:59:59", "night"),
        ("2027-01-02T05:00:00", "day"),
        ("2027-07-01T20:00:00", "night"),
        ("2027-07-02T04:00:00", "day"),
    ],
)
def test_an_entry_holds_across_midnight_by_the_local_clock(utc, expected):
    assert at(utc, *shared(night="22:00", day="6:00")).shared_profile == expected


@pytest.mark.parametrize(
    ("day", "minutes"),
    [
        # At 01:00 UTC, 02:00 becomes 03:00.
        ("2027-03-28", {"00:59": "evening", "01:00": "early", "01:09": "early", "01:10": "late", "01:31": "late"}),
        # At 01:00 UTC, 03:00 becomes 02:00 again.
        ("2027-10-31", {"00:29": "evening", "00:30": "early", "01:00": "early", "02:09": "early", "02:10": "late"}),
    ],
)
def test_a_skipped_time_comes_with_the_change_and_a_repeated_one_comes_once(day, minutes):
    entries = shared(early="02:30", late="03:10", evening="20:00")
    assert {time: at(f"{day}T{time}", *entries).shared_profile for time in minutes} == minutes


def test_what_an_entry_does_not_set_stays_as_an_earlier_one_set_it():
    def pods(profile, **labels):
        return [{"selector": {"matchLabels": labels}, "profile": profile}]

    evening = {"time": "20:00", "sharedProfile": "night", "pods": pods("slow", app="a") + pods("slow", app="b")}
    now = at("2027-01-01T12:00", evening, {"time": "08:00", "pods": pods("fast", app="a")})
    assert (now.shared_profile, [now.profile_of({"app": app}) for app in "abc"]) == ("night", ["fast", "slow", ""])
