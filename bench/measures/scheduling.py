"""Device pods scheduled per second, 1,000 nodes"""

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

NONE, SOCKET, FLASK, OURS = "No extender", "A bare socket", "Do-nothing Flask", "devwarden"
DRA = "A DRA pool, which needs no extender"
_NAMESPACE = "queue"
# The scheduler's first bindings compete with its own start.
_WARM_UP = 30


def run(quick: bool) -> list[Row]:
    nodes, pods, repetitions = (100, 60, 1) if quick else (1000, 400, 5)
    with fleet(dra=True) as cluster, ExitStack() as stack:
        cluster.grow(nodes)
        cluster.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": _NAMESPACE}},
        )
        ports = {
            NONE: 0,
            SOCKET: stack.enter_context(baseline("socket")).port,
            FLASK: stack.enter_context(baseline("flask")).port,
            OURS: stack.enter_context(part("extender", cluster.credentials)).port,
        }

        def measure(name: str) -> float:
            return _dra_rate(cluster, pods // 4) if name == DRA else _extender_rate(cluster, ports[name], pods)

        rates = interleaved([*ports, DRA], repetitions, measure)
    return [
        *(Row(name, "pods/s", samples) for name, samples in rates.items()),
        Row("devwarden ÷ do-nothing Flask", "", ratios(rates[OURS], rates[FLASK]), at_least=0.9),
        Row("devwarden ÷ a bare socket", "", ratios(rates[OURS], rates[SOCKET])),
        Row("A DRA pool ÷ devwarden", "", ratios(rates[DRA], rates[OURS])),
    ]


def _extender_rate(cluster: Fleet, port: int, count: int) -> float:
    _queue(cluster, *map(objects.device_pod, _names(count)))
    return _rate(cluster, port, count)


def _dra_rate(cluster: Fleet, count: int) -> float:
    """The claims are made and freed here, since no controller runs."""
    for name in _names(count):
        _queue(cluster, dra_objects.claim(name), dra_objects.claiming_pod(name, SCHEDULER))
    rate = _rate(cluster, 0, count)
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


def _rate(cluster: Fleet, port: int, count: int) -> float:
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
        _start_scheduler(cluster, port)
        if not done.wait(120):
            raise LabError(f"only {len(times)} pods were bound")
    return count / (times[-1] - times[_WARM_UP - 1])


def _start_scheduler(cluster: Fleet, port: int) -> None:
    config = yaml.safe_load(find(assemble(), "ConfigMap", "devwarden-scheduler")["data"]["config.yaml"])
    config["clientConnection"]["kubeconfig"] = str(cluster.plane.kubeconfig)
    config["extenders"] = [config["extenders"][0] | {"urlPrefix": f"http://127.0.0.1:{port}"}] if port else []
    (file := cluster.plane.state / "scheduler.yaml").write_text(dump([config]))
    cluster.plane.start("kube-scheduler", [f"--config={file}"])
