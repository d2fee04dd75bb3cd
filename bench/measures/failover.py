"""From the end of the leading controller, until the other one has written a pool's status"""

import os
import signal
import time
from contextlib import ExitStack
from itertools import count

from bench.figures import Row
from bench.fleet import Fleet, fleet
from bench.processes import PROMPTLY, Process, part
from core.names import NAMESPACE
from lab.commands import LabError
from lab.waiting import wait_for

_LEASE = "devwarden-controller"
_RELEASE_0_1_SECONDS = 15
_IDLE_SECONDS = 4


class _Pair:
    """A leader and a standby. The standby succeeds the leader, and a new standby is started."""

    def __init__(self, cluster: Fleet, stack: ExitStack) -> None:
        self._cluster, self._stack, self._numbers = cluster, stack, count()
        self._replicas: list[tuple[str, Process, ExitStack]] = []
        self._add()
        self._wait_for_status()

    def settled(self) -> list[Process]:
        """The leader and the standby, once both are idle."""
        if len(self._replicas) == 1:
            self._add()
        processes = [process for _, process, _ in self._replicas]
        for process in processes:
            process.wait_until_quiet(0.25)
        return processes

    def fail_over(self, how: signal.Signals, delay: float = 0, term: int = 0) -> float:
        """`delay` moves the signal between two renewals. With `term`, the Lease is left saying that many seconds."""
        self.settled()
        time.sleep(delay)
        self._require_holder()
        _, leader, running = self._replicas.pop(0)
        started = time.monotonic()
        os.kill(leader.pid, how)
        running.close()
        if term:
            self._cluster.patch("Lease", _LEASE, {"spec": {"leaseDurationSeconds": term}}, NAMESPACE)
        self._cluster.patch("DevicePool", "gpu/status", {"status": None})
        self._wait_for_status()
        seconds = time.monotonic() - started
        self._require_holder()
        return seconds

    def _add(self) -> None:
        uid, running = f"replica-{next(self._numbers)}", self._stack.enter_context(ExitStack())
        process = running.enter_context(part("controller", self._cluster.credentials, f"--pod-uid={uid}"))
        self._replicas.append((uid, process, running))

    def _wait_for_status(self) -> None:
        def written() -> bool:
            return bool(self._cluster.get("DevicePool", "gpu").get("status", {}).get("nodes") == self._cluster.size)

        wait_for("a controller to write the pool's status", written, timeout=60, interval=PROMPTLY)

    def _require_holder(self) -> None:
        holder = self._cluster.get("Lease", _LEASE, NAMESPACE)["spec"].get("holderIdentity", "")
        if not holder.endswith(self._replicas[0][0]):
            raise LabError(f"the Lease is held by {holder or 'nobody'}, and not by {self._replicas[0][0]}")


def run(quick: bool) -> list[Row]:
    size, repetitions = (20, 1) if quick else (500, 5)
    with fleet() as cluster, ExitStack() as stack:
        cluster.grow(size)
        pair = _Pair(cluster, stack)
        leader, standby = _idle_percent(pair.settled(), 1 if quick else _IDLE_SECONDS)
        killed = [pair.fail_over(signal.SIGKILL, delay=turn / repetitions) for turn in range(repetitions)]
        rows = [
            Row(f"Killed, {size} nodes", "s", killed, at_most=5),
            Row("Told to stop, so that it hands the Lease over", "s", [pair.fail_over(signal.SIGTERM)]),
        ]
        if not quick:
            seconds = pair.fail_over(signal.SIGKILL, term=_RELEASE_0_1_SECONDS)
            rows += [Row(f"Baseline: killed, with release 0.1's term of {_RELEASE_0_1_SECONDS} s", "s", [seconds])]
    return [
        *rows,
        Row("Beforehand, the leader's idle CPU", "% of a core", [leader]),
        Row("The other's", "% of a core", [standby]),
    ]


def _idle_percent(processes: list[Process], seconds: float) -> list[float]:
    before = [process.cpu_seconds for process in processes]
    time.sleep(seconds)
    return [100 * (process.cpu_seconds - used) / seconds for process, used in zip(processes, before, strict=True)]
