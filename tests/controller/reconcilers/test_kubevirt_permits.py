from unittest.mock import Mock

import msgspec
import pytest

from controller.cluster import Cluster, Settings
from controller.reconcilers.kubevirt_permits.permits import permitted
from controller.reconcilers.kubevirt_permits.reconciler import PermittedDevicesReconciler
from controller.reconcilers.kubevirt_permits.warnings import conflicts, pool_warnings
from core.kube.client import Api
from core.kube.kubevirt import Installation
from tests import kubevirt
from tests.builders import catalog, device_pool, report, resource

USB = {"vendor": "0529", "product": "0001"}
POOLS = catalog(
    device_pool("card", groups=[{"pci": [{"vendor": "10DE", "device": "2206"}]}]),
    device_pool("vgpu", resource="nvidia.com/NVIDIA_A2-4Q", groups=[{"mdev": [{"type": "NVIDIA A2-4Q"}]}]),
    device_pool("key", groups=[{"usb": [USB]}]),
    device_pool("tty", groups=[{"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"]}]}]),
    device_pool("coral", groups=[{"pci": [{"vendor": "1ac1", "device": "089a", "expose": ["apex"]}]}]),
    device_pool("zigbee"),
    device_pool("theirs", resource="other.com/card", external=True),
)
THEIRS = {"pciVendorSelector": "8086:1521", "resourceName": "other.com/card", "newField": 1}


def ours(resource, **selector):
    return {**selector, "resourceName": resource, "externalResourceProvider": True}


def test_what_a_vm_can_use_is_added_once_and_removed_with_its_pool():
    lists, added = permitted({"pciHostDevices": [THEIRS]}, set(), POOLS)
    assert lists == {
        "pciHostDevices": [THEIRS, ours("devwarden.io/card", pciVendorSelector="10de:2206")],
        "mediatedDevices": [ours("nvidia.com/NVIDIA_A2-4Q", mdevNameSelector="NVIDIA A2-4Q")],
        "usb": [ours("devwarden.io/key", selectors=[USB])],
    }
    assert permitted(lists, added, POOLS) == (lists, added)
    assert permitted(lists, added, catalog(), removes_vgpus=False) == (
        {"pciHostDevices": [THEIRS], "mediatedDevices": None, "usb": None},
        set(),
    )


def test_no_empty_list_is_left_behind_to_refuse_every_device():
    assert permitted(*permitted(None, set(), POOLS), catalog(), removes_vgpus=False) == (None, set())
    assert permitted({}, set(), catalog()) == ({}, set())


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    return {
        key: merged((target or {}).get(key), patch[key]) if key in patch else target[key]
        for key in (target or {}) | patch
        if patch.get(key, True) is not None
    }


@pytest.mark.parametrize("before", [None, {}, {"pciHostDevices": [THEIRS]}], ids=["all", "none", "theirs"])
def test_what_kubevirt_permitted_before_the_first_pool_it_permits_after_the_last(before):
    api, stored = Mock(Api), kubevirt.installation(before)
    cluster = Cluster(api, Settings(permit_host_devices=True))
    reconciler = PermittedDevicesReconciler(cluster)
    reconciler.installations.fresh = True

    def patch(_kind, _key, body):
        stored.update(merged(stored, body))
        return msgspec.convert(stored, Installation)

    api.patch.side_effect = patch
    for pool in (device_pool("key", groups=[{"usb": [USB]}]), None):
        cluster.catalog.device_pools.put("key", pool)
        for _ in range(2):
            reconciler.installations.put("default/kubevirt", msgspec.convert(stored, Installation))
            reconciler.reconcile()
    assert stored["spec"]["configuration"].get("permittedHostDevices") == before
    assert (api.patch.call_count, stored["metadata"]["annotations"]) == (2, {})


def test_an_entry_of_the_users_is_marked_external_and_outlives_the_pool():
    entry = {"pciVendorSelector": "10de:ffff", "resourceName": "devwarden.io/card"}
    lists, _ = permitted(*permitted({"pciHostDevices": [entry]}, set(), POOLS), catalog())
    assert lists["pciHostDevices"] == [entry | {"externalResourceProvider": True}]


@pytest.mark.parametrize(
    ("entry", "pools"),
    [
        (THEIRS, []),
        (ours("devwarden.io/card", pciVendorSelector="10de:2206"), []),
        ({"resourceName": "devwarden.io/card", "pciVendorSelector": "10de:ffff"}, ["card"]),
        ({"resourceName": "a.com/b", "pciVendorSelector": "10DE:2206"}, ["card"]),
        ({"resourceName": "a.com/b", "mdevNameSelector": "NVIDIA_A2-4Q"}, ["vgpu"]),
        ({"resourceName": "a.com/b", "selectors": [USB]}, ["key"]),
    ],
)
def test_kubevirts_own_plugin_conflicts_by_name_or_by_hardware(entry, pools):
    assert [pool.name for pool, _ in conflicts({"list": [entry]}, POOLS)] == pools


def vgpu_pool(*types):
    return catalog(device_pool("vgpu", groups=[{"mdev": [{"type": each} for each in types]}]))


def types(lists):
    return [entry["mdevNameSelector"] for entry in lists["mediatedDevices"]]


def test_every_type_of_a_pool_is_listed_as_virt_handler_spells_it():
    lists, added = permitted(None, set(), pools := vgpu_pool("745", "NVIDIA  A2-8Q", "NVIDIA_A2-8Q"))
    assert types(lists) == ["nvidia-745", "NVIDIA A2-8Q"]
    assert permitted(lists, added, pools) == (lists, added)


def test_no_edit_or_deletion_of_a_pool_takes_out_the_entry_that_protects_its_vgpus():
    state = permitted(*permitted(None, set(), vgpu_pool("A")), vgpu_pool("B"))
    lists, added = permitted(*state, catalog())
    assert types(lists) == ["A", "B"]
    assert permitted(lists, added, catalog(), removes_vgpus=False) == (None, set())


def test_a_cards_further_function_is_permitted_too():
    card = device_pool("card", groups=[{"pci": [{"vendor": "10de"}]}])
    lists, _ = permitted(None, set(), catalog(card, device_pool("card-function-1"), device_pool("other-function-1")))
    assert [entry["resourceName"] for entry in lists["pciHostDevices"]] == [
        f"devwarden.io/card{s}" for s in ("", "-function-1")
    ]


GATE = {"developerConfiguration": {"featureGates": ["DisableMDEVConfiguration"]}}


@pytest.mark.parametrize(
    ("configuration", "facts", "at_risk"),
    [
        ({}, {"uuid": "u"}, True),
        ({}, {}, False),
        (GATE, {"uuid": "u"}, False),
        (GATE | {"mediatedDevicesConfiguration": {"enabled": True}}, {"uuid": "u"}, True),
        ({"mediatedDevicesConfiguration": {"enabled": False}}, {"uuid": "u"}, False),
        ({"mediatedDevicesConfiguration": {"mediatedDeviceTypes": ["nvidia-745"]}}, {"uuid": "u"}, False),
        ({"permittedHostDevices": {"mediatedDevices": [ours("a/b", mdevNameSelector="A2 4Q")]}}, {"uuid": "u"}, False),
        ({"permittedHostDevices": {"mediatedDevices": [ours("a/b", mdevNameSelector="745")]}}, {"uuid": "u"}, True),
    ],
)
def test_a_type_that_virt_handler_would_remove_is_a_warning(configuration, facts, at_risk):
    installation = msgspec.convert({"spec": {"configuration": configuration}}, Installation)
    device = {"id": "u", "health": "Healthy", "attributes": {"type": "A2 4Q", "typeId": "nvidia-745"} | facts}
    found = pool_warnings(installation, vgpu_pool("745"), [report("node-a", resource(devices=[device]))])
    assert [warning.reason for warning in found] == ["VgpusAtRisk"] * at_risk


@pytest.mark.parametrize(("permit_host_devices", "reasons"), [(False, ["VgpusAtRisk"]), (True, [])])
def test_the_pool_is_warned_of_its_vgpus_unless_the_controller_protects_them_itself(permit_host_devices, reasons):
    api, stored = Mock(Api), kubevirt.installation(None)
    api.patch.side_effect = lambda _kind, _key, body: msgspec.convert(merged(stored, body), Installation)
    cluster = Cluster(api, Settings(permit_host_devices=permit_host_devices))
    cluster.events, reconciler = Mock(), PermittedDevicesReconciler(cluster)
    reconciler.installations.fresh = True
    cluster.catalog.device_pools.put("vgpu", device_pool("vgpu", groups=[{"mdev": [{"type": "745"}]}]))
    reconciler.installations.put("default/kubevirt", msgspec.convert(stored, Installation))
    reconciler.reconcile()
    events = [call.args for call in cluster.events.record.call_args_list]
    assert [reason for _, _, reason, _ in events] == reasons
    assert all(pool.metadata.name == "vgpu" and "type nvidia-745" in message for _, pool, _, message in events)


@pytest.mark.parametrize(
    "metadata",
    [{"ownerReferences": [{"kind": "HyperConverged"}]}, {"labels": {"app.kubernetes.io/managed-by": "hco-operator"}}],
)
def test_the_hyperconverged_operators_object_is_not_written_and_the_pool_says_so(metadata):
    api, stored = Mock(Api), kubevirt.installation(None)
    stored["metadata"] |= metadata
    cluster = Cluster(api, Settings(permit_host_devices=True))
    cluster.events, reconciler = Mock(), PermittedDevicesReconciler(cluster)
    reconciler.installations.fresh = True
    cluster.catalog.device_pools.put("key", device_pool("key", groups=[{"usb": [USB]}]))
    reconciler.installations.put("default/kubevirt", msgspec.convert(stored, Installation))
    reconciler.reconcile()
    api.patch.assert_not_called()
    [(_, _, reason, message)] = [call.args for call in cluster.events.record.call_args_list]
    assert (reason, "Add devwarden.io/key to the HyperConverged object" in message) == ("NotPermitted", True)
