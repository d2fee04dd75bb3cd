"""A history in a few lines, and as a timeline for whoever must explain a violation."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from core.text.timestamps import timestamp
from lab.chaos import checker, rejections
from lab.chaos.faults import FAULTS
from lab.chaos.history import History, Write


def summary(history: History) -> str:
    names, violations = [injection.fault for injection in history.injections], checker.check(history)
    times = [glance.at for lull in history.lulls for glance in lull]
    minutes = (max(times, default=0) - min(times, default=0)) / 60
    pulls = sum(stay.end is not None for stay in history.stays)
    refused = sum((write.resource, write.code) == ("pods/eviction", 429) for write in history.writes)
    claiming = sum(binding.api == "DRA" for binding in history.bindings.values())
    bystanders = sum(not binding.resource and binding.api != "DRA" for binding in history.bindings.values())
    rejected, pods = len(rejections.avoidable(history)), rejections.pods_without_claims(history)
    return "\n".join(
        [
            f"Seed {history.seed}: {history.storms} storms in {minutes:.1f} minutes",
            f"Faults: {_tally([name for name in names if name in FAULTS])}",
            f"Other events: {_tally([name for name in names if name not in FAULTS])}",
            f"Sticks pulled out: {pulls}",
            f"Pods: {len(history.names)} created, {len(history.grants)} given a device, "
            f"{len(history.evictions)} evicted, {claiming} bound with a claim",
            f"Bound without any device: {bystanders}",
            f"Repairs: {_repairs(history)}",
            f"Rejected by a kubelet: {len(history.rejections)}. Reboots aside, {rejected} of the {pods} "
            f"that were bound without a claim ({100 * rejected / max(pods, 1):.1f}%)",
            *(f"  {api}, {cause}: {count}" for (api, cause), count in sorted(rejections.counts(history).items())),
            *_avoidable_rejections(history),
            f"Ordinary pods: {history.ordinary_pods} admitted, {len(history.failures)} failed",
            f"Controllers: {max(0, len(leaders(history)) - 1)} changes of leader, {refused} evictions refused",
            f"Inventory: wrong for at most {checker.slowest_inventory(history):.1f} s of calm",
            f"Violations: {len(violations)}",
            *(f"  {_clock(each.at)} {each.rule}: {each.detail}" for each in violations[:20]),
        ]
    )


def timeline(history: History) -> str:
    """In UTC, as the logs are."""
    return "\n".join(f"{_clock(at)} {text}" for at, text in sorted(_entries(history)))


def leaders(history: History) -> list[Write]:
    """Each leader's first write of the Lease."""
    renewals = (write for write in history.writes if write.takes_lease)
    return [next(term) for _, term in groupby(renewals, lambda write: write.pod)]


def _tally(names: list[str]) -> str:
    counts = ", ".join(f"{name} {count}" for name, count in sorted(Counter(names).items()))
    return f"{len(names)} ({counts})" if names else "none"


def _avoidable_rejections(history: History) -> Iterator[str]:
    for uid, each in history.rejections.items():
        if (cause := rejections.cause_of(history, uid)) != rejections.REBOOTED:
            yield f"  {_clock(each.at)} {each.pod} on {each.node}, {cause}: {each.message}"


def _repairs(history: History) -> str:
    """A repair is a container that has another tty than the one before it in its pod."""
    counts = Counter(
        rejections.api_of(history, uid)
        for uid, starts in history.starts.items()
        for before, after in pairwise(starts)
        if before.place != after.place
    )
    return ", ".join(f"{count} through {api}" for api, count in sorted(counts.items())) or "none"


def _entries(history: History) -> Iterator[tuple[float, str]]:
    for injection in history.injections:
        yield injection.start, f"begin: {injection.fault} ({injection.node})"
        yield injection.end, f"end: {injection.fault}"
    for trouble in history.troubles:
        yield trouble.start, f"begin: {trouble.kind} of {trouble.subject}"
        if trouble.end:
            yield trouble.end, f"end: {trouble.kind} of {trouble.subject}"
    yield from ((write.at, f"{write.pod} leads") for write in leaders(history))
    for replay in history.replays:
        yield replay.at, f"{replay.node} has its old boot id: {replay.free[0]} shares were free, {replay.free[1]} are"
    for stay in history.stays:
        yield stay.start, f"{stay.serial} is {stay.place.tty or 'a CPU'} on {stay.place.node}"
        if stay.end:
            yield stay.end, f"{stay.serial} is pulled out"
    yield from _holders(history)
    for uid, rejection in history.rejections.items():
        cause = rejections.cause_of(history, uid)
        yield rejection.at, f"{rejection.node} rejects {rejection.pod} ({cause}): {rejection.message}"
    for eviction in history.evictions:
        yield eviction.by, f"{history.names[eviction.uid]} has been evicted"
    for lull in filter(None, history.lulls):
        changes = (
            now for before, now in zip([None, *lull], lull, strict=False) if not before or before.unrest != now.unrest
        )
        yield from ((glance.at, f"lull: {glance.unrest or 'calm'}") for glance in changes)
        if unrouted := [glance.at for glance in lull if glance.unrouted]:
            yield unrouted[-1], "lull: the webhook is Ready, and last seen without an endpoint"
        yield lull[-1].at, "lull: over"
    yield from ((each.at, f"VIOLATION, {each.rule}: {each.detail}") for each in checker.check(history))


def _holders(history: History) -> Iterator[tuple[float, str]]:
    for uid in history.grants:
        name, starts = history.names.get(uid, uid), history.starts.get(uid, ())
        for grant in history.grants_of(uid):
            yield grant.by, f"{name} has {grant.serial} on {grant.place.node} {grant.place.tty}".rstrip()
        yield from ((start.at, f"{name} starts with {start.place.tty or 'no tty'}") for start in starts)


def _clock(at: float) -> str:
    return timestamp(at, "milliseconds")[11:-1]
