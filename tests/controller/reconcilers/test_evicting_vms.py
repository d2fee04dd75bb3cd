"""A VM is evicted only if something will start it again, and is never deleted while it migrates."""

from unittest.mock import Mock

import msgspec
import pytest

from controller.reconcilers.eviction import reconciler
from controller.reconcilers.eviction.request import Outcome
from core.kube.client import Api
from core.kube.kubevirt import Instance, Machine
from tests.builders import device_pool, report
from tests.controller.reconcilers.test_eviction import LOST, VMI, controller, stick

OWNED = [{"kind": "VirtualMachine", "uid": "vm", "controller": True}]
ALWAYS = {"runStrategy": "Always"}


@pytest.fixture
def outcome(monkeypatch):
    """What the controller does about the launcher of a VM that has lost its device, and what it says."""

    def decide(spec=ALWAYS, owners=OWNED, migration=None, answer=Outcome.EVICTED, **on_loss):
        cluster, evictions = controller(report("node-a", stick("Missing", **LOST)), metadata={"ownerReferences": [VMI]})
        cluster.catalog.device_pools.put("zigbee", device_pool(onLoss={"virtualMachines": "Evict", **on_loss}))
        cluster.api, cluster.events, done = Mock(Api), Mock(), []
        instance = {"metadata": {"ownerReferences": owners}, "status": {"migrationState": migration}}
        cluster.api.get.return_value = msgspec.convert(instance, Instance)
        cluster.api.list.return_value = [msgspec.convert({"spec": spec}, Machine)]
        monkeypatch.setattr(evictions, "_still_applies", lambda _: True)
        monkeypatch.setattr(reconciler, "evict", lambda *_: done.append("evict") or (answer, "no"))
        monkeypatch.setattr(reconciler, "force", lambda *_: done.append("delete") or True)
        evictions.reconcile("node-a")
        return done, cluster.events.record.call_args.args[3]

    return decide


@pytest.mark.parametrize(
    ("vm", "objection"),
    [
        ({}, ""),
        ({"spec": {"running": True}}, ""),
        ({"owners": [{"kind": "VirtualMachineInstanceReplicaSet", "controller": True}]}, ""),
        ({"spec": {"runStrategy": "RerunOnFailure"}}, "its runStrategy is RerunOnFailure"),
        ({"spec": {"runStrategy": "Manual"}}, "its runStrategy is Manual"),
        ({"owners": []}, "it has no VirtualMachine"),
    ],
)
def test_a_vm_that_would_stay_down_is_treated_as_a_bare_pod(outcome, vm, objection):
    done, message = outcome(**vm)
    assert (done, objection in message) == ([] if objection else ["evict"], True)
    assert outcome(**vm, barePods=True)[0] == ["evict"]


@pytest.mark.parametrize("answer", [Outcome.MIGRATING, Outcome.BLOCKED], ids=["evacuation", "budget"])
@pytest.mark.parametrize(("migration", "deleted"), [(None, True), ({}, False), ({"failed": True}, True)])
def test_force_after_ends_a_stuck_evacuation_and_spares_a_migration(outcome, answer, migration, deleted):
    assert outcome(migration=migration, answer=answer, forceAfter="0s")[0] == ["evict"] + ["delete"] * deleted
    assert outcome(migration=migration, answer=answer, forceAfter="1h")[0] == ["evict"]
