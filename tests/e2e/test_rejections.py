"""No pod is sent to a kubelet that would reject it, and one that is rejected all the same costs its owner nothing."""

import time

import pytest

from fakedev.files import DeviceFile
from lab.testing.workloads import deployment, job, pod, pool
from lab.waiting import wait_for, wait_for_value

pytestmark = pytest.mark.extended


@pytest.fixture
def stick(site, name, resource):
    """The pool's one device, on node-a."""
    site.tree("node-a").plug(DeviceFile("/dev/ttyACM0"))
    site.create(pool(name, {"paths": [{"path": "/dev/ttyACM*"}]}))
    site.wait_for_pool(name, free=1)
    site.wait_for_webhook(resource)


def rejections(site):
    return [event for event in site.items("Event") if event["reason"].startswith(("UnexpectedAdmission", "OutOf"))]


def test_an_urgent_pod_preempts_the_holder_of_the_only_device(site, name, resource, stick):
    site.cluster.kubectl("create", "priorityclass", name, "--value=1000")
    site.create(deployment("modest", {resource: 1}))
    site.running("modest")
    site.wait_for_pool(name, used=1)
    site.create(pod("urgent", {resource: 1}, priorityClassName=name))
    site.running("urgent", timeout=30)
    assert [each["status"]["phase"] for each in site.pods("modest")] == ["Pending"]
    assert rejections(site) == []


def test_a_job_that_may_not_fail_outlives_a_device_that_goes_between_binding_and_admission(site, resource, stick):
    manifest = job("once", {resource: 1}, "true")
    manifest["spec"]["backoffLimit"] = 0
    # The kubelet waits for the agent's answer, so the pod is bound and not yet admitted.
    with site.frozen("plugin", "node-a"):
        site.create(manifest)
        [first] = wait_for("the binding", lambda: [each for each in site.pods("once") if each["spec"].get("nodeName")])
        wait_for_value("the Job's active pods", lambda: site.get("Job", "once")["status"].get("active"), 1)
        time.sleep(2)  # The scenario, not a wait: the Job controller has no look at the pod still to come.
        site.tree("node-a").unplug("ttyACM0")
    wait_for("the rejection", lambda: rejections(site))
    wait_for(
        "a new pod", lambda: [p for p in site.pods("once") if p["metadata"]["uid"] != first["metadata"]["uid"]], 10
    )
    site.tree("node-a").plug("ttyACM0")
    wait_for("the Job to succeed", lambda: site.get("Job", "once")["status"].get("succeeded"))
    assert "failed" not in site.get("Job", "once")["status"]
    assert len(rejections(site)) == 1


@pytest.mark.components("fake-root", "routing-policy")
def test_the_routing_policy_sends_a_device_pod_to_the_extender_while_the_webhook_is_down(site, resource, stick):
    if not site.cluster.has_mutating_policies:
        pytest.skip("needs Kubernetes 1.34")

    def scheduler(manifest):
        return site.create(manifest, dry_run=True)["spec"]["schedulerName"]

    declining = pod("declining", {resource: 1})
    declining["metadata"]["annotations"] = {"devwarden.io/route": "False"}
    claims = [{"name": "gpu", "resourceClaimName": "gpu"}]
    left_alone = [
        declining,
        pod("ordinary", {"example.org/other": 1}),
        pod("placed", {resource: 1}, nodeName="node-a"),
        pod("claiming", {resource: 1}, resourceClaims=claims),
    ]
    with site.without("webhook"):
        wait_for_value("the policy", lambda: scheduler(pod("app", {resource: 1})), "devwarden")
        assert {scheduler(manifest) for manifest in left_alone} == {"default-scheduler"}
        assert scheduler(pod("own", {resource: 1}, schedulerName="own")) == "own"
        site.create(pod("app", {resource: 1}))
        site.running("app")


def test_a_node_stops_counting_the_devices_of_a_deleted_pool_before_its_kubelet_says_so(site, name, resource, stick):
    site.delete("DevicePool", name)
    wait_for_value("allocatable", lambda: site.get("Node", "node-a")["status"]["allocatable"][resource], "0", 3)
