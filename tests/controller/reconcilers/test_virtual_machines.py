import json
import re
from unittest.mock import Mock

import jsonpatch
import msgspec
import pytest
from msgspec.structs import replace

from controller.cluster import Cluster, Settings
from controller.reconcilers.virtual_machines.reconciler import HARVESTER_DEFINITION, VirtualMachineReconciler
from core.apis.nodedevices import VmRun
from core.kube.client import Api
from core.kube.kubevirt import ASSIGNMENT_ANNOTATION, HARVESTER_ANNOTATION, RENAME_ANNOTATION, Instance, Machine
from core.kube.meta import Object
from core.kube.pods import Pod
from tests import builders, kubevirt
from tests.kubevirt import entries

GPU, NIC, KEY, THEIRS = "nvidia.com/NVIDIA_A2-4Q", "intel.com/I350", "devwarden.io/key", "other.com/card"
UUIDS = ["aaaaaaaa-0000-0000-0000-000000000001", "bbbbbbbb-0000-0000-0000-000000000002"]


def device(id, pod="pod-n1", paths=(), lost=None, **attributes):
    holder = {"namespace": "default", "name": pod, "container": "compute", "uid": pod, "lost": lost}
    paths = [{"host": path, "container": path} for path in paths]
    return {"id": id, "health": "Healthy", "attributes": attributes, "paths": paths, "holders": [holder] if pod else []}


def function(number, **fields):
    return device(f"0000:08:00.{number}", address=f"0000:08:00.{number}", **fields)


def vgpu(uuid, address="0000:08:01.3", **fields):
    return device(uuid, uuid=uuid, address=address, parent="0000:08:00.0", **fields)


class World:
    """One VM, running on n1. Patches are applied to it, and kept."""

    def __init__(self, name="vm", node="n1", settings=None, standalone=False, **devices):
        self.api, self.key, self.node, self.patches = Mock(Api), f"default/{name}", node, []
        self.api.patch.side_effect, self.api.get.return_value = self._patch, None
        self.cluster = Cluster(self.api, settings or Settings())
        self.reconciler = VirtualMachineReconciler(self.cluster)
        for cache in (self.reconciler.machines, self.reconciler.instances, self.reconciler.harvester):
            cache.fresh = True
        for index, resource in enumerate((GPU, NIC, KEY, THEIRS)):
            pool = builders.device_pool(f"pool-{index}", resource=resource, external=resource == THEIRS)
            self.cluster.catalog.device_pools.put(pool.metadata.name, pool)
        self.vm = kubevirt.machine(name, **devices)
        self.vm["metadata"] |= {"uid": "vm", "resourceVersion": "1", "annotations": {}}
        self.start("run-1")
        if standalone:
            self.vm, self.vmi["metadata"]["ownerReferences"] = None, []

    def start(self, uid, phase="Running"):
        self.vmi = json.loads(json.dumps(kubevirt.instance(self.vm)))
        self.vmi["status"] = {"phase": phase, "nodeName": self.node}
        self.vmi["metadata"] |= {"uid": uid, "resourceVersion": "1", "annotations": {}}

    def holds(self, devices, node=None):
        node = node or self.node
        pod = kubevirt.launcher(self.vmi)
        pod["metadata"] |= {"name": f"pod-{node}", "uid": f"pod-{node}"}
        pod["spec"]["nodeName"] = node
        self.cluster.pods.put(f"default/pod-{node}", msgspec.convert(pod, Pod))
        self.cluster.nodes.put(node, builders.node(node))
        self.cluster.agents.put(node, builders.pod(node=node))
        resources = [builders.resource(name, devices=held) for name, held in devices.items()]
        self.cluster.reports.put(node, builders.report(node, *resources))
        return self.reconcile()

    def reconcile(self):
        self.reconciler.machines.put(self.key, self.vm and msgspec.convert(self.vm, Machine))
        self.reconciler.instances.put(self.key, self.vmi and msgspec.convert(self.vmi, Instance))
        self.reconciler.reconcile(self.key)
        return self

    def stop(self):
        self.vmi = None
        return self.reconcile()

    @property
    def annotations(self):
        return (self.vm or self.vmi)["metadata"]["annotations"]

    @property
    def recorded(self):
        return json.loads(self.annotations[ASSIGNMENT_ANNOTATION])

    @property
    def devices(self):
        return self.vm["spec"]["template"]["spec"]["domain"]["devices"]

    @property
    def names(self):
        return [entry["name"] for section in self.devices.values() for entry in section]

    def _patch(self, kind, _key, body, how="merge"):
        self.patches.append(body)
        target = self.vm if kind.name == "VirtualMachine" else self.vmi
        if how == "json":
            assert body[0] == {"op": "replace", "path": "/metadata/resourceVersion", "value": "1"}
            jsonpatch.apply_patch(target, body, in_place=True)
        else:
            assert body["metadata"]["resourceVersion"] == "1"
            merged = target["metadata"]["annotations"] | body["metadata"]["annotations"]
            target["metadata"]["annotations"] = {name: value for name, value in merged.items() if value}


def two_cards(**options):
    return World(hostDevices=entries(a=NIC, b=NIC), **options).holds({NIC: [function(2), function(3)]})


def test_the_annotation_is_harvesters_to_the_byte_and_written_once():
    world = World(hostDevices=entries(a=NIC, b=NIC), gpus=entries(c=GPU))
    world.holds({NIC: [function(1, pod="another"), function(2), function(3)], GPU: [vgpu(UUIDS[0])]}).reconcile()
    assert world.annotations[HARVESTER_ANNOTATION] == (
        '{"gpus":{"nvidia.com/NVIDIA_A2-4Q":["n1-000008013"]},'
        '"hostdevices":{"intel.com/I350":["n1-000008002","n1-000008003"]}}'
    )
    *_, gpu = world.recorded["devices"]
    assert (world.recorded["node"], gpu["uuid"], gpu["parent"]) == ("n1", UUIDS[0], "0000:08:00.0")
    assert (len(world.patches), world.names) == (1, ["a", "b", "c"])


def test_any_kind_of_device_is_named_under_either_section():
    key = device("usb-port-1-2", paths=["/dev/bus/usb/001/014"], vendor="0529", product="0001")
    world = World(gpus=entries(a=NIC), hostDevices=entries(b=GPU, c=KEY, d=THEIRS))
    world.holds({NIC: [function(2)], GPU: [vgpu(UUIDS[0])], KEY: [key], THEIRS: [device("0000:09:00.0")]})
    assert world.stop().names == ["n1-000008002", "n1-000008013", "n1-0529-0001-001014", "n1-000009000"]
    assert list(world.annotations) == [HARVESTER_ANNOTATION]


@pytest.mark.parametrize(("other", "suffix"), [(UUIDS[1], "aaaaaaaa"), (UUIDS[0][:-1] + "9", "000000000001")])
def test_vgpus_at_one_address_get_part_of_their_uuid(other, suffix):
    world = World(gpus=entries(a=GPU)).holds({GPU: [vgpu(UUIDS[0]), vgpu(other, pod="")]})
    assert world.stop().names == [f"n1-000008013-{suffix}"]


def test_names_are_valid_and_distinct_however_the_node_is_called():
    node = "a-very-long-name." * 6 + "example.com"
    world = World(node=node, hostDevices=entries(a=NIC, b=NIC))
    names = world.holds({NIC: [function(n, pod=f"pod-{node}") for n in (2, 3)]}).stop().names
    assert [bool(re.fullmatch(r"[a-z0-9][-a-z0-9]{0,52}-00000800[23]", name)) for name in set(names)] == [True, True]


def test_an_entry_added_while_it_ran_is_left_alone():
    world = two_cards()
    world.devices["hostDevices"].insert(0, *entries(new=NIC))
    assert world.stop().names == ["new", "n1-000008002", "n1-000008003"]


@pytest.mark.parametrize(
    ("edited", "names"),
    [
        (entries(b=NIC, a=NIC), ["n1-000008003", "n1-000008002"]),
        (entries(mine=NIC, b=NIC), ["mine", "n1-000008003"]),
        (entries(a=GPU, b=NIC), ["a", "n1-000008003"]),
        (entries(a=NIC, b=NIC, **{"n1-000008002": GPU}), ["a", "n1-000008003", "n1-000008002"]),
        ([], []),
    ],
)
def test_an_edit_made_meanwhile_stands_and_names_stay_unique(edited, names):
    world = two_cards()
    world.devices["hostDevices"] = edited
    assert world.stop().names == names


def test_names_that_were_swapped_are_swapped_once():
    world = World(hostDevices=entries(**{"n1-000008003": NIC, "n1-000008002": NIC}))
    world.holds({NIC: [function(2), function(3)]}).stop().reconcile()
    assert world.names == ["n1-000008002", "n1-000008003"]


def test_an_unknown_device_never_becomes_an_empty_name():
    world = World(hostDevices=entries(a=NIC, b="no.pool/has-it")).holds({NIC: [device("Odd_ID")]})
    assert world.stop().names == ["n1-odd-id", "b"]


@pytest.mark.parametrize(
    ("devices", "resource"),
    [
        ({"hostDevices": entries(a=THEIRS, b=THEIRS)}, THEIRS),
        ({"hostDevices": entries(a=NIC), "gpus": entries(b=NIC)}, NIC),
        ({"hostDevices": entries(a=NIC)}, NIC),
    ],
    ids=["external", "both sections", "a network has the other"],
)
def test_devices_whose_order_is_unknown_are_listed_and_rename_nothing(devices, resource):
    world = World(**devices).holds({resource: [function(2), function(3)]})
    before = world.names
    assert [each["name"] for each in world.recorded["devices"]] == ["n1-000008002", "n1-000008003"]
    assert world.stop().names == before


def test_an_instance_without_a_vm_is_annotated_itself():
    world = two_cards(standalone=True)
    assert len(world.recorded["devices"]) == 2
    world.vmi["status"]["phase"] = "Succeeded"
    assert world.reconcile().annotations == {}
    assert len(world.stop().patches) == 2


def test_a_vm_is_found_by_its_owners_whatever_its_name_and_hostname():
    assert two_cards(name="db.example.com").stop().names == ["n1-000008002", "n1-000008003"]


def test_during_a_migration_the_annotation_follows_the_pod_that_runs_it():
    world = World(gpus=entries(a=NIC)).holds({NIC: [function(2)]}).holds({NIC: [function(5, pod="pod-n2")]}, "n2")
    assert world.recorded["node"] == "n1"
    world.vmi["status"]["nodeName"] = "n2"
    assert world.reconcile().stop().names == ["n2-000008005"]


def test_neither_a_silent_agent_nor_a_deleted_pool_erases_what_it_has():
    world = two_cards().holds({})
    world.cluster.agents.put("n1", None)
    assert (len(world.reconcile().patches), world.stop().names) == (1, ["n1-000008002", "n1-000008003"])


def test_nothing_is_renamed_until_it_has_shut_down():
    world = two_cards()
    world.vmi["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert world.reconcile().names == ["a", "b"]
    world.vmi["status"]["phase"] = "Succeeded"
    assert world.reconcile().names == ["n1-000008002", "n1-000008003"]


def test_a_vm_that_has_been_started_again_keeps_its_spec():
    world = two_cards()
    world.start("run-2", "Scheduling")
    restarted = world.vmi
    world.api.get.return_value = msgspec.convert(restarted, Instance)
    assert world.stop().names == ["a", "b"]
    world.vmi = restarted
    assert (world.reconcile().names, list(world.annotations)) == (["a", "b"], [HARVESTER_ANNOTATION])


@pytest.mark.parametrize("cause", ["annotation", "setting", "harvester", "clone", "damage"])
def test_renaming_is_skipped_for_each_of_its_reasons(cause):
    world = two_cards(settings=Settings(rename_vm_devices=cause != "setting"))
    if cause == "harvester":
        world.reconciler.harvester.put(HARVESTER_DEFINITION, Object())
    world.vm["metadata"]["uid"] = "another" if cause == "clone" else "vm"
    world.annotations.update(
        {"annotation": {RENAME_ANNOTATION: "false"}, "damage": {ASSIGNMENT_ANNOTATION: "{"}}.get(cause, {})
    )
    assert (world.stop().names, ASSIGNMENT_ANNOTATION in world.annotations) == (["a", "b"], False)


def test_harvesters_annotation_is_left_to_its_own_controller():
    world = World(gpus=entries(a=NIC))
    world.reconciler.harvester.put(HARVESTER_DEFINITION, Object())
    world.annotations[HARVESTER_ANNOTATION] = "{}"
    world.holds({NIC: [function(2)]})
    assert (world.annotations[HARVESTER_ANNOTATION], len(world.recorded["devices"])) == ("{}", 1)


def test_a_run_without_devices_removes_harvesters_annotation():
    world = two_cards().stop()
    world.devices.clear()
    world.start("run-2")
    assert world.holds({}).annotations == {}


def test_a_loss_is_reported_on_the_vm_under_the_name_that_it_had():
    def key(number, **fields):
        return {KEY: [device("usb-1", paths=[f"/dev/bus/usb/001/{number}"], vendor="0529", product="0001", **fields)]}

    world = World(hostDevices=entries(a=KEY)).holds(key("014"))
    world.holds(key("015", lost={"reason": "it came back", "since": "then"})).reconcile()
    [event], [lost] = [call.args[1] for call in world.api.create.call_args_list], world.recorded["devices"]
    assert (event["reason"], event["involvedObject"].kind) == ("DeviceLost", "VirtualMachine")
    assert (lost["name"], lost["lost"]) == ("n1-0529-0001-001014", "it came back")


def test_a_cache_that_is_out_of_touch_is_no_shutdown():
    world = two_cards()
    world.reconciler.instances.fresh = False
    assert world.stop().names == ["a", "b"]


def test_a_run_that_no_controller_saw_gives_the_names_if_it_was_the_last():
    def names_after(started):
        world = World(hostDevices=entries(a=NIC)).holds({NIC: [function(1)]})
        world.annotations[ASSIGNMENT_ANNOTATION] = json.dumps(world.recorded | {"started": "2026-01-02T00:00:00Z"})
        other = builders.report("n2", builders.resource(NIC, devices=[function(2, pod=""), function(3, pod="")]))
        run = VmRun("default", "vm", "pod-n2", started, {NIC: ("0000:08:00.3",)})
        world.cluster.reports.put("n2", replace(other, status=replace(other.status, vm_runs=(run,))))
        return world.stop().names

    assert names_after("2026-01-03T00:00:00Z") == ["n2-000008003"]
    assert names_after("2026-01-01T00:00:00Z") == ["n1-000008001"]


@pytest.mark.parametrize(
    ("mode", "owner", "warned"), [("0664", "0:0", True), ("0664", "107:107", False), ("0666", "0:0", False)]
)
def test_a_usb_file_that_qemu_cannot_open_is_an_event_before_the_vm_runs(mode, owner, warned):
    world, key = World(hostDevices=entries(a=KEY)), device("usb-key", paths=["/dev/bus/usb/001/014"])
    world.cluster.events = Mock()
    world.start("run-1", phase="Scheduled")
    key["paths"][0] |= {"mode": mode, "owner": owner}
    world.holds({KEY: [key]})
    assert [call.args[2] for call in world.cluster.events.record.call_args_list] == ["DeviceNotAccessible"] * warned


def test_an_entry_for_a_cards_further_function_is_no_device_of_its_own():
    audio = f"{NIC}-function-1"
    world = World(hostDevices=entries(video=NIC, audio=audio)).holds({NIC: [function(0)], audio: [device("token")]})
    assert world.stop().names == ["n1-000008000", "audio"]
