"""On the lab's two nodes, with the shipped image and 12 pools"""

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection

from bench import agents
from bench.figures import Row
from bench.processes import PROMPTLY
from core.kube.errors import ApiError
from core.names import NAMESPACE, REFUSAL_PREFIX
from core.server.http_server import MIB
from core.text.timestamps import unix_time
from core.yamlfile import dump
from fakedev.files import DeviceFile
from fakedev.tree import Tree
from fakedev.usb import UsbDevice
from lab.commands import LabError
from lab.paths import LOGS
from lab.progress import say
from lab.testing import workloads
from lab.testing.client import is_running
from lab.testing.dra import wait_for_rewriting
from lab.testing.site import Site, new_site
from lab.waiting import wait_for

USES_LAB = True

_STICK = UsbDevice("2-1", "10c4", "ea60", "SN1", tty="ttyUSB0")
_STICKS = {"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"]}]}
_RESOURCE = "devwarden.io/stick"
_AUDIT_LOG = LOGS / "audit.log"
# Longer than the scheduler's, so that only the controller can make it try again.
_BACK_OFF_SECONDS = 1.5
# For the writes that the last move causes.
_SETTLE_SECONDS = 3


def run(quick: bool) -> list[Row]:
    moves, repetitions, idle_seconds = (2, 1, 5) if quick else (10, 5, 60)
    with new_site() as site, site.cluster.network():
        _audit(site)
        site.install()
        for node in site.cluster.nodes:
            Tree.create(site.root(node), nodes=True, devices=agents.devices(node))
        site.tree("node-a").plug(_STICK)
        site.create(*agents.POOLS, workloads.pool("stick", _STICKS, health=agents.STEADY))
        site.tree("node-a").plug(DeviceFile("/dev/spare"))
        site.create(workloads.pool("spare", {"paths": [{"path": "/dev/spare"}]}))
        site.wait_for_pool("stick", free=1)
        site.create(workloads.deployment("app", {_RESOURCE: 1}))
        moved = [_move(site, "app") for _ in range(moves)]
        _settle(site)
        before = _agents(site, "process_cpu_seconds_total")
        writes = _writes(idle_seconds)
        after = _agents(site, "process_cpu_seconds_total")
        idle = [100 * (late - early) / idle_seconds for early, late in zip(before, after, strict=True)]
        memory = [size / MIB for size in _agents(site, "process_resident_memory_bytes")]
        bound = [_wake(site, f"waiter-{number}") for number in range(repetitions)]
        registered = [_restart_kubelet(site) for _ in range(repetitions)]
        # Last, so that the figures above are those of a cluster that does not use DRA.
        _switch_to_dra(site)
        moved_with_claim = [_move(site, "claimant") for _ in range(moves)]
        memory_with_dra = [size / MIB for size in _agents(site, "process_resident_memory_bytes")]
    return [
        Row("A device moves to another node, until its pod runs there", "s", moved, at_most=5),
        Row("The same on a DRA pool", "s", moved_with_claim, at_most=5),
        Row("The cause of a refusal ends, until the pod is bound", "s", bound),
        Row("A restarted kubelet listens, until the agent is registered", "s", registered, at_most=0.1),
        Row(f"API writes in {idle_seconds} idle seconds, leases aside", "", [writes], at_most=0),
        Row("An agent's RSS in its pod", "MiB", memory, at_most=45),
        Row("Its idle CPU, probes included", "% of a core", idle, at_most=0.1),
        Row("Its RSS once it serves a DRA pool", "MiB", memory_with_dra),
    ]


def _seconds_until(what: str, probe: Callable[[], object], started: float) -> float:
    wait_for(what, probe, interval=PROMPTLY)
    return time.monotonic() - started


def _switch_to_dra(site: Site) -> None:
    site.delete("Deployment", "app")
    site.wait_for_pool("stick", free=1)
    site.patch("DevicePool", "stick", {"spec": {"api": "DRA"}})
    wait_for_rewriting(site, _RESOURCE)
    site.create(workloads.deployment("claimant", {_RESOURCE: 1}))


def _move(site: Site, app: str) -> float:
    [holder] = site.running(app)
    source = holder["spec"]["nodeName"]
    [target] = site.cluster.nodes.keys() - {source}
    site.wait_for_pool("stick", used=1)
    # The target's kubelet must have withdrawn the stick of the move before, or there would be no obstacle to pass.
    wait_for(f"{target} to count no stick", partial(_counts_no_stick, site, target))
    started = time.monotonic()
    site.tree(source).unplug(_STICK.port)
    site.tree(target).plug(_STICK)

    def arrived() -> bool:
        return any(is_running(pod) and pod["spec"]["nodeName"] == target for pod in site.pods(app))

    return _seconds_until(f"the pod to run on {target}", arrived, started)


def _counts_no_stick(site: Site, node: str) -> bool:
    return not int(site.get("Node", node)["status"]["allocatable"].get(_RESOURCE, 0))


def _wake(site: Site, name: str) -> float:
    """The cause is a report from an earlier boot. Its end changes nothing that the scheduler watches."""
    site.wait_for_pool("spare", free=1)
    with site.frozen("plugin", "node-a"):  # Or it would put its report right at once.
        boot_id = site.get("NodeDevices", "node-a")["status"]["bootId"]
        site.patch("NodeDevices", "node-a/status", {"status": {"bootId": "an-earlier-boot"}})
        site.wait_for_pool("spare", free=0)
        site.create(workloads.pod(name, {"devwarden.io/spare": 1}))
        wait_for("a refusal", lambda: REFUSAL_PREFIX in str(site.get("Pod", name)["status"]))
        time.sleep(_BACK_OFF_SECONDS)
        started = time.monotonic()
        site.patch("NodeDevices", "node-a/status", {"status": {"bootId": boot_id}})
        seconds = _seconds_until("the pod to be bound", lambda: site.get("Pod", name)["spec"].get("nodeName"), started)
    site.running(name)
    site.delete("Pod", name)
    return seconds


def _restart_kubelet(site: Site) -> float:
    """From when its new socket was made, until the agent logs that every pool is served."""
    node, [agent] = site.cluster.nodes["node-a"], site.parts("plugin", "node-a")
    socket = node.path("/var/lib/kubelet/device-plugins/kubelet.sock")
    before = socket.stat().st_mtime
    node.restart_kubelet()
    wait_for("the kubelet's new socket", lambda: socket.exists() and socket.stat().st_mtime != before)
    made = socket.stat().st_mtime

    def delay() -> float | None:
        with suppress(ApiError):  # Logs come through the kubelet.
            lines = [json.loads(line) for line in site.logs(agent).splitlines() if "serving the kubelet" in line]
            delays = [unix_time(line["time"]) - made for line in lines]
            return max(delays) if sum(each > 0 for each in delays) >= len(site.items("DevicePool")) else None
        return None

    return wait_for("the agent to register again", delay)


def _audit(site: Site) -> None:
    """Has the API server log every write by one of devwarden's service accounts."""
    rule = {
        "level": "Metadata",
        "userGroups": [f"system:serviceaccounts:{NAMESPACE}"],
        "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        "omitStages": ["RequestReceived"],
    }
    policy = site.cluster.state / "audit.yaml"
    policy.write_text(dump([{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}]))
    site.cluster.start("kube-apiserver", [f"--audit-policy-file={policy}", f"--audit-log-path={_AUDIT_LOG}"])


def _agents(site: Site, metric: str) -> list[float]:
    values = []
    for pod in site.parts("plugin"):
        with closing(HTTPConnection(pod["status"]["podIP"], 8080, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        values += [float(line.split()[1]) for line in lines if line.startswith(f"{metric} ")]
    return values


def _settle(site: Site) -> None:
    [holder] = site.running("app")
    for node in site.cluster.nodes.keys() - {holder["spec"]["nodeName"]}:
        wait_for(f"{node} to count no stick", partial(_counts_no_stick, site, node))
    time.sleep(_SETTLE_SECONDS)


def _writes(seconds: float) -> int:
    with _AUDIT_LOG.open() as log:
        log.read()
        time.sleep(seconds)
        written = Counter(json.loads(line)["objectRef"]["resource"] for line in log)
    if not written.pop("leases", 0):
        raise LabError("the audit log shows no lease being renewed, so it cannot be trusted to show other writes")
    if written:
        say(f"written while idle: {dict(written)}")
    return written.total()
