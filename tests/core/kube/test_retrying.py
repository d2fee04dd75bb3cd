"""When to try again, and from where. tests/integration/test_api_faults.py shows it against an API server."""

import queue
import threading
import time

import pytest
from prometheus_client import REGISTRY

from core.kube import cache
from core.kube.backoff import Backoff, delay
from core.kube.cache import Caches, may_resume
from core.kube.client import Api, status_error
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object
from core.kube.workqueue import Queue
from lab.simulation.local_control_plane import free_ports
from lab.waiting import wait_for

UNREACHABLE, THROTTLED = ApiError(0, "refused"), ApiError(429, "too many requests")


def test_waits_double_up_to_the_longest_and_are_spread_over_its_upper_half():
    assert [delay(failures, 1, 5, 0, chance=1) for failures in (1, 2, 3, 4, 10**6)] == [1, 2, 4, 5, 5]
    assert [delay(failures, 1, 5, 0, chance=0) for failures in (1, 2, 3, 4, 10**6)] == [0.5, 1, 2, 2.5, 2.5]
    assert len({Backoff(1, 5).after(UNREACHABLE) for _ in range(20)}) > 1


def test_retry_after_is_the_least_wait_within_reason():
    assert [delay(1, 1, 5, 8, chance) for chance in (0, 1)] == [8, 16]
    assert delay(1, 1, 5, 86400, chance=0) == 60


def test_only_an_overloaded_server_gets_long_waits_and_not_just_for_having_been_away():
    backoff = Backoff(1, 5)
    assert max(backoff.after(UNREACHABLE) for _ in range(20)) <= 5
    assert backoff.after(THROTTLED) <= 1
    assert 15 <= [backoff.after(ApiError(503, "unavailable")) for _ in range(20)][-1] <= 30
    backoff.reset()
    assert backoff.after(THROTTLED) <= 1


@pytest.mark.parametrize(
    ("body", "header", "expected"),
    [
        (b"Too many requests", "7", 7),
        (b'{"code": 429, "details": {"retryAfterSeconds": 3}}', "", 3),
        (b"", "Fri, 31 Dec 1999 23:59:59 GMT", 0),
        (b"", "-1", 0),
    ],
)
def test_retry_after_is_read_from_the_header_or_the_status(body, header, expected):
    assert status_error(body, 429, header).retry_after == expected


def test_a_watch_resumes_after_a_break_or_under_throttling_but_not_once_the_server_has_been_away():
    codes = (0, 403, 404, 410, 429, 500, 503)
    assert [code for code in codes if may_resume(code, was_fresh=True)] == [0, 403, 429, 500, 503]
    assert [code for code in codes if may_resume(code, was_fresh=False)] == [429]


def test_a_silent_watch_is_given_up_within_a_minute():
    assert max(cache._WATCH_SECONDS) + cache._OVERDUE_SECONDS < 60


def test_retry_after_holds_back_every_key_of_a_queue():
    calls = queue.SimpleQueue()

    def reconcile(key):
        calls.put((key, time.monotonic()))
        if not refused.is_set():
            refused.set()
            raise ApiError(429, "too many requests", retry_after=0.2)

    refused, work = threading.Event(), Queue("throttled", reconcile)
    work.add("a")
    work.add("b")
    work.start(lambda: True)
    keys, times = zip(*(calls.get(timeout=30) for _ in range(3)), strict=True)
    assert keys == ("a", "b", "a")
    assert times[1] - times[0] >= 0.2


def test_a_cache_that_is_out_of_touch_says_for_how_long(tmp_path):
    (kubeconfig := tmp_path / "config").write_text(f"""
        current-context: a
        contexts: [{{name: a, context: {{cluster: a}}}}]
        clusters: [{{name: a, cluster: {{server: "http://127.0.0.1:{free_ports(1)[0]}"}}}}]
    """)
    caches, kind = Caches(), Kind("v1", "Widget", "widgets", Object)
    one, other = caches.watch(kind), caches.watch(kind)
    caches.start(Api.connect(str(kubeconfig)))
    caches.stop()
    wait_for("them to stop", lambda: all(thread.name != "widgets" for thread in threading.enumerate()), 30)

    def metric():
        return REGISTRY.get_sample_value("devwarden_cache_stale_seconds", {"kind": "widgets"})

    other.fresh = True
    assert 0 < caches.stale_seconds <= metric() <= one.stale_seconds
    one.fresh = True
    assert caches.stale_seconds == metric() == 0
