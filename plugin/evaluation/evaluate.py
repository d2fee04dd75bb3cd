"""One evaluation of the whole node."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from core.catalog.pools import Pool
from core.text.escaping import printable
from plugin.evaluation.handouts import handouts
from plugin.evaluation.health import assess
from plugin.evaluation.listing import list_pool, report_pool
from plugin.evaluation.loss import HeldShare, HolderEvaluator
from plugin.evaluation.memory import DeviceRecord, Grant, Memory
from plugin.evaluation.overlap import withhold_taken
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict

# Covers the moment between Allocate and the holder's showing in the kubelet's records, and a kubelet's start.
_UNHELD_SECONDS = 60


def evaluate(memory: Memory, snapshot: Snapshot) -> Verdict:
    assessments = {pool.resource: assess(pool, _records(memory, pool), snapshot) for pool in snapshot.pools}
    evaluators = {pool.resource: HolderEvaluator(pool, assessments[pool.resource], snapshot) for pool in snapshot.pools}
    resources = {name: pool.resource for pool in snapshot.pools for name in (pool.resource, *pool.spec.aliases)}

    held_shares: dict[str, list[HeldShare]] = {resource: [] for resource in assessments}
    everyone = []
    for holding in snapshot.holdings:
        grant = memory.grants.get(holding.resource, {}).get(holding.share)
        if resource := resources.get(holding.resource):
            everyone.append(evaluators[resource].evaluate(holding, grant))
            held_shares[resource].append(everyone[-1])
        elif grant:  # Its pool is gone, which is no loss.
            grant = replace(grant, unheld_since=None, at_risk_since=None, lost_at="", predecessor="")
            everyone.append(HeldShare(holding, grant))
    stale = [held_share for held_share in everyone if held_share.stale]

    verdict = Verdict(Memory(records={}, grants=_grants(memory, everyone, snapshot), shared_serials={}))
    for pool in snapshot.pools:
        resource, findings = pool.resource, snapshot.findings[pool.resource]
        serials = tuple(sorted({*memory.shared_serials.get(resource, ()), *map(printable, findings.shared_serials)}))
        grants = verdict.memory.grants.get(resource, {})
        listing = list_pool(pool, assessments[resource], held_shares[resource], grants, stale, snapshot.time)
        verdict.offers[resource] = listing.offers
        verdict.reports[resource] = report_pool(pool, listing, held_shares[resource], findings, serials)
        verdict.memory.records[resource] = listing.records
        verdict.memory.shared_serials[resource] = serials
    deadline = min(_deadlines(verdict.memory, held_shares, snapshot), default=None)
    given = handouts(verdict.memory, everyone, snapshot)
    stops = {held_share.stop: held_share.holding.resource for held_share in everyone if held_share.stop}
    return withhold_taken(Verdict(verdict.memory, verdict.offers, verdict.reports, deadline, given, stops), snapshot)


def _records(memory: Memory, pool: Pool) -> dict[str, DeviceRecord]:
    """A grant stands in for the record of a device that went just after Allocate, or while its pool was deleted."""
    grants = memory.grants.get(pool.resource, {}).values()
    granted = {grant.device.id: DeviceRecord(grant.device, grant.selectors, present=False) for grant in grants}
    return granted | memory.records.get(pool.resource, {})


def _grants(memory: Memory, held_shares: Sequence[HeldShare], snapshot: Snapshot) -> dict[str, dict[str, Grant]]:
    grants: dict[str, dict[str, Grant]] = {}
    now = snapshot.uptime
    for resource, remembered in memory.grants.items():
        for share, grant in remembered.items():
            since = now if grant.unheld_since is None else grant.unheld_since
            if now < since + _UNHELD_SECONDS:
                grants.setdefault(resource, {})[share] = replace(grant, unheld_since=since)
            elif grant.linked and not grant.uid and _may_be_held_unlisted(resource, snapshot):
                grants.setdefault(resource, {})[share] = replace(grant, unheld_since=now)
    for held_share in held_shares:
        if held_share.grant:
            grants.setdefault(held_share.holding.resource, {})[held_share.holding.share] = held_share.grant
    return grants


def _may_be_held_unlisted(resource: str, snapshot: Snapshot) -> bool:
    """The kubelet's records leave out plain init containers, whose links must last until they have run."""
    starting = (pod for pod in snapshot.cluster.pods.values() if pod.status.phase == "Pending")
    return not snapshot.certain or any(each.demand[resource] for pod in starting for each in pod.spec.init_containers)


def _deadlines(memory: Memory, held_shares: dict[str, list[HeldShare]], snapshot: Snapshot) -> Iterator[float]:
    for pool in snapshot.pools:
        holds = (record.held_until for record in memory.records[pool.resource].values())
        yield from (until for until in holds if until > snapshot.uptime)
        # An earlier id must lapse on time, and not when the next pod's arrival prompts an evaluation.
        for share, grant in memory.grants.get(pool.resource, {}).items():
            if grant.unheld_since is not None and not grant.device.owns(share):
                yield grant.unheld_since + _UNHELD_SECONDS
        for grant in memory.grants.get(pool.resource, {}).values():
            if grant.renewal and grant.renewal.since > snapshot.uptime:
                yield grant.renewal.since
        yield from (held_share.lost_from for held_share in held_shares[pool.resource] if held_share.at_risk)
