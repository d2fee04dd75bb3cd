"""The agent as a DRA driver, with real kubelets and runtimes."""

import json
import os
from contextlib import contextmanager

import pytest
import yaml

from core.dra.names import CDI_LABEL
from core.names import DEVICES_ANNOTATION, NAMESPACE, SELECTOR_ANNOTATION, ids_variable
from core.yamlfile import dump
from fakedev.files import DeviceFile
from fakedev.gpu import Card
from fakedev.usb import UsbDevice
from lab.testing import cpus, dra, workloads
from lab.testing.workloads import deployment, disruption_budget, pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.e2e.holders import QUICK, READ, STICKS, assert_undisturbed, holder_uids, told, uid
from tests.manual import ROOT, manifests

NODE = "node-b"
NULL, ZERO = (1, 3), (1, 5)
WITH_RUNTIME_SOCKET = pytest.mark.components("fake-root", "power", "vfio")
LARGE = 'device.capacity["devwarden.io"].memory.compareTo(quantity("16Gi")) >= 0'
DESCRIBE = """
stat -c '%n %F %a %u:%g %t:%T' /dev/radio /dev/mixer/* /dev/mounted
grep ' /dev/mounted ' /proc/mounts | cut -d' ' -f4 | cut -d, -f1
env | grep ^DEVWARDEN_
head -c 3 /dev/radio | wc -c
(echo >/dev/radio) 2>/dev/null && echo writable || echo read-only
"""


def stick(serial, port, tty, number=ZERO):
    return UsbDevice(port, "10c4", "ea60", serial, tty=tty, tty_number=number)


def offer(site, name, shares, group=STICKS, **spec):
    site.create(pool(name, group, api="DRA", **spec))
    dra.wait_for_shares(site, NODE, name, shares)
    dra.wait_for_rewriting(site, f"devwarden.io/{name}")


def run(site, manifest):
    site.create(manifest)
    [running] = site.running(manifest["metadata"]["name"])
    return running


def container(site, name):
    return site.get("Pod", name)["status"]["containerStatuses"][0]


def wait_for_restart(site, name):
    wait_for("the restart", lambda: (status := container(site, name))["restartCount"] and status["started"], 90)


def wait_until_unschedulable(site, manifest):
    created = site.create(manifest)
    wait_for("the scheduler's refusal", lambda: site.events(created, "FailedScheduling"))


def annotated(site, holder):
    annotations = site.get("Pod", holder["metadata"]["name"])["metadata"]["annotations"]
    return json.loads(annotations.get(DEVICES_ANNOTATION, "{}"))


def start_time(site, running):
    """Of the pod's first process, in seconds since this machine's boot."""
    where = (running["metadata"]["name"], f"--namespace={running['metadata']['namespace']}")
    stat = site.cluster.kubectl("exec", *where, "--", "cat", "/proc/1/stat").stdout
    return int(stat.split()[21]) / os.sysconf("SC_CLK_TCK")


def leader(site):
    return site.get("Lease", "devwarden-controller", NAMESPACE)["spec"].get("holderIdentity", "")


def reason(site, resource):
    return site.report(NODE, resource).get("reason", "")


def test_the_readmes_deployment_runs_on_a_dra_pool_and_follows_its_stick_to_the_other_node(site):
    zigbee, app = yaml.safe_load_all(manifests(ROOT / "README.md")[0])
    zigbee["spec"]["api"] = "DRA"
    # The lab cannot pull an image.
    stand_in = workloads.container({})
    app["spec"]["template"]["spec"]["containers"][0] |= {key: stand_in[key] for key in ("image", "command")}
    site.tree("node-a").plug(stick("SN0042", "1-1", "ttyUSB0"))
    site.cluster.kubectl("apply", "--filename=-", stdin=dump([zigbee]))
    dra.wait_for_rewriting(site, "devwarden.io/zigbee")
    site.cluster.kubectl("apply", "--filename=-", stdin=dump([app]))
    [first] = site.running("zigbee2mqtt")
    assert (first["spec"]["nodeName"], len(first["spec"]["resourceClaims"])) == ("node-a", 1)
    site.cluster.kubectl("apply", "--filename=-", stdin=dump([zigbee, app]))
    wait_for_value("the holder", lambda: holder_uids(site, "node-a", "devwarden.io/zigbee"), {uid(first)})
    assert_undisturbed(site, [first])

    site.tree("node-a").unplug("1-1")
    site.tree("node-b").plug(stick("SN0042", "1-4", "ttyUSB3"))
    [second] = site.running("zigbee2mqtt", but=[first])
    assert second["spec"]["nodeName"] == "node-b"
    script = f"head -c 3 /dev/zigbee | wc -c; echo ${ids_variable('devwarden.io/zigbee')}"
    assert site.execute(second, script) == "3\nusb-10c4-ea60-SN0042\n"
    assert "has moved to node-b" in told(site, first)


@pytest.mark.extended
def test_twenty_pods_that_ask_for_16_gib_get_only_large_cards_and_the_rest_are_told_why(site, name, resource):
    # The large cards have other numbers on each node, and neither node lists only those first.
    large = {("node-a", "card1"), ("node-a", "card3"), ("node-b", "card0"), ("node-b", "card2")}
    for node in ("node-a", "node-b"):
        for index in range(4):
            gibibytes = 24 if (node, f"card{index}") in large else 8
            site.tree(node).plug(Card(index, "1002", "744c", "amdgpu", memory=gibibytes << 30))
    site.create(pool(name, {"gpu": [{"vendor": "1002"}]}, api="DRA"))
    site.wait_for_pool(name, free=8)
    dra.wait_for_rewriting(site, resource)
    manifest = deployment("app", {resource: 1}, "ls /dev/dri | grep card", replicas=20)
    manifest["spec"]["template"]["metadata"]["annotations"] = {SELECTOR_ANNOTATION: LARGE}
    site.create(manifest)

    def cards(pods):
        return {(each["spec"]["nodeName"], wait_for("its card", lambda p=each: site.logs(p).strip())) for each in pods}

    holders = site.running("app", 4)
    assert cards(holders) == large
    wait_for_value("the pods", lambda: len(site.pods("app")), 20)
    waiting = [each for each in site.pods("app") if "nodeName" not in each["spec"]]
    assert len(waiting) == 16
    for each in waiting:
        assert "hold all of the 4 that its selector matches, among 8 in" in told(site, each, "WaitingForDevice")
    site.wait_for_pool(name, used=4, free=4)

    ended = []
    for _ in range(4):
        for each in holders:
            site.delete("Pod", each["metadata"]["name"])
        ended += holders
        holders = site.running("app", 4, but=ended)
        assert cards(holders) == large


@pytest.mark.extended
def test_shares_leave_the_slice_when_quarantined_or_unhealthy_and_a_budget_delays_the_eviction(site, name, resource):
    own, device = stick("OWN", "1-1", "ttyUSB0"), "usb-10c4-ea60-OWN"
    site.tree(NODE).plug(own)
    probe = {"path": "authorized", "equals": "1", "period": "200ms"}
    offer(site, name, 2, STICKS | {"count": 2}, health={"probes": [probe]}, onLoss=QUICK)
    site.create(deployment("app", {resource: 1}, replicas=2), disruption_budget("app", 2))
    holders = site.running("app", 2)
    for each in holders:
        assert site.execute(each, READ) == "3\n"
        wait_for_value("the annotation", lambda p=each: annotated(site, p), {"main": {resource: [device]}})

    site.devwarden("quarantine", device, "--reason", "smells of smoke")
    dra.wait_for_shares(site, NODE, name, 0)
    site.devwarden("release", device)
    dra.wait_for_shares(site, NODE, name, 2)

    authorized = site.root(NODE) / own.sysfs.lstrip("/") / "authorized"
    authorized.write_text("0\n")
    dra.wait_for_shares(site, NODE, name, 0)
    for each in holders:
        told(site, each, "EvictionBlocked")
    assert set(map(uid, site.running("app", 2))) == set(map(uid, holders))
    site.delete("PodDisruptionBudget", "app")
    wait_for_value("the old pods", lambda: set(map(uid, holders)) & set(map(uid, site.pods("app"))), set(), 60)
    assert "authorized" in told(site, holders[0])
    authorized.write_text("1\n")
    site.running("app", 2, but=holders)


@pytest.mark.extended
def test_a_pool_changes_api_and_back_under_its_holders_and_gives_the_same_through_both(site, name, resource):
    for path in ("/dev/ttyS9", "/dev/snd/controlC0", "/dev/snd/by-card/pcmC0D0p", "/dev/shared"):
        site.tree(NODE).plug(DeviceFile(path, mode="0640"))
    os.chown(site.root(NODE) / "dev/ttyS9", 7, 20)
    paths = [
        {"path": "/dev/ttyS9", "mountPath": "/dev/radio", "permissions": "r"},
        {"path": "/dev/snd", "mountPath": "/dev/mixer"},
        {"path": "/dev/shared", "mountPath": "/dev/mounted", "type": "Mount", "readOnly": True},
    ]
    site.create(pool(name, {"paths": paths, "count": 2}))
    site.wait_for_pool(name, free=2)
    site.wait_for_webhook(resource)
    first = run(site, pod("first", {resource: 1}))
    described = site.execute(first, DESCRIBE)
    assert "/dev/radio character special file 640 7:20 1:5" in described

    site.patch("DevicePool", name, {"spec": {"api": "DRA"}})
    dra.wait_for_shares(site, NODE, name, 1)
    dra.wait_for_rewriting(site, resource)
    second = run(site, pod("second", {resource: 1}))
    assert site.execute(second, DESCRIBE) == described
    wait_until_unschedulable(site, pod("third", {resource: 1}))
    assert_undisturbed(site, [first])
    site.delete("Pod", "first")
    [third] = site.running("third")

    site.patch("DevicePool", name, {"spec": {"api": "DevicePlugin"}})
    wait_for_value("the slices", lambda: dra.slices(site, NODE), [])
    site.wait_for_webhook(resource)
    wait_until_unschedulable(site, pod("fourth", {resource: 1}))
    assert_undisturbed(site, [second])
    site.delete("Pod", "second")
    [fourth] = site.running("fourth")
    wait_for_value("the holders", lambda: holder_uids(site, NODE, resource), {uid(third), uid(fourth)})
    assert_undisturbed(site, [third])


@pytest.mark.extended
def test_a_sticks_holder_can_restart_after_its_pool_has_changed_to_dra(site, name, resource):
    def restarted():
        [container] = site.get("Pod", "first")["status"]["containerStatuses"]
        return container["restartCount"] == 1 and container["started"]

    site.tree(NODE).plug(UsbDevice("3-1", "10c4", "ea77", "KEPT", tty="ttyUSB7"))
    site.create(pool(name, {"usb": [{"vendor": "10c4", "product": "ea77", "expose": ["tty"]}], "count": 2}))
    site.wait_for_pool(name, free=2)
    site.wait_for_webhook(resource)
    run(site, pod("first", {resource: 1}))
    site.patch("DevicePool", name, {"spec": {"api": "DRA"}})
    dra.wait_for_shares(site, NODE, name, 1)
    wait_for_value("the Node's count", lambda: site.get("Node", NODE)["status"]["capacity"].get(resource, "0"), "0")
    site.cluster.nodes[NODE].kill_container("first")
    wait_for("the restart", restarted)
    site.delete("Pod", "first")
    dra.wait_for_shares(site, NODE, name, 2)


@pytest.fixture(params=["node-a", NODE])
def controller_node(site, request):
    """In a cluster of one node, the controller reboots too."""

    def move(node):
        selector = {"nodeSelector": {"kubernetes.io/hostname": node}}
        site.patch("Deployment", "devwarden-controller", {"spec": {"template": {"spec": selector}}}, NAMESPACE)
        site.wait_until_up()

    move(request.param)
    wait_for("its Lease", lambda: leader(site).endswith(uid(site.parts("controller", request.param)[0])))
    yield request.param
    move(None)


@pytest.mark.extended
def test_a_bare_pod_runs_again_after_a_reboot_with_its_own_stick_under_another_number(
    site, name, resource, controller_node
):
    tree = site.tree(NODE)
    tree.plug(stick("OWN", "1-1", "ttyUSB0"))
    tree.plug(stick("OTHER", "1-2", "ttyUSB1", NULL))
    offer(site, name, 2)
    site.create(dra.claim_template(name, name, selector='device.attributes["devwarden.io"].serial == "OWN"'))
    before = run(site, dra.claiming(pod("bare", {}), name))
    run(site, pod("neighbour", {resource: 1}))

    def swap():
        tree = site.tree(NODE)
        tree.unplug("1-1")
        tree.unplug("1-2")
        tree.plug(stick("OTHER", "1-2", "ttyUSB0", NULL))
        tree.plug(stick("OWN", "1-1", "ttyUSB1"))

    led = leader(site)
    site.cluster.nodes[NODE].reboot(meanwhile=swap)
    for each in ("bare", "neighbour"):
        wait_for_restart(site, each)
    after = site.get("Pod", "bare")
    assert uid(after) == uid(before)
    assert (
        site.execute(after, f"stat -c %t:%T /dev/stick; echo ${ids_variable(resource)}") == "1:5\nusb-10c4-ea60-OWN\n"
    )
    assert site.execute(site.get("Pod", "neighbour"), "stat -c %t:%T /dev/stick") == "1:3\n"
    site.wait_until_up()
    [agent] = site.parts("plugin", NODE)
    assert leader(site) == led
    seconds = start_time(site, after) - start_time(site, agent)
    print(f"The pod started {seconds:.2f} s after the agent, with the controller on {controller_node}.")


@pytest.mark.extended
def test_a_pod_that_is_bound_just_as_its_stick_leaves_is_replaced_and_never_starts_without_it(site, name, resource):
    site.tree(NODE).plug(stick("OWN", "1-1", "ttyUSB0"))
    offer(site, name, 1, onLoss=QUICK)
    with site.frozen("plugin", NODE):
        site.tree(NODE).unplug("1-1")
        site.create(deployment("app", {resource: 1}))
        [late] = wait_for("a bound pod", lambda: [each for each in site.pods("app") if "nodeName" in each["spec"]])
    assert "has no healthy device usb-10c4-ea60-OWN" in told(site, late, "FailedPrepareDynamicResources")
    site.tree("node-a").plug(stick("OWN", "1-1", "ttyUSB0"))
    [holder] = site.running("app", but=[late])
    assert (holder["spec"]["nodeName"], site.execute(holder, READ)) == ("node-a", "3\n")
    assert "Evicted" in told(site, late)
    assert site.events(late, "Created") == []


@pytest.mark.extended
def test_a_new_agent_carries_on_with_the_holders_and_lets_a_deleted_one_end(site, name, resource):
    site.tree(NODE).plug(stick("OWN", "1-1", "ttyUSB0"))
    offer(site, name, 2, STICKS | {"count": 2}, onLoss=QUICK)
    staying = run(site, pod("staying", {resource: 1}))
    run(site, pod("leaving", {resource: 1}))
    wait_until_unschedulable(site, pod("next", {resource: 1}))
    with site.without("plugin"):
        site.delete("Pod", "leaving")
    [successor] = site.running("next", timeout=120)
    wait_for_value("the holders", lambda: holder_uids(site, NODE, resource), {uid(staying), uid(successor)})
    assert_undisturbed(site, [staying])


@pytest.mark.extended
def test_slices_and_cdi_files_come_back_when_they_are_lost_and_the_kubelet_hears_of_health(site, name, resource):
    node = site.cluster.nodes[NODE]
    site.tree(NODE).plug(stick("OWN", "1-1", "ttyUSB0"))
    offer(site, name, 1, onLoss={"action": "Report"})
    holder = run(site, pod("holder", {resource: 1}))

    def health():
        state = node.path("/var/lib/kubelet/dra_health_state")
        drivers = json.loads(state.read_text() or "{}") if state.exists() else {}
        return [device["Health"] for driver in drivers.values() for device in driver["Devices"].values()]

    before = set(map(uid, dra.slices(site, NODE)))
    node.restart_kubelet({"featureGates": {"ResourceHealthStatus": True}})
    try:
        wait_for("a new slice", lambda: [each for each in dra.slices(site, NODE) if uid(each) not in before])
        wait_for_value("the kubelet's record of health", health, ["Healthy"])

        [file] = node.path("/run/cdi").glob("*.json")
        file.unlink()
        node.kill_container("holder")
        wait_for_restart(site, "holder")
        assert site.execute(holder, "head -c 3 /dev/stick | wc -c") == "3\n"

        site.tree(NODE).unplug("1-1")
        wait_for_value("the kubelet's record of health", health, ["Unhealthy"])
        dra.wait_for_shares(site, NODE, name, 0)
        assert not file.exists()
    finally:
        # Deleted by force just after a restart, its claim would stay prepared for a minute.
        site.delete("Pod", "holder")
        wait_for("the holder to end", lambda: not site.get("Pod", "holder"))
        node.restart_kubelet({})
        site.wait_until_up()


@contextmanager
def unlabelled(site):
    site.patch("Node", NODE, {"metadata": {"labels": {CDI_LABEL: None}}})
    try:
        yield
    finally:
        site.patch("Node", NODE, {"metadata": {"labels": {CDI_LABEL: "true"}}})


@pytest.mark.extended
def test_with_no_word_of_cdi_from_the_runtime_or_the_administrator_nothing_is_offered(site, name, resource):
    site.tree(NODE).plug(stick("OWN", "1-1", "ttyUSB0"))
    with unlabelled(site):
        site.create(pool(name, STICKS, api="DRA"))
        wait_for("the reason", lambda: f"label the node {CDI_LABEL}=true" in reason(site, resource))
        wait_for_value("the slices", lambda: dra.slices(site, NODE), [])
    dra.wait_for_shares(site, NODE, name, 1)


@pytest.mark.extended
@WITH_RUNTIME_SOCKET
def test_a_runtime_without_cdi_gets_no_pod_whatever_the_label_says(site, name, resource):
    node = site.cluster.nodes[NODE]
    site.tree(NODE).plug(stick("OWN", "1-1", "ttyUSB0"))
    offer(site, name, 1)
    node.restart_containerd(cdi=False)
    try:
        wait_for("the reason", lambda: "enable_cdi = true" in reason(site, resource))
        wait_for_value("the slices", lambda: dra.slices(site, NODE), [])
        wait_for("the pool's status", lambda: "enable_cdi = true" in str(site.get("DevicePool", name)["status"]))
        wait_until_unschedulable(site, pod("holder", {resource: 1}))
    finally:
        with unlabelled(site):
            node.restart_containerd()
            dra.wait_for_shares(site, NODE, name, 1)
    [holder] = site.running("holder")
    assert site.execute(holder, "head -c 3 /dev/stick | wc -c") == "3\n"


@pytest.mark.extended
@WITH_RUNTIME_SOCKET
def test_a_claimed_cpu_is_pinned_and_tuned_and_then_restored(site, name, resource):
    profile = "power.devwarden.io/performance"
    cpus.generate(site, NODE)
    site.create(cpus.power_config(resource))
    offer(site, name, 1, {"cpus": {"isolated": True, "pin": True}})
    wait_for("the profile", lambda: site.get("Node", NODE)["status"]["allocatable"].get(profile, "0") != "0")
    holder = run(site, cpus.with_profile(pod("radio", {resource: 1})))
    assert resource not in holder["spec"]["containers"][0]["resources"]["limits"]
    wait_for_value("the affinity", lambda: cpus.affinity(site, holder), str(cpus.ISOLATED))
    wait_for_value("the tuned CPUs", lambda: cpus.tuned(site, NODE), {cpus.ISOLATED: cpus.PERFORMANCE})
    assert site.execute(holder, f"echo ${ids_variable(resource)}") == f"{cpus.ISOLATED}\n"
    wait_for_value(
        "the annotation", lambda: annotated(site, holder).get("main", {}).get(resource), [str(cpus.ISOLATED)]
    )
    site.delete("Pod", "radio")
    wait_for_value("the tuned CPUs", lambda: cpus.tuned(site, NODE), {})
