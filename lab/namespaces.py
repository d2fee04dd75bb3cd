"""Makes, enters and ends Linux namespaces. Ending a pid namespace ends every process and mount in it."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lab.commands import Arg
from lab.waiting import wait_for

# For one-off commands that mount things: nothing that they leave behind outlives them.
SANDBOX = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
# The same, and killed if the thread that started it dies.
TIED_SANDBOX = ("setpriv", "--pdeathsig", "KILL", *SANDBOX)
# A shell as pid 1 reaps orphans while it waits.
IDLE_INIT = ("sh", "-c", "while :; do sleep 86400; done")
_CLONE_NEWNET = 0x40000000


def spawn(command: Sequence[Arg], log: Path, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Starts a daemon, out of reach of the terminal's Ctrl-C."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, cwd="/", start_new_session=True
        )


def child_of(pid: int) -> int:
    """nsenter and unshare fork to enter a pid namespace: this is the process that they wait for."""
    return wait_for(f"process {pid} to start its child", lambda: next(iter(children(pid)), None), 10, 0.005)


def children(pid: int) -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and _status(int(name))[1:2] == [str(pid)]]


def start_time(pid: int) -> str | None:
    """Tells a live process from a later one with the same id. None once it has ended."""
    fields = _status(pid)
    # A zombie's other threads may still be exiting, and holding its sockets.
    ended = not fields or (fields[0] in "ZX" and fields[17] in ("0", "1"))
    return None if ended else fields[19]


def remember(pid: int, file: Path) -> None:
    file.write_text(f"{pid} {start_time(pid)}")


def recall(file: Path) -> int | None:
    """The process that `remember` recorded, if that very process still runs."""
    with suppress(FileNotFoundError, ValueError):
        pid, started = file.read_text().split()
        if start_time(int(pid)) == started:
            return int(pid)
    return None


def end(file: Path, signal_number: int = signal.SIGKILL) -> None:
    """Signals the remembered process and waits until it is gone."""
    if pid := recall(file):
        with suppress(ProcessLookupError):
            os.kill(pid, signal_number)
        wait_for(f"{file.stem} to end", lambda: recall(file) is None, 60, 0.01)


@contextmanager
def network_of(pid: int) -> Iterator[None]:
    """Moves the calling thread, and the threads and processes that it starts, into that process's network."""
    with open("/proc/thread-self/ns/net") as home, open(f"/proc/{pid}/ns/net") as target:
        _set_network(target.fileno())
        try:
            yield
        finally:
            _set_network(home.fileno())


def _set_network(descriptor: int) -> None:
    # os.setns arrives in Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name: state, parent, and so on."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []
