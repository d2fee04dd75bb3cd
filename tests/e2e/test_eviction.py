"""Pods follow their devices, and no other pod is disturbed."""

import time

import pytest

from core.names import DEVICES_ANNOTATION, EVICT_ANNOTATION
from fakedev.usb import UsbDevice
from lab.testing.client import is_running
from lab.testing.workloads import deployment, disruption_budget, job, pod, pool, stateful_set
from lab.waiting import wait_for, wait_for_value
from tests.e2e.holders import QUICK, READ, STICKS, Canary, assert_undisturbed, holder_uids, start, stick, told, uid


def test_a_pod_follows_its_stick_to_another_node_without_waiting_out_the_grace_period(site, name):
    site.tree("node-a").plug(stick())
    [first] = start(site, name, onLoss={"after": "10m"})
    site.tree("node-a").unplug("1-1")
    site.tree("node-b").plug(stick(port="1-4", tty="ttyUSB3"))
    [second] = site.running("app", but=[first])
    assert (second["spec"]["nodeName"], site.execute(second, READ)) == ("node-b", "3\n")
    assert "usb-10c4-ea60-SN1" in told(site, first)
    assert "has moved to node-b" in told(site, first)


@pytest.mark.extended
def test_all_holders_of_a_lost_shared_device_go_and_the_other_devices_holders_stay(site, name, resource):
    site.tree("node-a").plug(stick("SN1"))
    site.tree("node-a").plug(stick("SN2", "1-2", "ttyUSB1"))
    holders = start(site, name, group=STICKS | {"count": 3}, replicas=6, onLoss=QUICK)
    lost = {holder["uid"] for holder in site.devices("node-a", resource)["usb-10c4-ea60-SN1"]["holders"]}
    assert len(lost) == 3
    site.tree("node-a").unplug("1-1")
    wait_for_value("the pods left", lambda: lost & set(map(uid, site.pods("app"))), set())
    assert_undisturbed(site, [each for each in holders if uid(each) not in lost])


def test_a_pod_that_hangs_on_its_old_tty_is_replaced_where_the_agent_may_not_stop_it(site, name):
    site.tree("node-a").plug(stick())
    [first] = start(site, name, onLoss=QUICK)
    site.tree("node-a").plug(stick(tty="ttyUSB1"))
    [second] = site.running("app", but=[first])
    assert "another device number" in told(site, first)
    assert "stopping it takes the `repair` component" in told(site, first)
    assert site.execute(second, READ) == "3\n"


@pytest.mark.extended
def test_a_coral_that_loads_its_firmware_costs_a_device_plugins_holder_one_replacement(site, name, resource):
    site.tree("node-a").plug(UsbDevice("2-2", "1a6e", "089a", devnum=3))
    groups = [{"usb": [{"vendor": "1a6e", "product": "089a"}]}, {"usb": [{"vendor": "18d1", "product": "9302"}]}]
    canary = Canary(site, name)
    site.create(pool(name, *groups, onLoss=QUICK), deployment("app", {resource: 1}))
    [first] = site.running("app")
    site.tree("node-a").plug(UsbDevice("2-2", "18d1", "9302", devnum=4))
    [second] = site.running("app", but=[first])
    assert site.execute(second, "ls /dev/bus/usb/002") == "004\n"
    canary.evict_and_replace()
    assert_undisturbed(site, [second])
    site.wait_for_pool(name, devices=1, healthy=1, used=1)


@pytest.mark.extended
def test_a_stick_knocked_out_for_two_seconds_stays_although_another_node_has_its_serial(site, name, resource):
    site.tree("node-a").plug(stick())
    [holder] = start(site, name)
    site.tree("node-b").plug(stick())
    wait_for("the twins", lambda: site.get("DevicePool", name)["status"].get("sharedSerials") == ["10c4:ea60:SN1"])
    site.tree("node-b").unplug("1-1")
    site.tree("node-a").unplug("1-1")
    site.tree("node-b").plug("1-1")  # Even a twin that has just appeared is no move.
    time.sleep(2)  # The scenario, not a wait.
    assert site.devices("node-a", resource)["usb-10c4-ea60-SN1"]["holders"][0]["atRisk"]
    site.tree("node-a").plug("1-1")
    wait_for("recovery", lambda: "atRisk" not in site.devices("node-a", resource)["usb-10c4-ea60-SN1"]["holders"][0])
    assert_undisturbed(site, [holder])


@pytest.mark.extended
def test_no_restart_upgrade_or_edit_evicts_a_pod_whose_device_is_fine(site, name, resource):
    site.tree("node-a").plug(stick())
    holders = start(site, name, onLoss=QUICK)
    canary = Canary(site, name)

    def restart_count():
        return site.parts("plugin", "node-a")[0]["status"]["containerStatuses"][0]["restartCount"]

    def kill_the_agent():
        before = restart_count()
        site.kill("plugin", "node-a")
        wait_for("the agent's restart", lambda: restart_count() > before)

    def fail_the_controller_over():
        site.kill("controller")

    disturbances = [
        kill_the_agent,
        lambda: site.replace("plugin", "node-a"),
        site.cluster.nodes["node-a"].restart_kubelet,
        lambda: site.replace("controller"),
        fail_the_controller_over,
    ]
    for disturb in disturbances:
        disturb()
    canary.evict_and_replace()
    assert_undisturbed(site, holders)
    assert holder_uids(site, "node-a", resource) == set(map(uid, holders))

    edits = [
        {"groups": [{"usb": [{"vendor": "10c4", "product": "ea60"}]}]},
        {"health": {"probes": [{"path": "no-such-file"}]}},
        {"groups": [{"usb": [{"vendor": "ffff", "product": "ffff"}]}]},
    ]
    for edit in edits:
        site.patch("DevicePool", name, {"spec": edit})
        canary.evict_and_replace()
    site.delete("DevicePool", name)
    canary.evict_and_replace()
    assert_undisturbed(site, holders)


@pytest.mark.extended
def test_a_minute_without_the_api_server_evicts_nothing(site, name):
    site.tree("node-a").plug(stick())
    holders = start(site, name, onLoss=QUICK)
    canary = Canary(site, name)
    cluster = site.cluster
    # Elsewhere the controller manager ends when it loses its lease; the lab's holds none.
    for component in ("kube-controller-manager", "kube-apiserver"):
        cluster.stop(component)
    try:
        time.sleep(60)  # The scenario, not a wait.
    finally:
        for component in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            cluster.start(component)
    canary.evict()
    assert_undisturbed(site, holders)
    # Spares the next test the back-offs that Kubernetes' own parts are now in.
    for node in cluster.nodes.values():
        node.restart_kubelet()
    site.replace("scheduler")
    site.wait_until_up()


@pytest.mark.extended
def test_names_and_annotations_cannot_get_another_pod_evicted(site, name, resource):
    site.tree("node-a").plug(stick("SN1"))
    [first] = start(site, name, workload=stateful_set("app", {resource: 1}), onLoss={"after": "1s", "action": "Report"})
    site.tree("node-a").plug(stick("SN2", "1-2", "ttyUSB1"))
    forger = deployment("forger", {})
    forged = f'{{"main":{{"{resource}":["usb-10c4-ea60-SN1"]}}}}'
    forger["spec"]["template"]["metadata"]["annotations"] = {DEVICES_ANNOTATION: forged}
    site.create(forger)
    forgers, canary = site.running("forger"), Canary(site, name)
    site.tree("node-a").unplug("1-1")
    assert "onLoss.action: Report" in told(site, first)

    # The agent's mark on the first app-0 stays in its report while the second starts.
    with site.frozen("plugin", "node-a"):
        site.delete("Pod", "app-0", gracePeriodSeconds=0)
        wait_for("the second app-0", lambda: [each for each in site.pods("app") if uid(each) != uid(first)])
        site.patch("DevicePool", name, {"spec": {"onLoss": {"action": "Evict"}}})
    second = site.running("app", but=[first])
    canary.evict_and_replace()
    assert_undisturbed(site, second + forgers)


@pytest.mark.extended
def test_quarantine_keeps_new_pods_off_and_only_a_drain_moves_the_holder(site, name, resource):
    site.tree("node-a").plug(stick())
    [holder] = start(site, name, group=STICKS | {"count": 2}, onLoss=QUICK)
    canary, device = Canary(site, name), "usb-10c4-ea60-SN1"
    site.devwarden("quarantine", device, "--reason", "smells of smoke")
    site.wait_for_pool(name, healthy=0, free=0)
    canary.evict_and_replace()
    assert_undisturbed(site, [holder])
    assert "smells of smoke" in told(site, site.get("NodeDevices", "node-a"), "DeviceQuarantined")
    site.devwarden("quarantine", device, "--reason", "on fire", "--drain")
    assert "drained: on fire" in told(site, holder)
    site.devwarden("release", device)
    site.running("app", but=[holder])


def test_a_failing_probe_moves_the_holder_and_the_device_recovers_by_itself(site, name):
    site.tree("node-a").plug(stick())
    probe = {"path": "authorized", "equals": "1", "period": "200ms"}
    [holder] = start(site, name, health={"probes": [probe]}, onLoss=QUICK)
    authorized = site.root("node-a") / stick().sysfs.lstrip("/") / "authorized"
    authorized.write_text("0\n")
    assert "authorized" in told(site, holder)
    assert "authorized" in told(site, site.get("NodeDevices", "node-a"), "DeviceUnhealthy")
    authorized.write_text("1\n")
    site.running("app", but=[holder])


@pytest.mark.extended
@pytest.mark.parametrize("part", ["controller", "plugin"])
def test_a_loss_while_a_part_is_down_is_acted_on_when_it_is_back(site, name, part):
    site.tree("node-a").plug(stick())
    [holder] = start(site, name, onLoss=QUICK)
    with site.without(part):
        site.tree("node-a").unplug("1-1")
        if part == "plugin":
            site.wait_for_pool(name, used=1, free=0)
        assert_undisturbed(site, [holder])
    assert "no longer on the node. Evicted the pod" in told(site, holder)


def test_a_disruption_budget_blocks_the_eviction_until_force_after_ends_the_wait(site, name):
    site.tree("node-a").plug(stick())
    [holder] = start(site, name, onLoss=QUICK)
    site.create(disruption_budget("app", 1))
    wait_for("the budget", lambda: site.get("PodDisruptionBudget", "app")["status"].get("currentHealthy"))
    site.tree("node-a").unplug("1-1")
    assert "disruption budget" in told(site, holder, "EvictionBlocked")
    assert_undisturbed(site, [holder])
    site.patch("DevicePool", name, {"spec": {"onLoss": {"forceAfter": "1s"}}})
    assert "Deleted the pod after 1s" in told(site, holder)
    wait_for("the pod to go", lambda: not site.get("Pod", holder["metadata"]["name"]))


@pytest.mark.extended
def test_bare_and_opted_out_pods_are_reported_and_a_local_volume_is_named(site, name, resource):
    site.tree("node-a").plug(stick())
    on_node_a = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-a"]}]}
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {"capacity": {"storage": "1Mi"}, "local": {"path": "/var/log"}, **storage}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [on_node_a]}}
    claim = {"volumeName": name, "resources": {"requests": {"storage": "1Mi"}}, **storage}
    site.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim},
    )
    wait_for("the claim", lambda: site.get("PersistentVolumeClaim", name)["status"]["phase"] == "Bound")
    stored = deployment("app", {resource: 1}, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])
    [holder] = start(site, name, group=STICKS | {"count": 3}, workload=stored, onLoss=QUICK)
    unwilling = deployment("unwilling", {resource: 1})
    unwilling["spec"]["template"]["metadata"]["annotations"] = {EVICT_ANNOTATION: "false"}
    site.create(unwilling, pod("bare", {resource: 1}))
    [unwilling], [bare] = site.running("unwilling"), site.running("bare")
    site.tree("node-a").unplug("1-1")
    assert f"the volume {name} is local" in told(site, holder)
    assert "opts out" in told(site, unwilling)
    assert "no controller would replace it" in told(site, bare)
    site.patch("DevicePool", name, {"spec": {"onLoss": {"barePods": True}}})
    wait_for("the bare pod to go", lambda: not site.get("Pod", "bare"))
    assert is_running(site.get("Pod", unwilling["metadata"]["name"]))


@pytest.mark.extended
def test_after_a_reboot_the_workload_returns_and_no_failed_pod_remains(site, name, resource):
    site.tree("node-a").plug(stick())
    [first] = start(site, name, group=STICKS | {"count": 2})
    site.create(job("batch", {resource: 1}, "sleep 600 & wait"))
    [worker] = site.running("batch")
    site.cluster.nodes["node-a"].reboot()
    [second] = site.running("app", but=[first], timeout=120)
    assert site.execute(second, READ) == "3\n"
    site.running("batch", but=[worker], timeout=120)
    wait_for_value("the phases", lambda: [each["status"]["phase"] for each in site.items("Pod")], ["Running"] * 2)
    assert site.get("Job", "batch")["status"]["failed"] == 1
    site.wait_until_up()
