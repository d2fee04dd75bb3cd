"""Pods on DRA pools, from `kubectl apply` to their allocation, on a real control plane that has no agents."""

import itertools
import json

import pytest

from core.dra.names import class_name, slice_pool
from core.kube.errors import ApiError
from core.names import DEVICES_ANNOTATION, DRA_DRIVER, RETRY_ANNOTATION
from lab.testing import workloads
from lab.waiting import wait_for, wait_for_value
from tests.builders import BOOT_ID, READY, resource
from tests.integration.dra_install import LARGE, SELECTOR, choosing, installed

NODE = "node-a"
GIB = 1 << 30
_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def install(own_plane, tmp_path_factory):
    # Nothing renews these nodes' leases.
    own_plane.start("kube-controller-manager", ["--controllers=*,-node-lifecycle-controller"])
    with installed(own_plane, tmp_path_factory.mktemp("tls")) as made:
        made.add_node(NODE)
        made.add_pool("gpu", aliases=["example.com/gpu"])
        made.add_pool("plain", api="DevicePlugin")
        yield made


@pytest.fixture
def name():
    return f"pool-{next(_NUMBERS)}"


def annotations(install, pod):
    return install.get("Pod", pod["metadata"]["name"])["metadata"].get("annotations", {})


def report(install, name, pod, health="Healthy", serving=True, **holder):
    holder |= {"namespace": "default", "container": "main"} | {key: pod["metadata"][key] for key in ("name", "uid")}
    devices = [{"id": "card", "health": health, "holders": [holder]}]
    resources = [resource(f"devwarden.io/{name}", api="DRA", serving=serving, devices=devices)]
    install.patch("NodeDevices", f"{NODE}/status", {"status": {"bootId": BOOT_ID, "resources": resources}})


def holder(install, name):
    """A Deployment's pod that has been allocated the pool's one device."""
    install.create(workloads.deployment(name, {install.add_pool(name): 1}))
    install.publish(NODE, name, {"card": {}})
    return wait_for("the pod to be bound", lambda: install.bound(name), 30)[0]


def test_a_selector_gets_only_large_cards_and_the_rest_wait_with_the_reason(install, name):
    limits = {install.add_pool(name): 1}
    install.publish(
        NODE,
        name,
        {f"{kind}-{n}": {"memory": str(size * GIB)} for kind, size in (("small", 8), ("large", 24)) for n in (0, 1)},
    )
    install.create(choosing(workloads.deployment(name, limits, replicas=3), LARGE))
    wait_for_value("the bound pods", lambda: len(install.bound(name)), 2)
    assert sorted(device for pod in install.bound(name) for device in install.allocated(pod)) == ["large-0", "large-1"]
    [waiting] = [pod for pod in install.pods(name) if "nodeName" not in pod["spec"]]
    assert waiting["spec"]["schedulerName"] == "default-scheduler"
    [reason] = wait_for("the reason", lambda: install.events(waiting, "WaitingForDevice"), 30)
    assert "other claims hold all of the 2 that its selector matches, among 4 in service" in reason


def test_a_pod_gets_a_device_whose_release_the_scheduler_has_not_seen(install, name):
    """After an outage, the scheduler may see only that a claim is gone. Here that is all there is to see."""
    limits = {install.add_pool(name): 1}
    install.publish(NODE, name, {"card": {}})
    request = {"name": "devices", "exactly": {"deviceClassName": class_name(name)}}
    claim = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": name}}
    install.create(claim | {"spec": {"devices": {"requests": [request]}}})
    result = {"request": "devices", "driver": DRA_DRIVER, "pool": slice_pool(NODE, *limits), "device": "card"}
    install.patch("ResourceClaim", f"{name}/status", {"status": {"allocation": {"devices": {"results": [result]}}}})
    install.create(workloads.deployment(name, limits))
    [waiting] = wait_for("the pod", lambda: install.pods(name), 30)
    wait_for("the reason", lambda: install.events(waiting, "WaitingForDevice"), 30)
    install.delete("ResourceClaim", name)
    wait_for("the pod to be bound", lambda: install.bound(name), 30)


@pytest.mark.parametrize("how", [[], ["--server-side"]])
@pytest.mark.parametrize("limit", ["devwarden.io/gpu", "example.com/gpu"])
def test_a_pods_manifest_can_be_applied_again(install, name, limit, how):
    manifest = choosing(
        workloads.pod(name, {limit: 1}, initContainers=[workloads.container({limit: 1}, name="i")]), LARGE
    )
    assert install.apply(manifest, *how) == (True, "")
    before = install.get("Pod", name)["spec"]
    assert len(before["resourceClaims"]) == 1
    wait_for("the second apply", lambda: install.apply(manifest, *how) == (True, ""), 10)
    manifest["metadata"]["labels"]["edited"] = "yes"
    assert install.apply(manifest, *how) == (True, "")
    assert install.get("Pod", name)["spec"] == before
    assert "counts only when a pod is created" in install.apply(choosing(manifest, "true"), *how)[1]
    manifest["spec"]["containers"][0]["resources"]["limits"][limit] = 2
    assert not install.apply(choosing(manifest, LARGE), *how)[0]


@pytest.mark.parametrize(
    ("pool", "named", "given"), [("plain", "default-scheduler", "devwarden"), ("gpu", "devwarden", "default-scheduler")]
)
def test_a_manifest_whose_scheduler_was_changed_can_be_applied_again(install, name, pool, named, given):
    manifest = workloads.pod(name, {f"devwarden.io/{pool}": 1}, schedulerName=named)
    for _ in range(2):
        accepted, said = install.apply(manifest)
        assert accepted, said
        assert install.get("Pod", name)["spec"]["schedulerName"] == given
    manifest["spec"]["schedulerName"] = "volcano"
    assert not install.apply(manifest)[0]


def cron_job(name, limits):
    job = {"spec": workloads.job(name, limits, "")["spec"]}
    spec = {"schedule": "@daily", "jobTemplate": job}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize("make", [workloads.pod, workloads.deployment, workloads.stateful_set, cron_job])
def test_a_misspelt_attribute_is_refused_with_its_place(install, name, make):
    manifest = make(name, {"devwarden.io/gpu": 1})
    choosing(manifest["spec"].get("jobTemplate", manifest), LARGE.replace("memory", "memroy"))
    accepted, said = install.apply(manifest)
    assert not accepted
    assert "line 1, column 32: the pool's devices have no memroy there: did you mean" in said


@pytest.mark.parametrize("make", [workloads.pod, workloads.deployment])
def test_what_cannot_work_is_refused_with_the_fix(install, name, make):
    for manifest, fix in [
        (choosing(make(name, {"devwarden.io/plain": 1}), LARGE), "set `api: DRA` in the pool"),
        (choosing(make(name, {}), LARGE), "add a limit on a DRA pool"),
        (make(name, {"devwarden.io/gpu": 1}, nodeName=NODE), f"nodeSelector: {{kubernetes.io/hostname: {NODE}}}"),
        (make(name, {"devwarden.io/gpu": 33}), "at most 32"),
    ]:
        accepted, said = install.apply(manifest)
        assert not accepted
        assert fix in said


def test_a_selector_on_the_deployment_itself_is_refused(install, name):
    manifest = workloads.deployment(name, {"devwarden.io/gpu": 1})
    manifest["metadata"]["annotations"] = {SELECTOR: LARGE}
    assert "move it to spec.template.metadata.annotations" in install.apply(manifest)[1]


def test_a_quota_that_would_not_count_is_warned_of_whichever_came_first(install, name):
    key = f"requests.{install.add_pool(name, api='DevicePlugin')}"
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": {key: 1}}}
    assert install.apply(quota) == (True, "")
    install.switch(name, "DRA")
    replacement = f"{name}.devwarden.io.deviceclass.resource.k8s.io/devices"
    wait_for("the Event", lambda: replacement in str(install.events(install.get("DevicePool", name))), 30)
    quota["spec"]["hard"][key] = 2
    assert f"Warning: {key} does not limit the DRA pool {name}: add {replacement}: 2" in install.apply(quota)[1]
    quota["spec"]["hard"][replacement] = 0
    assert install.apply(quota) == (True, "")
    pod = install.create(workloads.pod(name, {f"devwarden.io/{name}": 1}))
    wait_for("the quota to hold", lambda: "quota" in str(install.events(pod, "FailedResourceClaimCreation")), 30)


def test_whole_cores_come_from_one_numa_node(install, name):
    group = {"cpus": {"list": "0-15", "wholeCores": True, "singleNumaNode": True}}
    limits = {install.add_pool(name, group): 4}
    # The first NUMA node has four CPUs, but only one whole core.
    cpus = {
        str(cpu): {"cpu": str(cpu), "core": str(cpu % 8), "numaNode": str(cpu % 8 // 4)}
        for cpu in (0, 1, 2, 8, 4, 5, 6, 12, 14)
    }
    install.publish(NODE, name, cpus, group)
    install.create(workloads.pod(name, limits))
    [pod] = wait_for("the pod to be bound", lambda: install.bound(name), 30)
    assert sorted(map(int, install.allocated(pod))) == [4, 6, 12, 14]
    both = workloads.pod("both", limits | {"devwarden.io/gpu": 1})
    assert len(install.create(both, dry_run=True)["spec"]["resourceClaims"]) == 1
    both["spec"]["containers"].append(both["spec"]["containers"][0] | {"name": "second"})
    with pytest.raises(ApiError, match="singleNumaNode, which DRA can keep only for one container"):
        install.create(both)


def test_a_class_and_a_template_come_back_and_go_with_the_api(install, name):
    def made():
        found = (*install.dra("deviceclasses"), *install.dra("resourceclaimtemplates"))
        return [each for each in found if each["metadata"]["ownerReferences"][0]["name"] == name]

    install.create(workloads.pod(name, {install.add_pool(name): 1}))
    wait_for_value("what the pool owns", lambda: len(made()), 2)
    [before, _] = made()
    install.plane.kubectl("delete", "deviceclass", f"{name}.devwarden.io")
    wait_for(
        "the class", lambda: len(now := made()) == 2 and now[0]["metadata"]["uid"] != before["metadata"]["uid"], 30
    )
    install.switch(name, "DevicePlugin")
    pod = install.get("Pod", name)
    wait_for("the Event", lambda: "no controller is known" in str(install.events(pod, "ApiMismatch")), 30)
    install.delete("Pod", name)
    wait_for_value("what the pool owns", made, [])


@pytest.mark.extended
def test_a_pod_whose_template_was_refused_says_so_and_runs_once_it_exists(install, name):
    limits, hard = {install.add_pool(name): 1}, {"count/resourceclaimtemplates.resource.k8s.io": 0}
    install.publish(NODE, name, {"card": {}})
    install.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": hard}})
    wait_for("the quota", lambda: install.get("ResourceQuota", name)["status"], 30)
    pod = install.create(workloads.pod(name, limits))
    wait_for("the Event", lambda: "quota" in str(install.events(pod, "ClaimTemplateRefused")), 30)
    install.delete("ResourceQuota", name)
    wait_for("the pod to be bound", lambda: install.bound(name), 30)


def test_waiting_pods_are_recreated_for_the_other_api_and_bound_ones_stay(install, name):
    def apis():
        pods = [pod for pod in install.pods(name) if "deletionTimestamp" not in pod["metadata"]]
        return sorted("DRA" if "resourceClaims" in pod["spec"] else "DevicePlugin" for pod in pods)

    install.create(workloads.deployment(name, {install.add_pool(name, api="DevicePlugin"): 1}, replicas=2))
    wait_for_value("the pods' APIs", apis, ["DevicePlugin"] * 2)
    install.switch(name, "DRA")
    wait_for_value("the pods' APIs", apis, ["DRA"] * 2)
    install.publish(NODE, name, {"card": {}})
    [bound] = wait_for("a pod to be bound", lambda: install.bound(name), 30)
    install.switch(name, "DevicePlugin")
    wait_for_value("the pods' APIs", apis, ["DRA", "DevicePlugin"])
    assert [pod["metadata"]["uid"] for pod in install.bound(name)] == [bound["metadata"]["uid"]]


def test_an_unprepared_holder_is_nudged_once_the_agent_serves(install, name):
    pod = holder(install, name)
    install.patch("Pod", f"{pod['metadata']['name']}/status", {"status": {"phase": "Running"}})
    report(install, name, pod, serving=False, unprepared=True)
    devices = wait_for("the holder's annotation", lambda: annotations(install, pod).get(DEVICES_ANNOTATION), 30)
    assert json.loads(devices) == {"main": {f"devwarden.io/{name}": ["card"]}}
    before = annotations(install, pod).get(RETRY_ANNOTATION)
    report(install, name, pod, unprepared=True)
    wait_for("the nudge", lambda: annotations(install, pod).get(RETRY_ANNOTATION) != before, 30)


def test_a_lost_holder_is_evicted_only_when_its_budget_allows(install, name):
    pod = holder(install, name)
    install.patch("Pod", f"{pod['metadata']['name']}/status", {"status": {"phase": "Running", "conditions": READY}})
    install.create(workloads.disruption_budget(name, 1))
    report(install, name, pod, "Missing", lost={"reason": "unplugged", "since": "2026-01-01T00:00:00Z"})
    wait_for("the refusal", lambda: install.events(pod, "EvictionBlocked"), 30)
    assert [each["metadata"]["uid"] for each in install.bound(name)] == [pod["metadata"]["uid"]]
    install.delete("PodDisruptionBudget", name)
    wait_for("the eviction", lambda: "Evicted the pod" in str(install.events(pod, "DeviceLost")), 30)


@pytest.mark.extended
def test_a_pod_that_is_never_prepared_is_replaced(install, name):
    pod = holder(install, name)
    report(install, name, pod, "Quarantined", unprepared=True)
    wait_for("the eviction", lambda: "Evicted the pod" in str(install.events(pod, "DeviceNotPrepared")), 60)


def test_no_match_condition_ever_failed_to_evaluate(install):
    install.apply(cron_job("ordinary", {}))
    install.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "empty"}})
    metrics = install.api.request("GET", "/metrics").decode()
    assert "apiserver_admission_match_condition_exclusions_total{" in metrics
    assert "apiserver_admission_match_condition_evaluation_errors_total{" not in metrics
