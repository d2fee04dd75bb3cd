"""Offers the power profiles that this node can apply, and keeps each CPU at the one that it should have."""

import logging
from collections import defaultdict

from core.cpulists import cpus_among, format_cpus, parse_cpus
from core.meta import Struct
from core.power_catalog import Profile
from plugin import cpu_topology
from plugin.devices import Device, Findings
from plugin.duty import Advice, Duty, Scene, Setup
from plugin.filetree import FileTree
from plugin.holdings import CPU
from plugin.identity import device_id
from plugin.judging.verdict import Verdict
from plugin.power.planning import Plan, PowerOrders, plan, reserved_cpus
from plugin.power.pools import pool_cpus
from plugin.power.settings import capacity, read_abilities
from plugin.power.tuning import Target, Tuner
from plugin.storage import StateFile

log = logging.getLogger(__name__)

# The kernel tells nobody when another program writes these files.
DRIFT_SECONDS = 5.0
_VERSION = 1
_NO_OVERLAY = "the agent may not tune CPUs: install the `power` overlay"


class _Stored(Struct, frozen=True):
    version: int
    orders: PowerOrders = PowerOrders()


def create(setup: Setup) -> Duty:
    return PowerDuty(setup)


class PowerDuty:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._file = StateFile(setup.state_dir, "power.json", _Stored)
        self._orders = (self._file.load() or _Stored(_VERSION)).orders
        self._tuner = Tuner(setup.root, setup.state_dir, setup.boot_id)
        self._obstacle = self._tuner.obstacle if "power" in setup.allowed else _NO_OVERLAY
        self._warned: list[tuple[str, str]] = []
        # These two pass between the judging thread and the acting one, so each is replaced whole.
        self._work: tuple[dict[int, Target], bool] = {}, False
        self._outcome: tuple[dict[str, str], list[tuple[str, str]]] = self._tuner.applied, []

    def advise(self, scene: Scene, advice: Advice) -> None:
        if scene.catalog and scene.node:
            self._orders = PowerOrders.of(scene.catalog, scene.node.metadata.labels)
        orders = self._orders
        # Not the scene's host: the agent would watch each folder that is read, several for every CPU.
        host = FileTree(self._setup.root)
        online = cpu_topology.online(scene.host) if orders.profiles else frozenset()
        planned = self._plan(orders, scene, host, online)
        self._work = planned.targets, scene.certain

        advice.cpu_profiles, failures = self._outcome
        served = {profile.name: profile for profile in orders.profiles if profile.resource}
        for name, profile in served.items():
            advice.findings[profile.resource] = _findings(profile, planned.unfit.get(name, ""), len(online))
        unfit = [(name, reason) for name, reason in planned.unfit.items() if name not in served]
        warnings = [*unfit, *planned.warnings, *failures]
        for name, text in warnings:
            if not served and (name, text) not in self._warned:
                log.warning(text, extra={"profile": name})
            # A profile without a resource has no report of its own.
            for profile in [served[name]] if name in served else served.values():
                advice.warnings.append((profile.resource, f"profile {name}: {text}"))
        self._warned = warnings

    def act(self, scene: Scene, verdict: Verdict) -> float | None:
        self._remember_orders()
        if self._obstacle:
            return None
        targets, certain = self._work
        failed: dict[tuple[str, str], list[int]] = defaultdict(list)
        for cpu, failure in self._tuner.converge(targets, certain).items():
            failed[targets[cpu].profile if cpu in targets else "(being removed)", failure].append(cpu)
        failures = [(name, f"CPUs {format_cpus(cpus)}: {failure}") for (name, failure), cpus in failed.items()]
        if (outcome := (self._tuner.applied, failures)) != self._outcome:
            self._outcome = outcome
            self._setup.rejudge()
        return DRIFT_SECONDS if targets or self._tuner.busy else None

    def _plan(self, orders: PowerOrders, scene: Scene, host: FileTree, online: frozenset[int]) -> Plan:
        if self._obstacle or not orders.profiles:
            return Plan(unfit={profile.name: self._obstacle for profile in orders.profiles})
        reserved = reserved_cpus(orders, _set_aside(scene, online), _offered(orders, scene))
        idle = any(profile.spec.c_states for profile in orders.profiles)
        cpus = {cpu: read_abilities(host, cpu, idle) for cpu in sorted(online - reserved)}
        return plan(orders, cpus, reserved, scene.holdings)

    def _remember_orders(self) -> None:
        try:
            self._file.save(_Stored(_VERSION, self._orders))
        except OSError as error:
            log.warning("cannot save the power profiles, so a restart would forget them: %s", error)


def _findings(profile: Profile, unfit: str, online_cpus: int) -> Findings:
    if unfit:
        return Findings(unmatched=[f"profile {profile.name}: {unfit}"])
    return Findings([Device(device_id(profile.name), shares=capacity(profile.spec, online_cpus))])


def _set_aside(scene: Scene, online: frozenset[int]) -> set[int]:
    """What the groups reserve, and what the static CPU policy does."""
    selectors = (selector for pool in scene.pools for selector in pool.spec.cpu_selectors)
    kubelets = cpus_among(scene.allocatable.get(CPU, ()))
    return set(online - kubelets if kubelets else ()).union(*(parse_cpus(each.reserved) for each in selectors))


def _offered(orders: PowerOrders, scene: Scene) -> set[int]:
    listed = [share for resource in orders.cpu_devices for share in scene.allocatable.get(resource, ())]
    held = [holding.share for holding in scene.holdings if holding.resource in (*orders.cpu_devices, CPU)]
    return {cpu for _, cpu, _ in pool_cpus(scene)} | cpus_among(listed + held)
