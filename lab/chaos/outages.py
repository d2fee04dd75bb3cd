"""Faults of processes, nodes and the network."""

import json
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from core.apis.nodedevices import NODE_DEVICES
from core.kube.errors import ApiError
from core.kube.pods import PODS
from lab import namespaces
from lab.chaos.cast import NODES
from lab.chaos.nodes import Container
from lab.chaos.plan import Fault
from lab.chaos.target import PATIENCE_SECONDS, Target
from lab.cluster import addresses
from lab.cluster.control_plane import Endpoints
from lab.commands import LabError
from lab.testing.site import Site
from lab.waiting import wait_for

_ENDPOINTS = Endpoints(addresses.CONTROL_PLANE)
# Each of the control plane's faults waits for it to be well again, so they take turns.
_CONTROL_PLANE = threading.Lock()


def kill(part: str, target: Target, fault: Fault) -> None:
    """SIGKILL to every replica, as soon as one is running."""

    def killed() -> bool:
        containers = target.containers({part}, [fault.node] if part == "plugin" else NODES)
        return sum(target.signal(container, "KILL") for container in containers) > 0

    wait_for(f"a running {part}", killed, PATIENCE_SECONDS, interval=0.5)


def pause_leader(target: Target, _: Fault) -> None:
    """The lull cannot end until the other controller has taken over. Then this one wakes, deposed."""

    def leader() -> Container | None:
        pod = next((write.pod for write in reversed(target.history.writes) if write.takes_lease), None)
        return next((container for container in target.containers({"controller"}) if container.pod == pod), None)

    container = wait_for("a running leader", leader, PATIENCE_SECONDS, interval=0.5)
    target.through_the_lull("pause", container.pod, lambda _: target.paused([container]))


def restart_kubelet(target: Target, fault: Fault) -> None:
    with target.node(fault.node) as node:
        node.restart_kubelet()


def reboot(target: Target, fault: Fault) -> None:
    with target.node(fault.node) as node:
        node.reboot()


def restart(component: str, target: Target, fault: Fault) -> None:
    site = target.site
    with _CONTROL_PLANE:
        site.cluster.stop(component)
        try:
            time.sleep(fault.seconds / 2)  # Starting takes a while too.
        finally:
            site.cluster.start(component)
        wait_for("the API server to reach etcd", partial(_is_ready, site), interval=0.5)


def cut_off(target: Target, fault: Fault) -> None:
    """Drops the packets between the API server and a node or its pods, so that neither side is told."""
    node = f"{{ {addresses.NODES[fault.node]}, {addresses.POD_SUBNETS[fault.node]} }}"
    rules = f"""table ip chaos {{
        chain input {{ type filter hook input priority 0; ip saddr {node} tcp dport {_ENDPOINTS.api_port} drop; }}
        chain output {{ type filter hook output priority 0; ip daddr {node} tcp sport {_ENDPOINTS.api_port} drop; }}
    }}\n"""
    target.site.cluster.run("nft", "--file", "-", stdin=rules)
    try:
        time.sleep(fault.seconds)
    finally:
        target.site.cluster.run("nft", "delete", "table", "ip", "chaos")


def expire_watches(target: Target, fault: Fault) -> None:
    """Compacts etcd behind the API server's back, so that it refills its caches and ends every watch.

    The agents and the controller stand still until a watch from before is answered with 410 Gone. Otherwise
    they would be back during the refill, and be told only to try again later.
    """
    site = target.site
    with _CONTROL_PLANE, target.paused(target.containers({"plugin", "controller"})):
        with _api_server_stalled(site):
            site.cluster.start("etcd")
            before, _, latest = (wait_for("etcd", partial(_advance_etcd, site)) for _ in range(3))
            site.cluster.etcd("compaction", {"revision": latest})
        for kind in (PODS, NODE_DEVICES):
            wait_for(f"a 410 for {kind.plural}", partial(_is_expired, site, kind.path(), before), interval=0.25)


@contextmanager
def _api_server_stalled(site: Site) -> Iterator[None]:
    server = namespaces.recall(site.cluster.state / "kube-apiserver.pid")
    if server is None:
        raise LabError("the API server has ended")
    # nsenter stops when its child does. Left so, it would never reap it, and the cluster could not end.
    launcher = int(Path(f"/proc/{server}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(server, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in (launcher, server):
            os.kill(pid, signal.SIGCONT)


def _is_ready(site: Site) -> bool:
    with suppress(ApiError):
        site.api.request("GET", "/readyz", timeout=3)
        return True
    return False


def _is_expired(site: Site, path: str, version: str) -> bool:
    try:
        lines = site.api.stream(path, {"watch": "1", "resourceVersion": version, "timeoutSeconds": "1"}, timeout=5)
        return any(json.loads(line)["object"].get("code") == 410 for line in lines)
    except ApiError as error:
        return error.code == 410


def _advance_etcd(site: Site) -> str | None:
    """The new revision, if etcd answers."""
    with suppress(OSError, LabError):
        return str(site.cluster.etcd("put", {"key": b"/chaos"})["header"]["revision"])
    return None
