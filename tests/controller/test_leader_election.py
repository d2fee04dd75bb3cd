"""One candidate, on scripted replies. The cluster tests show two of them on an API server."""

from itertools import count, groupby
from unittest.mock import Mock

import msgspec
import pytest

from controller import leader_election
from controller.leader_election import LEASES, Election, identity
from core.kube.client import Api
from core.kube.errors import ApiError
from tests.clock import Clock, StopEvent

AWAY, CONFLICT = ApiError(0, "refused"), ApiError(409, "conflict")


def lease(holder, version=1, seconds=4):
    spec = {"holderIdentity": holder} | ({"leaseDurationSeconds": seconds} if seconds else {})
    body = {"metadata": {"resourceVersion": str(version)}, "spec": spec}
    return msgspec.convert(body, LEASES.struct)


class Candidate:
    """`read` and `write` give the reply to a request from the seconds since the start. A reply may be an error."""

    def __init__(self, clock):
        self.clock, self.api = clock, Mock(Api)
        self.election = Election(self.api, "me")
        self.writes, self.terms, self.leading = [], {}, {}

    def sleep(self, seconds):
        """Notes whether it leads at each whole second that passes."""
        end = self.clock.now + seconds
        while self.clock.now < end:
            if (now := self.clock.now - self.start) % 1 == 0:
                self.leading[now] = self.election.leading
            self.clock.now = min(end, self.clock.now // 1 + 1)

    def run(self, seconds, read, write=lambda _: lease("me", 100), ready=lambda _: True):
        start = self.start = self.clock.now

        def reply(script):
            if isinstance(found := script(self.clock.now - start), Exception):
                raise found
            return found

        def patch(kind, key, body):
            holder, version = body["spec"]["holderIdentity"], body["metadata"]["resourceVersion"]
            self.writes.append((self.clock.now - start, holder, version, self.election.leading))
            self.terms[self.clock.now - start] = body["spec"].get("leaseDurationSeconds")
            return reply(write)

        self.api.get.side_effect, self.api.patch.side_effect = lambda *_: reply(read), patch
        stop = StopEvent(self.clock, start + seconds)
        stop.wait = self.sleep
        self.election.run(stop, lambda: ready(self.clock.now - start))
        return [second for second, leading in self.leading.items() if leading]

    def slow(self, delay, reply):
        """A script that takes `delay(now)` seconds."""

        def script(now):
            self.sleep(delay(now))
            return reply

        return script


@pytest.fixture
def candidate(monkeypatch):
    return Candidate(Clock(monkeypatch, leader_election))


@pytest.mark.parametrize("holder", [None, "", "me"])
def test_a_lease_that_is_free_or_its_own_is_taken_at_once_and_renewed(candidate, holder):
    assert candidate.run(30, lambda _: lease(holder)) == list(range(30))
    assert [write[:3] for write in candidate.writes[:2]] == [(0, "me", "1"), (1, "me", "100")]
    assert candidate.api.get.call_count == 1


def test_only_the_controllers_of_one_pod_share_an_identity():
    assert identity("pod-1") == identity("pod-1")
    assert len({identity("pod-1"), identity("pod-2"), identity(""), identity("")}) == 4


def test_a_missing_lease_is_created(candidate):
    candidate.api.create.return_value = lease(None, 7)
    assert candidate.run(2, lambda _: None) == [0, 1]
    assert candidate.writes[0][:3] == (0, "me", "7")


def test_a_lease_that_another_renews_is_never_written(candidate):
    versions = count()
    assert (candidate.run(60, lambda _: lease("other", next(versions))), candidate.writes) == ([], [])


@pytest.mark.parametrize(("stated", "wait"), [(4, 4), (15, 15), (None, 15), (1, 4)])
def test_a_lease_is_taken_when_its_term_has_passed_since_it_was_last_seen_to_change(candidate, stated, wait):
    """Release 0.1 states 15 s."""
    assert candidate.run(wait + 6, lambda now: lease("other", min(int(now), 4), stated)) == [wait + 4, wait + 5]


def test_an_outage_does_not_use_up_the_term_of_another(candidate):
    candidate.run(40, lambda now: AWAY if 0 < now < 30 else lease("other"))
    assert candidate.writes[0][0] == 33


def test_a_lease_is_still_taken_from_a_server_that_is_always_slow(candidate):
    candidate.run(30, candidate.slow(lambda _: 3, lease("other")))
    assert candidate.writes[0][0] == 13.5


@pytest.mark.parametrize("holder", [None, "me", "other"])
def test_one_that_is_not_ready_leaves_the_lease_alone_but_counts_its_term(candidate, holder):
    assert candidate.run(8, lambda _: lease(holder), ready=lambda now: now >= 6) == [6, 7]
    assert candidate.writes[0][0] == 6


def test_the_loser_of_a_race_does_not_lead(candidate):
    assert candidate.run(5, lambda _: lease(None), write=lambda _: CONFLICT) == []


def test_a_leader_that_cannot_renew_stops_before_another_may_start_and_carries_on_afterwards(candidate):
    def server(now):
        return AWAY if 0 < now < 30 else lease("me")

    assert candidate.run(32, server, write=server) == [0, 1, 2, 30, 31]


def test_the_time_that_a_renewal_takes_counts_against_the_leader(candidate):
    slowly = candidate.slow(lambda _: 2, lease("me", 2))
    assert candidate.run(30, lambda now: AWAY if now else lease("me"), lambda now: AWAY if now else slowly(now)) == [2]


def test_a_leader_on_a_slow_server_asks_for_a_long_term_and_leads_throughout(candidate):
    slowly = candidate.slow(lambda now: 0 if now < 5 or now > 40 else 1.25 if now < 7 else 4, lease("me"))
    assert candidate.run(80, lambda _: lease("me"), write=slowly)[:80] == list(range(80))
    assert [term for term, _ in groupby(candidate.terms.values())] == [4, 15, 4, None]


def test_a_leader_that_has_asked_for_a_shorter_term_keeps_to_it_without_a_reply(candidate):
    def server(now):
        return AWAY if now >= 32 else candidate.slow(lambda _: 0 if now else 2, lease("me"))(now)

    leading = candidate.run(50, lambda now: AWAY if now else lease("me"), write=server)
    assert (candidate.terms[31], candidate.terms[32], leading[-1]) == (15, 4, 34)


def test_a_leader_that_sees_another_holder_stops_at_once(candidate):
    def write(now):
        return CONFLICT if now else lease("me", 100)

    assert candidate.run(4, lambda now: lease("other", 200) if now else lease("me"), write) == [0]


@pytest.mark.parametrize("error", [CONFLICT, ApiError(404, "gone")])
def test_a_leader_whose_lease_was_edited_or_deleted_carries_on(candidate, error):
    replies = iter([lease("me", 100), error])
    assert candidate.run(6, lambda _: lease("me"), lambda _: next(replies, lease("me", 101))) == list(range(6))


@pytest.mark.parametrize("reply", [lease(None, 101), AWAY], ids=["accepted", "failed"])
def test_a_leader_that_is_stopped_stops_leading_and_then_hands_back_the_version_that_it_wrote(candidate, reply):
    candidate.run(1, lambda _: lease(None), write=lambda now: reply if now else lease("me", 100))
    assert (candidate.writes[-1], candidate.election.leading) == ((1, None, "100", False), False)
