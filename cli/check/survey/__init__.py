"""What a host has that is worth offering, each with a DevicePool that offers it.

A pool works as it is printed. It fits its device in use as well as idle, and selects that product and no other.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from cli.check.survey import cards, cpus, gpus, passthrough, serial_ports, usb
from cli.check.survey.proposals import Names, Proposal, Skipped
from core.apis.devicepool import DEVICE_POOLS, DevicePool, PoolSpec
from core.apis.validation import problems
from core.catalog.pools import MAX_POOLS, Pool
from core.kube.meta import ObjectMeta
from core.names import API_VERSION
from plugin.discovery.search import discover
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError


@dataclass(frozen=True)
class Candidate:
    descriptions: list[str]
    """One for each device."""
    pool: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    local: bool = False
    """It selects by a port, an address or a path, where another node may have something else."""


def survey(host: Host) -> tuple[list[Candidate], list[str]]:
    """The candidates, and what was left out on purpose. What cannot be read is named by `host.unreadable`."""
    candidates: list[Candidate] = []
    skipped = []
    for found in _proposals(host):
        if isinstance(found, Skipped):
            skipped.append(f"{found.what}: {found.why}")
        elif len(candidates) == MAX_POOLS:
            skipped.append(f"{found.descriptions[0]}: a cluster takes at most {MAX_POOLS} pools")
        elif mistakes := problems(pool := _pool(found)):
            skipped.append(f"{found.descriptions[0]}: no valid pool selects it: {mistakes[0]}")
        else:
            notes = [*found.notes, *_faults(pool, host)]
            candidates.append(Candidate(found.descriptions, manifest(pool), notes, found.local))
    return candidates, skipped


def manifest(pool: DevicePool) -> dict[str, Any]:
    metadata, spec = {"name": pool.metadata.name}, msgspec.to_builtins(pool.spec)
    return {"apiVersion": API_VERSION, "kind": DEVICE_POOLS.name, "metadata": metadata, "spec": spec}


def _proposals(host: Host) -> Iterator[Proposal | Skipped]:
    names = Names()
    for kind in (usb, serial_ports, gpus, cards, passthrough, cpus):
        with suppress(UnreadableError):
            yield from kind.propose(host, names)


def _pool(proposal: Proposal) -> DevicePool:
    spec = PoolSpec(resource=proposal.external, groups=tuple(proposal.groups), external=bool(proposal.external))
    return DevicePool(ObjectMeta(name=proposal.name), spec)


def _faults(pool: DevicePool, host: Host) -> list[str]:
    """The pool is tried as the agent would try it."""
    found = discover([Pool(pool.metadata.name, pool.resource, pool.spec)], host).values()
    return [f"{each.id} is unhealthy now: {each.fault}" for one in found for each in one.devices if each.fault]
