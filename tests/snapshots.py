"""Whole clusters for the tests of the commands that look at one, with each node as its agent would report it."""

import msgspec

from cli.inventory.pods import PodDetails
from cli.inventory.snapshot import Snapshot
from tests import builders

GPU = "devwarden.io/gpu"
SINCE = "2026-01-01T00:00:00Z"


def device(name, *holders, health="Healthy", **fields):
    """A holder is a pod's name in `default`, or its fields."""
    held = [{"name": each} if isinstance(each, str) else each for each in holders]
    held = [{"namespace": "default", "container": "main"} | each for each in held]
    return {"id": name, "health": health, "since": SINCE, "holders": held} | fields


def offering(*devices, resource=GPU, **fields):
    total = sum(each.get("shares", 1) for each in devices)
    healthy = sum(each.get("shares", 1) for each in devices if each["health"] == "Healthy")
    used = sum(len(each["holders"]) for each in devices)
    return builders.resource(resource, healthy, total=total, used=used, devices=list(devices)) | fields


def part(component, node="node-a"):
    return builders.pod(
        f"{component}-{node}", node=node, metadata={"labels": {"app.kubernetes.io/component": component}}
    )


def cluster(offerings, *, pools=None, pods=(), down=(), nodes=None):
    """`offerings` are lists by node. `down` names parts, and nodes whose agent is. `nodes` adds to their fields."""
    built = {}
    for name, resources in offerings.items():
        allocatable = {each["resource"]: each["healthy"] for each in resources}
        built[name] = builders.node(name, **{"allocatable": allocatable} | (nodes or {}).get(name, {}))
    parts = [part(name) for name in ("controller", "webhook", "scheduler") if name not in down]
    return Snapshot(
        builders.catalog(*([builders.device_pool("gpu", aliases=["old.example/card"])] if pools is None else pools)),
        {name: builders.report(name, *resources) for name, resources in offerings.items()},
        built,
        parts + [part("plugin", name) for name in offerings if name not in down],
        [msgspec.convert(msgspec.to_builtins(pod), PodDetails) for pod in pods],
    )


def overlapping():
    """The pool `gpu` has two cards, and `big` has the one of them that is held."""
    every = offering(device("large", "app", unit="large"), device("small"))
    withheld = device("large", unit="large", withheld=True, reason="withheld: default/app holds it through gpu")
    big = offering(withheld, resource="devwarden.io/big", healthy=0, withheld=1)
    return cluster({"node-a": [every, big]}, pools=[builders.device_pool("gpu"), builders.device_pool("big")])
