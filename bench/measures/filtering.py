"""filter, while 50 reports a second arrive"""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import msgspec

from bench import objects
from bench.copies import node_name
from bench.figures import Row, interleaved, percentile, ratios
from bench.fleet import Fleet, fleet
from bench.processes import baseline, connect, part, post
from extender import shortlist
from lab.commands import LabError

_REPORTS_PER_SECOND = 50
# The reports break and mend a card on this many nodes in turn, so some are always refused.
_CHANGING = 25
# A scheduler works between calls. With no pause, so few calls would meet a report that p99 might not show one.
_PAUSE_SECONDS = 0.002


def run(quick: bool) -> list[Row]:
    sizes, calls, repetitions = ((100,), 200, 1) if quick else ((1000, 5000), 1000, 5)
    rows = []
    with fleet() as cluster:
        for size in sizes:
            cluster.grow(size)
            names = random.Random(0).sample([node_name(number) for number in range(size)], size)
            body = msgspec.json.encode({"Pod": cluster.holders(0)[0], "Nodes": None, "NodeNames": names})
            with part("extender", cluster.credentials) as ours, baseline("flask") as flask, _reports(cluster) as sent:
                ports, started = {"devwarden": ours.port, "do-nothing Flask": flask.port}, time.monotonic()
                p99 = interleaved(list(ports), repetitions, partial(_p99, ports, body, size, calls))
                rate = len(sent) / (time.monotonic() - started)
            rows += [Row(f"{size:,} names, p99: {name}", "ms", samples) for name, samples in p99.items()]
            rows += [Row(f"{size:,} names, p99: ratio", "", ratios(*p99.values()), at_most=2)]
            if rate < 0.9 * _REPORTS_PER_SECOND:
                raise LabError(f"only {rate:.0f} reports a second could be sent: the machine is too busy")
    return rows


def _p99(ports: dict[str, int], body: bytes, size: int, calls: int, name: str) -> float:
    times = []
    with closing(connect(ports[name])) as connection:
        for _ in range(calls):
            time.sleep(_PAUSE_SECONDS)
            started = time.perf_counter()
            reply = post(connection, "/filter", body)
            times.append(time.perf_counter() - started)
    answer = msgspec.json.decode(reply)
    refused = [*answer.get("FailedNodes", ()), *answer.get("FailedAndUnresolvableNodes", ())]
    if len(refused) > _CHANGING or len(answer.get("NodeNames", ())) < min(shortlist.SIZE, size - _CHANGING):
        raise LabError(f"{name} refused healthy nodes: {reply[:500]!r}")
    return 1000 * percentile(times, 99)


@contextmanager
def _reports(cluster: Fleet) -> Iterator[list[int]]:
    """Yields the list of those sent so far."""
    stopped, sent, started = threading.Event(), [], time.monotonic()
    statuses = [
        (node_name(number), msgspec.json.encode({"status": objects.reported(cluster.holders(number), broken)}))
        for broken in (1, 0)
        for number in range(_CHANGING)
    ]

    def send() -> None:
        for count, (name, status) in enumerate(itertools.cycle(statuses)):
            if stopped.wait(started + count / _REPORTS_PER_SECOND - time.monotonic()):
                return
            cluster.patch("NodeDevices", f"{name}/status", msgspec.Raw(status))
            sent.append(count)

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield sent
        finally:
            stopped.set()
        sender.result()
