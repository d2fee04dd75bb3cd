"""What pools would offer on a host, found by the agent's own discovery and allocation."""

import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from cli.check.vgpu_types import offered_types
from cli.inventory.access import permission_problem
from cli.inventory.devices import PathRow
from core.apis.nodedevices import Health
from core.catalog.pools import Catalog, Pool
from core.kube.meta import LabelSelector
from core.text.cpulists import cpus_among, format_cpus
from plugin.config import Settings
from plugin.discovery.search import discover
from plugin.features.vfio.creation import plan as creation
from plugin.features.vfio.feature import mixed_kinds
from plugin.features.vfio.plan import describe, foresee
from plugin.host import cpu_topology
from plugin.host.hardware import Host
from plugin.model.allocation import allocate
from plugin.model.devices import Device, File
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings

Probing = Callable[[Device, Pool], str]
"""Why a device fails its pool's probes; empty if it passes."""


@dataclass(frozen=True)
class OfferedPath:
    host: str
    container: str
    type: str
    permissions: str
    owner: str
    mode: str


@dataclass(frozen=True)
class OfferedDevice:
    id: str
    health: Health
    reason: str
    shares: int
    attributes: dict[str, str]
    env: dict[str, str]
    paths: list[OfferedPath]


@dataclass(frozen=True)
class Offer:
    name: str
    resource: str
    capacity: int
    """Healthy shares."""
    devices: list[OfferedDevice]
    unmatched: list[str]
    notes: list[str]


def offers(settings: Settings, host: Host, probe: Probing) -> tuple[list[Offer], list[str]]:
    """An offer for each pool, and the warnings of the search."""
    pools = list(Catalog.of(settings.pools).pools.values())
    found = discover(pools, host)
    warnings = [(resource, warning) for resource, findings in found.items() for warning in findings.warnings]
    cards, card_warnings = _creation(pools, host)
    warnings += card_warnings
    offered = []
    for pool in pools:
        findings = found.get(pool.resource, Findings())
        preparation = list(foresee(pool, found, host))
        refused = {plan.device.id: f"not prepared: {plan.obstacle}" for plan in preparation if plan.obstacle}
        devices = [
            _device(each, pool, refused.get(each.id) or each.fault or probe(each, pool), settings.host_root)
            for each in findings.devices
        ]
        capacity = sum(device.shares for device in devices if device.health == "Healthy")
        notes = [line for card in cards if card.resource == pool.resource for line in creation.describe(card)]
        notes += [*(line for plan in preparation for line in describe(plan)), *_notes(pool, findings, host)]
        offered.append(Offer(pool.name, pool.resource, capacity, devices, findings.unmatched, [*dict.fromkeys(notes)]))
    return offered, [f"{resource}: {warning}" for resource, warning in (*warnings, *mixed_kinds(found))]


def _creation(pools: list[Pool], host: Host) -> tuple[list[creation.CardPlan], list[tuple[str, str]]]:
    """The plans of an agent that has created nothing yet, and their warnings."""
    try:
        cards = creation.plans(pools, (), host, node="")
    except UnreadableError as error:
        return [], [(pool.resource, f"nothing would be created while {error}") for pool in creation.creating(pools)]
    return cards, [warning for card in cards for warning in card.warnings]


def _device(device: Device, pool: Pool, reason: str, host_root: str) -> OfferedDevice:
    given = allocate(pool.resource, [device], host_root)
    health: Health = "Unhealthy" if reason else "Healthy"
    paths = [_path(file) for file in given.files]
    return OfferedDevice(device.id, health, reason, device.shares, device.attributes, given.env, paths)


def _path(file: File) -> OfferedPath:
    kind, permissions = ("Mount", "ro" if file.read_only else "rw") if file.mount else ("Device", file.permissions)
    return OfferedPath(file.host, file.container, kind, permissions, file.owner, file.mode)


def _notes(pool: Pool, findings: Findings, host: Host) -> Iterator[str]:
    if pool.spec.external:
        yield "another plugin serves this pool, so its devices are not looked for"
    if pool.spec.node_selector != LabelSelector():
        yield "this holds if the node matches the pool's `nodeSelector`, which is not checked here"
    if rivals := sorted({resource for keys in findings.rivals.values() for resource, _ in keys}):
        yield f"a device is withheld here while it is held through {', '.join(rivals)}"
    if pool.spec.cpu_selectors:
        yield from _unisolated(findings, host)
    if any(group.mdev for group in pool.spec.groups):
        with suppress(UnreadableError):
            yield from (f"{card} offers {types}" for card, types in offered_types(host).items())
    if findings.creatable:
        yield f"{findings.creatable} more could be created"
    files = [file for device in findings.devices for file in device.files if not file.mount]
    for file in files:
        if (status := host.stat(file.host)) and stat.S_ISDIR(status.st_mode):
            yield (
                f"{file.host} is a directory, and counts as one device: a container gets the files that are in it when"
                f" it starts, and none that come later. {file.host}/* would make each file a device"
            )
    yield from _barriers(files, pool)


def _unisolated(findings: Findings, host: Host) -> Iterator[str]:
    """Only the agent can ask the kubelet where it lets pods run."""
    with suppress(UnreadableError):
        if cpus := cpus_among(device.id for device in findings.devices) - cpu_topology.isolated(host):
            yield (
                f"other pods run on CPUs {format_cpus(cpus)} too, unless the static CPU policy reserves them strictly:"
                " boot with isolcpus="
            )


def _barriers(files: list[File], pool: Pool) -> Iterator[str]:
    """One note for each fix, with the first file that needs it."""
    problems: dict[str, str] = {}
    for file in files:
        path = PathRow(file.host, file.container, file.mode, file.owner)
        if found := permission_problem(path, pool.spec.inject.supplemental_groups, permissions=file.permissions):
            problems.setdefault(found[1], found[0])
    return (f"{problem}, so a container that is not root cannot open it: {fix}" for fix, problem in problems.items())
