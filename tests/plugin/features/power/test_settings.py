from dataclasses import replace

import pytest

from core.apis.power import PowerProfileSpec
from plugin.features.power.settings import EPP, MAX, MIN, Abilities, UnfitError, capacity, settings_for

XEON = Abilities(800_000, 3_501_000, ("performance", "powersave"), True, (("C1", "state1"), ("C6", "state3")))


@pytest.mark.parametrize(
    ("epp", "of_64", "max_mhz"),
    [("performance", 25, 3501), ("balance_performance", 38, 2825), ("balance_power", 51, 2150)],
)
def test_capacity_and_default_frequencies_follow_from_the_preference(epp, of_64, max_mhz):
    profile = PowerProfileSpec(epp=epp)
    settings = settings_for(profile, XEON)
    assert capacity(profile, 64) == of_64
    assert (settings[MIN], settings[MAX], settings[EPP]) == (f"{max_mhz - 200}000", f"{max_mhz}000", epp)


def test_the_power_preference_spans_the_lowest_quarter_of_the_range():
    profile = PowerProfileSpec(epp="power")
    settings = settings_for(profile, XEON)
    assert (capacity(profile, 64), settings[MIN], settings[MAX], settings[EPP]) == (64, "800000", "1475000", "power")


def test_boost_above_a_drivers_table_does_not_lift_the_saving_profiles_to_its_top_step():
    epyc = Abilities(1_500_000, 3_529_000, ("powersave",), steps=(2_450_000, 2_000_000, 1_500_000))
    preferences = ("performance", "balance_performance", "balance_power")
    highest = [settings_for(PowerProfileSpec(epp=each), epyc)[MAX] for each in preferences]
    assert highest == ["2450000", "2000000", "1500000"]


def test_capacity_is_at_least_one_and_can_be_set():
    assert capacity(PowerProfileSpec(epp="performance"), 2) == 1
    assert capacity(PowerProfileSpec(epp="performance", capacity=12), 2) == 12


def test_the_preference_is_dropped_where_there_is_none_and_a_default_stays_within_the_hardware():
    settings = settings_for(PowerProfileSpec(epp="performance"), replace(XEON, has_epp=False, max=900_000))
    assert EPP not in settings
    assert (settings[MIN], settings[MAX]) == ("800000", "900000")


@pytest.mark.parametrize(
    ("spec", "abilities", "reason"),
    [
        ({}, Abilities(), "no cpufreq driver"),
        ({}, replace(XEON, tied_to=frozenset({4, 5})), "would also change CPUs 4-5"),
        ({"governor": "ondemand"}, XEON, "no governor ondemand, only performance, powersave"),
        ({"min": 700, "max": 900}, XEON, "700 to 900 MHz is outside the hardware's 800 to 3501 MHz"),
        ({"c_states": {"C8": False}}, XEON, "no C-state C8; cpuidle has C1, C6"),
    ],
)
def test_a_cpu_that_cannot_take_a_profile_says_why(spec, abilities, reason):
    with pytest.raises(UnfitError, match=reason):
        settings_for(PowerProfileSpec(epp="power", **spec), abilities)
