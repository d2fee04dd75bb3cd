"""The main job: a request is rewritten, scheduled where its device is alive, and allocated."""

import json
import time

import pytest
import yaml

from core.kube.errors import ApiError
from core.names import DEVICES_ANNOTATION, NAMESPACE, ids_variable
from core.yamlfile import dump
from fakedev.files import DeviceFile
from lab.testing.workloads import deployment, pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.serving import accepts

TTYS = {"paths": [{"path": "/dev/ttyACM*"}]}


def plug(site, node, count=1):
    for number in range(count):
        site.tree(node).plug(DeviceFile(f"/dev/ttyACM{number}"))


def refusal(site, app):
    conditions = [condition for each in site.pods(app) for condition in each["status"].get("conditions", [])]
    return " ".join(condition.get("message", "") for condition in conditions if condition["type"] == "PodScheduled")


def rejected(site):
    """Events outlast the pods, which the controller clears away."""
    reasons = [event["reason"] for event in site.items("Event")]
    return [reason for reason in reasons if reason == "UnexpectedAdmissionError" or reason.startswith("OutOf")]


@pytest.mark.extended
@pytest.mark.components
def test_the_base_as_shipped_serves_the_nodes_own_dev(site, name, resource):
    node = site.cluster.nodes["node-b"]
    site.create(pool(name, {"paths": [{"path": "/dev/ttyUSB*", "mountPath": "/dev/stick"}]}))
    node.run("mknod", "/dev/ttyUSB0", "c", "1", "5")
    try:
        site.wait_for_pool(name, free=1)
        site.wait_for_webhook(resource)
        site.create(deployment("app", {resource: 1}))
        [holder] = site.running("app")
        assert holder["spec"]["nodeName"] == "node-b"
        assert site.execute(holder, f"head -c 3 /dev/stick | wc -c; echo ${ids_variable(resource)}") == "3\nttyUSB0\n"
    finally:
        node.run("rm", "/dev/ttyUSB0")


def test_a_pool_and_a_deployment_that_uses_its_alias_run_when_applied_together(site, name, resource):
    plug(site, "node-b")
    alias = f"squat.ai/{name}"
    site.cluster.kubectl("apply", "-f-", stdin=dump([deployment("app", {alias: 1}), pool(name, TTYS, aliases=[alias])]))
    [holder] = site.running("app")
    assert holder["spec"]["containers"][0]["resources"]["limits"] == {resource: "1", "devwarden.io/managed": "0"}
    assert (holder["spec"]["schedulerName"], holder["spec"]["nodeName"]) == ("devwarden", "node-b")
    annotation = wait_for(
        "the annotation", lambda: site.pods("app")[0]["metadata"]["annotations"].get(DEVICES_ANNOTATION)
    )
    assert json.loads(annotation) == {"main": {resource: ["ttyACM0"]}}


def test_a_deployment_made_just_after_the_unplug_waits_and_runs_once_the_device_is_back(site, name, resource):
    plug(site, "node-a")
    site.create(pool(name, TTYS))
    site.wait_for_pool(name, free=1)
    site.wait_for_webhook(resource)
    site.tree("node-a").unplug("ttyACM0")
    time.sleep(0.5)  # The scenario, not a wait.
    site.create(deployment("app", {resource: 1}))
    said = wait_for("a refusal", lambda: refusal(site, "app"))
    # Unless the kubelet's own update happened to fall in that half second.
    assert f"devwarden: no {resource} device is present" in said or f"2 Insufficient {resource}" in said
    [waiting] = site.pods("app")
    site.tree("node-a").plug("ttyACM0")
    [holder] = site.running("app")
    assert holder["metadata"]["uid"] == waiting["metadata"]["uid"]
    assert rejected(site) == []


@pytest.mark.extended
def test_none_of_four_pods_fails_just_after_one_of_four_devices_has_gone(site, name, resource):
    plug(site, "node-a", 4)
    site.create(pool(name, TTYS))
    site.wait_for_pool(name, free=4)
    site.wait_for_webhook(resource)
    site.tree("node-a").unplug("ttyACM2")
    time.sleep(0.5)  # The scenario, not a wait.
    site.create(deployment("app", {resource: 1}, replicas=4))
    site.running("app", 3)
    assert sorted(each["status"]["phase"] for each in site.pods("app")) == ["Pending", "Running", "Running", "Running"]
    assert rejected(site) == []


def test_a_refused_pod_is_woken_although_nothing_that_the_scheduler_watches_has_changed(site, name, resource):
    plug(site, "node-a")
    site.create(pool(name, TTYS))
    site.wait_for_pool(name, free=1)
    site.wait_for_webhook(resource)
    # A wrong boot id closes the node, and the agent mends its report at once: so stop it from hearing of that.
    with site.frozen("plugin", "node-a"):
        boot_id = site.get("NodeDevices", "node-a")["status"]["bootId"]
        site.patch("NodeDevices", "node-a/status", {"status": {"bootId": "an-earlier-boot"}})
        site.wait_for_pool(name, free=0)
        site.create(deployment("app", {resource: 1}))
        assert "devwarden: the agent has not reported since" in wait_for("a refusal", lambda: refusal(site, "app"))
    wait_for_value("the boot id", lambda: site.get("NodeDevices", "node-a")["status"]["bootId"], boot_id)
    [holder] = site.running("app")
    assert "devwarden.io/retry" in holder["metadata"]["annotations"]


@pytest.mark.extended
def test_a_bad_edit_keeps_the_last_good_pool_serving_and_the_older_of_two_claims_wins(site, name, resource):
    plug(site, "node-a")
    site.create(pool(name, TTYS))
    site.wait_for_pool(name, free=1)
    site.wait_for_webhook(resource)
    site.patch("DevicePool", name, {"spec": {"groups": [{"paths": [{"path": "/dev/tty[ACM"}]}]}})
    site.create(pool(f"{name}-younger", {"paths": [{"path": "/dev/other"}]}, resource=resource))

    def accepted(pool_name):
        conditions = site.get("DevicePool", pool_name).get("status", {}).get("conditions", [{}])
        return conditions[0] if conditions[0].get("status") == "False" else None

    assert "spec.groups[0].paths[0].path" in wait_for("the mistake", lambda: accepted(name))["message"]
    assert f"the older pool {name}" in wait_for("the conflict", lambda: accepted(f"{name}-younger"))["message"]
    site.replace("plugin", "node-a")
    site.create(deployment("app", {resource: 1}))
    site.running("app")


@pytest.mark.extended
@pytest.mark.parametrize("part", ["webhook", "scheduler", "controller", "plugin"])
def test_a_pod_without_devices_is_created_and_scheduled_while_a_part_is_down(site, name, resource, part):
    alias = f"squat.ai/{name}"
    site.create(pool(name, TTYS, aliases=[alias]))
    wait_for("the rewrite", lambda: resource in str(site.create(pod("probe", {alias: 1}), dry_run=True)["spec"]))
    with site.without(part):
        site.create(deployment("plain", {"cpu": "10m"}))
        site.running("plain")
        if part == "webhook":
            assert (
                site.create(pod("direct", {resource: 1}), dry_run=True)["spec"]["schedulerName"] == "default-scheduler"
            )
            with pytest.raises(ApiError, match=r"required\.devwarden\.io"):
                site.create(pod("aliased", {alias: 1}), dry_run=True)


@pytest.mark.components("fake-root", "own-scheduler")
def test_the_clusters_own_scheduler_can_use_the_extender(site, name, resource):
    cluster, config = site.cluster, site.cluster.state / "own-scheduler.yaml"
    printed = yaml.safe_load(site.devwarden("scheduler-config").stdout)
    connection = {"clientConnection": {"kubeconfig": str(cluster.kubeconfig)}, "leaderElection": {"leaderElect": False}}
    config.write_text(dump([printed | connection]))
    cluster.stop("kube-scheduler")
    cluster.start("kube-scheduler", [f"--config={config}"])
    try:
        plug(site, "node-a")
        site.create(pool(name, TTYS))
        site.wait_for_pool(name, free=1)
        site.wait_for_webhook(resource)
        address = site.get("Service", "devwarden-extender", NAMESPACE)["spec"]["clusterIP"]
        wait_for("kube-proxy to route the extender's Service", lambda: accepts(address, 443))
        with site.frozen("plugin", "node-a"):
            site.patch("NodeDevices", "node-a/status", {"status": {"bootId": "an-earlier-boot"}})
            site.wait_for_pool(name, free=0)
            site.create(deployment("app", {resource: 1}))
            [waiting] = wait_for("the pod", lambda: site.pods("app"))
            assert waiting["spec"]["schedulerName"] == "default-scheduler"
            assert "devwarden: " in wait_for("a refusal", lambda: refusal(site, "app"), timeout=30)
        site.running("app")
    finally:
        cluster.stop("kube-scheduler")
        cluster.start("kube-scheduler")
