import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cli.main import main
from plugin.config import load

CONFIG = """\
devices:
- {name: radio, groups: [{count: 2, usb: [{vendor: 0658, product: 1e10, serial: 00000001}]}]}
- {name: Zig_Bee, groups: [{paths: [{path: /dev/ttyACM*, mountPath: /dev/zigbee}]}]}
"""
FUSE = "{name: fuse, groups: [{count: 10, paths: [{path: /dev/fuse}]}]}"
SETTINGS = {"config.yaml": f"domain: file.example\n{CONFIG}", "DOMAIN": "map.example"}
CONFIG_MAP = {"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": SETTINGS}
VOLUME = {"name": "v", "configMap": {"name": "settings"}}


def daemonset(pod=(), **container):
    containers = [{"name": "plugin", "image": "ghcr.io/squat/generic-device-plugin:latest", **container}]
    template = {"spec": {"containers": containers, "volumes": [VOLUME], **dict(pod)}}
    return {"kind": "DaemonSet", "metadata": {"name": "gdp"}, "spec": {"template": template}}


def node(capacity):
    return {"kind": "Node", "status": {"capacity": capacity}}


def migrate(*documents, args=()):
    text = "---\n".join(item if isinstance(item, str) else yaml.safe_dump(item) for item in documents)
    return CliRunner().invoke(main, ["migrate", "-", *args], input=text, catch_exceptions=False)


def specs(result):
    assert result.exit_code == 0, result.stderr
    return [manifest["spec"] for manifest in yaml.safe_load_all(result.stdout)]


def resources(result):
    return [spec["resource"] for spec in specs(result)]


def test_the_pools_that_are_printed_mean_what_the_config_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.yaml").write_text(CONFIG)
    Path("new.yaml").write_text(migrate(CONFIG, args=["--domain", "devic.es"]).stdout)
    new = load(config="new.yaml")
    assert new.pools == load(config="old.yaml", domain="devic.es").pools
    assert [pool.resource for pool in new.pools] == ["devic.es/radio", "devic.es/Zig_Bee"]
    assert new.warnings == ()


@pytest.mark.parametrize(
    "documents",
    [
        [CONFIG],
        [daemonset(args=["--device", FUSE])],
        [daemonset(args=["--device", FUSE]), node({"squat.ai/other": "1"})],
        [daemonset(args=["--device", FUSE]), node({"squat.ai/fuse": "10"}), node({"devic.es/fuse": "10"})],
        [daemonset(env=[{"name": "DOMAIN", "valueFrom": {"secretKeyRef": {}}}]), SETTINGS["config.yaml"]],
    ],
)
def test_the_domain_is_never_guessed(documents, monkeypatch):
    monkeypatch.setenv("DOMAIN", "shell.example")
    result = migrate(*documents)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "--domain" in result.stderr


def test_the_domain_is_taken_from_nodes_that_serve_it_now():
    nodes = node({"squat.ai/fuse": "0", "devic.es/fuse": "10"})
    assert resources(migrate(daemonset(args=["--device", FUSE]), nodes)) == ["devic.es/fuse"]


@pytest.mark.parametrize(
    ("container", "domain"),
    [
        ({}, "file.example"),
        ({"envFrom": [{"configMapRef": {"name": "settings"}}]}, "map.example"),
        (
            {"env": [{"name": "DOMAIN", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "DOMAIN"}}}]},
            "map.example",
        ),
        ({"env": [{"name": "DOMAIN", "value": "env.example"}]}, "env.example"),
        ({"env": [{"name": "DOMAIN", "value": "env.example"}], "args": ["--domain", "flag.example"]}, "flag.example"),
        ({"env": [{"name": "D", "value": "d"}], "command": ["/plugin", "--domain=$(D).example"]}, "d.example"),
    ],
)
def test_a_daemonsets_flag_wins_over_its_variable_over_its_file(container, domain):
    mounts = [{"name": "v", "mountPath": "/etc/generic-device-plugin/"}]
    assert resources(migrate(daemonset(volumeMounts=mounts, **container), CONFIG_MAP))[0] == f"{domain}/radio"


@pytest.mark.parametrize(
    ("mount", "volume"),
    [
        ({"mountPath": "/config"}, VOLUME),
        ({"mountPath": "/config/config.yaml", "subPath": "config.yaml"}, VOLUME),
        ({"mountPath": "/config"}, {"name": "v", "projected": {"sources": [{"configMap": {"name": "settings"}}]}}),
        (
            {"mountPath": "/config", "subPath": "in"},
            {
                "name": "v",
                "configMap": {"name": "settings", "items": [{"key": "config.yaml", "path": "in/config.yaml"}]},
            },
        ),
    ],
)
def test_the_config_is_found_however_it_is_mounted(mount, volume):
    plugin = daemonset(
        {"volumes": [volume]}, args=["--config=/config/config.yaml"], volumeMounts=[{"name": "v", **mount}]
    )
    listed = json.dumps({"kind": "List", "items": [CONFIG_MAP, plugin]})
    assert specs(migrate(listed)) == specs(migrate(CONFIG_MAP)) == specs(migrate(SETTINGS["config.yaml"]))


def test_a_config_that_is_in_no_configmap_is_asked_for_and_can_be_given():
    plugin = daemonset(args=["--config", "/host/c.yaml", "--domain=squat.ai"])
    assert "/host/c.yaml is in no ConfigMap" in migrate(plugin).stderr
    assert resources(migrate(plugin, CONFIG)) == ["squat.ai/radio", "squat.ai/Zig_Bee"]


def test_pools_stay_on_the_daemonsets_nodes():
    expression = {"key": "zone", "operator": "In", "values": ["a"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    pod = {
        "nodeSelector": {"usb": "true"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    }
    (spec,) = specs(migrate(daemonset(pod, args=[f"--device={FUSE}"]), args=["--domain=squat.ai"]))
    assert spec["nodeSelector"] == {"matchLabels": {"usb": "true"}, "matchExpressions": [expression]}


def test_two_daemonsets_that_serve_one_resource_give_one_pool_and_a_note():
    first, second = (daemonset(args=["--device", FUSE.replace("10", count)]) for count in "12")
    result = migrate(first, second, args=["--domain=squat.ai"])
    assert [len(spec["groups"]) for spec in specs(result)] == [2]
    assert "squat.ai/fuse is set up twice" in result.stderr


def test_daemonsets_on_different_nodes_keep_each_file_to_its_own_nodes():
    files = {"a": "/dev/ttyUSB0", "b": "/dev/ttyACM0", "c": "/dev/ttyUSB0"}
    sets = [
        daemonset({"nodeSelector": {"host": host}}, args=["--device", FUSE.replace("/dev/fuse", file)])
        for host, file in files.items()
    ]
    [spec] = specs(migrate(*sets, args=["--domain=squat.ai"]))
    assert {each["nodeSelector"]["matchLabels"]["host"]: each["paths"][0]["path"] for each in spec["groups"]} == files
    assert not spec.get("nodeSelector")


def test_a_mistake_in_a_configmap_has_its_line_in_the_manifest():
    manifest = "kind: ConfigMap\ndata:\n  c.yaml: |\n    devices:\n    - name: a1\n      groups: [{count: x}]\n"
    assert "<stdin>:6: `count` is 'x'" in migrate(manifest, args=["--domain=squat.ai"]).stderr


def test_a_file_with_nothing_to_convert_fails():
    result = migrate({"kind": "Service", "metadata": {"name": "web"}})
    assert result.exit_code == 1
    assert "skipped Service web" in result.stderr
