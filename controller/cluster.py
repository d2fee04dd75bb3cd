"""What the reconcilers share: the API, the common caches, and the operator's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from controller.recorder import Recorder
from controller.restrictions import Restrictions
from core.apis.nodedevices import NODE_DEVICES
from core.catalog.pools import LiveCatalog
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from core.kube.client import Api
from core.kube.nodes import NODES
from core.kube.pods import PODS, Pod
from core.kube.workqueue import Queue, Reconcile
from core.scheduling.eligibility import stale_report_reason, watch_agents


@dataclass(frozen=True)
class Settings:
    dry_run: bool = False
    evictions_per_minute: int = 30
    raise_allocatable: bool = True
    rename_vm_devices: bool = True
    permit_host_devices: bool = False
    certificates: bool = True


class Cluster:
    """No reconciler runs unless this process leads and every cache is fresh."""

    def __init__(self, api: Api, settings: Settings, leading: Callable[[], bool] = lambda: True) -> None:
        self.api = api
        self.leading = leading
        self.settings = settings
        self.events = Recorder(api)
        self.restrictions = Restrictions()
        self.caches = Caches()
        self.queues: list[Queue] = []
        self.catalog = LiveCatalog(self.caches)
        self.device_classes = DeviceClasses(self.catalog)
        self.nodes = self.caches.watch(NODES)
        self.reports = self.caches.watch(NODE_DEVICES)
        self.agents = watch_agents(self.caches)
        self.pods = self.caches.watch(PODS, keep=_asks_for_devices, index=lambda pod: pod.spec.node_name)
        """Only pods with an extended resource or a claim. Indexed by node, with the unbound under ``""``."""

    @property
    def lacks_dra(self) -> bool:
        """A pool uses DRA, and the API server is known not to serve it."""
        return self.device_classes.served is False

    def subscribe_dra(self, listener: Callable[[], None]) -> None:
        """Calls `listener` whenever `lacks_dra` may have changed."""
        self.device_classes.subscribe(listener)

    def may_act(self) -> bool:
        return self.leading() and self.caches.fresh

    def queue(self, name: str, reconcile: Reconcile) -> Queue:
        """`name` is a metric's label, so it stays as it is when its reconciler is renamed."""
        self.queues.append(Queue(name, reconcile))
        return self.queues[-1]

    def stale_report_reason(self, name: str) -> str:
        """Why this node's report does not count; empty if it does."""
        node, report = self.nodes.get(name), self.reports.get(name)
        if node is None:
            return "the node is gone"
        return stale_report_reason(node, report.status.boot_id if report else "", self.agents.indexed(name))

    def subscribe_nodes(self, listener: Callable[[str], None]) -> None:
        """Calls `listener` with a node's name when the Node, its report or its agent's pod changes."""
        self.nodes.subscribe_keys(listener)
        self.reports.subscribe_keys(listener)
        self.agents.subscribe(partial(_notify_node, listener))

    def subscribe_bound_pods(self, listener: Callable[[str], None]) -> None:
        """Calls `listener` with a node's name when one of its device pods changes."""
        self.pods.subscribe(partial(_notify_node, listener))


def _notify_node(listener: Callable[[str], None], old: Pod | None, new: Pod | None) -> None:
    if (pod := new or old) and pod.spec.node_name:
        listener(pod.spec.node_name)


def _asks_for_devices(pod: Pod) -> bool:
    return pod.asks_for_devices
