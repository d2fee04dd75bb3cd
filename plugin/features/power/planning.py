"""Which profiles a node can offer, and which CPU should have which settings. Nothing here touches the host."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from core.apis.node_power import CStateRule
from core.apis.power import POWER_MANAGER_PREFERENCES, PREFERENCES
from core.kube.pods import Pod
from core.text.cpulists import cpus_among, format_cpus, parse_cpus
from plugin.features.power.desired import DesiredPower
from plugin.features.power.schedule import Scheduled
from plugin.features.power.settings import Abilities, UnfitError, idle_settings, settings_for
from plugin.features.power.tuning import Target
from plugin.model.holdings import CPU, Holding

_ABSENT = "they are offline, or not there"
_NO_CPUS = "no unreserved CPU is online and can be read"
_NO_PROFILE = "there is none of that name: list it in powerProfiles, or create the PowerProfile"


@dataclass
class Plan:
    unfit: dict[str, str] = field(default_factory=dict)
    """By profile: why this node cannot apply it."""
    targets: dict[int, Target] = field(default_factory=dict)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """Each with its profile."""
    errors: list[str] = field(default_factory=list)
    """What stands in the way of the node's settings."""
    in_doubt: frozenset[int] = frozenset()
    """The CPUs whose target cannot be told, or whose holder's profile they cannot take. They keep what they have."""


def reserved_cpus(desired: DesiredPower, set_aside: Iterable[int], offered: Iterable[int]) -> frozenset[int]:
    """A CPU that the kubelet or a group has `set_aside` is not reserved if that was to offer it as a device."""
    return parse_cpus(desired.reserved) | frozenset(set_aside).difference(offered)


def named_cpus(desired: DesiredPower, scheduled: Scheduled) -> frozenset[int]:
    """Those that the node's settings name by number. They are tuned even if they are reserved."""
    rules = scheduled.c_states or desired.node.c_states
    lists = (*desired.node.reserved_profiles.values(), *(rule.cpus for rule in rules))
    return frozenset().union(*map(parse_cpus, lists))


class Planner:
    def __init__(
        self, desired: DesiredPower, scheduled: Scheduled, cpus: Mapping[int, Abilities], reserved: frozenset[int]
    ) -> None:
        """`cpus` are those that are online, and either named or not reserved."""
        self._desired, self._scheduled, self._cpus, self._reserved = desired, scheduled, cpus, reserved
        self._specs = {profile.name: profile.spec for profile in (*desired.profiles, *desired.lent)}
        self._preferences = POWER_MANAGER_PREFERENCES if desired.from_power_manager else PREFERENCES
        self._unreserved = [cpu for cpu in cpus if cpu not in reserved]
        self._plan = Plan()

    def plan(self, held: Sequence[Holding], pods: Mapping[str, Pod]) -> Plan:
        result = self._plan
        for profile in self._desired.profiles:
            # A new container may be given any of the CPUs, so all have to suit it. One that has its own keeps it.
            if unfit := self._targets(profile.name, self._unreserved)[1] if self._unreserved else _NO_CPUS:
                result.unfit[profile.name] = unfit
        exclusive = self._exclusive(held, pods)
        result.targets = self._shared() | self._of_reserved() | exclusive
        self._follow_c_state_rules(exclusive)
        result.targets = {cpu: target for cpu, target in result.targets.items() if cpu not in result.in_doubt}
        return result

    def _exclusive(self, held: Sequence[Holding], pods: Mapping[str, Pod]) -> dict[int, Target]:
        targets: dict[int, Target] = {}
        for name, holder, own in _requests(self._desired, held):
            container, warn = f"{holder.pod_key}/{holder.container}", self._plan.warnings.append
            if not own:
                lack = "its custom devices' ids are not CPU numbers, or the kubelet's CPU policy is not static"
                warn((name, f"{container} has no CPUs of its own to tune: {lack}"))
            if reserved := own & self._reserved:
                warn((name, f"{container} keeps reserved CPUs {format_cpus(reserved)} untuned"))
            cpus, pod = [cpu for cpu in self._unreserved if cpu in own], pods.get(holder.pod_key)
            fitting, unfit = self._targets(name, cpus)
            targets |= fitting
            if pod and (scheduled := self._scheduled.profile_of(pod.metadata.labels)):
                targets |= self._named_in("schedule", scheduled, cpus)
            # A mistake in an edit must not hand a running container's CPUs to the shared profile.
            if kept := set(cpus) - targets.keys():
                self._plan.in_doubt |= kept
                warn((name, f"{container} keeps the present settings of CPUs {format_cpus(kept)}: {unfit}"))
        return targets

    def _shared(self) -> dict[int, Target]:
        scheduled = self._scheduled.shared_profile
        if scheduled and (targets := self._named_in("schedule", scheduled, self._unreserved)):
            return targets
        names = [each.name for each in self._desired.profiles if each.spec.shared and each.name not in self._plan.unfit]
        self._plan.warnings += [(name, f"the older shared profile {names[0]} is applied instead") for name in names[1:]]
        return self._targets(names[0], self._unreserved)[0] if names else {}

    def _of_reserved(self) -> dict[int, Target]:
        targets: dict[int, Target] = {}
        for name, listed in self._desired.node.reserved_profiles.items():
            cpus = parse_cpus(listed) & self._cpus.keys()
            if absent := parse_cpus(listed) - cpus:
                self._plan.errors.append(f"reservedProfiles: CPUs {format_cpus(absent)}: {_ABSENT}")
            if others := cpus - self._reserved:
                self._plan.errors.append(f"reservedProfiles: CPUs {format_cpus(others)} are not in reservedCPUs")
            targets |= self._named_in("reservedProfiles", name, sorted(cpus & self._reserved))
        return targets

    def _follow_c_state_rules(self, exclusive: Mapping[int, Target]) -> None:
        """A rule that names the CPU comes before one for its profile, or for the shared ones."""
        rules = self._scheduled.c_states or self._desired.node.c_states
        by_number = {cpu: rule for rule in reversed(rules) for cpu in parse_cpus(rule.cpus)}
        refused: dict[str, list[int]] = defaultdict(list)
        for cpu, abilities in self._cpus.items() if rules else ():
            if rule := by_number.get(cpu) or self._rule_for(cpu, rules, exclusive):
                target = self._plan.targets.get(cpu, Target("", {}))
                others = {name: value for name, value in target.settings.items() if not name.startswith("cpuidle/")}
                try:
                    self._plan.targets[cpu] = Target(target.profile, others | idle_settings(rule.states, abilities))
                except UnfitError as error:
                    refused[str(error)].append(cpu)
        if absent := by_number.keys() - self._cpus.keys():
            refused[_ABSENT] += absent
        unknown = sorted({rule.profile for rule in rules if rule.profile} - self._specs.keys())
        self._plan.errors += [f"cStates: profile {name}: {_NO_PROFILE}" for name in unknown]
        self._plan.errors += [f"cStates: CPUs {format_cpus(cpus)}: {why}" for why, cpus in refused.items()]

    def _rule_for(self, cpu: int, rules: Sequence[CStateRule], exclusive: Mapping[int, Target]) -> CStateRule | None:
        if cpu in exclusive:
            return next((rule for rule in rules if rule.profile == exclusive[cpu].profile), None)
        return next((rule for rule in rules if rule.shared and cpu not in self._reserved), None)

    def _named_in(self, setting: str, name: str, cpus: Iterable[int]) -> dict[int, Target]:
        """All of the CPUs get the profile, or none."""
        targets, unfit = self._targets(name, cpus) if name in self._specs else ({}, _NO_PROFILE)
        if unfit:
            self._plan.errors.append(f"{setting}: profile {name}: {unfit}")
        return {} if unfit else targets

    def _targets(self, name: str, cpus: Iterable[int]) -> tuple[dict[int, Target], str]:
        """For the CPUs that can take the profile, and why the first of the others cannot."""
        targets, unfit = {}, ""
        for cpu in cpus:
            try:
                targets[cpu] = Target(name, settings_for(self._specs[name], self._cpus[cpu], self._preferences))
            except UnfitError as error:
                unfit = unfit or f"CPU {cpu} cannot take it: {error}"
        return targets, unfit


def _requests(desired: DesiredPower, held: Sequence[Holding]) -> Iterator[tuple[str, Holding, frozenset[int]]]:
    """For each container that holds a profile: that, a holding of it, and its CPUs. Custom devices replace `cpu`."""
    containers: dict[tuple[str, str], list[Holding]] = defaultdict(list)
    for holding in held:
        containers[holding.pod_key, holding.container].append(holding)
    names = {profile.resource: profile.name for profile in desired.profiles}
    for holdings in containers.values():
        if profile := next((names[each.resource] for each in holdings if each.resource in names), None):
            devices = [each.share for each in holdings if each.resource in desired.cpu_devices]
            yield profile, holdings[0], cpus_among(devices or (each.share for each in holdings if each.resource == CPU))
