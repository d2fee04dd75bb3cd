from unittest.mock import Mock

import msgspec
import pytest

from controller.admission import webhooks
from controller.cluster import Cluster, Settings
from controller.reconcilers.aliased_pods.mismatches import mismatch
from controller.reconcilers.aliased_pods.reconciler import (
    PODS_PER_SECOND,
    ROUND_SECONDS,
    ROUNDS,
    SETTLE_SECONDS,
    AliasedPodReconciler,
)
from controller.recorder import RECORD_AGAIN_SECONDS
from core.kube.client import Api
from core.kube.errors import ApiError
from tests.builders import device_pool, pod

ALIAS = {"squat.ai/zigbee": "1"}
TRACKING = "batch.kubernetes.io/job-tracking"


class World:
    def __init__(self, *pods, current=True, dry_run=False, **entry):
        self.now, self.api = 100.0, Mock(Api)
        self.cluster = Cluster(self.api, Settings(dry_run=dry_run))
        self.reconciler = AliasedPodReconciler(self.cluster, lambda: self.now)
        self.api.delete.side_effect = lambda _kind, key, uid: self.cluster.pods.put(key, None) or True
        self.cluster.catalog.device_pools.put("zigbee", device_pool(aliases=list(ALIAS)))
        expression = webhooks.expressions(self.cluster.catalog.current)[webhooks.REQUIRED] if current else "false"
        entry |= {
            "rules": webhooks.RULES[webhooks.REQUIRED],
            "name": webhooks.REQUIRED,
            "matchConditions": [{"name": "devices", "expression": expression}],
        }
        self.reconciler.configurations.put("devwarden", msgspec.convert({"webhooks": [entry]}, webhooks.Configuration))
        for each in pods:
            self.add(each)

    def add(self, new):
        self.cluster.pods.put(new.metadata.key, new)

    def run(self):
        """As the queue would, until nothing is due but the renewal of an Event."""
        while (again := self.reconciler.reconcile()) not in (None, RECORD_AGAIN_SECONDS):
            self.now += again
        return self

    @property
    def deleted(self):
        return [call.kwargs["uid"] for call in self.api.delete.call_args_list]

    @property
    def events(self):
        return [(call.args[1]["reason"], call.args[1]["message"]) for call in self.api.create.call_args_list]


def owned_by(api_version, kind, **metadata):
    owner = {"apiVersion": api_version, "kind": kind, "uid": "owner", "controller": True}
    return pod(limits=ALIAS, metadata={"ownerReferences": [owner], **metadata})


def test_an_aliased_pod_is_deleted_by_uid_once_the_webhook_has_had_time_to_catch_up():
    world = World(pod(limits=ALIAS))
    assert (world.reconciler.reconcile(), world.deleted) == (SETTLE_SECONDS, [])
    assert world.run().deleted == ["uid-app"]
    assert [reason for reason, _ in world.events] == ["RecreatedForAlias"]


@pytest.mark.parametrize(
    "other",
    [
        pod(limits={"devwarden.io/zigbee": "1"}),
        pod(limits=ALIAS, node="node-a"),
        pod(limits=ALIAS, status={"phase": "Failed"}),
        pod(limits=ALIAS, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
    ],
)
def test_no_other_pod_is_recreated(other):
    assert World(other).run().api.mock_calls == []


NOT_DEFAULT = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]}


@pytest.mark.parametrize(
    ("aliased", "options", "why"),
    [
        (pod(limits=ALIAS, owner=None), {}, "no controller"),
        (owned_by("kubevirt.io/v1", "VirtualMachineInstance"), {}, "no controller"),
        (owned_by("batch.volcano.sh/v1alpha1", "Job"), {}, "no controller"),
        (pod(limits=ALIAS), {"dry_run": True}, "--dry-run"),
        (pod(limits=ALIAS), {"current": False}, "behind the pools"),
        (pod(limits=ALIAS), {"namespaceSelector": NOT_DEFAULT}, "selectors leave this pod out"),
        (pod(limits=ALIAS, metadata={"namespace": "devwarden-system"}), {}, "selectors leave this pod out"),
        (pod(limits=ALIAS), {"objectSelector": {"matchLabels": {"a": "b"}}}, "selectors leave this pod out"),
    ],
)
def test_an_aliased_pod_that_would_not_come_back_rewritten_gets_one_event(aliased, options, why):
    world = World(aliased, **options).run().run()
    [(reason, message)] = world.events
    assert (reason, world.deleted) == ("AliasNotRewritten", [])
    assert why in message
    assert "squat.ai/zigbee" in message


def test_many_aliased_pods_go_a_few_a_second_however_often_they_are_reconciled():
    world = World(*(pod(f"app-{n}", ALIAS) for n in range(4 * PODS_PER_SECOND)))
    world.now += world.reconciler.reconcile()
    world.reconciler.reconcile()
    world.reconciler.reconcile()
    assert len(world.deleted) == PODS_PER_SECOND
    assert len(world.run().deleted) == 4 * PODS_PER_SECOND


def test_replacements_that_keep_the_alias_do_not_make_a_loop():
    world = World()
    for number in range(ROUNDS + 2):
        world.add(pod(f"app-{number}", ALIAS))
        world.run()
    assert world.deleted == [f"uid-app-{number}" for number in range(ROUNDS)]
    assert world.now >= 100 + (ROUNDS - 1) * ROUND_SECONDS
    assert "replacements were not rewritten either" in world.events[-1][1]


def test_a_jobs_pod_stops_counting_before_it_is_deleted():
    world = World(owned_by("batch/v1", "Job", resourceVersion="7", finalizers=[TRACKING, "example.com/own"])).run()
    patch, delete, _event = world.api.mock_calls
    assert patch.args[2] == {"metadata": {"resourceVersion": "7", "finalizers": ["example.com/own"]}}
    assert delete.kwargs == {"uid": "uid-app"}


def test_a_jobs_pod_that_has_changed_meanwhile_is_not_deleted():
    world = World(owned_by("batch/v1", "Job", finalizers=[TRACKING]))
    world.api.patch.side_effect = ApiError(409, "the object has been modified")
    with pytest.raises(ApiError):
        world.run()
    assert world.deleted == []


def test_a_limit_on_a_dra_pool_is_no_mismatch_while_its_class_cannot_be_seen():
    cluster = Cluster(None, Settings())
    cluster.catalog.device_pools.put("gpu", device_pool("gpu", api="DRA"))
    waiting = pod(limits={"devwarden.io/gpu": 1}, schedulerName="default-scheduler")
    assert mismatch(waiting, cluster.catalog.current, cluster.device_classes)
    cluster.device_classes.cache._set_fresh(False)
    assert mismatch(waiting, cluster.catalog.current, cluster.device_classes) is None
