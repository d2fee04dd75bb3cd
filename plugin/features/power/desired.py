"""This node's part of the PowerConfig. This is a stored format: the last known holds while the API server is away."""

from collections.abc import Mapping

from core.apis.node_power import NodeSettings
from core.apis.power import POWER_MANAGER_DOMAIN, PowerConfigSpec
from core.catalog.pools import Catalog
from core.catalog.power import Profile
from core.kube.meta import Struct


class DesiredPower(Struct, frozen=True):
    profiles: tuple[Profile, ...] = ()
    cpu_devices: tuple[str, ...] = ()
    reserved: str = ""
    from_power_manager: bool = False
    node: NodeSettings = NodeSettings()
    lent: tuple[Profile, ...] = ()
    """Those of other nodes, which only `node` can apply here."""

    @classmethod
    def of(cls, catalog: Catalog, labels: Mapping[str, str]) -> "DesiredPower":
        if not (power := catalog.power):
            return cls()
        profiles = tuple(profile for profile in power.profiles.values() if profile.nodes.matches(labels))
        devices = tuple(sorted(power.cpu_devices(catalog.aliases)))
        node = _node_settings(power.spec, labels)
        named = {*node.reserved_profiles, *(entry.shared_profile for entry in node.schedule)}
        named |= {rule.profile for entry in node.schedule for rule in entry.pods}
        named |= {rule.profile for source in (node.c_states, *(e.c_states for e in node.schedule)) for rule in source}
        lent = tuple(each for each in power.profiles.values() if each.name in named and each not in profiles)
        migrated = power.spec.resource_domain == POWER_MANAGER_DOMAIN
        return cls(profiles, devices, power.spec.reserved_cpus, migrated, node, lent)

    @property
    def sets_c_states(self) -> bool:
        in_profiles = any(profile.spec.c_states for profile in (*self.profiles, *self.lent))
        return in_profiles or bool(self.node.c_states) or any(entry.c_states for entry in self.node.schedule)

    @property
    def tunes_cpus(self) -> bool:
        return bool(self.profiles or self.node.c_states or self.node.reserved_profiles or self.node.schedule)


def _node_settings(spec: PowerConfigSpec, labels: Mapping[str, str]) -> NodeSettings:
    tuned = spec.power_node_selector.items() <= labels.items()
    entries = [each for each in spec.node_settings if tuned and each.node_selector.matches(labels)]
    scheduling = next((each for each in entries if each.schedule), NodeSettings())
    return NodeSettings(
        uncore=next((each.uncore for each in entries if each.uncore), ()),
        c_states=next((each.c_states for each in entries if each.c_states), ()),
        reserved_profiles=next((each.reserved_profiles for each in entries if each.reserved_profiles), {}),
        time_zone=scheduling.time_zone,
        schedule=scheduling.schedule,
    )
