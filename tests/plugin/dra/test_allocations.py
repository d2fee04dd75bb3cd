"""The record of claims. tests/integration/test_dra_driver.py has the whole driver against an API server."""

from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest

from core.dra.names import CDI_LABEL, device_name, slice_pool
from core.kube.nodes import Node
from core.kube.resource_api import ResourceClaim
from core.names import DRA_DRIVER
from plugin.dra import allocations, cdi_support
from plugin.dra.driver import Driver, DriverOptions
from plugin.model.devices import Device
from plugin.model.errors import UnavailableError
from plugin.model.offers import Listing, Offer
from tests import builders

POOL = builders.pool(api="DRA")
OFFERS = {"stick": Offer(Device("stick"), True)}


class Site:
    """It plays the cluster and the kubelet for a driver that has no threads and no socket."""

    node_name = "node-a"

    def __init__(self, folder: Path):
        self.folder, self.claims, self.bound = folder, {}, {}
        self.api = Mock(get=lambda _, key: self.claims.get(key))
        self.boot("first")
        self.start_agent()

    def pods(self):
        return dict(self.bound)

    def boot(self, boot_id):
        node = {"metadata": {"labels": {CDI_LABEL: "true"}}, "status": {"nodeInfo": {"bootID": boot_id}}}
        self.node = msgspec.convert(node, Node)

    def start_agent(self):
        options = DriverOptions(self.folder / "registry", self.folder / "cdi", self.folder, str(self.folder))
        self.driver = Driver(options, self, Mock(handout=lambda *_: Device("stick")), lambda: None)
        self.driver.serve([(POOL, Listing(OFFERS))], {POOL.resource: OFFERS})

    def allocate(self, *pods, namespace="default"):
        pool = slice_pool(self.node_name, POOL.resource)
        result = {"request": "one", "driver": DRA_DRIVER, "pool": pool, "device": device_name("stick")}
        status = {
            "allocation": {"devices": {"results": [result]}},
            "reservedFor": [{"resource": "pods", "name": name, "uid": f"uid-{name}"} for name in pods],
        }
        claim = {"metadata": {"namespace": namespace, "name": "shared", "uid": namespace}, "status": status}
        self.claims[f"{namespace}/shared"] = msgspec.convert(claim, ResourceClaim)

    def show(self, name, state="waiting", namespace="default"):
        status = {"containerStatuses": [{"name": "main", "state": {state: {}}}]}
        claims = [{"name": "stick", "resourceClaimName": "shared"}]
        pod = builders.pod(name, metadata={"namespace": namespace}, status=status, resourceClaims=claims)
        self.bound[pod.metadata.key] = pod
        self.driver.allocations.refresh()

    def prepare(self, namespace="default"):
        self.driver.prepare(f"{namespace}/shared", namespace)

    def holders(self):
        """Whether each is prepared."""
        return {each.name: not each.unprepared for each in self.driver.allocations.holdings}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(cdi_support.runtime, "find_socket", lambda _: None)
    return Site(tmp_path)


def test_a_pod_that_is_reserved_before_the_agent_hears_of_it_becomes_a_holder(site):
    site.allocate("one", "two")
    site.show("one")
    site.show("two")
    assert site.holders() == {"one": False, "two": False}


def test_a_prepare_after_a_reboot_counts_although_the_pods_status_was_still_the_last_boots(site):
    site.allocate("app")
    site.prepare()
    site.show("app", "running")
    site.boot("second")
    site.start_agent()
    site.prepare()
    site.show("app", "terminated")
    assert site.holders() == {"app": True}


def test_a_prepare_counts_although_the_node_still_showed_the_last_boots_id(site):
    site.allocate("app")
    site.show("app")
    site.prepare()
    site.boot("second")
    site.show("app", "terminated")
    assert site.holders() == {"app": True}
    site.start_agent()
    assert site.holders() == {"app": True}
    site.boot("third")
    site.start_agent()
    assert site.holders() == {"app": False}


@pytest.mark.parametrize("unprepared", [True, False])
def test_a_claim_outlasts_its_pod_only_if_the_kubelet_has_yet_to_unprepare_it(site, unprepared):
    site.allocate("app")
    site.prepare()
    site.start_agent()
    if unprepared:
        site.driver.unprepare("default")
    site.show("app", "running")  # A status that lags.
    assert site.holders() == {"app": True}
    site.bound.clear()
    site.driver.allocations.refresh()
    assert site.holders() == ({} if unprepared else {"app": True})


def test_a_refusal_does_not_name_another_namespaces_claim(site, monkeypatch):
    monkeypatch.setattr(allocations, "_SUCCESSION_SECONDS", 0)
    site.allocate("ledger", namespace="bank")
    site.prepare("bank")
    site.allocate("app")
    with pytest.raises(UnavailableError, match=r"^stick is still held through a claim in another namespace$"):
        site.prepare()
