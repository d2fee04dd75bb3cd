"""The pools and power profiles that are in force.

Every part derives the same catalog from the same objects: a pool with a bad edit keeps its last good
spec, and of two pools that claim one name the older wins.
"""

import dataclasses
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from core.apis.devicepool import DEVICE_POOLS, DevicePool, Flap, HealthPolicy, OnLoss, PoolSpec
from core.apis.power import POWER_CONFIGS, POWER_PROFILES, PowerConfig, PowerProfile
from core.apis.validation import MAX_NAME_CHARACTERS, problems
from core.catalog.power import Objections, Power, Profile, power_in_force
from core.kube.meta import Struct, oldest_first
from core.names import GROUP

if TYPE_CHECKING:
    from core.kube.cache import Cache, Caches

MAX_POOLS = 256
# Each agent keeps them all in memory, and searches for each at every scan.
MAX_GROUPS_IN_ALL = 10_000

_Source = DevicePool | PowerConfig | PowerProfile


class Pool(Struct, frozen=True):
    """A pool that is in force. Its spec is valid, and lists only the aliases that are its own."""

    name: str
    resource: str
    spec: PoolSpec


@dataclass(frozen=True)
class Catalog:
    pools: dict[str, Pool] = field(default_factory=dict)
    """By resource, oldest first. Each power profile that pods can ask for is one too, with no groups."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The resource that each alias stands for."""
    invalid: dict[str, str] = field(default_factory=dict)
    """By DevicePool name: what is wrong with its present spec."""
    conflicts: dict[str, str] = field(default_factory=dict)
    """By DevicePool name: which of its names an older pool has, or that older pools have left no room."""
    power: Power | None = None
    power_objections: Objections = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        device_pools: Iterable[DevicePool],
        configs: Iterable[PowerConfig] = (),
        profiles: Iterable[PowerProfile] = (),
    ) -> "Catalog":
        catalog = cls()
        for pool in oldest_first(device_pools):
            catalog._admit(pool)
        taken = {name: pool.name for pool in catalog.pools.values() for name in (pool.resource, *pool.spec.aliases)}
        power, objections = power_in_force(configs, profiles, taken)
        if power:
            catalog.pools.update((each.resource, _as_pool(each)) for each in power.profiles.values() if each.resource)
        return dataclasses.replace(catalog, power=power, power_objections=objections)

    def find(self, name: str) -> Pool | None:
        """The pool with this resource name or alias."""
        return self.pools.get(self.aliases.get(name, name))

    @property
    def served_domains(self) -> set[str]:
        """Those of the names that the agents serve, and our own."""
        served = (pool for pool in self.pools.values() if not pool.spec.external)
        return {GROUP, *(name.partition("/")[0] for pool in served for name in (pool.resource, *pool.spec.aliases))}

    def pooled(self, demand: Mapping[str, int]) -> dict[str, int]:
        """What a pod asks of pools, sorted, so that equal pods get equal reasons."""
        return {resource: wanted for resource, wanted in sorted(demand.items()) if resource in self.pools}

    def _admit(self, pool: DevicePool) -> None:
        name = pool.metadata.name
        if found := problems(pool):
            self.invalid[name] = "; ".join(map(str, found))
            if pool.status.last_good_spec is None:
                return
            pool = replace(pool, spec=pool.status.last_good_spec)
        if shortage := self._shortage(pool):
            self.conflicts[name] = shortage
            return
        taken = {claim: owner for claim in (pool.resource, *pool.spec.aliases) if (owner := self.find(claim))}
        if taken:
            self.conflicts[name] = "; ".join(
                f"{claim} belongs to the older pool {owner.name}: remove it from one" for claim, owner in taken.items()
            )
        if pool.resource not in taken:
            aliases = tuple(alias for alias in pool.spec.aliases if alias not in taken and alias != pool.resource)
            self.pools[pool.resource] = Pool(name, pool.resource, replace(pool.spec, aliases=aliases))
            self.aliases.update(dict.fromkeys(aliases, pool.resource))

    def _shortage(self, pool: DevicePool) -> str:
        if len(self.pools) >= MAX_POOLS:
            return f"the cluster has {MAX_POOLS} older pools, which is the limit: delete or merge some"
        if sum(map(len, (*self.pools, *self.aliases, pool.resource, *pool.spec.aliases))) > MAX_NAME_CHARACTERS:
            return f"the pools' resources and aliases may have {MAX_NAME_CHARACTERS} characters in all: drop some"
        if len(pool.spec.groups) + sum(len(each.spec.groups) for each in self.pools.values()) > MAX_GROUPS_IN_ALL:
            return f"the pools may have {MAX_GROUPS_IN_ALL} groups in all: merge some"
        return ""


def for_node(pools: Iterable[Pool], labels: Mapping[str, str]) -> tuple[Pool, ...]:
    """Each pool with only the groups that apply to a node, less their node selectors. A pool with none left is out."""
    narrowed = []
    for pool in pools:
        applying = (group for group in pool.spec.groups if group.node_selector.matches(labels))
        groups = tuple(group.on_every_node() for group in applying)
        if groups or not pool.spec.groups:
            narrowed.append(replace(pool, spec=replace(pool.spec, groups=groups)))
    return tuple(narrowed)


def _as_pool(profile: Profile) -> Pool:
    """Its name is one that no DevicePool can have. A pod outlives its profile, since it still has its CPUs."""
    spec = PoolSpec(node_selector=profile.nodes, health=HealthPolicy(flap=Flap(changes=0)), on_loss=OnLoss("Report"))
    return Pool(f"powerprofile/{profile.name}", profile.resource, spec)


class LiveCatalog:
    """The cluster's catalog, kept current. It is rebuilt on the first read after a spec has changed."""

    def __init__(self, caches: "Caches") -> None:
        self.device_pools = caches.watch(DEVICE_POOLS)
        self.power_configs = caches.watch(POWER_CONFIGS)
        self.power_profiles = caches.watch(POWER_PROFILES)
        self._sources: list[Cache[_Source]] = [self.device_pools, self.power_configs, self.power_profiles]
        self._catalog: Catalog | None = None
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], None]] = []
        for source in self._sources:
            source.subscribe(self._changed)

    @property
    def current(self) -> Catalog:
        with self._lock:
            if self._catalog is None:
                self._catalog = Catalog.of(
                    self.device_pools.values(), self.power_configs.values(), self.power_profiles.values()
                )
            return self._catalog

    @property
    def synced(self) -> bool:
        return all(source.synced for source in self._sources)

    def subscribe(self, listener: Callable[[], None]) -> None:
        """Calls `listener` whenever the catalog may have changed. It must not block."""
        self._listeners.append(listener)

    def _changed(self, old: _Source | None, new: _Source | None) -> None:
        if not (old and new and _identity(old) == _identity(new)):
            self._invalidate()

    def _invalidate(self) -> None:
        with self._lock:
            self._catalog = None
        for listener in self._listeners:
            listener()


def _identity(source: _Source) -> object:
    return source.metadata.uid, source.spec, source.status.last_good_spec
