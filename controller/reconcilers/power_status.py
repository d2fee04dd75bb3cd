"""Writes the status of each PowerConfig and PowerProfile: whether it counts, and what the nodes make of it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from controller.cluster import Cluster
from controller.statuses import accepted_condition, write_status
from core.apis.nodedevices import NodeDevices
from core.apis.power import (
    POWER_CONFIGS,
    POWER_PROFILES,
    PowerConfig,
    PowerConfigStatus,
    PowerProfile,
    PowerProfileStatus,
)
from core.apis.power_validation import check_config, check_profile
from core.catalog.pools import Catalog
from core.catalog.power import Profile
from core.kube.meta import Condition, Kind
from core.text.escaping import printable
from core.text.phrases import some
from core.text.timestamps import timestamp

Source = TypeVar("Source", PowerConfig, PowerProfile)

# Every node's report bears on every status, so their changes are gathered.
_GATHER_SECONDS = 1.0
_MAX_ERRORS = 20
_NODES_NAMED = 3


def register(cluster: Cluster) -> None:
    live = cluster.catalog

    def reconcile(_: str) -> None:
        if not (live.power_configs.values() or live.power_profiles.values()):
            return
        catalog, now = live.current, timestamp(time.time())
        reports = [
            report for report in cluster.reports.values() if not cluster.stale_report_reason(report.metadata.name)
        ]
        for config in live.power_configs.values():
            _write(cluster, POWER_CONFIGS, config, config_status(config, catalog, reports, now))
        for profile in live.power_profiles.values():
            _write(cluster, POWER_PROFILES, profile, profile_status(profile, catalog, reports, now))

    queue = cluster.queue("power", reconcile)
    live.power_configs.subscribe_keys(lambda _: queue.add())
    live.power_profiles.subscribe_keys(lambda _: queue.add())
    live.subscribe(queue.add)
    cluster.subscribe_nodes(lambda _: queue.add(after=_GATHER_SECONDS))


def config_status(config: PowerConfig, catalog: Catalog, reports: Sequence[NodeDevices], now: str) -> PowerConfigStatus:
    power, nodes = catalog.power, 0
    errors: list[str] = []
    if power and power.name == config.metadata.name:
        nodes, errors = _on_nodes(list(power.profiles.values()), reports, with_node_settings=True)
        errors[:0] = [
            f"powerProfiles: {name!r} is not served: name a built-in profile or a valid PowerProfile, that no pool has"
            for name in power.spec.power_profiles
            if name not in power.profiles
        ]
    return PowerConfigStatus(
        nodes,
        _shortened(errors),
        (_accepted(config, catalog.power_objections.get((POWER_CONFIGS.name, config.metadata.name), ""), now),),
        config.status.last_good_spec if any(check_config(config.spec)) else config.spec,
    )


def profile_status(
    profile: PowerProfile, catalog: Catalog, reports: Sequence[NodeDevices], now: str
) -> PowerProfileStatus:
    name = profile.metadata.name
    in_force = [each for each in catalog.power.profiles.values() if each.source == name] if catalog.power else []
    nodes, errors = _on_nodes(in_force, reports)
    return PowerProfileStatus(
        in_force[0].resource if in_force else "",
        nodes,
        _shortened(errors),
        (_accepted(profile, catalog.power_objections.get((POWER_PROFILES.name, name), ""), now),),
        profile.status.last_good_spec if any(check_profile(profile.spec, name)) else profile.spec,
    )


def _on_nodes(
    profiles: Sequence[Profile], reports: Iterable[NodeDevices], with_node_settings: bool = False
) -> tuple[int, list[str]]:
    """How many nodes offer or apply one of the profiles, and each thing that agents say of them."""
    names, resources = {each.name for each in profiles}, {each.resource for each in profiles}
    subjects = tuple(f"profile {name}: " for name in names)
    nodes, nodes_by_message = 0, defaultdict(set)
    for report in reports:
        offered = any(each.healthy for each in report.status.resources if each.resource in resources)
        nodes += offered or bool(names & report.status.cpu_profiles.keys())
        for text in report.status.power.errors if with_node_settings and report.status.power else ():
            nodes_by_message[text].add(report.metadata.name)
        for each in report.status.resources:
            for text in (*each.unmatched, *each.warnings):
                if text.startswith(subjects):
                    nodes_by_message[text].add(report.metadata.name)
    return nodes, [f"{some(sorted(where), _NODES_NAMED)}: {text}" for text, where in sorted(nodes_by_message.items())]


def _shortened(errors: Sequence[str]) -> tuple[str, ...]:
    return tuple(printable(error, limit=512) for error in errors[:_MAX_ERRORS])


def _accepted(source: PowerConfig | PowerProfile, objection: str, now: str) -> Condition:
    reason = "NotInForce" if objection else "InForce"
    return accepted_condition(source, source.status.conditions, reason, printable(objection, limit=1024), now)


def _write(
    cluster: Cluster, kind: Kind[Source], source: Source, status: PowerConfigStatus | PowerProfileStatus
) -> None:
    if status != source.status:
        write_status(cluster.api, kind, source, status)
