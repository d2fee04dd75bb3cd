"""From a replug, until the pod's next container has its device"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

from bench.agents import STEADY
from bench.figures import Row
from bench.processes import PROMPTLY
from core.text.timestamps import unix_time
from fakedev.usb import UsbDevice
from lab.commands import LabError
from lab.guest import guest as qemu
from lab.progress import step
from lab.testing import workloads
from lab.testing.adapter import READER, SELECTOR, Adapter
from lab.testing.dra import wait_for_rewriting
from lab.testing.site import Site, new_site
from lab.testing.workloads import Manifest
from lab.waiting import minimum_timeout, wait_for

USES_LAB = True

_NODE = "node-a"
_TARGET_SECONDS = 3
_HUB_PORTS = 8
_STICK = {"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/stick"}
_CORAL = {"usb": [{"vendor": "1a6e", "product": "089a"}, {"vendor": "18d1", "product": "9302"}]}
# A pod's /dev/shm outlasts its containers.
_EXITS_ONCE = "[ -e /dev/shm/ran ] || { touch /dev/shm/ran; sleep 3; echo down; exit 1; }; echo up"


def run(quick: bool) -> list[Row]:
    """Only a container's first restart is prompt, so each sample has a pod of its own."""
    count = 2 if quick else 10
    with new_site() as site:
        with site.cluster.network(), step("repairing on a lab node"):
            site.install(("fake-root", "repair"))
            rows = _on_a_lab_node(site, count)
            site.clear()
            # Before the guest joins, so that no other part is scheduled onto it.
            site.install((), only_on="no-node-yet")
        with qemu.running(site.cluster) as guest, site.cluster.network(), minimum_timeout(240):
            site.install((), only_on=guest.name)
            with step("repairing on the guest"):
                return rows + _on_the_guest(site, guest, count)


def _on_a_lab_node(site: Site, count: int) -> list[Row]:
    tree, node = site.tree(_NODE), site.cluster.nodes[_NODE]
    for index in range(2 * count):
        tree.plug(_stick(index, tty=index))
    for index in range(count):
        tree.plug(UsbDevice(f"2-{index + 1}", "1a6e", "089a"))
    site.create(workloads.pool("stick", {"usb": [_STICK]}), workloads.pool("coral", _CORAL, api="DRA"))
    for index in range(count):
        site.create(workloads.pod(f"plain-{index}x", {}, "echo up", nodeName=_NODE))
    sticks = _start(site, _NODE, "stick", 2 * count, "echo $((0x$(stat -c %T /dev/stick)))")
    corals = _start(site, _NODE, "coral", count, "ls /dev/bus/usb/002")

    def restart(index: int) -> float:
        node.kill_container(f"plain-{index}x")
        return _seconds_until_logged(site, f"plain-{index}x", "up", time.time())

    def replug(index: int) -> float:
        holder = sticks[f"usb-10c4-ea60-SN{index}"]
        tree.unplug(_stick(index, index).port)
        node.kill_container(holder)  # A generated file never hangs up on its reader.
        wait_for(f"{holder} to exit", partial(_has_exited, site, holder))
        started = time.time()
        tree.plug(_stick(index, tty=100 + index))
        return _seconds_until_logged(site, holder, str(100 + index), started)

    def swap(one: int, two: int) -> Iterator[float]:
        for index in (one, two):
            tree.unplug(_stick(index, index).port)
        plugged = {}
        for index, tty in ((one, two), (two, one)):
            plugged[index, tty] = time.time()
            tree.plug(_stick(index, tty))
        for (index, tty), started in plugged.items():
            yield _seconds_until_logged(site, sticks[f"usb-10c4-ea60-SN{index}"], str(tty), started)

    def load_firmware(index: int) -> float:
        port, started = f"2-{index + 1}", time.time()
        tree.plug(UsbDevice(port, "18d1", "9302", devnum=100 + index))
        return _seconds_until_logged(site, corals[f"usb-port-{port}"], str(100 + index), started)

    restarts, replugs, loads = (
        [measure(index) for index in range(count)] for measure in (restart, replug, load_firmware)
    )
    swaps = [seconds for index in range(count, 2 * count, 2) for seconds in swap(index, index + 1)]
    return [
        Row(
            "Lab node: a stick returns as another tty, and its program had exited",
            "s",
            replugs,
            at_most=_TARGET_SECONDS,
        ),
        Row(
            "Lab node: two sticks swap numbers, and the agent stops their programs", "s", swaps, at_most=_TARGET_SECONDS
        ),
        Row(
            "Lab node, DRA: a Coral changes its ids, and the agent stops its program",
            "s",
            loads,
            at_most=_TARGET_SECONDS,
        ),
        Row("Lab node, baseline: the kubelet restarts a killed container that has no device", "s", restarts),
    ]


def _on_the_guest(site: Site, guest: qemu.Guest, count: int) -> list[Row]:
    """The kernel hands out the lowest free number. So once a spare has gone, each adapter gets the last one's."""
    with ExitStack() as stack:
        ports = [f"{1 + index // _HUB_PORTS}.{1 + index % _HUB_PORTS}" for index in range(count)]
        for hub in {int(port[0]) for port in ports}:
            guest.plug(f"hub-{hub}", "usb-hub", hub)
        spare, *adapters = (
            stack.enter_context(closing(Adapter(site.cluster, guest, f"SN{index}", port)))
            for index, port in enumerate(["4", *ports])
        )
        for adapter in (spare, *adapters):
            adapter.plug()
            adapter.wait_for_tty()
        spare.pull()
        site.create(workloads.pool("radio", {"usb": [SELECTOR]}, health=STEADY))

        def repair(*pulled: Adapter) -> list[float]:
            """Puts them back in the opposite order."""
            for adapter in pulled:
                adapter.pull()
            wait_for("the readers to exit", lambda: all(_has_exited(site, holders[each.id]) for each in pulled))
            seconds = []
            for adapter in reversed(pulled):
                started = time.monotonic()
                adapter.plug()
                wait_for(f"{adapter.serial} to be opened", adapter.was_greeted, interval=PROMPTLY)
                seconds.append(time.monotonic() - started)
            # Only a container whose device came back under another number is reported as repaired.
            for adapter in pulled:
                wait_for("a repair", partial(site.events, site.get("Pod", holders[adapter.id]), "DeviceRepaired"))
            return seconds

        holders = _start(site, guest.name, "radio", count, READER)
        replugs = [seconds for adapter in adapters for seconds in repair(adapter)]
        site.delete("Pod")
        holders = _start(site, guest.name, "radio", count, READER, prefix="second-")
        swaps = [seconds for pair in zip(adapters[::2], adapters[1::2], strict=True) for seconds in repair(*pair)]
        restarts = [_seconds_to_restart(site, guest.name, f"plain-{index}x") for index in range(count)]
    return [
        Row("Guest: an adapter returns as another tty", "s", replugs, at_most=_TARGET_SECONDS),
        Row("Guest: two adapters swap numbers", "s", swaps, at_most=_TARGET_SECONDS),
        Row("Guest, baseline: the kubelet restarts a container that has exited and has no device", "s", restarts),
    ]


def _seconds_to_restart(site: Site, node: str, name: str) -> float:
    """From the last line of a new pod's first container to the first line of its second."""
    site.create(workloads.pod(name, {}, _EXITS_ONCE, nodeName=node))
    _wait_for_restart(site, name)
    (ended, _), (started, _) = (_only_line(site, name, previous=previous) for previous in (True, False))
    site.delete("Pod", name)
    wait_for(f"{name} to go", lambda: not site.get("Pod", name))
    return started - ended


def _stick(index: int, tty: int) -> UsbDevice:
    """Its file is never opened, so its number can be a real tty's."""
    return UsbDevice(f"1-{index + 1}", "10c4", "ea60", f"SN{index}", tty=f"ttyUSB{tty}", tty_number=(188, tty))


def _start(site: Site, node: str, pool: str, count: int, script: str, prefix: str = "") -> dict[str, str]:
    """Bare pods for all of a pool's devices. Returns their names by device id."""
    resource = f"devwarden.io/{pool}"
    site.wait_for_pool(pool, free=count)
    if site.get("DevicePool", pool)["spec"].get("api") == "DRA":
        wait_for_rewriting(site, resource)
    else:
        site.wait_for_webhook(resource)
    for index in range(count):
        pod = workloads.pod(f"{prefix}{pool}-{index}x", {resource: 1}, script)
        pod["metadata"]["labels"] = {"app": pool}
        site.create(pod)
    site.running(pool, count, timeout=180)

    def holders() -> dict[str, str] | None:
        devices = site.devices(node, resource).items()
        names = {key: each["name"] for key, device in devices for each in device.get("holders", ()) if each.get("uid")}
        return names if len(names) == count else None

    return wait_for(f"the holders of {pool}", holders)


def _status(site: Site, pod: str) -> Manifest:
    """Of its container. Empty until the kubelet has reported."""
    return dict(site.get("Pod", pod)["status"].get("containerStatuses", [{}])[0])


def _has_exited(site: Site, pod: str) -> bool:
    return "running" not in _status(site, pod)["state"]


def _wait_for_restart(site: Site, pod: str) -> None:
    wait_for(f"{pod} to restart", lambda: _status(site, pod).get("restartCount") and not _has_exited(site, pod))


def _only_line(site: Site, pod: str, *, previous: bool = False) -> tuple[float, str]:
    """The runtime's timestamp on what the pod's container has printed, and that word."""
    path = f"/api/v1/namespaces/default/pods/{pod}/log"
    query = {"timestamps": "true", "previous": "true" if previous else "false"}
    moment, said = wait_for("a line", lambda: site.api.request("GET", path, query=query)).decode().split()
    return unix_time(moment), said


def _seconds_until_logged(site: Site, pod: str, expected: str, started: float) -> float:
    """Until the first line of the pod's second container."""
    _wait_for_restart(site, pod)
    moment, said = _only_line(site, pod)
    if said != expected:
        raise LabError(f"{pod} has started again with {said}, and not with {expected}")
    return moment - started
