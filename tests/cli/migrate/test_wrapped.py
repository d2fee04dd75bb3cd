"""generic-device-plugin's settings, as they are kept in Git."""

import json

import pytest
import yaml

from tests.cli.migrate.test_generic import FUSE, daemonset, migrate, resources, specs

IMAGE = {"repository": "ghcr.io/squat/generic-device-plugin", "tag": "0.2.0"}
ARGS = ["--domain=example.com", "--device", FUSE]
CONFIG = f"# Devices.\ndevices:\n- {FUSE}\n"
EXPECTED = [{"resource": "example.com/fuse", "groups": [{"paths": [{"path": "/dev/fuse"}], "count": 10}]}]


def manifest(kind, name="generic-device-plugin", **fields):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, **fields}


def library(values=(), **container):
    """Values for a chart that can run any image."""
    return {"controllers": {"main": {"containers": {"app": {"image": IMAGE, **container}}}}, **dict(values)}


def release(values, **spec):
    return manifest("HelmRelease", spec={"values": values, **spec})


VALUES = {
    "flags": library(args=ARGS),
    "variables and a file": library(
        {"configMaps": {"main": {"data": {"config.yaml": CONFIG}}}},
        args=["--config", "/config/config.yaml"],
        env={"DOMAIN": "example.com"},
    ),
    "a file as text": {"deviceDomain": "example.com", "config": {"enabled": True, "data": CONFIG}},
    "a file as values": {"plugin": {"domain": "example.com", "devices": [yaml.safe_load(FUSE)], "replicas": 1}},
    "no image": {"args": ARGS},
    "whole manifests": {"resources": [daemonset(args=ARGS)]},
}
WRAPPERS = {
    "values.yaml": lambda values: [values],
    "Flux": lambda values: [release(values)],
    "Flux, from a ConfigMap": lambda values: [
        manifest("ConfigMap", "values", data={"values.yaml": yaml.safe_dump(values)}),
        release({}, valuesFrom=[{"kind": "ConfigMap", "name": "values"}]),
    ],
    "Argo CD": lambda values: [manifest("Application", spec={"source": {"helm": {"values": yaml.safe_dump(values)}}})],
    "k3s": lambda values: [manifest("HelmChart", "devices", spec={"valuesContent": yaml.safe_dump(values)})],
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
def test_a_charts_values_are_converted_wherever_they_are(values, wrap):
    assert specs(migrate(*wrap(values))) == EXPECTED


@pytest.mark.parametrize("config", [CONFIG, manifest("ConfigMap", "generated-5f6", data={"config.yaml": CONFIG})])
def test_a_release_takes_the_config_that_lies_beside_it(config):
    plugin = release(library(args=["--domain", "example.com", "--config=/config/config.yaml"]))
    others = manifest("Kustomization"), manifest("OCIRepository")
    assert specs(migrate(plugin, config, *others)) == EXPECTED


def test_each_controller_of_a_release_keeps_its_nodes():
    values = library({"defaultPodOptions": {"nodeSelector": {"usb": "yes"}}}, args=ARGS)
    other = {"image": IMAGE, "args": [arg.replace("fuse", "kvm") for arg in ARGS]}
    values["controllers"]["vms"] = {"pod": {"nodeSelector": {"kvm": "yes"}}, "containers": {"app": other}}
    nodes = {spec["resource"]: spec["nodeSelector"]["matchLabels"] for spec in specs(migrate(release(values)))}
    assert nodes == {"example.com/fuse": {"usb": "yes"}, "example.com/kvm": {"kvm": "yes"}}


@pytest.mark.parametrize(
    "document",
    [
        release({}),
        release(library(args=["--config=/config/config.yaml"])),
        release(library(args=["--device", FUSE])),
        release({"deviceDomain": "example.com", "first": CONFIG, "second": CONFIG}),
        manifest("Kustomization", patches=[{"patch": yaml.safe_dump(daemonset(args=ARGS))}]),
        {"resources": ["https://example.com/generic-device-plugin.yaml"]},
    ],
)
def test_what_only_the_chart_knows_is_not_guessed_and_the_way_to_get_it_is_named(document):
    result = migrate(document)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "`helm template`" in " ".join(result.stderr.split())


def test_another_programs_release_is_left_alone():
    values = {"image": {"repository": "frigate"}, "args": ["--domain=home.example", "--device", "/dev/apex_0"]}
    result = migrate(manifest("HelmRelease", "frigate", spec={"values": values}), release(VALUES["flags"]))
    assert specs(result) == EXPECTED
    assert "skipped HelmRelease frigate" in result.stderr


def test_manifests_in_a_talos_machine_config_are_converted():
    mounts = [{"name": "v", "mountPath": "/etc/generic-device-plugin"}]
    config = manifest("ConfigMap", "settings", data={"config.yaml": f"domain: example.com\n{CONFIG}"})
    contents = yaml.safe_dump_all([config, daemonset(volumeMounts=mounts)])
    assert specs(migrate({"cluster": {"inlineManifests": [{"name": "devices", "contents": contents}]}})) == EXPECTED


def test_the_plugin_may_be_a_deployment_or_a_static_pod_and_copies_of_a_workload_do_not_count():
    running = daemonset(args=ARGS)
    pod = manifest("Pod", spec=running["spec"]["template"]["spec"])
    assert specs(migrate(running | {"kind": "Deployment"})) == specs(migrate({"machine": {"pods": [pod]}})) == EXPECTED
    earlier = daemonset(args=[arg.replace("fuse", "kvm") for arg in ARGS])
    running["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(earlier)}
    copy = earlier | {"kind": "ReplicaSet", "metadata": {"ownerReferences": [{"kind": "Deployment"}]}}
    assert resources(migrate(running, copy)) == ["example.com/fuse"]


def test_a_mistake_in_a_releases_config_has_its_line():
    text = "kind: HelmRelease\nspec:\n  values:\n    config: |\n      devices:\n      - name: a1\n        groups: [%s\n"
    assert "<stdin>:7: `count` is 'x'" in migrate(text % "{count: x}]", args=["--domain=squat.ai"]).stderr
    assert "<stdin>:7: this is not valid YAML" in migrate(text % "a] b", args=["--domain=squat.ai"]).stderr


def test_texts_that_each_expand_to_the_limit_are_refused():
    bomb = "groups: &a [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
        f"{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n" for old, new in ("ab", "bc", "cd", "de")
    )
    result = migrate(release({f"text{number}": bomb for number in range(5000)}))
    assert (result.exit_code, "over the limit" in result.stderr) == (1, True)
