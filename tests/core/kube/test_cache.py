"""The watch loop, on scripted replies. The cluster tests show that an API server gives such replies."""

import json
import random

import msgspec
import pytest

from core.kube import cache as cache_module
from core.kube.cache import Cache
from core.kube.client import Page
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object
from tests.clock import Clock, StopEvent

BROKEN, THROTTLED, NOT_FOUND = ApiError(0, "reset"), ApiError(429, "slow down"), ApiError(404, "no such kind")


class Widget(Object, frozen=True):
    size: int = 0


def widget(name, version, **fields):
    return {"metadata": {"name": name, "resourceVersion": str(version)}, **fields}


def page(version, *items, more=False):
    metadata = {"resourceVersion": str(version), "continue": "next" if more else ""}
    return msgspec.json.decode(json.dumps({"metadata": metadata, "items": items}), type=Page)


def event(kind, name, version, **fields):
    return json.dumps({"type": kind, "object": widget(name, version, **fields)}).encode()


class EndOfScript(BaseException):
    """Not an Exception, which the loop would retry."""


class Playback:
    """Stands in for `Api`. A reply is an error, or a list of pages or lines, errors, and seconds that pass."""

    def __init__(self, clock, replies, **options):
        self.cache = Cache(Kind("v1", "Widget", "widgets", Widget), **options)
        self.clock, self.replies, self.stop = clock, list(replies), StopEvent(clock)
        self.calls, self.queries, self.changes, self.freshness = [], [], [], []
        self.may_lag = []
        self.cache.subscribe_keys(self.changes.append)
        self.cache.subscribe_freshness(lambda: self.freshness.append((self.cache.fresh, self.sizes)))

    @property
    def sizes(self):
        return {each.metadata.name: each.size for each in self.cache.values()}

    def pages(self, path, query, may_lag):
        self.may_lag.append(may_lag)
        return self._reply("list", query)

    def stream(self, path, query, timeout):
        assert timeout > int(query["timeoutSeconds"])
        return self._reply(f"watch {query['resourceVersion']}", query)

    def _reply(self, call, query):
        self.calls.append(call)
        self.queries.append(query)
        if not self.replies:
            raise EndOfScript
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return self._play(reply)

    def _play(self, reply):
        for part in reply:
            if isinstance(part, Exception):
                raise part
            if isinstance(part, int):
                self.clock.sleep(part)
            else:
                yield part


@pytest.fixture
def follow(monkeypatch):
    """Runs the loop until it asks for one more reply than there is. Each back-off is the longest that it may be."""
    clock = Clock(monkeypatch, cache_module)
    monkeypatch.setattr(random, "random", lambda: 1)

    def follow(*replies, **options):
        playback = Playback(clock, replies, **options)
        with pytest.raises(EndOfScript):
            playback.cache.follow(playback, playback.stop)
        return playback

    return follow


def test_it_lists_once_and_each_watch_starts_where_the_last_ended(follow):
    run = follow(
        [page(5, widget("a", 1), more=True), page(5, widget("b", 2))],
        [event("ADDED", "c", 6), event("MODIFIED", "a", 7, size=2), event("DELETED", "b", 8), 45],
        [event("BOOKMARK", "", 20), 45],
        labels="app=x",
    )
    assert run.calls == ["list", "watch 5", "watch 8", "watch 20"]
    assert (run.sizes, run.changes) == ({"a": 2, "c": 0}, ["a", "b", "c", "a", "b"])
    assert (run.freshness, run.stop.waits) == ([(True, {"a": 0, "b": 0})], [])
    assert {query["labelSelector"] for query in run.queries} == {"app=x"}


@pytest.mark.parametrize("first", [[[page(5)], [NOT_FOUND]], [BROKEN]], ids=["succeeded", "failed"])
def test_only_the_first_list_may_be_behind(follow, first):
    assert follow(*first, [page(9)]).may_lag == [True, False]


def test_a_list_alone_does_not_make_it_fresh(follow):
    run = follow([page(5, widget("a", 1))], ApiError(403, "may not watch"))
    assert (run.cache.synced, run.freshness) == (True, [])


def test_an_expired_version_leads_to_a_list_that_reports_only_what_differs(follow):
    expired = json.dumps({"type": "ERROR", "object": {"code": 410}}).encode()
    run = follow([page(5, widget("a", 1), widget("b", 2))], [expired], [page(9, widget("a", 1))])
    assert run.calls == ["list", "watch 5", "list", "watch 9"]
    assert (run.sizes, run.changes) == ({"a": 0}, ["a", "b", "b"])


@pytest.mark.parametrize(
    ("replay", "sizes", "calls"),
    [
        ([[1]], {}, ["watch 5", "watch 5"]),
        ([[event("ADDED", "a", 6), 1], [event("BOOKMARK", "", 7), 3]], {"a": 0}, ["watch 5", "watch 6", "watch 7"]),
        (
            [[event("ADDED", "a", 6), 1], [event("ADDED", "b", 7), 3], [page(9, widget("c", 8))]],
            {"c": 0},
            ["watch 5", "watch 6", "list", "watch 9"],
        ),
    ],
    ids=["nothing was missed", "a bookmark ends the replay", "the replay has no end"],
)
def test_after_a_break_it_is_fresh_only_once_it_has_caught_up(follow, replay, sizes, calls):
    run = follow([page(5)], [BROKEN], *replay, [45])
    assert run.calls[2:-1] == calls
    assert run.freshness == [(True, {}), (False, {}), (True, sizes)]


@pytest.mark.parametrize(("error", "call"), [(BROKEN, "list"), (THROTTLED, "watch 5")])
def test_a_server_that_stays_away_is_listed_again_and_one_that_throttles_is_not(follow, error, call):
    run = follow([page(5, widget("a", 1))], [BROKEN], error)
    assert (run.calls[-1], run.cache.fresh, run.sizes) == (call, False, {"a": 0})
    assert run.cache.stale_seconds == sum(run.stop.waits) > 0


def test_a_list_that_fails_halfway_forgets_nothing_and_is_made_again(follow):
    endless_replay = [event("ADDED", "b", 6), 1], [event("ADDED", "c", 7), 3]
    run = follow([page(5, widget("a", 1))], [BROKEN], *endless_replay, [page(9, widget("d", 8), more=True), THROTTLED])
    assert (run.calls[-2:], list(run.sizes)) == (["list", "list"], ["a", "b", "c", "d"])


def test_a_line_that_is_not_json_leads_to_a_list(follow):
    assert follow([page(5)], [b"<html>"]).calls == ["list", "watch 5", "list"]


def test_a_watch_that_ends_at_once_is_not_renewed_at_once(follow):
    run = follow([page(5)], [])
    assert (run.stop.waits, run.cache.fresh) == ([0.5], False)


def test_a_process_that_was_frozen_is_stale_until_it_has_caught_up(follow):
    run = follow([page(5)], [600])
    assert (run.cache.fresh, run.calls[-1], run.queries[-1]["timeoutSeconds"]) == (False, "watch 5", "1")


@pytest.mark.parametrize(("fresh_seconds", "wait"), [(1, 5), (11, 0.5)])
def test_waits_grow_and_start_again_only_after_a_lasting_recovery(follow, fresh_seconds, wait):
    run = follow(*[BROKEN] * 5, [page(5)], [fresh_seconds, BROKEN])
    assert run.stop.waits == [0.5, 1, 2, 4, 5, wait]


def test_an_optional_kind_is_empty_and_fresh_while_the_cluster_does_not_serve_it(follow):
    removed = [page(5, widget("a", 1))], [NOT_FOUND]
    run = follow(*removed, optional=True)
    assert (run.cache.fresh, run.cache.served, run.sizes) == (True, False, {})
    assert follow(NOT_FOUND, optional=True).cache.synced
    assert follow(NOT_FOUND, [page(5)], optional=True).cache.served
    run = follow(*removed)
    assert (run.cache.fresh, run.sizes) == (False, {"a": 0})


def test_an_unreadable_version_of_an_object_leaves_the_last_good_one(follow):
    unreadable = {"size": "large"}
    run = follow([page(5, widget("a", 1, size=1))], [event("MODIFIED", "a", 6, **unreadable), 45])
    assert (run.sizes, run.calls[-1]) == ({"a": 1}, "watch 6")
    run = follow([page(5, widget("a", 1, size=1))], [NOT_FOUND], [page(9, widget("a", 6, **unreadable))])
    assert run.sizes == {"a": 1}


def test_the_filter_and_the_index_follow_changes(follow):
    run = follow(
        [page(5, widget("a", 1, size=1), widget("b", 2, size=1), widget("c", 3, size=1), widget("d", 4))],
        [event("MODIFIED", "a", 6, size=2), event("MODIFIED", "b", 7), event("MODIFIED", "c", 8, size=1), 45],
        keep=lambda each: each.size > 0,
        index=lambda each: str(each.size),
    )
    assert run.sizes == {"a": 2, "c": 1}
    assert [[each.metadata.name for each in run.cache.indexed(size)] for size in "012"] == [[], ["c"], ["a"]]


def test_nothing_is_stored_once_it_has_been_stopped(monkeypatch):
    clock = Clock(monkeypatch, cache_module)
    run = Playback(clock, [[page(5)], [event("ADDED", "a", 6), 10, event("ADDED", "b", 7)]])
    run.cache.follow(run, StopEvent(clock, at=clock.now + 5))
    assert run.sizes == {"a": 0}
