"""What Helm makes of the chart, without a cluster. tests/e2e/test_chart.py installs it."""

import json
import re
from itertools import product

import pytest
import yaml
from click.testing import CliRunner

from cli.main import main
from core.names import NAMESPACE, VERSION
from lab.commands import run
from lab.downloads import programs
from manifests import TREE, component_names
from manifests.charting import CHART, GENERATED
from manifests.charting.values import key_of
from manifests.generate import generated
from manifests.render import assemble, set_images
from tests import helm
from tests.manifests.versions import PRERELEASE_TAGS, TAGS

IMAGE = {"image": {"repository": "devwarden"}}
ZIGBEE = {"groups": [{"usb": [{"vendor": "0658", "product": "1e10"}], "count": 1000}], "onLoss": {"forceAfter": None}}


def template(values, *options, major=helm.MAJORS[-1]):
    defaults = ("--kube-version=1.34.3", "--include-crds", "--values=-")
    command = (helm.program(major), "template", "devwarden", CHART, *defaults, *options)
    return run(*command, stdin=json.dumps(IMAGE | values), check=False)


def rendered(values, *options, **helm_version):
    result = template(values, *options, **helm_version)
    assert (result.returncode, result.stderr) == (0, "")
    return by_identity(yaml.load_all(result.stdout, yaml.CSafeLoader))


def by_identity(objects):
    found = [((item["kind"], item["metadata"]["name"]), item) for item in objects if item]
    assert len(dict(found)) == len(found)
    return dict(found)


def switched_on(*components):
    return {"components": {key_of(name): True for name in components}}


def pod_of(objects, kind, part):
    return objects[kind, f"devwarden-{part}"]["spec"]["template"]["spec"]


@pytest.mark.parametrize("component", [None, *component_names()])
def test_the_chart_renders_what_kustomize_builds(component):
    kubectl = programs.kubernetes(programs.chosen_version(None)) / "bin/kubectl"
    built = run(kubectl, "kustomize", TREE / (f"overlays/{component}" if component else "base")).stdout
    tagged = re.sub(r"image: devwarden$", f"image: devwarden:{VERSION}", built, flags=re.M)
    values = switched_on(component) if component else {}
    assert rendered(values, "--no-hooks") == by_identity(yaml.load_all(tagged, yaml.CSafeLoader))


@pytest.mark.parametrize("major", helm.MAJORS)
def test_all_components_together_are_what_the_command_prints(major):
    expected = assemble(component_names())
    set_images(expected, f"devwarden:{VERSION}", "1.34.3")
    assert rendered(switched_on(*component_names()), "--no-hooks", major=major) == by_identity(expected)


def test_no_template_outlives_its_manifest():
    assert set(GENERATED.rglob("*.yaml")) <= generated().keys(), "run `make generate`"


def test_the_chart_is_sound_and_has_the_version_of_the_package():
    run(helm.program(), "lint", "--strict", CHART, "--set=image.repository=devwarden")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (VERSION, VERSION)


@pytest.mark.parametrize(("version", "major"), [*product(TAGS, helm.MAJORS), *product(PRERELEASE_TAGS, [4])])
def test_the_scheduler_is_the_upstream_release_of_the_cluster(version, major):
    pod = pod_of(rendered({}, f"--kube-version={version}", major=major), "Deployment", "scheduler")
    assert pod["containers"][0]["image"] == f"registry.k8s.io/kube-scheduler:{(TAGS | PRERELEASE_TAGS)[version]}"


def test_the_command_and_the_chart_move_the_same_folders():
    folders = {"kubelet": "/var/lib/k0s/kubelet/", "devicePlugins": "/p", "runtime": "/run/k0s", "state": "/s"}
    flags = map("--{}-dir={}".format, ("kubelet", "device-plugins", "runtime", "state"), folders.values())
    options = [f"--image=devwarden:{VERSION}", "--kube-version=1.34.3", "--with=power", *flags]
    printed = CliRunner().invoke(main, ["manifests", *options]).stdout
    charted = rendered(switched_on("power") | {"hostPaths": folders}, "--no-hooks")
    assert by_identity(yaml.load_all(printed, yaml.CSafeLoader)) == charted


def test_every_pod_can_be_pulled_from_a_private_mirror():
    digest = f"sha256:{'a' * 64}"
    values = switched_on("fake-devices") | {
        "image": {"repository": "mirror.example/dw", "digest": digest, "pullPolicy": "Always"},
        "schedulerImage": {"repository": "mirror.example/scheduler", "tag": "v1.33.0"},
        "imagePullSecrets": [{"name": "mirror"}],
    }
    pods = [
        item["spec"]["template"]["spec"] for item in rendered(values).values() if "template" in item.get("spec", ())
    ]
    containers = [container for pod in pods for container in pod["containers"] + pod.get("initContainers", [])]
    assert {each["image"] for each in containers} == {f"mirror.example/dw@{digest}", "mirror.example/scheduler:v1.33.0"}
    assert {each["imagePullPolicy"] for each in containers} == {"Always"}
    assert [pod["imagePullSecrets"] for pod in pods] == [[{"name": "mirror"}]] * 6


def test_the_scheduler_can_be_pulled_though_devwardens_image_is_loaded_by_hand():
    image = {"repository": "devwarden", "pullPolicy": "Never"}
    objects = rendered({"image": image, "schedulerImage": {"pullPolicy": "IfNotPresent"}}).values()
    pods = [item["spec"]["template"]["spec"] for item in objects if item["kind"] == "Deployment"]
    policies = {each["name"]: each["imagePullPolicy"] for pod in pods for each in pod["containers"]}
    assert policies.pop("kube-scheduler") == "IfNotPresent"
    assert set(policies.values()) == {"Never"}


def test_values_reach_their_places():
    objects = rendered(
        switched_on("power", "monitoring", "client-certificate")
        | {
            "pools": {"zigbee": ZIGBEE},
            "powerConfig": {"powerProfiles": ["performance"]},
            "powerProfiles": {"plain": {}},
            "hostPaths": {"kubelet": "/data/kubelet/", "devicePlugins": "/p", "runtime": "/run/crio", "state": "/s"},
            "controller": {"extraArgs": ["--dry-run"], "resources": {"limits": {"memory": "2Gi"}}},
            "webhook": {"nodeSelector": {"tier": "system"}, "tolerations": [{"key": "system"}]},
            "monitoringLabels": {"release": "prometheus"},
            "extenderClientCA": "line 1\nline 2\n",
        }
    )
    assert objects["DevicePool", "zigbee"]["spec"]["groups"] == ZIGBEE["groups"]
    assert objects["PowerConfig", "default"]["spec"] == {"powerProfiles": ["performance"]}
    assert objects["PowerProfile", "plain"]["spec"] == {}
    folders = {volume["hostPath"]["path"] for volume in pod_of(objects, "DaemonSet", "plugin")["volumes"]}
    kubelet = {"/data/kubelet/pod-resources", "/data/kubelet/plugins_registry"}
    assert folders == {"/dev", "/sys", "/p", *kubelet, "/s", "/run/crio", "/var/run/cdi", "/var/run/nri"}
    [controller] = pod_of(objects, "Deployment", "controller")["containers"]
    assert (controller["args"], controller["resources"]["limits"]) == (["controller", "--dry-run"], {"memory": "2Gi"})
    webhook = pod_of(objects, "Deployment", "webhook")
    assert webhook["nodeSelector"] == {"kubernetes.io/os": "linux", "tier": "system"}
    assert webhook["tolerations"] == [{"key": "system"}]
    assert objects["PodMonitor", "devwarden"]["metadata"]["labels"]["release"] == "prometheus"
    assert objects["ConfigMap", "devwarden-extender-clients"]["data"] == {"ca.crt": "line 1\nline 2\n"}


def test_the_chart_does_not_own_the_namespace_that_holds_its_release():
    assert ("Namespace", NAMESPACE) not in rendered({}, f"--namespace={NAMESPACE}")


def test_the_documented_values_are_valid():
    blocks = re.findall(r"```yaml\n(# values\.yaml\n.*?)```", (TREE.parent / "docs/install.md").read_text(), re.S)
    assert ("DevicePool", "zigbee") in rendered(yaml.safe_load(blocks[0]))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "set image.repository"),
        ({"component": {}}, "'component'"),
        ({"components": {"own-scheduler": True}}, "'own-scheduler'"),
        ({"pools": {"a": {"group": []}}}, "'group'"),
        ({"pools": {"a": {"groups": [{"usb": [{"vendor": 6790, "product": "7523"}]}]}}}, "usb/0/vendor"),
        ({"pools": {"Zigbee": ZIGBEE}}, "'Zigbee'"),
        ({"hostPaths": {"kubelet": "kubelet"}}, "hostPaths/kubelet"),
        ({"powerConfig": {"powerProfiles": ["performance"]}}, "components.power=true"),
        ({"extenderClientCA": "PEM"}, "components.clientCertificate=true"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, message):
    result = template(values)
    assert result.returncode == 1
    assert message in result.stderr


def test_a_cluster_that_is_too_old_is_refused():
    assert "kubeVersion" in template({}, "--kube-version=1.30.9").stderr


def test_the_routing_policy_is_stable_from_kubernetes_1_36():
    objects = rendered(switched_on("routing-policy"), "--kube-version=v1.36.1-eks-113cf36")
    policy = objects["MutatingAdmissionPolicy", "devwarden-scheduler"]
    assert policy["apiVersion"] == "admissionregistration.k8s.io/v1"
