"""One candidate, on scripted replies. The cluster tests show two of them on an API server."""

from itertools import count
from unittest.mock import Mock

import msgspec
import pytest

from controller import leader_election
from controller.leader_election import LEASES, Election, identity
from core.kube.client import Api
from core.kube.errors import ApiError
from tests.clock import Clock, StopEvent

AWAY, CONFLICT = ApiError(0, "refused"), ApiError(409, "conflict")


def lease(holder, version=1):
    body = {"metadata": {"resourceVersion": str(version)}, "spec": {"holderIdentity": holder}}
    return msgspec.convert(body, LEASES.struct)


class Candidate:
    """`read` and `write` give the reply to a request from the seconds since the start. A reply may be an error."""

    def __init__(self, clock):
        self.clock, self.api = clock, Mock(Api)
        self.election = Election(self.api, "me")
        self.writes, self.leading = [], {}

    def run(self, seconds, read, write=lambda _: lease("me", 100)):
        start = self.clock.now

        def reply(script):
            if isinstance(found := script(self.clock.now - start), Exception):
                raise found
            return found

        def patch(kind, key, body):
            holder, version = body["spec"]["holderIdentity"], body["metadata"]["resourceVersion"]
            self.writes.append((self.clock.now - start, holder, version, self.election.leading))
            return reply(write)

        def wait(seconds):
            for _ in range(seconds):
                self.leading[self.clock.now - start] = self.election.leading
                self.clock.sleep(1)

        self.api.get.side_effect, self.api.patch.side_effect = lambda *_: reply(read), patch
        stop = StopEvent(self.clock, start + seconds)
        stop.wait = wait
        self.election.run(stop)
        return [second for second, leading in self.leading.items() if leading]


@pytest.fixture
def candidate(monkeypatch):
    return Candidate(Clock(monkeypatch, leader_election))


@pytest.mark.parametrize("holder", [None, "", "me"])
def test_a_lease_that_is_free_or_its_own_is_taken_at_once_and_renewed(candidate, holder):
    assert candidate.run(30, lambda _: lease(holder)) == list(range(30))
    assert [write[:3] for write in candidate.writes[:2]] == [(0, "me", "1"), (2, "me", "1")]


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


def test_a_lease_is_taken_fifteen_seconds_after_it_was_last_seen_to_change(candidate):
    assert candidate.run(20, lambda now: lease("other", min(int(now), 4))) == [19, 20]


def test_the_loser_of_a_race_does_not_lead(candidate):
    assert candidate.run(5, lambda _: lease(None), write=lambda _: CONFLICT) == []


def test_a_leader_that_cannot_renew_stops_before_another_may_start_and_carries_on_afterwards(candidate):
    leading = candidate.run(32, lambda now: AWAY if 0 < now < 30 else lease("me"))
    assert leading == [*range(10), 30, 31]


def test_the_time_that_a_renewal_takes_counts_against_the_leader(candidate):
    def slowly(_):
        candidate.clock.sleep(8)
        return lease("me", 2)

    assert candidate.run(30, lambda now: AWAY if now else lease("me"), write=slowly) == [8, 9]


def test_a_leader_that_sees_another_holder_stops_at_once(candidate):
    assert candidate.run(6, lambda now: lease("other", 200) if now else lease("me")) == [0, 1]


@pytest.mark.parametrize("reply", [lease(None, 101), AWAY], ids=["accepted", "failed"])
def test_a_leader_that_is_stopped_stops_leading_and_then_hands_back_the_version_that_it_wrote(candidate, reply):
    candidate.run(2, lambda _: lease(None), write=lambda now: reply if now else lease("me", 100))
    assert (candidate.writes[-1], candidate.election.leading) == ((2, None, "100", False), False)
