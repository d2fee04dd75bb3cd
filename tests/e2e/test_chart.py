"""Installing and upgrading with Helm, and uninstalling with and without it."""

import http.client
import ssl

import pytest

from certs.bundle import CONFIGURATION, MUTATING
from core.names import NAMESPACE, SCHEDULER
from fakedev.uncores import Uncore
from lab.testing import cpus, workloads
from lab.testing.client import is_running
from lab.testing.cpus import ISOLATED, PERFORMANCE, with_profile
from lab.waiting import wait_for, wait_for_value
from tests import helm

pytestmark = pytest.mark.uninstalls

NODE = "node-b"
POOL_CRD = "customresourcedefinition/devicepools.devwarden.io"
PLACEMENT = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/placement"
QUIET = {"shared": True, "min": 800, "max": 1000}
INSTALLED = "namespaces,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
INSTALLED += ",mutatingwebhookconfigurations,validatingwebhookconfigurations,customresourcedefinitions"


@pytest.fixture(scope="module")
def helm_program():
    """Fetched before a test enters the cluster's network."""
    return helm.program()


@pytest.fixture
def site(helm_program, lab):
    """With whatever is installed. The next test installs anew."""
    with lab.cluster.network():
        yield lab
        lab.forget_installation()
        lab.cluster.run(helm_program, "uninstall", "devwarden", "--namespace=kube-system", "--no-hooks", check=False)
        wait_for("the namespace to settle", lambda: namespace_phase(lab) != "Terminating")
        lab.devwarden("upgrade-crds")
        lab.cluster.kubectl("wait", "--for=condition=Established", POOL_CRD)
        lab.clear()


def namespace_phase(site):
    return site.get("Namespace", NAMESPACE).get("status", {}).get("phase")


def leftovers(plane):
    return [name for name in plane.kubectl("get", INSTALLED, "--output=name").stdout.split() if "devwarden" in name]


def waiting(site, app):
    return [pod["spec"]["schedulerName"] for pod in site.pods(app) if "deletionTimestamp" not in pod["metadata"]]


def check_removal(site, resource, remove):
    """With a pool of one isolated CPU and a shared profile. `remove` returns what it printed."""
    wait_for("the CPU and the profile", lambda: cpus.is_ready(site, NODE, resource), 30)
    site.create(with_profile(workloads.pod("holder", {resource: 1})))
    [holder] = site.running("holder", timeout=30)
    wait_for_value("the holder's CPU", lambda: cpus.tuned(site, NODE).get(ISOLATED), PERFORMANCE)
    wait_for("the shared profile", lambda: len(cpus.tuned(site, NODE)) > 1, 20)
    job = workloads.job("batch", {resource: 1}, "")
    job["spec"]["backoffLimit"] = 0
    site.create(job, workloads.deployment("served", {resource: 1}), workloads.pod("bare", {resource: 1}))
    for app in ("batch", "served", "bare"):
        wait_for_value(f"the scheduler of {app}", lambda app=app: waiting(site, app), [SCHEDULER])

    said = remove()

    assert cpus.tuned(site, NODE) == {ISOLATED: PERFORMANCE}
    assert [NODE, resource, str(ISOLATED), "default/holder"] in [line.split() for line in said.splitlines()]
    assert f"left until {NODE} reboots: the power profile performance of CPUs {ISOLATED}." in said
    after = site.get("Pod", "holder")
    assert is_running(after)
    assert after["status"]["containerStatuses"] == holder["status"]["containerStatuses"]
    assert cpus.affinity(site, holder) == str(ISOLATED)
    for app in ("batch", "served"):
        wait_for_value(f"the scheduler of {app}", lambda app=app: waiting(site, app), ["default-scheduler"])
    assert not site.get("Job", "batch")["status"].get("failed")
    assert "default/bare waits for the scheduler" in said
    admitted = site.create(with_profile(workloads.pod("later", {resource: 1})), dry_run=True)
    assert admitted["spec"]["schedulerName"] == "default-scheduler"


@pytest.mark.extended
def test_uninstall_restores_what_is_not_held_and_leaves_nothing_behind(site, name, resource):
    def remove():
        result = site.devwarden("uninstall", "--yes", "--timeout=30")
        return result.stdout + result.stderr

    site.install(("fake-root", "power"))
    cpus.generate(site, NODE)
    site.create(cpus.pool(name), cpus.power_config(resource), cpus.power_profile("quiet", **QUIET))
    check_removal(site, resource, remove)
    wait_for_value("what is left", lambda: leftovers(site.cluster), [])
    assert site.devwarden("uninstall", "--yes").stderr.count("Warning") == 1


def ask_the_extender(site, with_certificate):
    context = ssl.create_default_context(cadata=site.api.get(MUTATING, CONFIGURATION).bundle.decode())
    context.check_hostname = False
    if with_certificate:
        context.load_cert_chain(site.cluster.state / "admin.crt", site.cluster.state / "admin.key")
    address = site.get("Service", "devwarden-extender", NAMESPACE)["spec"]["clusterIP"]
    connection = http.client.HTTPSConnection(address, context=context, timeout=3)
    try:
        connection.request("GET", "/ready")
        return connection.getresponse().status
    except OSError:
        return None
    finally:
        connection.close()


def test_helm_installs_with_pools_upgrades_the_crds_and_uninstalls(site, helm_program, name, resource):
    def remove():
        result = site.cluster.run(helm_program, "uninstall", "devwarden", "--namespace=kube-system", "--timeout=60s")
        # Helm 4 quotes the hook's output on one line.
        return result.stderr.replace("\\n", "\n")

    site.devwarden("uninstall", "--yes", "--timeout=30")
    wait_for_value("what is left", lambda: leftovers(site.cluster), [])
    repository, _, tag = site.image.rpartition(":")
    values = {
        "image": {"repository": repository, "tag": tag},
        "components": {"fakeRoot": True, "power": True, "clientCertificate": True},
        "extenderClientCA": (site.cluster.state / "ca.crt").read_text(),
        "pools": {name: cpus.pool(name)["spec"], "dropped": {"groups": [{"paths": [{"path": "/dev/none"}]}]}},
        "powerConfig": cpus.power_config(resource, nodeSettings=[{"uncore": [{"min": 900, "max": 900}]}])["spec"],
        "powerProfiles": {"quiet": QUIET},
    }
    cpus.generate(site, NODE)
    uncore = site.root(NODE) / Uncore().sysfs[1:] / "max_freq_khz"
    site.tree(NODE).plug(Uncore())
    helm.deploy(site.cluster, helm_program, values)
    site.wait_until_up(60)
    site.wait_for_pool(name, free=1)
    wait_for("a client with a certificate to be served", lambda: ask_the_extender(site, True) == 200, 20)
    assert ask_the_extender(site, False) is None

    # As an older release would have left it.
    site.cluster.kubectl("patch", POOL_CRD, "--type=json", f'--patch=[{{"op": "remove", "path": "{PLACEMENT}"}}]')
    uid = site.get("DevicePool", name)["metadata"]["uid"]
    values["components"]["clientCertificate"], values["extenderClientCA"] = False, ""
    values["pools"] = {name: cpus.pool(name)["spec"] | {"placement": "Pack"}}
    helm.deploy(site.cluster, helm_program, values)
    site.wait_until_up(60)
    [pool] = site.items("DevicePool")
    assert (pool["metadata"]["uid"], pool["spec"]["placement"]) == (uid, "Pack")

    wait_for_value("the uncore", uncore.read_text, "900000\n")
    check_removal(site, resource, remove)
    assert uncore.read_text() == "2400000\n"
    wait_for_value(
        "what is left",
        lambda: {each.partition(".")[0] for each in leftovers(site.cluster)},
        {"customresourcedefinition"},
    )
