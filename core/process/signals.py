"""A clean stop on SIGTERM and Ctrl-C."""

import signal
import socket
import threading


def stop_event() -> threading.Event:
    """An event that either signal sets. Call it from the main thread."""
    stopped = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopped.set())
    return stopped


def sleep_until(stopped: threading.Event) -> None:
    """For the main thread. Any thread may get the signal, and `stopped.wait()` would then sleep through it."""
    woken, waker = socket.socketpair()
    with woken, waker:
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        while not stopped.is_set():
            woken.recv(1)
        signal.set_wakeup_fd(-1)
