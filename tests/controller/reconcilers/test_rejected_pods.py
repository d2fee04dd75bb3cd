from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from controller.cluster import Cluster, Settings
from controller.reconcilers import rejected_pods
from controller.reconcilers.rejected_pods import RejectedPodReconciler, is_abandoned, is_collectable
from core.kube.pods import MIRROR_ANNOTATION
from tests.builders import catalog, device_pool, pod
from tests.clock import Clock

NAME = "devwarden.io/zigbee"
VMI = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "name": "vm", "controller": True}


@pytest.mark.parametrize(
    ("reason", "message", "fields", "expected"),
    [
        ("UnexpectedAdmissionError", f"cannot allocate unhealthy devices {NAME}, which is unexpected", {}, True),
        (f"OutOf{NAME}", "", {}, True),
        ("UnexpectedAdmissionError", "Allocate failed due to rpc error: code = Unavailable", {}, True),
        ("UnexpectedAdmissionError", f"cannot allocate unhealthy devices {NAME}-2, which is unexpected", {}, False),
        ("OutOfcpu", "", {}, False),
        ("Evicted", NAME, {}, False),
        (f"OutOf{NAME}", "", {"owner": None}, False),
        (f"OutOf{NAME}", "", {"owner": "Job", "metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}}, False),
        (f"OutOf{NAME}", "", {"metadata": {"ownerReferences": [VMI]}}, False),
        (f"OutOf{NAME}", "", {"owner": "Node", "metadata": {"annotations": {MIRROR_ANNOTATION: "x"}}}, False),
        ("UnexpectedAdmissionError", "rpc error", {"limits": {NAME: 1, "example.com/other": 1}}, False),
    ],
)
def test_only_replaced_pods_that_were_rejected_over_our_resources_are_deleted(reason, message, fields, expected):
    failed = pod(status={"phase": "Failed", "reason": reason, "message": message}, **{"limits": {NAME: 1}} | fields)
    assert is_collectable(failed, catalog(device_pool())) is expected


@pytest.mark.parametrize(
    ("owner", "reason", "expected"),
    [(None, f"OutOf{NAME}", True), (None, "OutOfcpu", False), ("DaemonSet", f"OutOf{NAME}", False)],
)
def test_a_rejected_pod_that_nothing_will_replace_is_told_so(owner, reason, expected):
    failed = pod(limits={NAME: 1}, owner=owner, status={"phase": "Failed", "reason": reason})
    assert is_abandoned(failed, catalog(device_pool())) is expected


SCHEDULED = [{"type": "PodScheduled", "status": "True"}]


@pytest.mark.parametrize(
    ("before", "spared"),
    [
        pytest.param({"phase": "Pending", "conditions": SCHEDULED}, True, id="just bound"),
        pytest.param({"phase": "Pending"}, False, id="it names its node"),
        pytest.param({"phase": "Pending", "conditions": SCHEDULED, "startTime": "then"}, False, id="initializing"),
        pytest.param({"phase": "Running", "conditions": SCHEDULED, "startTime": "then"}, False, id="it has run"),
    ],
)
def test_a_job_is_spared_the_failure_only_of_a_pod_that_was_never_admitted(before, spared):
    calls = []
    api = SimpleNamespace(
        patch=lambda _kind, _key, body: calls.append(body["metadata"]["finalizers"]),
        delete=lambda _kind, key, uid: calls.append(uid),
    )
    cluster = Cluster(api, Settings())
    cluster.catalog.device_pools.put("zigbee", device_pool())
    reconciler = RejectedPodReconciler(cluster)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "once", "controller": True}
    metadata = {"ownerReferences": [owner], "finalizers": ["batch.kubernetes.io/job-tracking"]}
    for status in (before, {"phase": "Failed", "reason": f"OutOf{NAME}"}):
        cluster.pods.put("default/app", pod("app", {NAME: 1}, "node-a", metadata=metadata, status=status))
    reconciler.reconcile("default/app")
    assert calls == ([[], "uid-app"] if spared else [])


@pytest.mark.parametrize(("owner", "cleared"), [("Job", 5), ("DaemonSet", 5), ("ReplicaSet", 8)])
def test_an_owner_whose_pods_are_always_rejected_gets_its_back_off_back(monkeypatch, owner, cleared):
    clock, api = Clock(monkeypatch, rejected_pods), Mock()
    cluster = Cluster(api, Settings())
    cluster.catalog.device_pools.put("zigbee", device_pool())
    reconciler = RejectedPodReconciler(cluster)

    def reject(name, node="node-a"):
        for status in ({"phase": "Pending", "conditions": SCHEDULED}, {"phase": "Failed", "reason": f"OutOf{NAME}"}):
            cluster.pods.put(f"default/{name}", pod(name, {NAME: 1}, node, owner=owner, status=status))
        reconciler.reconcile(f"default/{name}")
        return api.delete.call_count

    assert max(reject(f"app-{number}") for number in range(8)) == cleared
    assert reject("elsewhere", "node-b") == cleared + 1
    clock.sleep(600)
    assert reject("later") == cleared + 2
