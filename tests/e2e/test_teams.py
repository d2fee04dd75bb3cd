"""A cluster that teams share: who may use a pool, and what someone with rights in one namespace can find out."""

import json

import pytest

from core.kube.errors import ApiError
from fakedev.gpu import Card
from lab.testing import dra
from lab.testing.workloads import pod, pool
from lab.waiting import wait_for, wait_for_value
from tests import access

pytestmark = [pytest.mark.extended, pytest.mark.components("fake-root", "repair")]

GPUS = {"gpu": [{}]}
ONLY_DEFAULT = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}


@pytest.fixture
def team(site, name):
    """A namespace beside `default`, whose account `owner` is its admin."""
    site.cluster.kubectl("create", "namespace", name)
    site.cluster.kubectl("create", "serviceaccount", "owner", f"--namespace={name}")
    site.cluster.kubectl(
        "create", "rolebinding", "owner", "--clusterrole=admin", f"--serviceaccount={name}:owner", "-n", name
    )
    wait_for(
        "its account", lambda: site.cluster.kubectl("get", "sa", "default", "-n", name, check=False).returncode == 0
    )
    yield name
    site.delete("Pod", namespace=name, gracePeriodSeconds=0)
    site.cluster.kubectl("delete", "namespace", name, "--wait=false")


def within(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def refusal(site, manifest):
    try:
        site.create(manifest, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def test_no_way_leads_round_the_selector_with_the_webhook_up_or_down(site, name, resource, team):
    alias, claimed = f"example.com/{name}", f"{name}-dra"
    site.create(pool(name, GPUS, aliases=[alias], namespaceSelector=ONLY_DEFAULT))
    site.create(pool(claimed, GPUS, api="DRA", namespaceSelector=ONLY_DEFAULT))
    dra.wait_for_rewriting(site, f"devwarden.io/{claimed}")
    ways = {way: make(name, alias, claimed) for way, make in access.WAYS.items()}
    wait_for("the policy", lambda: refusal(site, within(team, ways["claim"][1])))
    for way, (wanted, manifest) in ways.items():
        assert refusal(site, manifest) == "", way
        assert f"the pool {wanted} " in refusal(site, within(team, manifest)), way
    with site.without("controller"), site.without("webhook"):
        for way, (wanted, manifest) in ways.items():
            # Such pods cannot be admitted anywhere without the webhook.
            expected = "failed calling webhook" if way in ("alias", "pod of a DRA pool") else f"the pool {wanted} "
            assert expected in refusal(site, within(team, manifest)), way
        assert refusal(site, within(team, pod("ordinary", {}))) == refusal(site, pod("inside", {resource: 1})) == ""


def test_a_namespaces_admin_learns_that_a_card_is_quarantined_and_no_other_pods_name(
    site, name, resource, team, tmp_path
):
    config = json.loads(site.cluster.kubectl("config", "view", "--flatten", "--output=json").stdout)
    config["users"][0]["user"] = {"token": site.cluster.kubectl("create", "token", "owner", "-n", team).stdout.strip()}
    (tmp_path / "config").write_text(json.dumps(config))
    as_owner = (f"--kubeconfig={tmp_path}/config", f"--namespace={team}")

    def ask(*args):
        result = site.devwarden(*args, *as_owner, check=False)
        assert "secret" not in result.stdout + result.stderr
        return result.stdout

    for index in range(2):
        site.tree("node-a").plug(Card(index))
    site.create(pool(name, GPUS))
    site.wait_for_pool(name, free=2)
    site.devwarden("quarantine", "81:00.0", "--reason=fan is failing")
    site.wait_for_pool(name, free=1)
    site.create(pod("secret", {resource: 1}))
    site.running("secret")
    site.create(within(team, pod("mine", {resource: 1})))

    told = f"1 device of {resource} is quarantined (fan is failing)"
    wait_for("the Event", lambda: told in site.cluster.kubectl("describe", "pod", "mine", *as_owner).stdout)
    wait_for("the holder to be counted", lambda: f"1 of 2 {resource} in use" in ask("why", "mine"))
    assert told in ask("why", "mine")
    [counts] = json.loads(ask("free", name, "-ojson"))["pools"]
    assert (counts["total"], counts["healthy"], counts["used"], counts["free"]) == (2, 1, 1, 0)
    assert site.cluster.kubectl("get", "devicepools", *as_owner, check=False).returncode == 1

    site.devwarden("release", "81:00.0")
    wait_for("its device", lambda: "gpu-0000:81:00.0" in ask("devices"))
    assert "holds 1 device: gpu-0000:81:00.0" in ask("why", "mine")

    site.patch("DevicePool", name, {"spec": {"namespaceSelector": ONLY_DEFAULT}})
    wait_for_value("the list", lambda: site.get("DevicePool", name)["status"].get("outsideHolders"), [f"{team}/mine"])
    wait_for("the pool to close", lambda: "is not open" in ask("free", name, "--need=1"))
    assert "deletionTimestamp" not in site.get("Pod", "mine", team)["metadata"]
