"""The client and the controller against a real API server that refuses them, and connections that break or hang."""

import itertools
import json
import ssl
import time
from contextlib import ExitStack, closing
from http.client import HTTPSConnection

import pytest

from controller.cluster import Cluster, Settings
from controller.reconcilers.eviction.reconciler import EvictionReconciler
from controller.recorder import Recorder
from core.kube.cache import Caches
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object
from core.kube.nodes import NODES
from core.kube.pods import PODS
from core.names import AGENT_SELECTOR, API_VERSION, NAMESPACE
from lab.testing.client import Client
from lab.testing.proxy import Proxy
from lab.waiting import wait_for
from manifests import TREE
from tests.builders import BOOT_ID, READY, resource

MAPS = Kind("v1", "ConfigMap", "configmaps", Object)
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def plane(own_plane):
    own_plane.kubectl("apply", "--server-side", "-f", TREE / "base/crds.yaml")
    own_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    own_plane.stop("kube-controller-manager")  # So that nothing changes an object but the test.
    return own_plane


@pytest.fixture
def admin(plane):
    return Client(plane)


@pytest.fixture
def proxy(plane, tmp_path):
    proxy = Proxy(plane, tmp_path / "proxied.conf")
    yield proxy
    proxy.close()


class Follower:
    """A cache of one namespace's ConfigMaps, and what it has done."""

    def __init__(self, admin, api):
        self.admin, self.namespace = admin, f"case-{next(NUMBERS)}"
        admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        self.caches = Caches()
        self.cache = self.caches.watch(MAPS, namespace=self.namespace, labels="followed")
        self.lists, self.states = [], []
        self.cache.subscribe_freshness(lambda: self.states.append((self.cache.fresh, len(self.cache.values()))))
        pages = api.pages
        api.pages = lambda *args: self.lists.append(time.monotonic()) or pages(*args)
        self.caches.start(api)

    def add(self, *names):
        for name in names:
            metadata = {"name": name, "namespace": self.namespace, "labels": {"followed": "yes"}}
            self.admin.api.create(MAPS, {"metadata": metadata})


@pytest.fixture
def follow(admin):
    made = []

    def follow(kubeconfig):
        made.append(Follower(admin, Api.connect(str(kubeconfig))))
        return made[-1]

    yield follow
    for follower in made:
        follower.caches.stop()


def account(plane, name, folder):
    """The kubeconfig of a service account."""
    config = json.loads(plane.kubectl("config", "view", "--raw", "-ojson").stdout)
    config["users"][0]["user"] = {"token": plane.kubectl("create", "token", name).stdout.strip()}
    (kubeconfig := folder / f"{name}.conf").write_text(json.dumps(config))
    return kubeconfig


def test_a_broken_watch_resumes_and_is_fresh_only_once_it_has_made_up_the_gap(proxy, follow):
    follower = follow(proxy.kubeconfig)
    assert follower.caches.wait(30)
    follower.cache.subscribe(lambda *_: time.sleep(0.02))  # A replay that takes a while.
    proxy.silence()
    follower.add(*(f"missed-{n}" for n in range(20)))
    proxy.cut()
    wait_for("it to be fresh again", lambda: len(follower.states) == 3, 30)
    assert follower.states == [(True, 0), (False, 0), (True, 20)]
    assert len(follower.lists) == 1


def test_a_watch_renews_unnoticed_on_its_connection_and_a_silent_one_is_replaced(proxy, follow, monkeypatch):
    monkeypatch.setattr("core.kube.cache._WATCH_SECONDS", (1, 1))
    watches, stream = [], Api.stream
    monkeypatch.setattr(Api, "stream", lambda *args, **kwargs: watches.append(args) or stream(*args, **kwargs))
    follower = follow(proxy.kubeconfig)
    wait_for("two renewals", lambda: len(watches) > 2, 30)
    assert (follower.states, len(proxy.connections), follower.caches.stale_seconds) == ([(True, 0)], 1, 0)

    proxy.silence()
    follower.add("missed")
    wait_for("it to know that it is stale", lambda: follower.caches.stale_seconds > 0, 30)
    wait_for("it to be fresh again", lambda: len(follower.states) == 3, 30)
    assert follower.states == [(True, 0), (False, 0), (True, 1)]


def test_dead_idle_connections_cost_one_timeout_between_them(proxy):
    api = Api.connect(str(proxy.kubeconfig))
    query = {"watch": "1", "resourceVersion": "0", "timeoutSeconds": "1"}

    def watch_on_three_connections():
        return all(list(lines) for lines in [api.stream(MAPS.path(), query, 5) for _ in range(3)])

    assert watch_on_three_connections()
    proxy.silence()
    with pytest.raises(ApiError, match="timed out"):
        api.request("GET", "/version", timeout=0.5)
    assert watch_on_three_connections()


def test_a_throttled_cache_waits_as_long_as_it_is_told_to(plane, admin, follow, tmp_path):
    """The user's priority level takes one request at a time, and a request whose body never comes is that one."""
    flow, user = "flowcontrol.apiserver.k8s.io/v1", "system:serviceaccount:default:default"
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}
    rule = {"subjects": [{"kind": "User", "user": {"name": user}}], "resourceRules": [everything]}
    specs = {
        "PriorityLevelConfiguration": {"type": "Limited", "limited": limited},
        "FlowSchema": {"priorityLevelConfiguration": {"name": "none"}, "matchingPrecedence": 2, "rules": [rule]},
    }
    for kind, spec in specs.items():
        manifest = {"apiVersion": flow, "kind": kind, "metadata": {"name": "none"}, "spec": spec}
        plane.kubectl("create", "-f", "-", stdin=json.dumps(manifest))
    plane.kubectl("create", "clusterrolebinding", "throttled", "--clusterrole=cluster-admin", f"--user={user}")
    kubeconfig = account(plane, "default", tmp_path)

    token = json.loads(kubeconfig.read_text())["users"][0]["user"]["token"]
    trust = ssl.create_default_context(cafile=plane.state / "ca.crt")
    unfinished = ExitStack()

    def refusal():
        connection = HTTPSConnection("127.0.0.1", plane.endpoints.api_port, context=trust)
        unfinished.enter_context(closing(connection))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Content-Length": "2"}
        connection.request("POST", MAPS.path(namespace="default"), headers=headers)
        try:
            Api.connect(str(kubeconfig)).list(MAPS, namespace="default")
        except ApiError as error:
            return error if error.code == 429 else None

    with unfinished:
        error = wait_for("the throttle", refusal, 15, interval=0.5)
        follower = follow(kubeconfig)
        wait_for("three attempts", lambda: len(follower.lists) >= 3, 50)
    assert min(later - earlier for earlier, later in itertools.pairwise(follower.lists[:3])) >= 1
    assert error.retry_after >= 1
    assert follower.caches.wait(70)


def test_a_refused_event_is_written_once_it_is_allowed(plane, admin, tmp_path):
    plane.kubectl("create", "serviceaccount", "recorder")
    recorder = Recorder(Api.connect(str(account(plane, "recorder", tmp_path))))
    node = admin.api.create(NODES, {"metadata": {"name": "eventful"}})
    recorder.start()
    recorder.record(NODES, node, "Tested", "It happened")
    assert admin.events(admin.get("Node", "eventful")) == []
    plane.kubectl(
        "create", "rolebinding", "recorder", "--clusterrole=cluster-admin", "--serviceaccount=default:recorder"
    )
    assert wait_for("the Event", lambda: admin.events(admin.get("Node", "eventful")), 30) == ["It happened"]
    assert not Recorder(admin.api).record(NODES, node, "Tested", "It happened")


@pytest.fixture(scope="module")
def namespace(plane):
    plane.kubectl("create", "namespace", NAMESPACE)
    plane.kubectl("create", "serviceaccount", "default", "-n", NAMESPACE)


def lose_a_device(admin, name):
    """A node, a pool, an agent and a holder, all of this name, and a report that the holder has lost its device."""

    def create(version, kind, spec, **metadata):
        return admin.create({"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec})

    def pod(**limits):
        return {"nodeName": name, "containers": [{"name": "main", "image": "none", "resources": {"limits": limits}}]}

    create("v1", "Node", {})
    admin.patch("Node", f"{name}/status", {"status": {"nodeInfo": {"bootID": BOOT_ID}}})
    create("v1", "Pod", pod(), namespace=NAMESPACE, labels=dict(pair.split("=") for pair in AGENT_SELECTOR.split(",")))
    admin.patch("Pod", f"{name}/status", {"status": {"phase": "Running", "conditions": READY}}, NAMESPACE)
    create(API_VERSION, "DevicePool", {"groups": [{"paths": [{"path": "/dev/null"}]}], "onLoss": {"barePods": True}})
    uid = create("v1", "Pod", pod(**{f"devwarden.io/{name}": 1}))["metadata"]["uid"]
    lost = {"reason": "gone", "since": "2026-01-01T00:00:00Z"}
    holder = {"namespace": "default", "name": name, "container": "main", "uid": uid, "lost": lost}
    resources = [resource(f"devwarden.io/{name}", devices=[{"id": "a", "health": "Missing", "holders": [holder]}])]
    create(API_VERSION, "NodeDevices", {})
    admin.patch("NodeDevices", f"{name}/status", {"status": {"bootId": BOOT_ID, "resources": resources}})


UNSEEN = {
    "nothing": None,
    "lease-lost": None,
    "mark-lifted": ("NodeDevices", "{}/status", {"status": {"resources": []}}),
    "opted-out": ("Pod", "{}", {"metadata": {"annotations": {"devwarden.io/evict": "false"}}}),
    "pool-only-reports": ("DevicePool", "{}", {"spec": {"onLoss": {"action": "Report"}}}),
    "rebooted": ("Node", "{}/status", {"status": {"nodeInfo": {"bootID": "another"}}}),
    "agent-down": ("Pod", "{}/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, NAMESPACE),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_nothing_is_evicted_on_the_word_of_watches_that_have_gone_silent(admin, proxy, namespace, case):
    lose_a_device(admin, case)
    cluster = Cluster(admin.api, Settings())
    cluster.leading = lambda: case != "lease-lost"
    evictions = EvictionReconciler(cluster)
    cluster.caches.start(Api.connect(str(proxy.kubeconfig)))
    assert cluster.caches.wait(30)
    proxy.silence()
    cluster.caches.stop()
    if UNSEEN[case]:
        kind, path, *change = UNSEEN[case]
        admin.patch(kind, path.format(case), *change)
    assert cluster.caches.fresh
    assert len(list(evictions.candidates(case))) == 1
    evictions.reconcile(case)
    assert bool(admin.api.get(PODS, f"default/{case}").metadata.deletion_timestamp) == (case == "nothing")
