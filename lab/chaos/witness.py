"""Writes down what happens throughout a run: grants, containers, evictions, rejections and controllers' writes."""

import itertools
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import NODE_DEVICES, NodeDevices
from core.kube.cache import Caches
from core.kube.errors import ApiError
from core.kube.meta import find_condition
from core.kube.pods import PODS, Pod
from core.kube.resource_api import RESOURCE_CLAIMS, ResourceClaim
from core.names import SCHEDULER
from core.text.timestamps import unix_time
from lab.chaos import logs, nodes
from lab.chaos.cast import GUARDED, NODES
from lab.chaos.claims import claimed
from lab.chaos.history import Binding, Eviction, Failure, Grant, History, Place, Start, Users
from lab.commands import LabError
from lab.testing import workloads
from lab.testing.site import Site

_PERIOD_SECONDS = 0.25
# The Eviction API's reason, and that of devwarden's own deletion after `forceAfter`.
_EVICTED = ("EvictionByEvictionAPI", "DeviceLost")


@contextmanager
def noting_errors(history: History) -> Iterator[None]:
    """The checker counts each as a violation, and the run need not end for it."""
    try:
        yield
    except Exception:
        history.errors.append(Failure(time.time(), traceback.format_exc()))


def resource_of(pod: Pod) -> str:
    """Empty for a pod without devices."""
    return next(iter(pod.spec.demand or pod.claimed), "")


class Witness:
    def __init__(self, site: Site, history: History) -> None:
        self._site, self._history = site, history
        self._caches = Caches()
        self.pods = self._caches.watch(PODS, namespace="default")
        self.pods.subscribe(self._pod_changed)
        self._caches.watch(NODE_DEVICES).subscribe(self._report_changed)
        if history.dra:
            self._caches.watch(RESOURCE_CLAIMS, namespace="default").subscribe(self._claim_changed)
        self._audit_log = logs.Log(site.cluster.audit_log)
        self._kubelet_logs = {name: logs.Log(site.cluster.logs / f"{name}.kubelet.log") for name in NODES}
        self._seen: set[str] = set()
        self._failed_admission: set[str] = set()
        self._read_at = time.time()
        self._ttys: dict[str, dict[str, str]] = {}
        self._ordinary = itertools.cycle(workloads.pod("ordinary", limits) for limits in ({}, {"example.org/other": 1}))

    @contextmanager
    def watching(self, chore: Callable[[], None]) -> Iterator[None]:
        """Also repeats `chore`. A look that crashes fails the run, which might pass for want of evidence."""
        stopped = threading.Event()

        def repeat(look: Callable[[], None]) -> None:
            while not stopped.wait(_PERIOD_SECONDS):
                with noting_errors(self._history):
                    look()

        self._caches.start(self._site.api)
        with ThreadPoolExecutor() as threads:
            for look in (self._read_nodes, self._create_ordinary_pod, chore):
                threads.submit(repeat, look)
            try:
                yield
            finally:
                stopped.set()
                self._caches.stop()
        with noting_errors(self._history):
            self._read_nodes()
            self._require_evidence()

    def _require_evidence(self) -> None:
        """Without it, the rules on refusals, leaders and rejections could not be broken."""
        history = self._history
        if not history.ordinary_pods:
            raise LabError("no ordinary pod was ever admitted")
        if not history.writes:
            raise LabError("the audit log shows no controller's write")
        if unlogged := sorted(history.names[uid] for uid in self._failed_admission - history.rejections.keys()):
            raise LabError(f"no kubelet's log shows the rejection of {', '.join(unlogged)}")

    def _read_nodes(self) -> None:
        before, self._read_at = self._read_at, time.time()
        for name in NODES:
            node = self._site.cluster.nodes[name]
            running = list(nodes.containers(node))
            ttys = {container.uid: container.tty for container in running if container.tty}
            for container in (each for each in running if each.id not in self._seen):
                self._seen.add(container.id)
                start = Start(container.created, Place(name, container.tty))
                self._history.starts.setdefault(container.uid, []).append(start)
            for uid, serial, tty in nodes.grants(self._site.cluster.disk(name)):
                grant = Grant(serial, Place(name, tty), before, time.time())
                self._history.grants.setdefault(uid, grant)
                if self._history.grants_of(uid)[-1].serial != serial:
                    self._history.regrants.setdefault(uid, []).append(grant)
            if ttys != self._ttys.get(name):
                self._ttys[name] = ttys
                self._history.users.append(Users(time.time(), name, ttys))
            for uid, rejection in logs.rejections(self._kubelet_logs[name], name):
                self._history.rejections.setdefault(uid, rejection)
        self._history.writes.extend(logs.writes(self._audit_log))

    def _claim_changed(self, old: ResourceClaim | None, claim: ResourceClaim | None) -> None:
        """An allocation bears no time. It lies between the claim's creation and now, which is late after an outage."""
        if claim and not (old and old.status == claim.status):
            created = unix_time(claim.metadata.creation_timestamp or "")
            for pod, node, serial in claimed(claim):
                self._history.grants[pod.uid] = Grant(serial, Place(node, ""), created, time.time())

    def _create_ordinary_pod(self) -> None:
        """A dry run passes through all of admission."""
        try:
            self._site.create(next(self._ordinary), dry_run=True)
        except ApiError as error:
            self._history.failures.append(Failure(time.time(), str(error)))
        else:
            self._history.ordinary_pods += 1

    def _report_changed(self, _: NodeDevices | None, report: NodeDevices | None) -> None:
        for resource in report.status.resources if report else ():
            for device in resource.devices:
                if device.health == "Quarantined":
                    self._history.acknowledged.setdefault(device.reason, time.time())

    def _pod_gone(self, pod: Pod) -> None:
        """An eviction can pass while the watch is broken. The audit log has it, but only by a name, so not for all."""
        history, metadata = self._history, pod.metadata
        reuses_name = metadata.labels.get("app") == "stateful"
        if reuses_name or any(eviction.uid == metadata.uid for eviction in history.evictions):
            return
        for write in history.writes:
            if (write.resource, write.name, write.code) == ("pods/eviction", metadata.name, 201):
                history.evictions.append(Eviction(metadata.uid, write.at, pod.status.phase == "Running"))
                return

    def _pod_changed(self, old: Pod | None, pod: Pod | None) -> None:
        if pod is None:
            if old:
                self._pod_gone(old)
            return
        history, uid = self._history, pod.metadata.uid
        history.names[uid] = pod.metadata.name
        if pod.status.reason == "UnexpectedAdmissionError":
            self._failed_admission.add(uid)
        resource = resource_of(pod)
        if pod.spec.node_name and (scheduled := find_condition(pod.status.conditions, "PodScheduled")):
            at = unix_time(scheduled.last_transition_time or "")
            api: KubeletApi = "DRA" if pod.spec.resource_claims else "DevicePlugin"
            history.bindings.setdefault(uid, Binding(at, resource, api, pod.spec.scheduler_name == SCHEDULER))
        if any(eviction.uid == uid for eviction in history.evictions):
            return
        running = old is not None and old.status.phase == pod.status.phase == "Running"
        mark = find_condition(pod.status.conditions, "DisruptionTarget")
        if mark and mark.reason in _EVICTED:
            history.evictions.append(Eviction(uid, unix_time(mark.last_transition_time or "") + 1, running))
        elif running and pod.metadata.deletion_timestamp and resource == GUARDED.resource:
            # The run never deletes this pod, and a plain deletion is the way around a budget.
            history.evictions.append(Eviction(uid, time.time()))
