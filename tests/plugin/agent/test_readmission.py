import pytest

from plugin.agent.readmission import for_readmission
from plugin.model.offers import Listing
from tests.plugin.agent.repairing import RepairingNode
from tests.plugin.evaluation.world import RESOURCE, stick

SN1, SN2 = "usb-10c4-ea60-SN1", "usb-10c4-ea60-SN2"


@pytest.fixture
def node(tmp_path):
    node = RepairingNode(tmp_path)
    node.tree.plug(stick())
    return node


def health(node, offers, *unlisted):
    holdings = [node.holdings[name] for name in unlisted]
    listing = for_readmission({RESOURCE: Listing(offers)}, holdings, node.allocator.memory)[RESOURCE]
    return {share: offer.healthy for share, offer in listing.offers.items()}


def test_only_the_share_of_an_unlisted_holder_passes_for_healthy(node):
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    node.admit("one", SN1).admit("two", SN2).tree.unplug("1-1")
    node.tree.unplug("1-2")
    assert health(node, node.look().verdict.offers[RESOURCE], "one") == {SN1: True, SN2: False}
    assert node.files("one") == {}


def test_no_new_pod_is_steered_to_such_a_share_if_its_holder_has_just_ended(node):
    node.tree.plug(stick("SN2", "1-2", "ttyUSB1"))
    node.admit("app", SN1).tree.unplug("1-1")
    listings = {RESOURCE: Listing(node.look().verdict.offers[RESOURCE])}
    listing = for_readmission(listings, [node.holdings["app"]], node.allocator.memory)[RESOURCE]
    free = {share: offer.device for share, offer in listing.offers.items()}
    assert list(listing.shortlist(free, 1)) == [SN2]


def test_the_share_of_a_pool_that_is_no_longer_offered_passes_for_healthy_too(node):
    assert health(node.admit("app", SN1), {}, "app") == {SN1: True}


def test_a_holder_without_links_is_not_spared_since_its_paths_may_lead_elsewhere(node):
    node.configure({"usb": [{"vendor": "10c4", "product": "ea60", "expose": ["bus"]}]})
    node.admit("app", SN1).tree.unplug("1-1")
    assert health(node, node.look().verdict.offers[RESOURCE], "app") == {SN1: False}
