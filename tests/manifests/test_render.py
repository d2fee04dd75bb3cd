import itertools

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from certs import secret
from certs.issuing import SERVICES
from cli.main import main
from core.kube.meta import LabelSelector
from manifests import TREE, component_names
from manifests.render import assemble, find, scheduler_tag
from manifests.scheduler import own_scheduler_config
from tests.manifests.versions import PRERELEASE_TAGS, TAGS

EVERYTHING = assemble(component_names())


def pod_specs(objects):
    return {item["metadata"]["name"]: item["spec"]["template"]["spec"] for item in objects if is_workload(item)}


def is_workload(item):
    return item["kind"] in ("Deployment", "DaemonSet")


def manifests(*args):
    return CliRunner().invoke(main, ["manifests", "--kubeconfig=/nonexistent", *args])


@pytest.mark.parametrize(
    ("version", "tag"),
    [("1.34.3", "v1.34.3"), ("1.31", "v1.31.0"), ("v1.33.5+k3s1", "v1.33.5"), *TAGS.items(), *PRERELEASE_TAGS.items()],
)
def test_the_scheduler_is_the_upstream_release_of_the_cluster(version, tag):
    assert scheduler_tag(version) == tag


def test_every_container_gets_its_image():
    result = manifests("--image=example.com:5000/dw@sha256:ab", "--kube-version=1.31.4", "--with=fake-devices")
    pods = pod_specs(yaml.safe_load_all(result.stdout)).values()
    images = {container["image"] for pod in pods for container in pod["containers"] + pod.get("initContainers", [])}
    assert images == {"example.com:5000/dw@sha256:ab", "registry.k8s.io/kube-scheduler:v1.31.4"}


def test_without_the_bundled_scheduler_no_cluster_is_asked():
    result = manifests("--image=dw:1", "--with=own-scheduler")
    assert result.exit_code == 0
    assert "devwarden-scheduler" not in result.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--image=dw:1"], "give --kube-version"),
        (["--image=dw:1", "--kube-version=latest"], "write it like 1.34.3"),
        (["--image=dw:1", "--with=../base"], "choose from " + ", ".join(component_names())),
        (["--image=", "--kube-version=1.34"], "is not an image"),
        (["--image=two words", "--kube-version=1.34"], "is not an image"),
        (["--image=dw:1", "--kubelet-dir=k0s"], "--kubelet-dir takes the full path of a folder"),
        (["--image=dw:1", "--runtime-dir=/run/k0s/containerd.sock"], "like /run/containerd"),
    ],
)
def test_a_mistake_gets_one_line_and_no_manifests(args, message):
    result = manifests(*args)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


def test_a_component_is_applied_once_however_often_it_is_named():
    assert assemble(["fake-root", "fake-devices", "fake-devices"]) == assemble(["fake-devices"])


@pytest.mark.parametrize("names", [component_names(), component_names()[::-1]])
def test_fake_devices_are_generated_before_any_other_init_container_runs(names):
    assert pod_specs(assemble(names))["devwarden-plugin"]["initContainers"][0]["name"] == "fakedev"


def test_each_component_has_its_overlay():
    assert set(component_names()) <= {path.parent.name for path in TREE.glob("overlays/*/kustomization.yaml")}


@pytest.mark.parametrize("objects", [assemble(), EVERYTHING], ids=["base", "everything"])
def test_every_part_has_probes_resources_and_its_own_account(objects):
    for name, pod in pod_specs(objects).items():
        assert pod["serviceAccountName"] == find(objects, "ServiceAccount", name)["metadata"]["name"]
        for container in pod["containers"]:
            assert {"startupProbe", "readinessProbe", "livenessProbe"} <= container.keys()
            assert container["resources"]["requests"].keys() == {"cpu", "memory"}
            assert container["resources"]["limits"].keys() == {"memory"}


def test_every_command_line_is_one_that_devwarden_takes():
    for pod in itertools.chain(pod_specs(assemble()).values(), pod_specs(EVERYTHING).values()):
        for container in pod["containers"] + pod.get("initContainers", []):
            if container["image"] == "devwarden" and "command" not in container:
                result = CliRunner().invoke(main, [*container["args"], "--help"])
                assert result.exit_code == 0, result.output


def test_no_pod_mounts_the_key_of_the_ca():
    volumes = [volume for pod in pod_specs(EVERYTHING).values() for volume in pod.get("volumes", [])]
    mounted = {item["key"] for volume in volumes if "secret" in volume for item in volume["secret"]["items"]}
    assert mounted == {"tls.crt", "tls.key"}


@pytest.mark.parametrize(("address", "url"), [("10.96.0.7", "https://10.96.0.7"), ("fd00::7", "https://[fd00::7]")])
def test_your_own_scheduler_calls_by_address_and_for_device_pods_only(address, url):
    [extender] = own_scheduler_config(address, b"PEM")["extenders"]
    assert extender["urlPrefix"] == url
    assert extender["tlsConfig"] == {"serverName": "devwarden-extender.devwarden-system.svc", "caData": "UEVN"}
    assert extender["managedResources"] == [{"name": "devwarden.io/managed"}]
    assert extender["ignorable"]


@pytest.mark.parametrize("names", [("ha", "own-scheduler"), ("own-scheduler", "ha")])
def test_ha_doubles_every_deployment_in_any_order(names):
    replicas = {item["metadata"]["name"]: item["spec"].get("replicas") for item in assemble(names) if is_workload(item)}
    assert replicas == {"devwarden-plugin": None} | {f"devwarden-{p}": 2 for p in ("controller", "webhook", "extender")}


def test_with_cert_manager_the_controller_has_no_secrets_and_the_names_are_the_same():
    objects = assemble(["cert-manager"])
    assert not [
        rule for rule in find(objects, "Role", "devwarden-controller")["rules"] if "secrets" in rule["resources"]
    ]
    serving = find(objects, "Certificate", "devwarden-serving")["spec"]
    assert (serving["secretName"], tuple(serving["dnsNames"])) == (secret.NAME, SERVICES)


def constraints(objects, account):
    """The SecurityContextConstraints that an account may use. Its roles have its name."""
    roles = [item for item in objects if item["kind"].endswith("Role") and item["metadata"]["name"] == account]
    rules = [rule for role in roles for rule in role["rules"] if rule["resources"] == ["securitycontextconstraints"]]
    return [name for rule in rules if rule["verbs"] == ["use"] for name in rule["resourceNames"]]


@pytest.mark.parametrize("objects", [assemble(), assemble(["host-network"]), EVERYTHING], ids=["base", "host", "all"])
def test_on_openshift_each_part_may_use_the_constraint_that_it_needs_and_no_other(objects):
    for name, pod in pod_specs(objects).items():
        contexts = [each["securityContext"] for each in (pod, *pod["containers"])]
        if any("hostPath" in volume for volume in pod.get("volumes", [])):
            needed = ["privileged"]
        elif pod.get("hostNetwork"):
            needed = ["hostnetwork-v2"]
        else:
            needed = ["nonroot-v2"] if any("runAsUser" in context for context in contexts) else []
        assert (name, constraints(objects, name)) == (name, needed)


def test_only_the_agent_leaves_the_selinux_type_of_ordinary_containers():
    options = {name: pod["securityContext"].get("seLinuxOptions") for name, pod in pod_specs(EVERYTHING).items()}
    assert {name: each["type"] for name, each in options.items() if each} == {"devwarden-plugin": "spc_t"}


@pytest.mark.parametrize("others", [[], ["own-scheduler"]])
def test_the_network_policies_open_what_a_service_leads_to_and_keep_the_other_ports_for_scrapes(others):
    objects = assemble(["network-policy", *others])
    services = {item["metadata"]["name"] for item in objects if item["kind"] == "Service"}
    policies = [item["spec"] for item in objects if item["kind"] == "NetworkPolicy"]
    for name, pod in pod_specs(objects).items():
        labels = {"app.kubernetes.io/name": "devwarden", "app.kubernetes.io/component": name.removeprefix("devwarden-")}
        own = [each for each in policies if msgspec.convert(each["podSelector"], LabelSelector).matches(labels)]
        rules = [rule for policy in own for rule in policy["ingress"]]
        open_to_all = {port["port"]: "from" not in rule for rule in rules for port in rule["ports"]}
        for port in (port for container in pod["containers"] for port in container["ports"]):
            assert open_to_all[port["containerPort"]] == (name in services and port["name"] == "https")


@pytest.mark.parametrize(("version", "served"), [("1.35.2", "v1beta1"), ("v1.36.0+k3s1", "v1")])
def test_the_routing_policy_has_the_api_version_that_the_cluster_serves(version, served):
    objects = yaml.safe_load_all(manifests("--image=dw:1", f"--kube-version={version}", "--with=routing-policy").stdout)
    versions = [item["apiVersion"] for item in objects if item["kind"].startswith("MutatingAdmissionPolicy")]
    assert versions == [f"admissionregistration.k8s.io/{served}"] * 2
