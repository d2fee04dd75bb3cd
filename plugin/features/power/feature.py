"""Offers the power profiles that this node can apply, and keeps each CPU at the one that it should have."""

import logging
import time
from collections import defaultdict

import msgspec

from core.apis.node_power import NodeSettings
from core.apis.nodedevices import NodePower
from core.catalog.power import Profile
from core.kube.meta import Struct
from core.text.cpulists import MAX_CPUS, cpus_among, format_cpus, parse_cpus
from core.text.escaping import printable
from plugin.discovery.identity import device_id
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.cpu_pools import all_cpus_found, pool_cpus
from plugin.features.interface import Feature, FeatureContext
from plugin.features.power.desired import DesiredPower
from plugin.features.power.planning import Plan, Planner, named_cpus, reserved_cpus
from plugin.features.power.schedule import Scheduled, scheduled_at
from plugin.features.power.settings import Abilities, capacity, read_abilities
from plugin.features.power.tuning import Tuner
from plugin.features.power.uncore import UncoreTuner
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree
from plugin.host.state_file import StateFile
from plugin.model.advice import Advice
from plugin.model.devices import Device
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings
from plugin.model.holdings import CPU

log = logging.getLogger(__name__)

# The kernel tells nobody when another program writes these files.
DRIFT_SECONDS = 5.0
_VERSION = 1
_REMOVED = "(being removed)"
_MAX_ERRORS = 20
_NO_OVERLAY = "the agent may not tune CPUs: install the `power` overlay"


class _Stored(Struct, frozen=True):
    version: int
    desired: DesiredPower = msgspec.field(default=DesiredPower(), name="orders")


class _Outcome(Struct, frozen=True):
    applied: dict[str, str]
    failures: list[tuple[str, str]] = []
    """Each with its profile, which is empty for a CPU that has only C-states."""
    without_profile: str = ""
    uncore: list[str] = []
    uncore_errors: list[str] = []


def create(context: FeatureContext) -> Feature:
    return PowerFeature(context)


class PowerFeature:
    name = "power"

    def __init__(self, context: FeatureContext) -> None:
        self._context = context
        self._file = StateFile(context.state_dir, "power.json", _Stored)
        self._desired = (self._file.load() or _Stored(_VERSION)).desired
        self._tuner, self._uncore = Tuner(context), UncoreTuner(context)
        self._obstacle = self._tuner.obstacle if "power" in context.allowed else _NO_OVERLAY
        self._warned: list[tuple[str, str]] = []
        # The last that could be read stands in for what cannot, so that a holder keeps its profile.
        self._online: frozenset[int] = frozenset()
        self._abilities: dict[tuple[int, bool], Abilities] = {}
        """By CPU, and whether its idle states were read."""
        # These two pass between the scanning thread and the reconciling one, so each is replaced whole.
        self._work = Plan(), Scheduled(), False
        self._outcome = _Outcome(self._tuner.applied)

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        if snapshot.cluster.catalog and snapshot.cluster.node:
            self._desired = DesiredPower.of(snapshot.cluster.catalog, snapshot.cluster.node.metadata.labels)
        desired = self._desired
        scheduled, outcome = _scheduled_now(desired), self._outcome
        planned = self._plan(desired, scheduled, snapshot)
        self._work = planned, scheduled, snapshot.certain

        advice.cpu_profiles, failures = outcome.applied, [(name, text) for name, text in outcome.failures if name]
        obstacles = [self._obstacle] if self._obstacle and desired.node != NodeSettings() else []
        if scheduled.entries and not snapshot.certain:
            obstacles.append("schedule: it waits until the API server and the kubelet say who holds which CPU")
        advice.power = _node_power(obstacles + planned.errors, scheduled, outcome)
        served = {profile.name: profile for profile in desired.profiles if profile.resource}
        for name, profile in served.items():
            advice.findings[profile.resource] = _findings(profile, planned.unfit.get(name, ""), len(self._online))
        unfit = [(name, reason) for name, reason in planned.unfit.items() if name not in served]
        warnings = [*unfit, *planned.warnings, *failures]
        for name, text in warnings:
            if not served and (name, text) not in self._warned:
                log.warning(text, extra={"profile": name})
            # A profile without a resource has no report of its own.
            for profile in [served[name]] if name in served else served.values():
                advice.warnings.append((profile.resource, f"profile {name}: {text}"))
        self._warned = warnings

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        self._remember_desired()
        if self._obstacle:
            return None
        planned, scheduled, certain = self._work
        targets = planned.targets
        failed: dict[tuple[str, str], list[int]] = defaultdict(list)
        for cpu, failure in self._tuner.converge(targets, certain, planned.in_doubt).items():
            failed[targets[cpu].profile if cpu in targets else _REMOVED, failure].append(cpu)
        failures = [(name, f"CPUs {format_cpus(cpus)}: {failure}") for (name, failure), cpus in failed.items()]
        desired = self._desired
        # Unlike a CPU's, a die's settings do not depend on who holds what.
        uncore = (
            self._uncore.converge(desired.node.uncore)
            if desired.node.uncore or certain
            else (self._uncore.unrestored, [])
        )
        outcome = _Outcome(self._tuner.applied, failures, self._tuner.without_profile, *uncore)
        if outcome != self._outcome or _scheduled_now(desired) != scheduled:
            self._outcome = outcome
            self._context.rescan()
        is_busy = targets or self._tuner.busy or self._uncore.busy or desired.node != NodeSettings()
        return DRIFT_SECONDS if is_busy else None

    def _plan(self, desired: DesiredPower, scheduled: Scheduled, snapshot: Snapshot) -> Plan:
        names = [profile.name for profile in desired.profiles]
        if self._obstacle or not desired.tunes_cpus:
            return Plan(unfit=dict.fromkeys(names, self._obstacle))
        errors = []
        try:
            self._online = cpu_topology.online(snapshot.host)
        except UnreadableError as error:
            if not self._online:
                return Plan(unfit=dict.fromkeys(names, str(error)), in_doubt=frozenset(range(MAX_CPUS)))
            errors.append(str(error))
        reserved = reserved_cpus(desired, _set_aside(snapshot, self._online), _offered(desired, snapshot))
        untouched = reserved - named_cpus(desired, scheduled)
        cpus = self._read_abilities(self._online - untouched, desired.sets_c_states, errors)
        planned = Planner(desired, scheduled, cpus, reserved).plan(snapshot.holdings, snapshot.cluster.pods)
        # A CPU that is set aside is not reserved if a pool offers it, which a pool that failed may do.
        planned.in_doubt |= self._online - cpus.keys() - (untouched if all_cpus_found(snapshot) else set())
        planned.warnings += [(name, text) for name in names for text in errors[:1]]
        return planned

    def _read_abilities(self, cpus: frozenset[int], idle: bool, errors: list[str]) -> dict[int, Abilities]:
        # Not the snapshot's host: the agent would watch each folder that is read, several for every CPU.
        host = FileTree(self._context.root)
        for cpu in sorted(cpus):
            try:
                self._abilities[cpu, idle] = read_abilities(host, cpu, idle)
            except UnreadableError as error:
                errors.append(str(error))
        return {cpu: self._abilities[cpu, idle] for cpu in sorted(cpus) if (cpu, idle) in self._abilities}

    def _remember_desired(self) -> None:
        try:
            self._file.save(_Stored(_VERSION, self._desired))
        except OSError as error:
            log.warning("cannot save the power profiles, so a restart would forget them: %s", error)


def _scheduled_now(desired: DesiredPower) -> Scheduled:
    return scheduled_at(time.time(), desired.node.schedule, desired.node.time_zone)


def _node_power(errors: list[str], scheduled: Scheduled, outcome: _Outcome) -> NodePower | None:
    errors = [*errors, *(text for name, text in outcome.failures if name in ("", _REMOVED))]
    errors += [f"uncore: {text}" for text in outcome.uncore_errors]
    entry = scheduled.entries[0].time if scheduled.entries else ""
    power = NodePower(
        tuple(outcome.uncore),
        outcome.without_profile,
        entry,
        tuple(map(printable, dict.fromkeys(errors)))[:_MAX_ERRORS],
    )
    return power if power != NodePower() else None


def _findings(profile: Profile, unfit: str, online_cpus: int) -> Findings:
    if unfit:
        return Findings(unmatched=[f"profile {profile.name}: {unfit}"])
    return Findings([Device(device_id(profile.name), shares=capacity(profile.spec, online_cpus))])


def _set_aside(snapshot: Snapshot, online: frozenset[int]) -> set[int]:
    """What the groups reserve, and what the static CPU policy does."""
    selectors = (selector for pool in snapshot.pools for selector in pool.spec.cpu_selectors)
    kubelets = cpus_among(snapshot.allocatable.get(CPU, ()))
    return set(online - kubelets if kubelets else ()).union(*(parse_cpus(each.reserved) for each in selectors))


def _offered(desired: DesiredPower, snapshot: Snapshot) -> set[int]:
    listed = [share for resource in desired.cpu_devices for share in snapshot.allocatable.get(resource, ())]
    held = [holding.share for holding in snapshot.holdings if holding.resource in (*desired.cpu_devices, CPU)]
    return {cpu for _, cpu, _ in pool_cpus(snapshot)} | cpus_among(listed + held)
