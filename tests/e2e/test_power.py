"""CPUs as devices, on real kubelets and runtimes. Pinning is real, and cpufreq is a generated tree."""

import time
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from core.kube.errors import ApiError
from core.names import ids_variable
from core.text.cpulists import format_cpus
from fakedev.uncores import Uncore
from lab.testing import cpus
from lab.testing.cpus import ISOLATED, PERFORMANCE, with_profile
from lab.testing.dra import wait_for_rewriting
from lab.testing.site import Site
from lab.testing.workloads import job, pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.power import two_sockets

pytestmark = pytest.mark.components("fake-root", "power", "vfio")

NODE, PROFILE = "node-b", "power.devwarden.io/performance"
UNTIL_DONE = "until [ -e /done ]; do sleep 0.1; done"
AFFINITY = "grep Cpus_allowed_list /proc/self/status | cut -f2"
FINISH = "(sleep 0.2; touch /done) >/dev/null 2>&1 &"


def offer(site, name, resource, **config):
    cpus.generate(site, NODE)
    site.create(cpus.pool(name), cpus.power_config(resource, **config))
    wait_for("the CPU and the profile", lambda: cpus.is_ready(site, NODE, resource))


def wait_until_tuned(site, expected):
    wait_for_value("the tuned CPUs", lambda: cpus.tuned(site, NODE), expected)


def wait_until_pinned(site, holder, cpu=ISOLATED):
    wait_for_value("the affinity", lambda: cpus.affinity(site, holder), str(cpu))


def applied(site):
    return site.get("NodeDevices", NODE)["status"].get("cpuProfiles", {})


def status(site, profile):
    return site.get("PowerProfile", profile).get("status", {})


@contextmanager
def static_policy(site, **config):
    node = site.cluster.nodes[NODE]
    node.restart_kubelet({"cpuManagerPolicy": "static", **config})
    try:
        # Until it has admitted its first pods, a kubelet still counts the devices of those deleted before it stopped.
        site.create(pod("plain", {}, nodeName=NODE))
        site.running("plain")
        yield
    finally:
        site.delete("Pod")
        wait_for_value("the pods", lambda: site.items("Pod"), [])
        node.restart_kubelet({})


def test_a_job_with_no_cpu_request_is_rewritten_pinned_tuned_and_then_restored(site, name, resource):
    offer(site, name, resource)
    site.create(with_profile(job("radio", {resource: 1}, UNTIL_DONE)))
    [holder] = site.running("radio")
    assert holder["spec"]["containers"][0]["resources"]["limits"] == {
        resource: "1",
        PROFILE: "1",
        "devwarden.io/managed": "0",
    }
    wait_until_pinned(site, holder)
    wait_until_tuned(site, {ISOLATED: PERFORMANCE})
    assert site.execute(holder, f"echo ${ids_variable(resource)} $DEVWARDEN_CPU_PINNING") == f"{ISOLATED} enforced\n"
    wait_for_value("the report", lambda: applied(site), {"performance": str(ISOLATED)})
    assert "other pods can run on isolated CPUs" in site.report(NODE, resource)["warnings"][0]

    site.execute(holder, FINISH)
    wait_until_tuned(site, {})
    assert [each["status"]["phase"] for each in site.pods("radio")] == ["Succeeded"]
    site.wait_for_pool(name, free=1)

    with pytest.raises(ApiError, match=rf"asks for 2 {PROFILE}, but its exclusive CPUs are 1"):
        site.create(pod("wrong", {resource: 1, PROFILE: 2}))


@pytest.mark.parametrize(
    ("api", "pods"),
    [("DevicePlugin", 2), *(pytest.param(api, 20, marks=pytest.mark.extended) for api in ("DevicePlugin", "DRA"))],
)
def test_with_nri_a_container_is_pinned_before_its_first_instruction(site, name, resource, api, pods):
    cpus.generate(site, NODE)
    site.create(pool(name, {"cpus": {"isolated": True, "pin": True}}, api=api))
    site.wait_for_pool(name, free=1)
    (wait_for_rewriting if api == "DRA" else Site.wait_for_webhook)(site, resource)
    for number in range(pods):
        first = pod(f"first-{number}", {resource: 1}, restartPolicy="Never")
        first["spec"]["containers"][0]["command"] = ["grep", "Cpus_allowed_list", "/proc/self/status"]
        site.create(first)
        wait_for("its end", lambda number=number: site.get("Pod", f"first-{number}")["status"]["phase"] == "Succeeded")
        assert site.logs(site.get("Pod", f"first-{number}")).split()[1] == str(ISOLATED)


@pytest.mark.extended
def test_without_nri_a_container_is_pinned_just_after_its_start(site, name, resource):
    site.cluster.nodes[NODE].restart_containerd(nri=False)
    try:
        offer(site, name, resource)
        site.create(pod("radio", {resource: 1}))
        wait_until_pinned(site, *site.running("radio"))
    finally:
        site.cluster.nodes[NODE].restart_containerd()


@pytest.mark.extended
def test_node_settings_follow_the_clock_through_a_new_agent_and_are_restored(site):
    def at(seconds):
        return datetime.fromtimestamp(time.time() + seconds, ZoneInfo("Asia/Kathmandu")).strftime("%H:%M:%S")

    def power():
        return site.get("NodeDevices", NODE)["status"].get("power", {})

    cpus.generate(site, NODE)
    site.tree(NODE).plug(Uncore())
    folder = site.root(NODE) / "sys/devices/system/cpu"
    files = folder / "intel_uncore_frequency/package_00_die_00/max_freq_khz", folder / "cpu0/cpuidle/state3/disable"
    schedule = [{"time": at(-60), "sharedProfile": "performance"}, {"time": at(12), "sharedProfile": "idle"}]
    settings = {
        "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": NODE}},
        "uncore": [{"min": 1200, "max": 2000}, {"package": 7, "min": 800, "max": 900}],
        "cStates": [{"cpus": "0", "states": {"C6": False}}],
        "timeZone": "Asia/Kathmandu",
        "schedule": schedule,
    }
    site.create(cpus.power_profile("idle", min=800, max=1000))
    site.create(cpus.power_config(reservedCPUs="0", nodeSettings=[settings]))
    wait_until_tuned(site, dict.fromkeys(cpus.GENERATED[1:], PERFORMANCE))
    wait_for_value("the files", lambda: [file.read_text() for file in files], ["2000000\n", "1\n"])
    site.kill("plugin", NODE)
    wait_until_tuned(site, dict.fromkeys(cpus.GENERATED[1:], "powersave balance_power 800000 1000000"))
    wait_for_value("the entry", lambda: power().get("scheduleEntry"), schedule[1]["time"])
    error = f"{NODE}: uncore: there is no package 7"
    wait_for("the error", lambda: error in site.get("PowerConfig", "default")["status"].get("errors", []))

    site.delete("PowerConfig")
    wait_until_tuned(site, {})
    wait_for_value("the files", lambda: [file.read_text() for file in files], ["2400000\n", "0\n"])
    wait_for_value("the report", power, {})
    site.wait_until_up()


@pytest.mark.extended
def test_a_restarted_container_is_pinned_again_and_a_new_agent_restores_what_a_killed_one_set(site, name, resource):
    offer(site, name, resource)
    site.create(with_profile(pod("radio", {resource: 1})))
    [holder] = site.running("radio")
    wait_until_pinned(site, holder)
    site.cluster.nodes[NODE].kill_container("radio")

    def restarted():
        [container] = site.get("Pod", "radio")["status"]["containerStatuses"]
        return container["restartCount"] == 1 and container["started"]

    wait_for("the restart", restarted)
    wait_until_pinned(site, holder)
    wait_until_tuned(site, {ISOLATED: PERFORMANCE})

    site.cluster.nodes[NODE].restart_kubelet()
    wait_for("the kubelet to be served", lambda: site.report(NODE, PROFILE).get("serving"))
    wait_until_pinned(site, holder)
    assert restarted()
    assert cpus.tuned(site, NODE) == {ISOLATED: PERFORMANCE}

    site.kill("plugin", NODE)
    site.delete("Pod", "radio")
    wait_until_tuned(site, {})
    site.wait_until_up()


def test_profiles_report_their_faults_and_removing_the_config_restores_every_cpu(site, name, resource):
    offer(
        site,
        name,
        resource,
        reservedCPUs="0",
        cpuAccounting="Request",
        powerNodeSelector={"kubernetes.io/hostname": NODE},
    )
    site.create(
        cpus.power_profile("idle", shared=True, min=800, max=1000),
        cpus.power_profile("typo", epp="fastest"),
        cpus.power_profile("too-fast", min=5000, max=6000),
    )
    others = cpus.GENERATED[1:]
    wait_until_tuned(site, dict.fromkeys(others, "powersave balance_power 800000 1000000"))
    wait_for_value("the report", lambda: applied(site), {"idle": format_cpus(others)})
    wait_for_value("its nodes", lambda: status(site, "idle").get("nodes"), 1)
    assert "'fastest' is unknown" in status(site, "typo")["conditions"][0]["message"]
    [error] = wait_for("the node's reason", lambda: status(site, "too-fast").get("errors"))
    assert error.startswith(f"{NODE}: profile too-fast: CPU 1 cannot take it: 5000 to 6000 MHz is outside")

    counted = site.create(pod("counted", {resource: 1, "cpu": 1, "memory": "16Mi"}), dry_run=True)
    assert counted["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "2001m"
    assert counted["status"]["qosClass"] == "Guaranteed"

    site.delete("PowerConfig")
    wait_until_tuned(site, {})
    wait_for_value("the report", lambda: applied(site), {})


def test_a_pod_gets_whole_cores_on_one_numa_node_or_waits_with_the_reason(site, name, resource):
    for cpu in two_sockets(6, isolated={1, 2, 4, 5, 7, 8, 10, 11}):
        site.tree(NODE).plug(cpu)
    site.create(pool(name, {"cpus": {"isolated": True, "wholeCores": True, "singleNumaNode": True}}))
    site.wait_for_pool(name, free=8)

    def routed():
        return site.create(pod("probe", {resource: 2}), dry_run=True)["spec"]["schedulerName"] == "devwarden"

    wait_for("the webhook", routed)
    with pytest.raises(ApiError, match="ask for 2 or 4"):
        site.create(pod("odd", {resource: 3}))
    six = site.create(pod("six", {resource: 6}))
    wait_for("the reason", lambda: f"no single NUMA node has 6 {resource} free" in " ".join(site.events(six)))
    site.create(pod("four", {resource: 4}, f"echo ${ids_variable(resource)}"))
    [holder] = site.running("four")
    assert wait_for("its CPUs", lambda: site.logs(holder)) == "1,2,7,8\n"


def test_the_static_policys_cpus_are_tuned_and_never_also_offered(site, name, resource):
    offer(site, name, resource)
    with static_policy(site, systemReserved={"cpu": "100m"}):
        wait_for(
            "the advice", lambda: "reservedSystemCPUs" in site.devices(NODE, resource)[str(ISOLATED)].get("reason", "")
        )
        assert not site.report(NODE, resource).get("healthy")
        site.create(with_profile(job("whole", {"cpu": 1, "memory": "32Mi"}, UNTIL_DONE)))
        [holder] = site.running("whole")
        wait_until_tuned(site, {int(cpus.affinity(site, holder)): PERFORMANCE})
        site.execute(holder, FINISH)
        wait_until_tuned(site, {})


@pytest.mark.extended
def test_a_cpu_that_the_static_policy_reserves_is_offered_and_stays_pinned(site, name, resource):
    with static_policy(site, reservedSystemCPUs=str(ISOLATED), cpuManagerReconcilePeriod="1s"):
        offer(site, name, resource)
        # Within three of its periods, the policy has tried to give the container the shared cpuset once more.
        watch = f"for look in $(seq 200); do {AFFINITY}; sleep 0.015; done | sort -u"
        site.create(with_profile(pod("radio", {resource: 1}, watch)))
        [holder] = site.running("radio")
        assert wait_for("the policy's turn", lambda: site.logs(holder)) == f"{ISOLATED}\n"
        wait_until_pinned(site, holder)
        wait_until_tuned(site, {ISOLATED: PERFORMANCE})
