"""The agent's DRA driver against a real API server. The test makes the kubelet's calls, and allocates claims itself."""

import itertools
import json
import tempfile
from pathlib import Path

import pytest

from core.dra.names import CDI_LABEL, device_name, slice_pool
from core.kube.client import Api
from core.kube.resource_api import API_VERSION
from core.names import DRA_DRIVER, ids_variable
from fakedev import Tree
from fakedev.gpu import Card
from fakedev.usb import UsbDevice
from lab.simulation.kubelet import StandInKubelet
from lab.stubs import dial, dra_pb2_grpc, registration_pb2_grpc
from lab.testing import dra, workloads
from lab.testing.client import Client
from lab.waiting import wait_for, wait_for_value
from manifests import TREE
from plugin.agent.loop import Agent
from plugin.agent.options import Options
from plugin.cluster.client import ClusterClient
from plugin.dra import allocations
from plugin.proto import dra_pb2, registration_pb2

STICKS = {"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["tty"], "mountPath": "/dev/stick"}]}
ONE, TWO = "usb-10c4-ea60-ONE", "usb-10c4-ea60-TWO"
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def admin(own_plane):
    if own_plane.kube_version < "1.34":
        pytest.skip("ResourceSlices need Kubernetes 1.34")
    own_plane.kubectl("apply", "--server-side", "-f", TREE / "base/crds.yaml")
    own_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    own_plane.stop("kube-controller-manager")  # So that nothing changes an object but the test.
    return Client(own_plane)


class Node:
    """A node with two sticks. Its pool has its name."""

    def __init__(self, admin, folder):
        self.admin, self.folder, self.name = admin, folder, f"node-{next(NUMBERS)}"
        self.resource = f"devwarden.io/{self.name}"
        sticks = [
            UsbDevice(f"1-{n + 1}", "10c4", "ea60", serial, tty=f"ttyUSB{n}") for n, serial in enumerate(["ONE", "TWO"])
        ]
        self.tree, self.kubelet = Tree.create(folder / "host", devices=sticks), StandInKubelet(folder)
        (folder / "plugins_registry").mkdir()
        labels = {CDI_LABEL: "true", "name": self.name}
        admin.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.name, "labels": labels}})
        self.boot("first")

    def boot(self, boot_id):
        self.admin.patch("Node", f"{self.name}/status", {"status": {"nodeInfo": {"bootID": boot_id}}})

    def offer(self, *groups, **spec):
        own = {"matchLabels": {"name": self.name}}
        self.admin.create(workloads.pool(self.name, *(groups or [STICKS]), api="DRA", nodeSelector=own, **spec))
        self.start()
        wait_for("the pool to be served", lambda: self.admin.report(self.name, self.resource).get("serving"))

    def start(self):
        sockets = self.kubelet.directory, self.kubelet.pod_resources_socket
        folders = {"state_dir": self.folder / "state", "cdi_directory": self.folder / "cdi"}
        self.cluster = ClusterClient(Api.connect(str(self.admin.plane.kubeconfig)), self.name)
        self.agent = Agent(Options(*sockets, root=str(self.tree.root), **folders), self.cluster)
        self.agent.start()
        [self.socket] = wait_for("the socket", lambda: list((self.folder / "plugins_registry").iterdir()))
        with dial(self.socket) as channel:
            registered = registration_pb2.RegistrationStatus(plugin_registered=True)
            registration_pb2_grpc.RegistrationStub(channel).NotifyRegistrationStatus(registered, wait_for_ready=True)

    def stop(self):
        self.agent.close()
        self.cluster._caches.stop()

    def bind(self, name, *claims, containers=None):
        """Creates a pod here with one claim for each list of shares. Each share has a request of its own."""
        name = f"{self.name}-{name}"
        names = [f"{name}-{index}" for index in range(len(claims))]
        entries = [{"name": f"c{index}", "resourceClaimName": each} for index, each in enumerate(names)]
        pod = workloads.pod(name, {}, schedulerName="none", resourceClaims=entries)
        uses = containers or [[{"name": entry["name"]} for entry in entries]]
        pod["spec"]["containers"] = [
            workloads.container({}, name=f"main{index}") | {"resources": {"claims": each}}
            for index, each in enumerate(uses)
        ]
        created = self.admin.create(pod)
        made = [self._allocate(each, shares, created["metadata"]) for each, shares in zip(names, claims, strict=True)]
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": self.name}}
        self.admin.plane.kubectl("create", "--filename=-", stdin=json.dumps(binding))
        return made

    def _allocate(self, name, shares, pod):
        requests = [{"name": f"r{index}", "exactly": {"deviceClassName": "any"}} for index in range(len(shares))]
        body = {"apiVersion": API_VERSION, "kind": "ResourceClaim", "metadata": {"name": name}}
        claim = self.admin.create(body | {"spec": {"devices": {"requests": requests}}})
        pool = slice_pool(self.name, self.resource)
        results = [
            {"request": f"r{index}", "driver": DRA_DRIVER, "pool": pool, "device": device_name(share)}
            for index, share in enumerate(shares)
        ]
        reserved = [{"resource": "pods", "name": pod["name"], "uid": pod["uid"]}]
        status = {"allocation": {"devices": {"results": results}}, "reservedFor": reserved}
        self.admin.patch("ResourceClaim", f"{name}/status", {"status": status})
        return dra_pb2.Claim(namespace="default", name=name, uid=claim["metadata"]["uid"])

    def prepare(self, claim):
        with dial(self.socket) as channel:
            request = dra_pb2.NodePrepareResourcesRequest(claims=[claim])
            return dra_pb2_grpc.DRAPluginStub(channel).NodePrepareResources(request).claims[claim.uid]

    def unprepare(self, claim):
        with dial(self.socket) as channel:
            request = dra_pb2.NodeUnprepareResourcesRequest(claims=[claim])
            dra_pb2_grpc.DRAPluginStub(channel).NodeUnprepareResources(request)

    def given(self, *devices):
        """The host's file behind each path, and the ids, as a runtime would merge them. None if one is missing."""
        specs = [json.loads(path.read_text()) for path in (self.folder / "cdi").glob("*.json")]
        known = {f"{spec['kind']}={each['name']}": each["containerEdits"] for spec in specs for each in spec["devices"]}
        edits = [known.get(name) for device in devices for name in device.cdi_device_ids]
        if not all(edits):
            return None
        env = dict(variable.split("=") for each in edits for variable in each["env"])
        files = {node["path"]: node["hostPath"] for each in edits for node in each["deviceNodes"]}
        return files, env[ids_variable(self.resource)]

    def holders(self):
        """By device: each holder's pod and container, and whether it is unprepared."""
        return {
            key: [(h["name"].removeprefix(f"{self.name}-"), h["container"], h.get("unprepared", False)) for h in held]
            for key, device in self.admin.devices(self.name, self.resource).items()
            if (held := device.get("holders"))
        }

    def wait_for_holders(self, expected):
        wait_for_value("the holders", self.holders, expected)

    def published(self):
        return dra.published(self.admin, self.name, self.name)


@pytest.fixture
def node(admin):
    with tempfile.TemporaryDirectory() as short:
        node = Node(admin, Path(short))
        with node.kubelet:
            yield node
            node.stop()


def test_each_kind_is_published_with_typed_attributes_and_all_devices_have_the_same_keys(node):
    node.tree.plug(Card(0, "1002", "73bf", "amdgpu", memory=16368 << 20, numa_node=1))
    node.offer(STICKS, {"gpu": [{"vendor": "1002"}]})
    one, _, card = node.published()
    assert one.keys() == card.keys()
    assert (one["id"], one["serial"], one["vendor"], one["numaNode"], one["memory"]) == (ONE, "ONE", "10c4", -1, "0")
    assert (card["memory"], card["driver"], card["numaNode"], card["serial"]) == ("16Gi", "amdgpu", 1, "")
    assert card["resource.kubernetes.io/pcieRoot"].startswith("pci0000:")


def test_a_change_of_health_rewrites_one_slice_and_a_larger_change_starts_a_generation(node, admin):
    def state():
        return [
            (each["spec"]["pool"]["generation"], len(each["spec"]["devices"] or ()))
            for each in dra.slices(admin, node.name)
        ]

    node.offer(STICKS | {"count": 128}, placement="Pack")
    assert state() == [(1, 128), (1, 128)]
    admin.patch("NodeDevices", node.name, {"spec": {"quarantine": {TWO: {}}}})
    wait_for_value("the slices", state, [(1, 128), (1, 0)])
    admin.patch("NodeDevices", node.name, {"spec": None})
    dra.wait_for_shares(admin, node.name, node.name, 256)
    assert state() == [(1, 128), (1, 128)]

    admin.patch("DevicePool", node.name, {"spec": {"placement": "Spread"}})
    wait_for_value("the slices", state, [(2, 128), (2, 128)])
    assert [(each["id"], each["share"]) for each in node.published()[:3]] == [(ONE, 0), (TWO, 0), (ONE, 1)]
    admin.delete("ResourceSlice", dra.slices(admin, node.name)[0]["metadata"]["name"])
    wait_for_value("the slices", state, [(2, 128), (2, 128)])
    admin.delete("DevicePool", node.name)
    wait_for_value("the slices", state, [])


def test_a_holder_is_unprepared_until_prepare_and_again_after_a_reboot(node):
    node.offer()
    [claim] = node.bind("app", [ONE])
    node.wait_for_holders({ONE: [("app", "main0", True)]})
    devices = node.prepare(claim).devices
    assert node.given(*devices) == ({"/dev/stick": "/dev/ttyUSB0"}, ONE)
    node.wait_for_holders({ONE: [("app", "main0", False)]})

    node.stop()
    node.boot("second")
    node.start()
    node.wait_for_holders({ONE: [("app", "main0", True)]})
    assert node.prepare(claim).devices == devices
    node.unprepare(claim)
    assert node.given(*devices) is None
    node.wait_for_holders({})


def test_the_cdi_file_follows_a_renumbered_stick_and_has_nothing_while_that_is_away(node):
    node.offer()
    devices = node.prepare(*node.bind("app", [ONE])).devices
    node.tree.unplug("1-1")
    node.tree.plug(UsbDevice("1-3", "10c4", "ea60", "STRANGER", tty="ttyUSB0"))
    wait_for("the stranger", lambda: "usb-10c4-ea60-STRANGER" in node.admin.devices(node.name, node.resource))
    assert node.given(*devices) is None
    node.tree.plug(UsbDevice("1-1", "10c4", "ea60", "ONE", tty="ttyUSB5"))
    wait_for_value("the files", lambda: node.given(*devices), ({"/dev/stick": "/dev/ttyUSB5"}, ONE))


def test_a_container_with_two_claims_gets_both_sticks_and_both_ids(node):
    node.offer()
    devices = [device for claim in node.bind("app", [ONE], [TWO]) for device in node.prepare(claim).devices]
    both = {"/dev/stick": "/dev/ttyUSB0", "/dev/stick.1": "/dev/ttyUSB1"}, f"{ONE},{TWO}"
    wait_for_value("the files", lambda: node.given(*devices), both)


def test_containers_that_divide_a_claim_each_get_their_own_request(node):
    node.offer()
    uses = [[{"name": "c0", "request": "r0"}], [{"name": "c0", "request": "r1"}]]
    first, second = node.prepare(*node.bind("app", [ONE, TWO], containers=uses)).devices
    node.wait_for_holders({ONE: [("app", "main0", False)], TWO: [("app", "main1", False)]})
    assert node.given(first) == ({"/dev/stick": "/dev/ttyUSB0"}, ONE)
    assert node.given(second) == ({"/dev/stick": "/dev/ttyUSB1"}, TWO)


def test_a_pod_that_names_its_node_is_a_holder_once_a_prepared_claim_is_reserved_for_it(node, admin):
    """The kubelet does not ask for such a claim again."""
    node.offer()
    [claim] = node.bind("first", [ONE])
    node.prepare(claim)
    name, entries = f"{node.name}-second", [{"name": "own", "resourceClaimName": claim.name}]
    second = admin.create(workloads.pod(name, {}, nodeName=node.name, resourceClaims=entries))
    # The agent reads the claims of all new pods, so it has now read this one too early.
    node.bind("third", [TWO])
    node.wait_for_holders({ONE: [("first", "main0", False)], TWO: [("third", "main0", True)]})
    reserved = admin.get("ResourceClaim", claim.name)["status"]["reservedFor"]
    reserved.append({"resource": "pods", "name": name, "uid": second["metadata"]["uid"]})
    admin.patch("ResourceClaim", f"{claim.name}/status", {"status": {"reservedFor": reserved}})
    admin.patch("Pod", f"{name}/status", {"status": {"phase": "Running"}})
    wait_for_value("the holders", lambda: [each[0] for each in node.holders()[ONE]], ["first", "second"])


def test_a_share_is_not_prepared_again_until_the_pod_that_was_deleted_by_force_has_stopped(node, admin, monkeypatch):
    monkeypatch.setattr(allocations, "_SUCCESSION_SECONDS", 0.1)
    node.offer()
    [old] = node.bind("old", [ONE])
    node.prepare(old)
    admin.delete("Pod", f"{node.name}-old", gracePeriodSeconds=0)
    [new] = node.bind("new", [ONE])
    assert node.prepare(new).error == f"{ONE} is still held through the claim default/{old.name}"
    node.unprepare(old)
    assert node.given(*node.prepare(new).devices) == ({"/dev/stick": "/dev/ttyUSB0"}, ONE)


def test_a_claim_whose_stick_has_left_is_refused_and_its_pod_is_reported(node):
    node.offer()
    node.tree.unplug("1-1")
    dra.wait_for_shares(node.admin, node.name, node.name, 1)
    [claim] = node.bind("late", [ONE])
    assert node.prepare(claim).error == f"{node.resource} has no healthy device {ONE}"
    node.wait_for_holders({ONE: [("late", "main0", True)]})


def test_an_agent_that_has_lost_its_state_finds_the_running_holder_and_writes_its_file_again(node, admin):
    node.offer()
    devices = node.prepare(*node.bind("app", [ONE])).devices
    running = {"name": "main0", "image": "i", "imageID": "", "ready": True, "restartCount": 0, "state": {"running": {}}}
    admin.patch("Pod", f"{node.name}-app/status", {"status": {"phase": "Running", "containerStatuses": [running]}})
    node.stop()
    for path in (*(node.folder / "state").glob("*.json"), *(node.folder / "cdi").iterdir()):
        path.unlink()
    node.start()
    wait_for_value("the files", lambda: node.given(*devices), ({"/dev/stick": "/dev/ttyUSB0"}, ONE))
    node.wait_for_holders({ONE: [("app", "main0", False)]})
