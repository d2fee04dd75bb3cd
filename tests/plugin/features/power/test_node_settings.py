"""Uncore frequencies, single CPUs and schedules, on a generated tree."""

from dataclasses import replace
from datetime import datetime
from unittest.mock import Mock

import pytest

from core.apis.power_validation import check_config
from fakedev.uncores import Uncore
from plugin.features.power import feature as power
from tests import builders
from tests.plugin.features.cpu_node import advised
from tests.plugin.features.power.node import FAST, HELD, IDLE, SLOW
from tests.power import config, profile

DIES = [(0, 0), (0, 1), (1, 0)]
QUIET = profile("quiet", min=800, max=1000)


def uncores(node):
    folders = sorted((node.cpus / "intel_uncore_frequency").iterdir())
    return [tuple(int((each / f"{end}_freq_khz").read_text()) // 1000 for end in ("min", "max")) for each in folders]


def disabled(node):
    files = node.cpus.glob("cpu*/cpuidle/state*/disable")
    return sorted(
        f"{each.parts[-4]} {each.with_name('name').read_text().strip()}" for each in files if "1" in each.read_text()
    )


def test_the_narrowest_uncore_rule_wins_and_a_new_agent_restores_each_die(node):
    for package, die in DIES:
        node.tree.plug(Uncore(package, die))
    (node.cpus / "intel_uncore_frequency/package_01_die_00/min_freq_khz").write_text("1000000\n")
    rules = [{"min": 900, "max": 900}, {"package": 0, "die": 1, "min": 2400, "max": 2400}]
    rules += [{"package": 0, "min": 1200, "max": 1400}]
    report = node.settle(nodeSettings=[{"uncore": rules}]).power
    assert uncores(node) == [(1200, 1400), (2400, 2400), (900, 900)]
    assert (report.uncore[0], report.errors) == ("package_00_die_00: 1200 to 1400 MHz", ())
    node.feature = power.create(node.context())
    node.settle(api=False, certain=False)
    assert uncores(node) == [(1200, 1400), (2400, 2400), (900, 900)]
    assert "not restored yet" in node.settle(on=False, certain=False).power.uncore[0]
    assert node.settle(on=False).power is None
    assert uncores(node) == [(800, 2400), (800, 2400), (1000, 2400)]


def test_an_uncore_rule_that_the_hardware_cannot_follow_is_reported_and_changes_nothing(node):
    settings = [{"uncore": [{"min": 800, "max": 3000}]}]
    assert "load the module intel_uncore_frequency" in node.settle(nodeSettings=settings).power.errors[0]
    node.tree.plug(Uncore())
    [error] = node.settle(nodeSettings=settings).power.errors
    assert error == "uncore: package_00_die_00: 800 to 3000 MHz is outside the hardware's 800 to 2400 MHz"
    assert uncores(node) == [(800, 2400)]


def test_each_cpu_follows_one_c_state_rule_and_is_restored(node):
    rules = [
        {"shared": True, "states": {"C1": False}},
        {"profile": "performance", "states": {"C1E": False}},
        {"cpus": "0,3", "states": {"C6": False}},
    ]
    advice = node.settle(*HELD, reservedCPUs="0", nodeSettings=[{"cStates": rules}])
    assert disabled(node) == ["cpu0 C6", "cpu1 C1", "cpu2 C1E", "cpu3 C6"]
    assert (node.tuned(), advice.cpu_profiles, advice.power.other_cpus) == ({2: FAST}, {"performance": "2"}, "0-1,3")
    assert node.settle(on=False, certain=False).power.other_cpus == "0-1,3", "nothing is restored yet"
    assert node.settle().power is None
    assert (disabled(node), node.tuned()) == ([], {})


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"cStates": [{"cpus": "1", "states": {"C7": False}}]}, "cStates: CPUs 1: there is no C-state C7"),
        ({"cStates": [{"cpus": "9", "states": {"C6": False}}]}, "cStates: CPUs 9: they are offline, or not there"),
        ({"cStates": [{"profile": "fastest", "states": {}}]}, "cStates: profile fastest: there is none of that"),
        ({"reservedProfiles": {"performance": "9"}}, "reservedProfiles: CPUs 9: they are offline"),
        ({"reservedProfiles": {"performance": "1"}}, "reservedProfiles: CPUs 1 are not in reservedCPUs"),
        ({"schedule": [{"time": "1:00", "sharedProfile": "nite"}]}, "schedule: profile nite: there is none of that"),
    ],
)
def test_what_a_node_cannot_follow_is_in_its_report(node, settings, error):
    [said] = node.settle(nodeSettings=[settings]).power.errors
    assert said.startswith(error)
    assert (disabled(node), node.tuned()) == ([], {})


def test_an_entry_that_cannot_be_followed_leaves_the_shared_profile(node):
    node.settle(profiles=[IDLE], nodeSettings=[{"schedule": [{"time": "1:00", "sharedProfile": "nite"}]}])
    assert node.tuned() == dict.fromkeys(range(4), SLOW)


def test_a_node_takes_each_setting_from_the_first_entry_that_selects_it(node):
    elsewhere = {"nodeSelector": {"matchLabels": {"rack": "9"}}, "reservedProfiles": {"quiet": "0"}}
    settings = [elsewhere, {"reservedProfiles": {"performance": "0"}}, {"reservedProfiles": {"quiet": "0"}}]
    node.settle(profiles=[QUIET], reservedCPUs="0-1", nodeSettings=settings)
    assert node.tuned() == {0: FAST}
    node.settle(reservedCPUs="0-1", nodeSettings=settings, powerNodeSelector={"rack": "9"})
    assert node.tuned() == {}


def test_a_schedule_asks_for_a_scan_at_its_time_and_holds_through_a_restart_without_the_api(node, monkeypatch):
    def set_clock(utc):
        monkeypatch.setattr(power, "time", Mock(time=lambda: datetime.fromisoformat(f"{utc}Z").timestamp()))

    def snapshot():
        found = node.snapshot(*HELD, profiles=[IDLE, QUIET], nodeSettings=[settings])
        found.cluster.pods["default/app"] = builders.pod()
        return found

    def settle():
        advised(node.feature, snapshot())
        node.feature.reconcile(snapshot(), None)
        return node.tuned()

    night = {"time": "23:30", "sharedProfile": "idle", "pods": [{"selector": {}, "profile": "quiet"}]}
    day = {"time": "06:00", "sharedProfile": "performance", "pods": [{"selector": {}, "profile": "performance"}]}
    settings, rescan = {"timeZone": "America/New_York", "schedule": [night, day]}, Mock()
    node.feature = power.create(replace(node.context(), rescan=rescan))
    set_clock("2027-03-14T04:29")
    assert settle() == settle() == dict.fromkeys(range(4), FAST)
    rescan.reset_mock()
    set_clock("2027-03-14T04:30")
    assert node.feature.reconcile(snapshot(), None) == power.DRIFT_SECONDS
    rescan.assert_called_once()
    assert settle() == dict.fromkeys(range(4), SLOW)

    # Past midnight, and past the change to daylight saving time.
    set_clock("2027-03-14T09:59")
    node.feature = power.create(node.context())
    report = node.settle(*HELD, api=False, certain=False).power
    assert (report.schedule_entry, report.errors[0].startswith("schedule: it waits")) == ("23:30", True)
    assert node.tuned() == settle() == dict.fromkeys(range(4), SLOW)
    set_clock("2027-03-14T10:00")
    assert settle() == dict.fromkeys(range(4), FAST)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"uncore": [{"min": 1300000, "max": 2300000}]},
            "uncore[0].min: 1300000 is not an uncore frequency: write MHz",
        ),
        ({"uncore": [{"min": 900, "max": 800}]}, "swap them"),
        ({"uncore": [{"min": 800, "max": 900, "die": 1}]}, "give `package` too"),
        ({"cStates": [{"states": {}}]}, "cStates[0]: give exactly one of"),
        ({"timeZone": "Europe"}, "'Europe' is not a time zone"),
        ({"timeZone": "../../etc/passwd"}, "is not a time zone"),
        ({"schedule": [{"time": "24:00"}]}, "schedule[0].time: '24:00' is not a time of day"),
        ({"schedule": [{"time": "6:00"}, {"time": "06:00:00"}]}, "merge them"),
    ],
)
def test_a_mistake_is_named_with_its_place(settings, message):
    assert message in str(next(check_config(config(nodeSettings=[settings]).spec)))
