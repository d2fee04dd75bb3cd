"""The longest match conditions that the limits allow, on a real API server."""

import re
from pathlib import Path

import yaml

from controller.admission import webhooks
from controller.reconcilers.match_conditions import correction
from core.apis.power_validation import MAX_CUSTOM_DEVICES
from core.apis.validation import MAX_ALIASES, MAX_NAME_CHARACTERS
from core.catalog.pools import MAX_POOLS, Catalog
from core.catalog.power import MAX_PROFILES
from core.kube.errors import ApiError
from lab.testing.client import Client
from lab.testing.workloads import container, deployment, pod
from lab.waiting import wait_for
from tests.builders import device_pool
from tests.power import config, profile

WEBHOOK = Path(__file__).parents[2] / "manifests/base/webhook.yaml"


def fullest_catalog():
    """As many names as there can be, since each costs its quotes too, and each with a stem of its own."""
    count = MAX_POOLS * (1 + MAX_ALIASES) + MAX_PROFILES
    length, longer = divmod(MAX_NAME_CHARACTERS, count)
    names = (f"a/{number:0{length - 2 + (number < longer)}}" for number in range(count))
    pools = [
        device_pool(f"pool-{number}", resource=next(names), aliases=[next(names) for _ in range(MAX_ALIASES)])
        for number in range(MAX_POOLS)
    ]
    profiles = [profile(name.removeprefix("a/"), epp="power") for name in names]
    custom = [f"{'.'.join(['d' * 60] * 4)}/{number:063}" for number in range(MAX_CUSTOM_DEVICES)]
    catalog = Catalog.of(
        pools, [config(resourceDomain="b", powerProfiles=[], customDevices=custom, cpuAccounting="Request")], profiles
    )
    assert len(catalog.pools) == MAX_POOLS + MAX_PROFILES
    assert (catalog.invalid, catalog.conflicts, catalog.power_objections) == ({}, {}, {})
    return catalog


def test_the_api_server_takes_them_and_sends_on_only_the_pods_that_they_name(shared_plane):
    """No webhook runs, so a pod that is sent to the entry that fails closed is refused in its name."""
    catalog = fullest_catalog()
    client = Client(shared_plane)
    client.create(*(each for each in yaml.safe_load_all(WEBHOOK.read_text()) if "webhooks" in each))
    for kind in (webhooks.MUTATING, webhooks.VALIDATING):
        patch = correction(client.api.get(kind, webhooks.NAME), catalog)
        assert correction(client.api.patch(kind, webhooks.NAME, patch, how="strategic-merge"), catalog) is None

    def refusal(manifest):
        try:
            client.create(manifest, dry_run=True)
        except ApiError as error:
            return str(error)
        return ""

    assert webhooks.REQUIRED in wait_for("the conditions", lambda: refusal(pod("a", {max(catalog.aliases): 1})))
    containers = [container({"example.com/widget": 1, "cpu": 1}, name=f"c{number}") for number in range(100)]
    admitted = [pod("a", {}), pod("a", {max(catalog.pools): 1}), pod("a", {}, containers=containers)]
    assert list(map(refusal, [*admitted, deployment("a", {"example.com/widget": 1})])) == [""] * 4
    metrics = client.api.request("GET", "/metrics").decode()
    assert re.findall(r"^apiserver_admission_match_condition_evaluation_errors_total.*", metrics, re.MULTILINE) == []
