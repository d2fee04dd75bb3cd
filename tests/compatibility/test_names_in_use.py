"""What kubelets, schedulers and pods remember across an upgrade. A release that lacks a sample is passed over."""

import json
import os
from pathlib import Path

import msgspec
import pytest

from core.dra import names
from core.kube.claim_requests import read_requests, write_requests
from core.scheduling.availability import FILE, KEY, Availability
from plugin.agent.state import State
from plugin.dra import cdi
from plugin.dra.claims import Claim
from tests.compatibility.test_stored import from_a_newer_release, plain
from tests.plugin.agent.repairing import RepairingNode
from tests.plugin.evaluation.world import stick


def every(name):
    return pytest.mark.parametrize(
        "sample", sorted(Path(__file__).parent.glob(f"*/{name}")), ids=lambda file: file.parent.name
    )


@every("dra.json")
def test_classes_slices_and_devices_keep_their_names(sample):
    stored = json.loads(sample.read_text())
    for pool, found in stored["classes"].items():
        assert {"name": names.class_name(pool), "selector": names.class_selector(pool)} == found
    for resource, found in stored["slices"].items():
        assert {"pool": names.slice_pool("tower", resource), "name": names.slice_name("tower", resource, 0)} == found
    assert {share: names.device_name(share) for share in stored["devices"]} == stored["devices"]


@every("dra.json")
def test_a_pods_annotation_is_read_whole_and_names_the_same_templates(sample):
    stored = json.loads(sample.read_text())
    requests = read_requests(stored["annotation"])
    assert (list(requests), write_requests(requests.values())) == (stored["templates"], stored["annotation"])


@every("dra.json")
def test_a_prepared_claim_keeps_the_cdi_names_that_the_kubelet_has(sample):
    [claim] = msgspec.convert(json.loads((sample.parent / "state/claims.json").read_text())["claims"], list[Claim])
    assert [cdi.device_id(claim, share) for share in claim.shares] == json.loads(sample.read_text())["cdi"]


@every("links.json")
def test_an_upgraded_agent_keeps_the_links_that_the_kubelet_has(sample, tmp_path):
    stored = msgspec.json.decode((sample.parent / "state-during-repair/state.json").read_bytes(), type=State)
    node = RepairingNode(tmp_path)
    node.tree.plug(stick("SN1", tty="ttyUSB2"))
    node.pools, node.holdings = stored.desired.pools, {holding.name: holding for holding in stored.holdings}
    node.start_agent(stored.memory)
    node.look(after=60)
    links = {str(link.relative_to(node.state)): os.readlink(link) for link in node.state.glob("links/*/*")}
    assert links == json.loads(sample.read_text()) != {}


@every("availability.json")
def test_the_published_counts_are_read_whole_also_with_fields_from_a_newer_release(sample):
    stored = json.loads(sample.read_text())
    pools = msgspec.json.decode(stored["data"][FILE], type=list[Availability])
    assert "{namespace}/{name}".format(**stored["metadata"]) == KEY
    assert plain(pools) == json.loads(stored["data"][FILE])
    assert msgspec.json.decode(json.dumps(from_a_newer_release(plain(pools), pools)), type=list[Availability]) == pools
