"""Confines each container to the CPUs that it holds from a group with `pin`.

A runtime with NRI asks for the cpuset before it creates or updates a container. Any runtime is also polled: often
while a holder's container is expected, and seldom otherwise. That finds what started or was rewritten without NRI.
"""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from core.text.cpulists import MAX_CPUS, cpus_among, format_cpus
from plugin.evaluation.snapshot import DeviceKey, Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.cpu_pools import pool_cpus
from plugin.features.interface import Feature, FeatureContext
from plugin.features.pinning.at_creation import PinAtCreation
from plugin.host import cpu_topology
from plugin.host.filetree import FileTree
from plugin.kubelet import nri, runtime
from plugin.kubelet.runtime import Runtime, RuntimeCallError
from plugin.model.advice import Advice
from plugin.model.errors import UnreadableError
from plugin.model.holdings import Holding

log = logging.getLogger(__name__)

_NO_SOCKET = (
    "`pin` needs the container runtime's socket: install the `power` overlay, with its `runtime` volume at the "
    "socket's folder (k3s and RKE2: /run/k3s/containerd, k0s: /run/k0s, MicroK8s: /var/snap/microk8s/common/run, "
    "CRI-O: /run/crio)"
)

_EXPECTING_SECONDS = 0.05
_STEADY_SECONDS = 0.5
# Outlasts the kubelet's first back-off of 10 s. A container that takes longer is found at the steady pace.
_PATIENCE_SECONDS = 20.0


def create(context: FeatureContext) -> Feature:
    return PinningFeature(context, runtime.FOLDER, nri.SOCKET)


class PinningFeature:
    name = "pinning"

    def __init__(self, context: FeatureContext, runtime_folder: Path, nri_socket: Path) -> None:
        self._context, self._folder, self._nri_socket = context, runtime_folder, nri_socket
        self._at_creation: PinAtCreation | None = None
        self._pinned: dict[str, str] = {}
        """By container id: the cpuset that it should have had at the last look."""
        self._expected_since: dict[Holding, float] = {}
        self._failures: list[tuple[str, str]] = []
        self._online = frozenset(range(MAX_CPUS))
        """As last read. Until then, the runtime is left to refuse an offline CPU."""

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        pinned = [(resource, str(cpu)) for resource, cpu, selector in pool_cpus(snapshot) if selector.pin]
        if pinned and not self._socket():
            for key in pinned:
                advice.withheld.setdefault(key, _NO_SOCKET)
        advice.warnings += self._failures
        # Here and not in `reconcile`, whose calls wait while the runtime waits for an answer.
        self._answer_runtime(snapshot, bool(pinned))

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        holders, socket = _holders(snapshot, _offered_cpus(snapshot, verdict)), self._socket()
        pinned: dict[str, str] = {}
        expected, failures, now = {}, [], time.monotonic()
        if holders and socket:
            with suppress(UnreadableError):
                self._online = cpu_topology.online(FileTree(self._context.root))
            client = Runtime(socket)
            for holder, holdings in holders.items():
                cpuset = format_cpus(cpus_among(holding.share for holding in holdings) & self._online)
                try:
                    containers = self._pin(client, holder, cpuset)
                except RuntimeCallError as error:
                    failures.append((holdings[0].resource, f"{_name(holder)} may not be pinned: {error}"))
                    continue
                pinned |= dict.fromkeys(containers, cpuset)
                if not containers:
                    expected[holder] = self._expected_since.get(holder, now)
        self._pinned, self._expected_since = pinned, expected
        if failures != self._failures:
            self._failures = failures
            self._context.rescan()
        if any(now < since + _PATIENCE_SECONDS for since in expected.values()):
            return _EXPECTING_SECONDS
        return _STEADY_SECONDS if holders and "power" in self._context.allowed else None

    def _answer_runtime(self, snapshot: Snapshot, pins: bool) -> None:
        """Only while a pool pins, since the runtime waits for the answer about every container of the node."""
        if pins and "power" in self._context.allowed and self._nri_socket.parent.is_dir():
            found = {(resource, str(cpu)): selector.pin for resource, cpu, selector in pool_cpus(snapshot)}
            cpusets = {
                holder: format_cpus(cpus_among(each.share for each in holdings))
                for holder, holdings in _holders(snapshot, found).items()
            }
            self._at_creation = self._at_creation or PinAtCreation(self._nri_socket)
            self._at_creation.follow(cpusets, snapshot.cluster.pods)
        elif self._at_creation:
            self._at_creation.close()
            self._at_creation = None

    def _pin(self, client: Runtime, holder: Holding, cpuset: str) -> list[str]:
        containers = client.running(holder)
        for container in containers:
            # In cgroup v1 the kernel takes an offline CPU out of a cpuset for good, and the runtime does not know.
            if cpuset and (self._pinned.get(container) != cpuset or client.cpuset(container) != cpuset):
                client.confine(container, cpuset)
                if self._pinned.get(container) != cpuset:
                    log.info("pinned a container", extra={"container": _name(holder), "cpus": cpuset})
        return containers

    def _socket(self) -> Path | None:
        return runtime.find_socket(self._folder) if "power" in self._context.allowed else None


def _offered_cpus(snapshot: Snapshot, verdict: Verdict) -> dict[DeviceKey, bool]:
    """Whether each that is held is to be pinned. The verdict also knows the offline ones."""
    offers = (
        ((each.resource, each.share), verdict.offers.get(each.resource, {}).get(each.share))
        for each in snapshot.holdings
    )
    pinnings = ((key, offer.device.attributes.get("pinning")) for key, offer in offers if offer)
    return {key: pinning == "enforced" for key, pinning in pinnings if pinning}


def _holders(snapshot: Snapshot, cpus: dict[DeviceKey, bool]) -> dict[Holding, list[Holding]]:
    """The CPUs, from all pools, of each container that has a pinned one."""
    holders, pinned = defaultdict(list), set()
    for holding in snapshot.holdings:
        if (pin := cpus.get((holding.resource, holding.share))) is not None:
            # Without a UID, an earlier pod of the same name that is still stopping would be pinned too.
            pod = snapshot.cluster.pods.get(holding.pod_key)
            uid = holding.uid or (pod.metadata.uid if pod else "")
            holder = Holding("", "", holding.namespace, holding.name, holding.container, uid)
            holders[holder].append(holding)
            if pin:
                pinned.add(holder)
    return {holder: holdings for holder, holdings in holders.items() if holder in pinned}


def _name(holder: Holding) -> str:
    return f"{holder.pod_key}/{holder.container}"
