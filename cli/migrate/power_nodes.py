"""Converts what Power Manager sets for one node, which is the one that the object is named after."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from core.apis.node_power import CStateRule, NodeSettings, PodRule, ScheduleEntry, UncoreRule
from core.apis.node_power_validation import UNCORE_STEP, check_schedule, check_uncore
from core.kube.meta import LabelRequirement, LabelSelector, Struct
from core.text.cpulists import MAX_CPUS
from core.text.escaping import printable
from core.yamlfile import Decoder, Value, refuse

_HOSTNAME = "kubernetes.io/hostname"


class _Die(Struct, frozen=True):
    package: int
    min: int
    max: int
    die: int | None = None


class _Uncore(Struct, frozen=True):
    sys_min: int = 0
    sys_max: int = 0
    die_selector: tuple[_Die, ...] = ()


class _CStates(Struct, frozen=True):
    shared_pool_c_states: dict[str, bool] = {}
    exclusive_pool_c_states: dict[str, dict[str, bool]] = {}
    individual_core_c_states: dict[str, dict[str, bool]] = {}


class _Pods(Struct, frozen=True):
    labels: LabelSelector
    target: str


def node_settings(
    uncores: Sequence[Value], c_states: Sequence[Value], schedules: Sequence[Value], decoder: Decoder
) -> list[NodeSettings]:
    """Nodes with equal settings share an entry."""
    found = [(each, NodeSettings(uncore=tuple(_uncore(each, decoder)))) for each in uncores]
    found += [(each, NodeSettings(c_states=_c_states(each.at("spec"), decoder))) for each in c_states]
    found += [(each, _schedule(each, decoder)) for each in schedules]
    alike: list[tuple[NodeSettings, list[str]]] = []
    for document, settings in found:
        if not (name := document.at("metadata", "name").text):
            raise document.mistake("it has no name, and so no node: name it after its node")
        if nodes := next((nodes for other, nodes in alike if other == settings), None):
            nodes.append(name)
        elif settings != NodeSettings():
            alike.append((settings, [name]))
    return [
        replace(settings, node_selector=LabelSelector({}, (LabelRequirement(_HOSTNAME, "In", tuple(nodes)),)))
        for settings, nodes in alike
    ]


def named_profiles(settings: Sequence[NodeSettings]) -> set[str]:
    """Those that the schedules, the C-states and the reserved CPUs rely on."""
    entries = [entry for each in settings for entry in each.schedule]
    names = {name for each in settings for name in each.reserved_profiles}
    names |= {rule.profile for each in settings for rule in each.c_states}
    for entry in entries:
        names |= {entry.shared_profile, *(r.profile for r in entry.pods), *(r.profile for r in entry.c_states)}
    return names - {""}


def _uncore(document: Value, decoder: Decoder) -> Iterator[UncoreRule]:
    spec = document.at("spec")
    old = decoder.decode(spec, _Uncore, "`spec`")
    rules = [(spec, UncoreRule(old.sys_min, old.sys_max))] if old.sys_min or old.sys_max else []
    for index, each in enumerate(old.die_selector):
        rules.append((spec.at("dieSelector", index), UncoreRule(each.min, each.max, each.package, each.die)))
    for place, in_khz in rules:
        rule = replace(in_khz, min=_megahertz(in_khz.min), max=_megahertz(in_khz.max))
        if any(check_uncore(rule)):
            raise place.mistake(f"{in_khz.min} to {in_khz.max} is no range of uncore frequencies: give both, in kHz")
        yield rule


def _megahertz(kilohertz: int) -> int:
    """Rounded down to a step, as Power Manager does."""
    return kilohertz // (1000 * UNCORE_STEP) * UNCORE_STEP


def _c_states(spec: Value, decoder: Decoder) -> tuple[CStateRule, ...]:
    old = decoder.decode(spec, _CStates, "the C-states") if spec.content else _CStates()
    for cpu in old.individual_core_c_states:
        if not (cpu.isascii() and cpu.isdecimal() and len(cpu) < 6 and int(cpu) < MAX_CPUS):
            raise spec.at("individualCoreCStates", cpu).mistake(f"'{printable(cpu, 60)}' is no CPU: write its number")
    rules = [CStateRule(states, cpus=cpu) for cpu, states in old.individual_core_c_states.items()]
    rules += [CStateRule(states, profile=name) for name, states in old.exclusive_pool_c_states.items() if name]
    return (*rules, CStateRule(old.shared_pool_c_states, shared=True)) if old.shared_pool_c_states else tuple(rules)


def _schedule(document: Value, decoder: Decoder) -> NodeSettings:
    spec, name = document.at("spec"), printable(document.at("metadata", "name").text, 60)
    decoder.check_keys(spec, ("timeZone", "reservedCPUs", "schedule"), "`spec`")
    time_zone = spec.at("timeZone").text or "UTC"
    if not (entries := tuple(_entry(each, decoder) for each in spec.at("schedule").items)):
        raise spec.at("schedule").mistake("`schedule` has no entries: write a list, each with a `time`")
    refuse((problem.under("spec") for problem in check_schedule(time_zone, entries)), document)
    decoder.warn(document, f"the schedule is for the node called {name}: if it was for all, remove its `nodeSelector`")
    return NodeSettings(time_zone=time_zone, schedule=entries)


def _entry(entry: Value, decoder: Decoder) -> ScheduleEntry:
    decoder.check_keys(entry, ("time", "powerProfile", "pods", "cState"), "an entry of `schedule`")
    pods: tuple[_Pods, ...] = ()
    if entry.at("pods").entries:
        decoder.warn(entry.at("pods"), "pods that are listed by name are not carried over: select them by label")
    else:
        pods = decoder.decode(entry.at("pods"), tuple[_Pods, ...], "`pods`")
    rules = tuple(PodRule(each.labels, each.target) for each in pods)
    c_states = _c_states(entry.at("cState"), decoder)
    return ScheduleEntry(entry.at("time").text, entry.at("powerProfile").text, rules, c_states)
