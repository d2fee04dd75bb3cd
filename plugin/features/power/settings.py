"""What a profile comes to on one CPU: the values of its files."""

from collections.abc import Mapping
from dataclasses import dataclass

from core.apis.power import PREFERENCES, PowerProfileSpec, Preference
from core.text.cpulists import format_cpus
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree

Settings = dict[str, str]
"""By path below a CPU's folder."""

GOVERNOR = "cpufreq/scaling_governor"
EPP = "cpufreq/energy_performance_preference"
MIN = "cpufreq/scaling_min_freq"
MAX = "cpufreq/scaling_max_freq"


class UnfitError(Exception):
    """Why a CPU cannot take a profile."""


@dataclass(frozen=True)
class Abilities:
    """What one CPU can do. Frequencies are in kHz, and 0 without cpufreq."""

    min: int = 0
    max: int = 0
    governors: tuple[str, ...] = ()
    has_epp: bool = False
    idle_states: tuple[tuple[str, str], ...] = ()
    """Each one's name and folder."""
    tied_to: frozenset[int] = frozenset()
    """The other CPUs whose frequency the same files set."""
    steps: tuple[int, ...] = ()
    """The only frequencies that there are, if the driver has a table of them."""


def read_abilities(host: FileTree, cpu: int, with_idle_states: bool) -> Abilities:
    """Raises UnreadableError."""
    cpufreq, cpuidle = (f"{cpu_topology.folder(cpu)}/{part}" for part in ("cpufreq", "cpuidle"))
    low, high = (host.read(f"{cpufreq}/cpuinfo_{end}_freq") or "" for end in ("min", "max"))
    folders = host.subfolders(cpuidle) if with_idle_states else []
    idle_states = tuple((name, state) for state in folders if (name := host.read(f"{cpuidle}/{state}/name")))
    if not (low.isdecimal() and high.isdecimal()):
        return Abilities(idle_states=idle_states)
    return Abilities(
        int(low),
        int(high),
        tuple((host.read(f"{cpufreq}/scaling_available_governors") or "").split()),
        host.stat(f"{cpu_topology.folder(cpu)}/{EPP}") is not None,
        idle_states,
        cpu_topology.listed(host, f"{cpufreq}/related_cpus") - {cpu},
        tuple(map(int, filter(str.isdecimal, (host.read(f"{cpufreq}/scaling_available_frequencies") or "").split()))),
    )


def settings_for(
    profile: PowerProfileSpec, abilities: Abilities, preferences: Mapping[str, Preference] = PREFERENCES
) -> Settings:
    """Raises UnfitError."""
    if not abilities.max:
        raise UnfitError("there is no cpufreq driver, as is usual in a VM or when the firmware keeps control")
    if abilities.tied_to:
        raise UnfitError(f"it would also change CPUs {format_cpus(abilities.tied_to)}, which share its cpufreq policy")
    if profile.governor not in abilities.governors:
        raise UnfitError(f"there is no governor {profile.governor}, only {', '.join(abilities.governors)}")
    low, high = _on_steps(*_frequencies(profile, abilities, preferences[profile.epp]), abilities.steps)
    settings = {GOVERNOR: profile.governor, MIN: str(low), MAX: str(high)}
    # That governor changes the preference by itself. Naming it here has the earlier one recorded and put back.
    epp = "performance" if profile.governor == "performance" else profile.epp
    if epp and abilities.has_epp:
        settings[EPP] = epp
    return settings | idle_settings(profile.c_states, abilities)


def capacity(profile: PowerProfileSpec, online_cpus: int) -> int:
    return profile.capacity or max(1, online_cpus * PREFERENCES[profile.epp].share // 100)


def _frequencies(profile: PowerProfileSpec, abilities: Abilities, default: Preference) -> tuple[int, int]:
    floor, ceiling = abilities.min // 1000, abilities.max // 1000
    if not profile.max:
        # A driver with a table counts boost into the ceiling, and has no step for it.
        top = max(abilities.steps, default=abilities.max) // 1000
        high = (100 * top - (top - floor) * default.step_down) // 100
        low = floor if default.band is None else high - default.band
    elif floor <= profile.min <= profile.max <= ceiling:
        low, high = profile.min, profile.max
    else:
        raise UnfitError(f"{profile.min} to {profile.max} MHz is outside the hardware's {floor} to {ceiling} MHz")
    return max(low * 1000, abilities.min), max(high * 1000, abilities.min)


def _on_steps(low: int, high: int, steps: tuple[int, ...]) -> tuple[int, int]:
    """Inwards, as the kernel would round them. It shows the rounded limits, which would look like drift for ever."""
    if not steps:
        return low, high
    high = max((step for step in steps if step <= high), default=min(steps))
    return min((step for step in steps if low <= step <= high), default=high), high


def idle_settings(wanted: Mapping[str, bool], abilities: Abilities) -> Settings:
    """Raises UnfitError."""
    folders = dict(abilities.idle_states)
    if unknown := sorted(wanted.keys() - folders.keys()):
        raise UnfitError(f"there is no C-state {unknown[0]}; cpuidle has {', '.join(folders) or 'none'}")
    return {f"cpuidle/{folders[name]}/disable": "0" if enabled else "1" for name, enabled in wanted.items()}
