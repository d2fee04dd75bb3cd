"""Reads the node's desired state and its pods, and writes its own report and nothing else."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping

import msgspec
from msgspec.structs import replace

from core.apis.nodedevices import NODE_DEVICES, NodeDevicesSpec, NodeDevicesStatus, NodePower
from core.catalog.pools import LiveCatalog, Pool, for_node
from core.kube.cache import Caches
from core.kube.client import Api
from core.kube.nodes import NODES, Node
from core.kube.pods import PODS, Pod
from core.kube.workqueue import Queue
from plugin import metrics
from plugin.model.desired_state import ClusterView, DesiredState

# Long enough for one plug's burst of changes to become one write.
_COALESCE_SECONDS = 0.02
_MAX_LAG_SECONDS = 5
# Long enough for an upgrade of the control plane. After that, a quarantine or an edit may well have been missed.
_MAX_STALE_SECONDS = 300


class ClusterClient:
    def __init__(self, api: Api, node_name: str) -> None:
        self.published = False
        """The cluster has had a report from this process."""
        self.api, self.node_name = api, node_name
        self._caches = Caches()
        self._catalog = LiveCatalog(self._caches)
        self._nodes = self._caches.watch(NODES, fields=f"metadata.name={node_name}")
        self._reports = self._caches.watch(NODE_DEVICES, fields=f"metadata.name={node_name}")
        self._pods = self._caches.watch(PODS, fields=f"spec.nodeName={node_name}")
        self._status: NodeDevicesStatus | None = None
        self._behind_since: float | None = None
        self._lock = threading.Lock()
        self._queue = Queue("report", self._write)
        metrics.REPORT_LAG.set_function(self._lag)

    def start(self, on_desired: Callable[[], None], on_pods: Callable[[], None]) -> None:
        self._catalog.subscribe(on_desired)
        self._pods.subscribe_keys(lambda _: on_pods())
        self._nodes.subscribe(lambda old, new: None if old and new and _same_labels(old, new) else on_desired())
        self._reports.subscribe(lambda old, new: None if old and new and old.spec == new.spec else on_desired())
        self._reports.subscribe_keys(lambda _: self._queue.add())
        self._nodes.subscribe_keys(lambda _: self._queue.add())
        self._caches.subscribe_freshness(on_desired)
        self._caches.start(self.api)
        self._queue.start(lambda: self._caches.fresh)

    def wait(self, timeout: float) -> None:
        self._caches.wait(timeout)

    @property
    def up_to_date(self) -> bool:
        """Whether the cluster's report is this process's latest. That takes no heartbeat while nothing changes."""
        return self.published and self._lag() < _MAX_LAG_SECONDS and self._caches.stale_seconds < _MAX_STALE_SECONDS

    @property
    def node(self) -> Node | None:
        return self._nodes.get(self.node_name)

    def pods(self) -> dict[str, Pod] | None:
        """None until the API server has answered."""
        return {pod.metadata.key: pod for pod in self._pods.values()} if self.node and self._pods.synced else None

    def view(self, also: Iterable[Pool]) -> ClusterView:
        """`also` are the pools of a config file, which yield to the cluster's."""
        if not (self._caches.synced and (node := self.node)):
            return ClusterView(pods=self.pods() or {})
        fresh, catalog, report = self._caches.fresh, self._catalog.current, self._reports.get(self.node_name)
        pools = [pool for pool in catalog.pools.values() if pool.spec.node_selector.matches(node.metadata.labels)]
        pools += [pool for pool in also if not catalog.find(pool.resource)]
        spec = report.spec if report else NodeDevicesSpec()
        desired = DesiredState(for_node(pools, node.metadata.labels), spec.quarantine, spec.released)
        return ClusterView(desired, catalog, node, self.pods() or {}, fresh)

    def publish(self, status: NodeDevicesStatus) -> None:
        if status != self._status:
            with self._lock:
                self._status, self._behind_since = status, self._behind_since or time.monotonic()
            self._queue.add(after=_COALESCE_SECONDS)

    def flush(self) -> None:
        """Writes the latest report now, on this thread."""
        if self._caches.fresh:
            self._write("")

    def _lag(self) -> float:
        since = self._behind_since
        return 0 if since is None else time.monotonic() - since

    def _write(self, _: str) -> None:
        started, status, node = time.monotonic(), self._status, self.node
        if status is None or node is None:
            return
        self._behind_since = self._behind_since or started
        # A running agent belongs to its node's present boot. Its own kernel may name that otherwise: LXC gives each
        # node a boot id that the node's pods do not see.
        self._store(replace(status, boot_id=node.status.node_info.boot_id), node)
        with self._lock:
            self.published, self._behind_since = True, None if status is self._status else started

    def _store(self, status: NodeDevicesStatus, node: Node) -> None:
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.node_name, "uid": node.metadata.uid}
        body = {"metadata": {"name": self.node_name, "ownerReferences": [owner]}}
        report = self._reports.get(self.node_name) or self.api.create(NODE_DEVICES, body)
        if replace(report.status, summary=None) != status:
            changes = {
                "bootId": status.boot_id,
                "agentVersion": status.agent_version,
                "resources": status.resources,
                "cpuProfiles": _replacing(report.status.cpu_profiles, status.cpu_profiles),
                "power": status.power and _replacing(_fields(report.status.power), _fields(status.power)),
                "prepared": _replacing(report.status.prepared, status.prepared),
                "created": _replacing(report.status.created, status.created),
                "vmRuns": status.vm_runs or None,
            }
            self.api.patch(NODE_DEVICES, self.node_name, {"status": changes}, "status")


def _fields(power: NodePower | None) -> dict[str, object]:
    return dict(msgspec.to_builtins(power or NodePower()))


def _replacing(old: Mapping[str, object], new: Mapping[str, object]) -> dict[str, object] | None:
    """A merge patch that turns one map into the other, and leaves no empty one behind."""
    return {**dict.fromkeys(old), **new} if new else None


def _same_labels(old: Node, new: Node) -> bool:
    return old.metadata.labels == new.metadata.labels
