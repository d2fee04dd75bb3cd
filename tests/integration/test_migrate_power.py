"""`migrate` against a real API server that has Power Manager's kinds."""

from pathlib import Path

import yaml

from core.yamlfile import dump
from lab.testing.client import Client
from manifests.render import TREE

INSTALLATION = Path(__file__).parents[1] / "cli/migrate/power-manager.yaml"


def definition(kind):
    plural, schema = (
        kind.lower().removesuffix("s") + "s",
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.power.intel.com"},
        "spec": {"group": "power.intel.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }


def test_a_running_power_manager_converts_as_its_files_do_and_the_result_applies(shared_plane):
    kinds = [document["kind"] for document in yaml.safe_load_all(INSTALLATION.read_text())]
    shared_plane.kubectl(
        "create", "--filename=-", "--filename", TREE / "base/crds.yaml", stdin=dump(map(definition, kinds))
    )
    shared_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    shared_plane.kubectl("create", "namespace", "intel-power")
    shared_plane.kubectl("create", "--filename", INSTALLATION)
    client = Client(shared_plane)
    converted = client.devwarden("migrate")
    assert converted.stdout == client.devwarden("migrate", str(INSTALLATION)).stdout
    assert "timeZone: Eire" in converted.stdout
    shared_plane.kubectl("create", "--validate=strict", "--filename=-", stdin=converted.stdout)
    assert [each["spec"]["name"] for each in client.items("PowerProfile")] == ["shared"]
