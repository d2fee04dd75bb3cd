"""Device pods scheduled per second"""

import threading
import time
from contextlib import ExitStack
from functools import partial

import yaml

from bench import dra_objects, objects
from bench.figures import Row, interleaved, ratios
from bench.fleet import Fleet, fleet
from bench.processes import baseline, part
from core.kube.cache import Caches
from core.kube.meta import Object
from core.kube.pods import PODS
from core.kube.resource_api import RESOURCE_CLAIMS
from core.names import SCHEDULER
from core.yamlfile import dump
from lab.commands import LabError
from lab.testing.workloads import Manifest
from manifests.render import assemble, find

# All have the shipped configuration, except that STOCK and DRA look at kube-scheduler's default sample of the nodes.
STOCK, NONE = "no extender, stock sample", "no extender, every node"
FLASK, OURS = "do-nothing Flask", "devwarden"
DRA = "a DRA pool, stock sample"
_TARGETS = {FLASK: 0.95, NONE: 0.8, STOCK: 0.8}
_NAMESPACE = "queue"
# The scheduler's first bindings compete with its own start.
_WARM_UP = 30


def run(quick: bool) -> list[Row]:
    if quick:
        return _rows(200, pods=60, repetitions=1, dra=True)
    # With the warm-up, the pods stay within the scheduler's burst of requests, so its rate limit plays no part.
    return [*_rows(1000, pods=300, repetitions=5, dra=True), *_rows(5000, pods=300, repetitions=3, dra=False)]


def _rows(nodes: int, *, pods: int, repetitions: int, dra: bool) -> list[Row]:
    with fleet(dra=dra) as cluster:
        cluster.grow(nodes)
        cluster.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": _NAMESPACE}},
        )
        contenders = [STOCK, NONE, FLASK, OURS, *([DRA] if dra else [])]
        rates = interleaved(contenders, repetitions, partial(_turn, cluster, pods))
    size = f"{nodes:,} nodes"
    return [
        *(Row(f"{size}: {name}", "pods/s", samples) for name, samples in rates.items()),
        *(
            Row(f"{size}: {OURS} ÷ {name}", "", ratios(rates[OURS], rates[name]), at_least=target)
            for name, target in _TARGETS.items()
        ),
    ]


def _turn(cluster: Fleet, count: int, name: str) -> float:
    if name == DRA:
        return _dra_rate(cluster, count // 5)
    _queue(cluster, *map(objects.device_pod, _names(count)))
    if name in (STOCK, NONE):
        return _rate(cluster, count, sample=name == STOCK)
    # It runs only in its own turn, or its watch of the pods would slow the baselines.
    with baseline("flask") if name == FLASK else part("extender", cluster.credentials) as extender:
        return _rate(cluster, count, port=extender.port)


def _dra_rate(cluster: Fleet, count: int) -> float:
    """The claims are made and freed here, since no controller runs."""
    for name in _names(count):
        _queue(cluster, dra_objects.claim(name), dra_objects.claiming_pod(name, SCHEDULER))
    rate = _rate(cluster, count, sample=True)
    claims = cluster.api.list(RESOURCE_CLAIMS, namespace=_NAMESPACE)
    taken = [(device.pool, device.device) for claim in cluster.api.list(RESOURCE_CLAIMS) for device in claim.allocated]
    if not all(claim.allocated for claim in claims) or len(set(taken)) < len(taken):
        raise LabError("the pods were bound, but not each to a card of its own")
    for name in _names(count):
        cluster.patch("ResourceClaim", name, {"metadata": {"finalizers": None}}, _NAMESPACE)
    cluster.delete("ResourceClaim", namespace=_NAMESPACE)
    return rate


def _names(count: int) -> list[str]:
    return [f"pod-{number}" for number in range(_WARM_UP + count)]


def _queue(cluster: Fleet, *manifests: Manifest) -> None:
    cluster.create(*(each | {"metadata": each["metadata"] | {"namespace": _NAMESPACE}} for each in manifests))


def _rate(cluster: Fleet, count: int, *, port: int = 0, sample: bool = False) -> float:
    """Starts a scheduler, and times the bindings of the queued pods as a watch tells of them."""
    caches, times, done = Caches(), [], threading.Event()

    def bound(old: Object | None, new: Object | None) -> None:
        if new and not old:
            times.append(time.monotonic())
        if len(times) == _WARM_UP + count:
            done.set()

    caches.watch(PODS.read_as(Object), namespace=_NAMESPACE, fields="spec.nodeName!=").subscribe(bound)
    with ExitStack() as stack:
        stack.callback(partial(cluster.delete, "Pod", namespace=_NAMESPACE, gracePeriodSeconds=0))
        stack.callback(caches.stop)
        stack.callback(cluster.plane.stop, "kube-scheduler")
        caches.start(cluster.api)
        caches.wait(30)
        start_scheduler(cluster, port, sample=sample)
        if not done.wait(120):
            raise LabError(f"only {len(times)} pods were bound")
    return count / (times[-1] - times[_WARM_UP - 1])


def start_scheduler(cluster: Fleet, port: int, *, sample: bool = False) -> None:
    """As shipped, with the extender on this port, or with none for 0."""
    config = yaml.safe_load(find(assemble(), "ConfigMap", "devwarden-scheduler")["data"]["config.yaml"])
    config["clientConnection"]["kubeconfig"] = str(cluster.plane.kubeconfig)
    config["extenders"] = [config["extenders"][0] | {"urlPrefix": f"http://127.0.0.1:{port}"}] if port else []
    if sample:
        del config["percentageOfNodesToScore"]
    (file := cluster.plane.state / "scheduler.yaml").write_text(dump([config]))
    cluster.plane.start("kube-scheduler", [f"--config={file}"])
