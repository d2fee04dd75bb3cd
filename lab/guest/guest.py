"""node-v: a QEMU guest with a real kernel, cgroup v2, an IOMMU and a USB controller, for real sysfs and uevents."""

import base64
import json
import platform
import secrets
import shlex
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from lab import namespaces
from lab.cluster import addresses
from lab.cluster.cluster import Cluster
from lab.commands import Arg, LabError, Result, checked, in_parallel
from lab.downloads import cache, debian
from lab.guest import acceleration, boot, qemu
from lab.progress import step
from lab.waiting import wait_for

NAME = "node-v"
_BOOT_ATTEMPTS = 3
_HARDWARE = (
    "intel-iommu,intremap=on",
    "qemu-xhci,id=usb",
    f"virtio-net-pci,netdev=lan,romfile=,mac={addresses.mac(addresses.NODES[NAME])}",
    "e1000e,romfile=",  # Can be bound to vfio-pci.
    "bochs-display,romfile=",  # A DRM card.
    "edu,addr=8.0,multifunction=on",  # These two share an IOMMU group.
    "edu,addr=8.1",
    "pcie-root-port,id=bridge,addr=9.0",
    "igb,bus=bridge,romfile=",  # Has SR-IOV, with an IOMMU group for each virtual function.
    "virtio-blk-pci,drive=disk",
)
_KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 intel_iommu=on isolcpus=2,3",
    # The rest make emulation cheaper.
    "mitigations=off init_on_alloc=0",
    "tsc=reliable",  # Otherwise the clock is the HPET, and each reading takes QEMU's global lock.
    "norandmaps",  # QEMU translates a program again for each address that it is loaded at.
)


class Guest:
    name = NAME

    def __init__(self, cluster: Cluster) -> None:
        self._folder = cluster.state / NAME

    def run(self, *command: Arg, check: bool = True, timeout: float = 120) -> Result:
        """Runs a command as root in the guest, over a serial line: one at a time, and with no standard input."""
        words, token = [str(word) for word in command], secrets.token_hex(4)
        with cache.locked("guest-console"), self._connect("console", timeout) as console:
            console.write(f"{token} {base64.b64encode(shlex.join(words).encode()).decode()}\n")
            console.flush()
            # Any other line is the late answer to a command that timed out.
            answer = next((line for line in console if line.startswith(token)), None)
        if answer is None:
            raise LabError(f"{NAME} stopped while it ran `{shlex.join(words)}`")
        _, status, *streams = answer.rstrip("\n").split(" ")
        stdout, stderr = (base64.b64decode(stream).decode(errors="replace") for stream in streams)
        result = subprocess.CompletedProcess(words, int(status), stdout, stderr)
        return checked(result) if check else result

    def plug_serial(self, id: str, serial: str, port: int) -> None:
        """Plugs an FTDI adapter, 0403:6001, into USB port 1 to 4. The kernel notices a moment later."""
        if id not in [device["label"] for device in self.qmp("query-chardev")]:
            self.qmp("chardev-add", {"id": id, "backend": {"type": "null", "data": {}}})
        self.plug(id, "usb-serial", port, {"serial": serial, "chardev": id, "always-plugged": True})

    def plug_disk(self, id: str, serial: str, port: int) -> None:
        """Plugs in a flash drive, 46f4:0001, that reads as zeros."""
        if id not in [node["node-name"] for node in self.qmp("query-named-block-nodes")]:
            self.qmp("blockdev-add", {"node-name": id, "driver": "null-co", "size": 2**20, "read-zeroes": True})
        self.plug(id, "usb-storage", port, {"serial": serial, "drive": id})

    def plug_speaker(self, id: str, port: int) -> None:
        """Plugs in a sound card, 46f4:0002, whose output goes nowhere."""
        self.plug(id, "usb-audio", port, {"audiodev": "silence"})

    def plug(self, id: str, driver: str, port: int, properties: dict[str, object] | None = None) -> None:
        """Plugs in any of QEMU's USB devices, such as usb-kbd."""
        self.qmp("device_add", {"id": id, "driver": driver, "bus": "usb.0", "port": str(port), **(properties or {})})

    def unplug(self, id: str) -> None:
        """Returns once the kernel has let go of the device, so that its tty's number is free for the next one."""
        port = self.qmp("qom-get", {"path": f"/machine/peripheral/{id}", "property": "port"})
        self.qmp("device_del", {"id": id})

        def gone() -> bool:
            in_qemu = [child["name"] for child in self.qmp("qom-list", {"path": "/machine/peripheral"})]
            in_kernel = self.run("ls", "/sys/bus/usb/devices").stdout.split()
            return id not in in_qemu and not any(name.endswith(f"-{port}") for name in in_kernel)

        wait_for(f"{id} to be unplugged", gone, timeout=30)

    def qmp(self, command: str, arguments: dict[str, object] | None = None) -> Any:
        """Sends one command to QEMU's monitor, and returns its result."""
        with self._connect("qmp", timeout=30) as monitor:
            for request in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments or {}}):
                monitor.write(json.dumps(request) + "\n")
                monitor.flush()
                reply = next(each for each in map(json.loads, monitor) if "return" in each or "error" in each)
        if "error" in reply:
            raise LabError(f"QEMU refused {command}: {reply['error']['desc']}")
        return reply["return"]

    @contextmanager
    def _connect(self, channel: str, timeout: float) -> Iterator[TextIO]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            try:
                connection.connect(str(self._folder / f"{channel}.sock"))
            except (FileNotFoundError, ConnectionRefusedError):
                raise LabError(f"{NAME} is not running; start it with `python -m lab up --guest`") from None
            with connection.makefile("rw") as stream:
                yield stream


@contextmanager
def running(cluster: Cluster) -> Iterator[Guest]:
    """Joins node-v for the length of the block. It gets the images that the cluster has now, so install first."""
    try:
        yield start(cluster)
    finally:
        stop(cluster)


def start(cluster: Cluster) -> Guest:
    """Boots node-v and waits until it is Ready. It ends with the cluster at the latest."""
    if platform.machine() != "x86_64":
        raise LabError("the guest runs this machine's programs on an emulated PC, so it needs an x86_64 machine")
    with cluster.outside_network():
        debian.require({"depmod": "kmod", "mke2fs": "e2fsprogs"})
        qemu.prefix()
        boot.write_script(cluster, NAME)
        with step(f"preparing {NAME}'s kernel and disk"):
            in_parallel(boot.kernel, lambda: boot.make_disk(cluster, NAME))
    cluster.run("ip", "tuntap", "add", NAME, "mode", "tap")
    cluster.run("ip", "link", "set", NAME, "master", "br0", "up")
    _power_on(cluster)
    return Guest(cluster)


def reboot(cluster: Cluster) -> None:
    """Cuts the power once the disk is written, and boots again from that disk."""
    # Read-only first, because the disk has no journal.
    Guest(cluster).run("sh", "-c", "sync; echo u >/proc/sysrq-trigger; sleep 2")
    namespaces.end(cluster.state / f"{NAME}.pid")
    _power_on(cluster)


def stop(cluster: Cluster) -> None:
    """Powers node-v off, and removes its Node and its pods."""
    namespaces.end(cluster.state / f"{NAME}.pid")
    cluster.run("ip", "link", "delete", NAME, check=False)
    cluster.run(*cluster.inside("rm", "-f", boot.disk(cluster, NAME)))
    cluster.kubectl("delete", "node", NAME, "--ignore-not-found")
    its_pods = ("--all-namespaces", f"--field-selector=spec.nodeName={NAME}")
    cluster.kubectl("delete", "pods", *its_pods, "--force", "--grace-period=0", "--ignore-not-found")


def _power_on(cluster: Cluster) -> None:
    """Now and then, QEMU 10.0's emulation aborts or loses a processor's timer in the kernel's first seconds."""
    accelerator = acceleration.choose(boot.kernel())
    for _ in range(_BOOT_ATTEMPTS):
        with step(f"booting {NAME} under {'KVM' if accelerator == acceleration.KVM else 'emulation'}"):
            if _boots(cluster, accelerator):
                cluster.wait_until_ready(NAME, timeout=300)
                return
        namespaces.end(cluster.state / f"{NAME}.pid")
    raise LabError(f"{NAME} failed to boot {_BOOT_ATTEMPTS} times: see {NAME}.log and {_console_log(cluster)}")


def _boots(cluster: Cluster, accelerator: tuple[str, ...]) -> bool:
    """Whether its kubelet reports, before QEMU ends or the kernel stalls."""

    def boot_id() -> str:
        node = ("get", "node", NAME, "--ignore-not-found", "--output=jsonpath={.status.nodeInfo.bootID}")
        return cluster.kubectl(*node).stdout

    def has_failed() -> bool:
        return not cluster.is_running(NAME) or b"Possible timer handling issue" in console.read_bytes()

    before, console = boot_id(), _console_log(cluster)
    console.write_bytes(b"")
    cluster.launch(NAME, *qemu.command(), *accelerator, *_qemu_options(cluster))
    wait_for(f"the kubelet of {NAME}", lambda: boot_id() != before or has_failed(), timeout=300, interval=1)
    return boot_id() != before


def _console_log(cluster: Cluster) -> Path:
    return cluster.logs / f"{NAME}.console.log"


def _qemu_options(cluster: Cluster) -> list[str]:
    kernel, folder, script = boot.kernel(), cluster.state / NAME, boot.script(cluster, NAME)
    options = [
        ("-m", "2048"),
        ("-smp", "4"),
        ("-serial", f"file:{_console_log(cluster)}"),
        ("-serial", f"unix:{folder}/console.sock,server=on,wait=off"),
        ("-qmp", f"unix:{folder}/qmp.sock,server=on,wait=off"),
        ("-netdev", f"tap,id=lan,ifname={NAME},script=no,downscript=no"),
        ("-drive", f"if=none,id=disk,format=raw,cache=unsafe,file={boot.disk(cluster, NAME)}"),
        ("-audiodev", "none,id=silence"),
        *(("-device", device) for device in _HARDWARE),
        ("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        ("-kernel", f"{kernel}/vmlinuz"),
        ("-initrd", f"{kernel}/initrd"),
        ("-append", " ".join([*_KERNEL_OPTIONS, f"start={script}"])),
    ]
    return [word for option in options for word in option]
