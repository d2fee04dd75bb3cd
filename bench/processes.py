"""Runs the real parts and the baselines as processes on loopback, and reads what they cost from /proc."""

import re
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from lab.commands import Arg, LabError, direct_env
from lab.paths import CHECKOUT
from lab.simulation.local_control_plane import free_ports
from lab.waiting import wait_for

PROMPTLY = 0.02


class Process:
    def __init__(self, pid: int, port: int) -> None:
        self.pid, self.port = pid, port
        self.seconds_to_ready = 0.0

    @property
    def cpu_seconds(self) -> float:
        # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it. /proc counts only in ticks of 10 ms.
        return time.clock_gettime((~self.pid << 3) | 2)

    @property
    def mebibytes(self) -> float:
        return self._memory("VmRSS")

    @property
    def peak_mebibytes(self) -> float:
        return self._memory("VmHWM")

    def wait_until_quiet(self, seconds: float = 0.5) -> None:
        """Until it has used under a twentieth of a core for this long."""

        def quiet() -> bool:
            before = self.cpu_seconds
            time.sleep(seconds)
            return self.cpu_seconds - before < seconds / 20

        wait_for("the process to go quiet", quiet, timeout=120, interval=0)

    def _memory(self, field: str) -> float:
        [kibibytes] = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(kibibytes) / 1024


def part(
    name: str, *args: Arg, tls: ssl.SSLContext | None = None, source: Path = CHECKOUT
) -> AbstractContextManager[Process]:
    return _running("cli", name, *args, tls=tls, source=source)


def baseline(name: str, *args: Arg, tls: ssl.SSLContext | None = None) -> AbstractContextManager[Process]:
    return _running("bench.baselines", name, *args, tls=tls)


def connect(port: int, tls: ssl.SSLContext | None = None) -> HTTPConnection:
    if tls:
        return HTTPSConnection("127.0.0.1", port, timeout=30, context=tls)
    return HTTPConnection("127.0.0.1", port, timeout=30)


def post(connection: HTTPConnection, path: str, body: bytes) -> bytes:
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply = response.read()
    if response.status >= 300:
        raise LabError(f"{path} answered {response.status}: {reply[:500]!r}")
    return reply


@contextmanager
def _running(module: str, *args: Arg, tls: ssl.SSLContext | None, source: Path = CHECKOUT) -> Iterator[Process]:
    """Enters once the process says that it is ready."""
    [port] = free_ports(1)
    command = [sys.executable, "-m", module, *map(str, args), f"--listen=127.0.0.1:{port}"]
    started = time.monotonic()
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=source, env=direct_env()) as child,
    ):

        def ready() -> bool:
            if child.poll() is not None:
                raise LabError(f"{args[0]} has ended:\n{Path(log.name).read_text()[-2000:]}")
            return _is_ready(port, tls)

        try:
            wait_for(f"{args[0]} to be ready", ready, timeout=120, interval=PROMPTLY)
            process = Process(child.pid, port)
            process.seconds_to_ready = time.monotonic() - started
            yield process
        finally:
            child.terminate()


def _is_ready(port: int, tls: ssl.SSLContext | None) -> bool:
    try:
        with closing(connect(port, tls)) as connection:
            connection.request("GET", "/ready")
            return connection.getresponse().status == 200
    except ConnectionError:
        return False
