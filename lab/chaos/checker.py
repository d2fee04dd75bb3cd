"""Judges a history. It is pure, and shares no decision with the product."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import inf

from lab.chaos import rejections
from lab.chaos.cast import CPUS, GRACE_SECONDS, GUARDED, NODES, OUTAGES, POOL_OF, POOLS, REBOOT, SWITCH, SWITCHING
from lab.chaos.history import NO_LEADER, Binding, Eviction, Glance, Grant, History, Place
from lab.chaos.truth import Truth

INVENTORY_SECONDS = 10
# These two wait for Kubernetes, whose clients back off for up to a minute after an outage.
EVICTION_SECONDS = 60
RECOVERY_SECONDS = 120
CALM_SECONDS = 180
# A request on a dead connection takes 15 s to fail, the Lease at most as long to expire, and the rest is margin.
FAILOVER_SECONDS = 45
# No election can recall what a leader had begun when it was held up.
_IN_FLIGHT_SECONDS = 10
# Between a kernel event and the moment at which the run, or a kubelet, has written it down.
_SLACK_SECONDS = 1.0
# From the agent's last look at a device file until the runtime has written the container's spec.
_CREATION_SECONDS = 2.0
# From a container's creation until its pod's status has reached the agent.
_STATUS_SECONDS = 3.0
_UNPREPARED_SECONDS = 30
REJECTED_PERCENT = 2
# In a shorter run, one unlucky unplug would exceed that share.
_FEWEST_PODS = 200


@dataclass(frozen=True)
class Violation:
    rule: str
    at: float
    detail: str


def check(history: History) -> list[Violation]:
    found = [*_double_holders(history), *_false_evictions(history), *_refusals(history)]
    found += [*_quarantine_breaches(history), *_stale_reports(history), *_second_leaders(history)]
    found += [*_strangers(history), *_rejections(history)]
    found += [Violation("broken run", error.at, error.message) for error in history.errors]
    found += [violation for lull in history.lulls for violation in check_lull(history, lull)]
    return sorted(found, key=lambda violation: violation.at)


def check_lull(history: History, lull: Sequence[Glance]) -> Iterator[Violation]:
    """Every deadline runs from the start of an unbroken stretch of calm."""
    for stretch in _stretches(lull):
        start, last = stretch[0].at, stretch[-1]
        for subject, (seconds, mistake) in _corrections(history, stretch).items():
            if seconds > INVENTORY_SECONDS:
                yield Violation("wrong inventory", start + seconds, f"{subject} after {seconds:.1f} s: {mistake}")
        truth = Truth(history, last)
        if last.at > start + EVICTION_SECONDS:
            yield from (Violation("missed loss", last.at, f"{pod} has lost its stick") for pod in truth.stranded())
        if last.at > start + RECOVERY_SECONDS + _lost_to_routing(stretch):
            yield from (Violation("no recovery", last.at, shortfall) for shortfall in truth.shortfalls())
        if last.at > start + RECOVERY_SECONDS:
            yield from (Violation("wrong inventory", last.at, ": ".join(each)) for each in truth.mistakes().items())
    for unrest, glances in groupby(lull, lambda glance: glance.unrest):
        times = [glance.at for glance in glances]
        if unrest == NO_LEADER and times[-1] > times[0] + FAILOVER_SECONDS:
            yield Violation("no failover", times[-1], unrest)
    if lull and lull[-1].unrest and lull[-1].at > lull[0].at + CALM_SECONDS:
        yield Violation("no recovery", lull[-1].at, lull[-1].unrest)


def is_settled(history: History, glance: Glance) -> bool:
    truth = Truth(history, glance)
    return not (glance.unrest or truth.mistakes() or truth.stranded() or truth.shortfalls())


def slowest_inventory(history: History) -> float:
    """The most seconds of calm for which a node's or a pool's account was still wrong."""
    stretches = (stretch for lull in history.lulls[1:] for stretch in _stretches(lull))
    return max((seconds for each in stretches for seconds, _ in _corrections(history, each).values()), default=0)


def _stretches(lull: Sequence[Glance]) -> list[list[Glance]]:
    return [list(glances) for unrest, glances in groupby(lull, lambda glance: bool(glance.unrest)) if not unrest]


def _lost_to_routing(stretch: Sequence[Glance]) -> float:
    """No pod with an alias can be made until the webhook has an endpoint, and a ReplicaSet then waits as long again."""
    unrouted = max((glance.at - stretch[0].at for glance in stretch if glance.unrouted), default=0)
    return 2 * min(unrouted, CALM_SECONDS)


def _corrections(history: History, stretch: Sequence[Glance]) -> dict[str, tuple[float, str]]:
    """By node or pool: how far into the stretch it was last seen wrong before it was first right, and how."""
    wrong = {*NODES, *(pool.name for pool in POOLS)}
    latest: dict[str, tuple[float, str]] = {}
    for glance in stretch:
        mistakes = Truth(history, glance).mistakes()
        wrong &= mistakes.keys()
        if not wrong:
            break
        latest |= {subject: (glance.at - stretch[0].at, mistakes[subject]) for subject in sorted(wrong)}
    return latest


def _double_holders(history: History) -> Iterator[Violation]:
    """Containers may share a tty only as holders of one stick, and a stick only as far as it has shares."""
    found: dict[str, float] = {}
    for users in history.users:
        serials = {uid: history.grant_at(uid, users.at).serial if uid in history.grants else uid for uid in users.ttys}
        for tty in set(users.ttys.values()):
            sharers = sorted(uid for uid in users.ttys if users.ttys[uid] == tty)
            if len({serials[uid] for uid in sharers}) > 1:
                names = " and ".join(f"{history.names.get(uid, uid)} ({serials[uid]})" for uid in sharers)
                found.setdefault(f"{names} can all open {tty} on {users.node}", users.at)
        for serial, count in Counter(serials.values()).items():
            if serial in POOL_OF and count > POOL_OF[serial].shares:
                found.setdefault(f"{count} containers on {users.node} have {serial}", users.at)
    return (Violation("two holders", at, detail) for detail, at in found.items())


def _strangers(history: History) -> Iterator[Violation]:
    """No container is created with another's stick, or without a file for its own."""
    for uid, first in list(history.grants.items()):
        for start in history.starts.get(uid, ()) if POOL_OF.get(first.serial) is not CPUS else ():
            grant = history.grant_at(uid, start.at)
            there = {
                stay.serial
                for stay in history.stays
                if stay.place == start.place
                and stay.start < start.at + _SLACK_SECONDS
                and (stay.end is None or stay.end > start.at - _CREATION_SECONDS)
            }
            if grant.serial not in there:
                given = f"{start.place.tty or 'no file'} ({' '.join(sorted(there)) or 'no stick'})"
                detail = f"{history.names.get(uid, uid)} holds {grant.serial}, and was started with {given}"
                yield Violation("wrong device", start.at, detail)


def _rejections(history: History) -> Iterator[Violation]:
    for uid, rejection in list(history.rejections.items()):
        if rejections.api_of(history, uid) == "DRA":
            yield Violation("rejected DRA pod", rejection.at, f"{rejection.pod}: {rejection.message}")
    rejected, pods = rejections.avoidable(history), rejections.pods_without_claims(history)
    if 100 * len(rejected) >= REJECTED_PERCENT * max(pods, _FEWEST_PODS):
        detail = f"{len(rejected)} of {pods} pods without a claim, reboots aside"
        yield Violation("too many rejections", max(each.at for each in rejected), detail)


def _false_evictions(history: History) -> Iterator[Violation]:
    for eviction in history.evictions:
        name = history.names.get(eviction.uid, eviction.uid)
        grant = history.grant_at(eviction.uid, eviction.by) if eviction.uid in history.grants else None
        if grant is None:
            yield Violation("false eviction", eviction.by, f"{name} held no device")
        elif eviction.running and grant.serial in GUARDED.serials:
            yield Violation("broken budget", eviction.by, f"{name} was removed, which its budget never allows")
        elif not (_was_lost(history, grant, eviction) or _could_not_be_prepared(history, grant, eviction)):
            where = f"{history.place_of(eviction.uid, eviction.by).tty or 'its place'} on {grant.place.node}"
            yield Violation("false eviction", eviction.by, f"{name} had not lost {grant.serial} at {where}")


def _could_not_be_prepared(history: History, grant: Grant, eviction: Eviction) -> bool:
    """A pod with a claim is not rejected when its stick cannot be handed over. It waits, and is evicted in the end.

    One that has run needs its claim prepared again after a reboot, which a pool that has left DRA no longer does.
    """
    binding, starts = history.bindings.get(eviction.uid), history.starts.get(eviction.uid)
    if not binding or binding.api != "DRA":
        return False
    if not starts:
        return eviction.by - binding.at >= _UNPREPARED_SECONDS
    return _left_dra(history, binding, eviction.by) and any(
        starts[-1].at < each.end and eviction.by - each.start >= _UNPREPARED_SECONDS
        for each in history.injections
        if (each.fault, each.node) == (REBOOT, grant.place.node)
    )


def _left_dra(history: History, binding: Binding, by: float) -> bool:
    """Whether a pod's pool was changed to the device plugin API between its binding and this time."""
    pools = [pool.name for pool in SWITCHING if pool.resource == binding.resource]
    changes = [(each.start, each.end) for each in history.injections if each.fault == SWITCH and pools]
    ended = (each.end for each in history.troubles if each.kind == "switch" and each.subject in pools)
    changes += [(end, end) for end in ended if end is not None]
    return any(start < by and binding.at < end + _SLACK_SECONDS for start, end in changes)


def _was_lost(history: History, grant: Grant, eviction: Eviction) -> bool:
    """Whether its stick was drained, had changed nodes, or had failed it for a grace period.

    What ended before the last lull did counts no more.
    """
    settled = max((lull[-1].at for lull in history.lulls if lull and lull[-1].at < eviction.by - 1), default=0)
    for trouble in history.troubles:
        if trouble.subject == grant.serial and trouble.start > settled:
            lasted = eviction.by - trouble.start
            if (trouble.kind == "drain" and lasted > 0) or (
                trouble.kind == "failing probe" and lasted >= GRACE_SECONDS
            ):
                return True
    gaps = [(start, end) for start, end in _gaps(history, eviction.uid, grant) if start < eviction.by and end > settled]
    if not gaps:
        return False
    moves = (
        stay.start for stay in history.stays if stay.serial == grant.serial and stay.place.node != grant.place.node
    )
    if any(gaps[0][0] < moved < eviction.by + _SLACK_SECONDS for moved in moves):
        return True
    losses = _as_the_agent_saw(gaps, _blind_since(history, grant.place.node, settled))
    return any(min(end, eviction.by) - start >= GRACE_SECONDS for start, end in losses)


def _blind_since(history: History, node: str, settled: float) -> float:
    """The first fault that may hide a stick's return, or a repair, from a node's agent. It may do so until a lull."""
    faults = (each for each in history.injections if each.end > settled)
    return min((each.start for each in faults if rejections.disturbs(each, node)), default=inf)


def _as_the_agent_saw(gaps: Sequence[tuple[float, float]], blind_since: float) -> list[tuple[float, float]]:
    """Two gaps are one loss unless the agent had the time and the means to see that all was well between them."""
    losses = [gaps[0]]
    for start, end in gaps[1:]:
        if min(start, blind_since) - losses[-1][1] >= _STATUS_SECONDS:
            losses.append((start, end))
        else:
            losses[-1] = losses[-1][0], end
    return losses


def _gaps(history: History, uid: str, grant: Grant) -> Iterator[tuple[float, float]]:
    """The times since its grant in which a pod's tty did not lead to its stick. A repair ends one."""
    starts = [(each.at, each.place) for each in history.starts.get(uid, ()) if history.grant_at(uid, each.at) is grant]
    for (since, place), (until, _) in pairwise([(-inf, grant.place), *starts, (inf, grant.place)]):
        for start, end in _absences(history, grant.serial, place):
            # A claim can be allocated to a stick that has left already.
            if start < until and end > since and (start > grant.after - _SLACK_SECONDS or end > grant.by):
                yield start, min(end, until)


def _absences(history: History, serial: str, place: Place) -> Iterator[tuple[float, float]]:
    stays = [stay for stay in history.stays if stay.serial == serial and place.leads_to(stay.place)]
    for index, stay in enumerate(stays, 1):
        if stay.end is not None:
            yield stay.end, stays[index].start if index < len(stays) else inf


def _quarantine_breaches(history: History) -> Iterator[Violation]:
    """That an agent acknowledges a quarantine at all is a matter for the inventory."""
    for trouble in history.troubles:
        if (known := history.acknowledged.get(trouble.label)) is None:
            continue
        for uid, grant in history.all_grants():
            during = grant.after > known + _SLACK_SECONDS and (trouble.end is None or grant.by < trouble.end)
            if grant.serial == trouble.subject and during and _came_to_use(history, uid, trouble.end):
                name = history.names.get(uid, uid)
                yield Violation("broken quarantine", grant.by, f"{name} was given {grant.serial}")


def _came_to_use(history: History, uid: str, until: float | None) -> bool:
    """The scheduler may allocate a claim from an outdated slice. The agent has the last word, when it prepares it."""
    starts = history.starts.get(uid, ())
    return rejections.api_of(history, uid) != "DRA" or any(until is None or start.at < until for start in starts)


def _stale_reports(history: History) -> Iterator[Violation]:
    for replay in history.replays:
        before, after = replay.free
        if not before:
            yield Violation("no recovery", replay.at, f"nothing is free on {replay.node} since its reboot")
        elif after:
            detail = f"{after} shares are free on {replay.node} by a report from before its reboot"
            yield Violation("stale report", replay.at, detail)


def _second_leaders(history: History) -> Iterator[Violation]:
    """Only the controller that last wrote the Lease may write anything else. Each is named once."""
    renewals = sorted((write.at, write.pod) for write in history.writes if write.takes_lease)
    stalls = [(each.start, each.end) for each in history.injections if each.fault in OUTAGES]
    stalls += [(each.start, each.end or inf) for each in history.troubles if each.kind == "pause"]
    found: dict[str, Violation] = {}
    for write in history.writes:
        count = bisect(renewals, write.at, key=lambda renewal: renewal[0])
        if write.resource == "leases" or not count or (leader := renewals[count - 1][1]) == write.pod:
            continue
        excused_until = max((at for at, pod in renewals[:count] if pod == write.pod), default=-inf)
        for start, end in sorted(stalls):
            if start < excused_until + _IN_FLIGHT_SECONDS:
                excused_until = max(excused_until, end)
        if write.at > excused_until + _IN_FLIGHT_SECONDS:
            detail = f"{write.pod} tried to {write.verb} {write.resource} {write.name} while {leader} led"
            found.setdefault(write.pod, Violation("two leaders", write.at, detail))
    return iter(found.values())


def _refusals(history: History) -> Iterator[Violation]:
    """The API server names the webhook or policy for whose sake it refuses. Its own outages are no refusal."""
    for failure in history.failures:
        if "devwarden" in failure.message:
            yield Violation("ordinary pod refused", failure.at, failure.message)
