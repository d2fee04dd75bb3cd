"""A USB serial adapter of the guest, with the far end of its line in this process's hands."""

import socket
from contextlib import suppress

from lab.cluster.cluster import Cluster
from lab.guest.guest import Guest
from lab.waiting import wait_for

SELECTOR = {"vendor": "0403", "product": "6001", "expose": ["tty"], "mountPath": "/dev/radio"}
# Not with busybox's cat, whose sendfile locks the log's pipe while it waits for the tty.
READER = "exec 3<>/dev/radio; echo hello >&3; while read -r line <&3; do echo $line; done; exit 1"
"""A container's script: it greets the adapter, prints what it reads, and exits when the adapter goes."""


class Adapter:
    def __init__(self, cluster: Cluster, guest: Guest, serial: str, port: str) -> None:
        """`serial` must be new to this guest. A port behind a hub is written as `1.2`."""
        self.serial, self._guest, self._port, self._plugged = serial, guest, port, False
        path = str(cluster.state / guest.name / f"{serial}.sock")
        server = {"addr": {"type": "unix", "data": {"path": path}}, "server": True, "wait": False}
        guest.qmp("chardev-add", {"id": serial, "backend": {"type": "socket", "data": server}})
        self._line = socket.socket(socket.AF_UNIX)
        self._line.connect(path)
        self._line.setblocking(False)
        self._heard = b""

    @property
    def id(self) -> str:
        return f"usb-0403-6001-{self.serial}"

    def plug(self) -> None:
        """The kernel notices a moment later, and gives it the lowest tty number that is free."""
        self.was_greeted()
        self._heard, self._plugged = b"", True
        device = {"id": self.serial, "driver": "usb-serial", "bus": "usb.0", "port": self._port}
        self._guest.qmp("device_add", device | {"serial": self.serial, "chardev": self.serial, "always-plugged": True})

    def wait_for_tty(self) -> str:
        script = f"basename /sys/bus/usb/devices/*-{self._port}:1.0/ttyUSB*/tty/ttyUSB*"

        def tty() -> str:
            return self._guest.run("sh", "-c", script).stdout.strip().removeprefix("ttyUSB*")

        return wait_for(f"the tty of {self.serial}", tty)

    def pull(self) -> None:
        self._guest.unplug(self.serial)
        self._plugged = False

    def was_greeted(self) -> bool:
        """Whether `READER` has opened it since it was last plugged in."""
        with suppress(BlockingIOError):
            self._heard += self._line.recv(1 << 16)
        return b"hello" in self._heard

    def send(self, line: str) -> None:
        self._line.sendall(f"{line}\n".encode())

    def close(self) -> None:
        if self._plugged:
            self.pull()
        self._line.close()
