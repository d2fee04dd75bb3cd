"""What each command prints with `-o json`, about a made-up cluster and a generated tree."""

import json
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
from click.testing import CliRunner

from cli.doctor.results import Result
from cli.main import main
from cli.usage.prometheus import Series
from cli.why.findings import PodDetails
from cli.why.related import Related
from core.kube.resource_api import ResourceClaim
from fakedev import Tree
from fakedev.usb import UsbDevice
from tests import builders
from tests.snapshots import GPU, cluster, device, offering

_FILE = {"host": "/dev/dri/card0", "container": "/dev/dri/card0", "mode": "0660", "owner": "0:44"}
_WAITING = builders.pod("waiting", {GPU: 1})
_CLUSTER = cluster(
    {"node-a": [offering(device("card0", "app", paths=[_FILE], numaNode=0, attributes={"card": "card0"}))]},
    pods=[builders.pod("app", {GPU: 1}, node="node-a"), _WAITING],
    down=["scheduler"],
)
_CLAIMING = builders.pod("claiming", resourceClaims=[{"name": "card", "resourceClaimName": "card"}])
_REQUEST = {"deviceClassName": "gpu.devwarden.io", "selectors": [{"cel": {"expression": "true"}}]}
_CLAIM = {
    "metadata": {"name": "card", "namespace": "default"},
    "spec": {"devices": {"requests": [{"name": "card", "exactly": _REQUEST}]}},
}
_HELD = {"node": "node-a", "pool": "gpu", "device": "card0", "holder_namespace": "default"}
_STICK = '{name: stick, groups: [{usb: [{vendor: "10c4", product: "ea60"}]}]}'


def outputs(folder):
    """By the sample's name."""
    root = f"--root={Tree.create(folder, devices=[UsbDevice('1-1', '10c4', 'ea60', 'SN1', tty='ttyUSB0')]).root}"
    commands = {
        "check": ["check", root, "--domain=example.com", f"--device={_STICK}"],
        "check-survey": ["check", root],
        "devices": ["devices"],
        "doctor": ["doctor"],
        "fakedev-list": ["fakedev", "list", root],
        "free": ["free", "gpu", "--need=0"],
        "usage": ["usage", "--prometheus=http://localhost", "--by=namespace", "--by=pool", "--by=device"],
        "why": ["why", "waiting"],
        "why-claims": ["why", "claiming"],
    }
    pods = {pod.metadata.key: msgspec.convert(msgspec.to_builtins(pod), PodDetails) for pod in (_WAITING, _CLAIMING)}
    api = SimpleNamespace(namespace="default", get=lambda _, key: pods[key])
    related = Related({"default/card": msgspec.convert(_CLAIM, ResourceClaim)})
    with (
        patch("core.kube.client.Api.connect", return_value=api),
        patch("cli.why.workloads.related_to", return_value=related),
        patch("cli.usage.prometheus.counters", return_value=[Series(_HELD, [(0, "0"), (60, "60")])]),
        patch("cli.inventory.reading.read", return_value=_CLUSTER),
        patch("cli.doctor.run_checks", return_value=[Result("agents", "ok", "1 agent is reporting", "")]),
    ):
        results = {name: CliRunner().invoke(main, [*words, "-o", "json"]) for name, words in commands.items()}
    assert {name: result.output for name, result in results.items() if result.exit_code} == {}
    return {name: json.loads(result.stdout) for name, result in results.items()}
