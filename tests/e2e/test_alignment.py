"""A two-socket node with an accelerator on one socket, under a kubelet with default settings. The tree is generated."""

import pytest

from core.kube.errors import ApiError
from core.names import ids_variable
from core.text.cpulists import parse_cpus
from fakedev.pci import PciFunction
from lab.testing import cpus
from lab.testing.cpus import PERFORMANCE, STOCK, with_profile
from lab.testing.workloads import job, pod, pool
from lab.waiting import wait_for, wait_for_value
from tests.power import two_sockets

pytestmark = pytest.mark.components("fake-root", "power", "vfio")

NODE, ISOLCPUS, FEC = "node-b", "windriver.com/isolcpus", "devwarden.io/fec"
SOCKETS = {0: parse_cpus("2-3,10-11"), 1: parse_cpus("4-7,12-15")}
ACCELERATORS = {"0000:3b:00.0": 0, "0000:af:00.0": 1, "0000:b0:00.0": 1}
ECHO = f"echo ${ids_variable(ISOLCPUS)} ${ids_variable(FEC)}"


def build(site, accelerators, api="DevicePlugin", **spec):
    for cpu in two_sockets(8, isolated=SOCKETS[0] | SOCKETS[1]):
        site.tree(NODE).plug(cpu)
    for address in accelerators:
        site.tree(NODE).plug(PciFunction(address, "8086", "0d5d", "120000", numa_node=ACCELERATORS[address]))
    selector = {"cpus": {"isolated": True, "wholeCores": True, "singleNumaNode": True}}
    site.create(pool("isolcpus", selector, resource=ISOLCPUS, api=api, **spec))
    site.create(pool("fec", {"pci": [{"vendor": "8086", "device": "0d5d"}]}, api=api))
    site.wait_for_pool("isolcpus", free=12)
    site.wait_for_pool("fec", free=len(accelerators))

    def known(resource):
        try:
            spec = site.create(pod("probe", {resource: 2}), dry_run=True)["spec"]
        except ApiError:  # The webhook has yet to read the DeviceClasses.
            return False
        return spec.get("resourceClaims") or spec["schedulerName"] == "devwarden"

    wait_for("the webhook", lambda: known(ISOLCPUS) and known(FEC))


def held_by(site, app):
    [holder] = site.running(app)
    own, accelerator = wait_for("its devices", lambda: site.logs(holder)).split()
    return holder, parse_cpus(own), accelerator


@pytest.mark.parametrize(
    ("api", "pods"),
    [("DevicePlugin", 3), *(pytest.param(api, 20, marks=pytest.mark.extended) for api in ("DevicePlugin", "DRA"))],
)
def test_pods_in_turn_get_their_cpus_on_their_accelerators_node(site, api, pods):
    """Alone, each pool would choose differently: the CPUs' tightest fit is socket 0, and one card is always there."""
    build(site, ACCELERATORS, api)
    seen = set()
    for number in range(pods):
        site.create(pod(f"radio-{number}", {ISOLCPUS: 6 if number % 2 else 2, FEC: 1}, ECHO))
        holder, own, accelerator = held_by(site, f"radio-{number}")
        assert own <= SOCKETS[ACCELERATORS[accelerator]]
        assert not site.events(holder, "NumaMisaligned")
        seen.add(ACCELERATORS[accelerator])
        site.delete("Pod", f"radio-{number}")
        wait_for_value("the pods", lambda: site.items("Pod"), [])
    assert seen == {0, 1}


@pytest.mark.extended
def test_a_pod_that_cannot_be_aligned_is_told_and_the_doctor_names_the_setting(site):
    build(site, ["0000:3b:00.0"])
    site.create(pod("forced", {ISOLCPUS: 6, FEC: 1}, ECHO, nodeName=NODE))
    holder, _, _ = held_by(site, "forced")
    [event] = wait_for("the Event", lambda: site.events(holder, "NumaMisaligned"))
    assert f"{FEC} on 0, {ISOLCPUS} on 1" in event
    said = " ".join(site.devwarden("doctor", check=False).stdout.split())
    assert "default/forced has devices on several NUMA nodes" in said
    assert "topologyManagerPolicy: single-numa-node" in said


@pytest.mark.extended
def test_a_telco_engineers_day(site):
    """Pinning needs real CPUs, and is in test_power.py."""

    def tuned():
        return {cpu: found for cpu in range(16) if (found := cpus.settings(site, NODE, cpu)) != STOCK}

    def lost():
        devices = site.devices(NODE, ISOLCPUS).values()
        return [holder["name"] for device in devices for holder in device.get("holders", []) if holder.get("lost")]

    build(site, ["0000:af:00.0"], onLoss={"action": "Report", "after": "1s"})
    listed = site.devices(NODE, ISOLCPUS)
    assert {int(cpu) for cpu in listed} == SOCKETS[0] | SOCKETS[1]
    assert (listed["4"]["numaNode"], listed["4"]["attributes"]["siblings"]) == (1, "12")

    site.create(cpus.power_config(ISOLCPUS))
    profile = "power.devwarden.io/performance"
    wait_for("the profile", lambda: site.report(NODE, profile).get("healthy"))

    def radio():
        until_done = "until [ -e /done ]; do sleep 0.1; done"
        return with_profile(job("radio", {ISOLCPUS: 4, FEC: 1}, f"{ECHO}; {until_done}"))

    def rewritten():
        try:
            return profile in str(site.create(with_profile(pod("probe", {ISOLCPUS: 2})), dry_run=True)["spec"])
        except ApiError:
            return False

    wait_for("the webhook", rewritten)
    site.create(radio())
    holder, own, _ = held_by(site, "radio")
    assert own == {4, 5, 12, 13}
    assert site.execute(holder, "echo $DEVWARDEN_CPU_PINNING") == "application\n"
    wait_for_value("the tuned CPUs", tuned, dict.fromkeys(own, PERFORMANCE))

    with pytest.raises(ApiError, match="ask for 2 or 4"):
        site.create(pod("odd", {ISOLCPUS: 3}))
    six = site.create(pod("six", {ISOLCPUS: 6}))
    wait_for("the reason", lambda: f"no single NUMA node has 6 {ISOLCPUS} free" in " ".join(site.events(six)))
    site.delete("Pod", "six")

    site.create(pod("neighbour", {ISOLCPUS: 2}))
    site.running("neighbour")
    site.cluster.nodes[NODE].restart_kubelet()
    site.replace("plugin", NODE)
    site.wait_for_pool("isolcpus", used=6, free=6)
    assert [each["metadata"]["uid"] for each in site.running("radio")] == [holder["metadata"]["uid"]]
    assert (tuned(), lost()) == (dict.fromkeys(own, PERFORMANCE), [])

    site.tree(NODE).unplug("cpu5")
    wait_for_value("the lost holders", lost, [holder["metadata"]["name"]])
    site.tree(NODE).plug("cpu5")
    site.wait_for_pool("isolcpus", healthy=12)
    wait_for_value("the lost holders", lost, [])

    site.execute(holder, "(sleep 0.2; touch /done) >/dev/null 2>&1 &")
    wait_for_value("the tuned CPUs", tuned, {})
    site.wait_for_pool("isolcpus", free=10)
    assert [each["status"]["phase"] for each in site.pods("radio")] == ["Succeeded"]
