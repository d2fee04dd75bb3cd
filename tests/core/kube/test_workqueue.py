"""The queue's worker, on the test's own thread and clock."""

import random
from contextlib import nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest

from core.kube import workqueue
from core.kube.errors import ApiError
from core.kube.workqueue import Queue
from tests.clock import Clock

FAILURE = ApiError(0, "refused")


class Idle(BaseException):
    """The worker would now wait for ever."""


class Condition(nullcontext):
    def __init__(self, clock):
        super().__init__()
        self.clock = clock

    def notify(self):
        pass

    def wait(self, seconds):
        if seconds is None:
            raise Idle
        self.clock.sleep(seconds)


class Worker:
    def __init__(self, clock):
        self.clock, self.queue = clock, Queue("test", self._reconcile)

    def run(self, may_act=lambda: True, **outcomes):
        """`outcomes` is what each key's reconciles return, raise or do. Returns each reconcile's key and time."""
        self.outcomes, self.calls = outcomes, []
        with pytest.raises(Idle):
            self.queue.start(may_act)
        return self.calls

    def _reconcile(self, key):
        self.calls.append((key, round(self.clock.now, 3)))
        outcome = self.outcomes[key].pop(0) if self.outcomes.get(key) else None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome() if callable(outcome) else outcome


@pytest.fixture
def worker(monkeypatch):
    """Each back-off is the longest that it may be."""
    clock = Clock(monkeypatch, workqueue)
    clock.now = 0
    threading = SimpleNamespace(
        Condition=lambda: Condition(clock),
        Thread=lambda target, args, **_: SimpleNamespace(start=lambda: target(*args)),
    )
    monkeypatch.setattr(workqueue, "threading", threading)
    monkeypatch.setattr(random, "random", lambda: 1)
    return Worker(clock)


def test_a_key_that_is_added_many_times_is_handled_once_at_the_earliest_time(worker):
    for key, after in [("a", 5), ("a", 2), ("a", 9), ("b", 1), ("b", 1)]:
        worker.queue.add(key, after)
    assert worker.run() == [("b", 1), ("a", 2)]


def test_a_time_that_was_superseded_does_not_bring_a_later_one_forward(worker):
    worker.queue.add("a", 5)
    worker.queue.add("a")
    assert worker.run(a=[30, 0]) == [("a", 0), ("a", 30), ("a", 30)]


def test_a_key_that_is_added_while_it_is_handled_is_handled_again(worker):
    worker.queue.add("a")
    assert worker.run(a=[lambda: worker.queue.add("a")]) == [("a", 0), ("a", 0)]


@pytest.mark.parametrize("error", [FAILURE, ApiError(409, "conflict"), KeyError("a bug")])
def test_retries_double_up_to_ten_seconds_and_start_again_after_a_success(worker, error):
    worker.queue.add("a")
    times = [time for _, time in worker.run(a=[*[error] * 9, 100, error])]
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert waits == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 10, 10, 100, 0.1])


def test_a_key_that_fails_delays_no_other(worker):
    worker.queue.add("a")
    worker.queue.add("b", 0.35)
    calls = worker.run(a=[FAILURE] * 3, b=[FAILURE])
    assert calls == [("a", 0), ("a", 0.1), ("a", 0.3), ("b", 0.35), ("b", 0.45), ("a", 0.7)]


def test_retry_after_holds_back_every_key_and_counts_towards_the_retry(worker):
    worker.queue.add("a")
    worker.queue.add("b")
    assert worker.run(a=[ApiError(429, "slow down", retry_after=3)]) == [("a", 0), ("b", 3), ("a", 6)]


def test_keys_wait_while_the_worker_may_not_act(worker):
    worker.queue.add("a")
    worker.queue.add("b", 10)
    calls = worker.run(may_act=lambda: 4.95 < worker.clock.now < 8 or worker.clock.now > 19.95)
    assert calls == [("a", 5), ("b", 20)]
