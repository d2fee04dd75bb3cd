"""A card that two pools offer, and a pool that changes its API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from msgspec.structs import replace

from core.apis.nodedevices import NodeDevices, NodeDevicesStatus
from core.scheduling.inventory import node_inventory, summarize
from fakedev.gpu import Card
from plugin.agent import allocator
from plugin.evaluation.memory import Grant
from plugin.evaluation.overlap import refuse_taken, shortlist
from plugin.host.hardware import Host
from plugin.model.errors import UnavailableError
from plugin.model.holdings import Holding
from tests import builders
from tests.plugin.evaluation.world import STICKS, World, stick

ANY, BIG = "devwarden.io/any", "devwarden.io/big"
LARGE, SMALL = "gpu-0000:80:00.0", "gpu-0000:81:00.0"


def pools(any_api="DevicePlugin", big_api="DevicePlugin", any_count=1, big_count=1):
    return [
        builders.pool("any", api=any_api, groups=[{"gpu": [{}], "count": any_count}]),
        builders.pool("big", api=big_api, groups=[{"gpu": [{"minMemory": "16Gi"}], "count": big_count}]),
    ]


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    world.tree.plug(Card(0, memory=24 << 30))
    world.tree.plug(Card(1, memory=8 << 30))
    world.pools = pools()
    return world.look()


def offered(world, resource):
    return [share for share, offer in world.verdict.offers[resource].items() if offer.healthy]


def grant(world, resource, share, api="DevicePlugin"):
    """As the allocator does."""
    grants = {share: Grant(world.verdict.offers[resource][share].device, api=api)}
    refuse_taken(resource, grants, world.snapshot, world.memory)
    world.memory = world.memory.with_grants(resource, grants)


def claim(world, pod, share, resource=ANY, **fields):
    world.holdings.append(Holding(resource, share, "default", pod, "main", f"uid-{pod}", claim=f"of-{pod}", **fields))
    return world.look()


def inventory(world, *pods):
    reports = tuple(replace(report, serving=True) for report in world.verdict.reports.values())
    node = builders.node(allocatable={each.resource: each.healthy for each in reports if each.api != "DRA"})
    status = NodeDevicesStatus(builders.BOOT_ID, resources=reports)
    return node_inventory(NodeDevices(node.metadata, status=status), node, [builders.pod(node="node-a")], pods)


def totals(world):
    summary = summarize(inventory(world))
    return summary.devices, summary.total, summary.healthy, summary.used, summary.free


@pytest.mark.parametrize(("first", "second", "left"), [(ANY, BIG, []), (BIG, ANY, [SMALL])])
def test_a_card_that_is_held_through_one_pool_is_withheld_from_the_other(world, first, second, left):
    world.hold("app", LARGE, first)
    assert LARGE in offered(world, first)
    assert offered(world, second) == left
    device = world.verdict.reports[second].devices[0]
    assert (device.health, device.withheld) == ("Healthy", True)
    assert device.reason == f"withheld: default/app holds it as {first}"
    assert world.lost_in_the_end() == {}
    assert LARGE in offered(world.release("app"), second)


def test_a_card_is_refused_from_the_moment_of_its_grant_until_its_holder_can_no_longer_show(world):
    grant(world, ANY, LARGE)
    with pytest.raises(UnavailableError, match=f"{LARGE} is held as {ANY}"):
        grant(world, BIG, LARGE)
    assert offered(world.look(), BIG) == []
    assert world.verdict.deadline == world.now + 10


def test_a_card_stays_withheld_across_a_restart(world):
    world.hold("app", LARGE, BIG).restart()
    with pytest.raises(UnavailableError):
        grant(world, ANY, LARGE)


def test_a_pod_that_takes_any_card_is_steered_to_one_that_no_other_pool_wants(world):
    free = {share: offer.device for share, offer in world.verdict.offers[ANY].items()}
    findings = world.snapshot.findings[ANY]
    assert list(shortlist(free, 1, findings, world.memory)) == [SMALL]
    assert list(shortlist(free, 2, findings, world.memory)) == [LARGE, SMALL]
    grant(world, BIG, LARGE)
    assert list(shortlist(free, 2, findings, world.memory)) == [SMALL]


def test_coming_and_going_through_another_pool_is_no_flapping(world):
    for _ in range(30):
        world.hold("app", LARGE, ANY).release("app")
    assert offered(world, BIG) == [LARGE]


def test_two_holders_from_before_the_upgrade_keep_the_card_and_are_named(world):
    world.hold("one", LARGE, ANY).hold("two", LARGE, BIG)
    assert (world.lost_in_the_end(), offered(world, BIG)) == ({}, [LARGE])
    assert world.verdict.reports[BIG].warnings == (f"{LARGE} is held through two pools: delete one holder",)


def test_a_whole_card_and_its_shares_exclude_each_other_but_shares_do_not(world):
    world.pools = pools(any_count=2)
    assert offered(world.hold("app", f"{LARGE}#1", ANY), BIG) == []
    assert offered(world.release("app").hold("app", LARGE, BIG), ANY) == [SMALL, f"{SMALL}#1"]
    world.pools = pools(any_count=2, big_count=2)
    assert len(offered(world.look(), ANY)) == 4


@pytest.mark.parametrize(("group", "withheld"), [(STICKS, True), ({"paths": [{"path": "/dev/ttyUSB*"}]}, False)])
def test_a_stick_is_withheld_too_but_a_paths_pool_may_overlap(world, group, withheld):
    world.tree.plug(stick())
    world.pools = [builders.pool("any", groups=[STICKS]), builders.pool("big", groups=[group])]
    [share] = offered(world.look(), ANY)
    assert len(offered(world.hold("app", share, ANY), BIG)) == (0 if withheld else 1)


def test_the_totals_count_each_card_once(world):
    assert totals(world) == (2, 2, 2, 0, 2)
    assert totals(world.hold("app", LARGE, BIG)) == (2, 2, 2, 1, 1)
    assert totals(world.release("app").hold("app", LARGE, ANY)) == (2, 2, 2, 1, 1)
    big = inventory(world)[1]
    assert (big.healthy, big.used, big.withheld, big.free) == (1, 0, 1, 0)
    assert big.reason == f"the {BIG} devices are held through another pool"


def test_a_card_is_not_free_in_the_totals_while_its_pod_is_bound_and_not_yet_a_holder(world):
    starting = builders.pod(limits={BIG: "1"}, node="node-a")
    summary = summarize(inventory(world, starting))
    assert (summary.total, summary.used, summary.free) == (2, 1, 1)


@pytest.mark.parametrize(("counts", "shares"), [((4, 1), 8), ((4, 2), 10)])
def test_the_totals_have_as_many_shares_as_can_be_held_at_once(world, counts, shares):
    world.pools = pools(any_count=counts[0], big_count=counts[1])
    assert totals(world.look()) == (2, shares, shares, 0, shares)


@pytest.mark.parametrize("apis", [("DRA", "DRA"), ("DRA", "DevicePlugin"), ("DevicePlugin", "DRA")])
def test_a_card_that_a_dra_pool_overlaps_goes_to_the_older_pool_alone(world, apis):
    world.pools = pools(*apis)
    assert (offered(world.look(), ANY), world.verdict.offers[BIG]) == ([LARGE, SMALL], {})
    [warning] = world.verdict.reports[BIG].warnings
    assert warning.startswith(f"{LARGE}: left to the older pool any, because a DRA pool cannot overlap another")
    assert totals(world) == (2, 2, 2, 0, 2)


def test_a_holder_keeps_its_card_when_dra_takes_that_from_its_pool(world):
    world.hold("app", LARGE, BIG)
    world.pools = pools("DRA")
    assert (world.lost_in_the_end(), offered(world, ANY)) == ({}, [SMALL])
    assert offered(world.release("app"), ANY) == [LARGE, SMALL]


def test_a_grant_counts_although_dra_takes_the_card_from_its_pool_before_the_holder_shows(world):
    grant(world, BIG, LARGE)
    world.pools = pools("DRA")
    assert offered(world.look(), ANY) == [SMALL]


def test_a_share_that_is_held_through_the_old_api_is_withheld_from_the_new(world):
    world.pools = pools(any_count=2)[:1]
    world.hold("old", LARGE, ANY)
    world.pools = pools("DRA", any_count=2)[:1]
    assert offered(world.look(), ANY) == [f"{LARGE}#1", SMALL, f"{SMALL}#1"]
    assert world.devices[LARGE].reason == "withheld: default/old holds it through the device plugin API"
    claim(world, "new", SMALL)
    [row] = inventory(world, builders.pod("old", {ANY: 1}, node="node-a"))
    assert (row.healthy, row.used, row.withheld, row.free) == (4, 2, 0, 2)

    world.pools = pools(any_count=2)[:1]
    assert offered(world.look(), ANY) == [LARGE, f"{LARGE}#1", f"{SMALL}#1"]
    assert (world.verdict.reports[ANY].used, world.lost_in_the_end()) == (1, {})
    assert len(offered(world.release("new"), ANY)) == 4


def test_a_grant_at_the_moment_of_the_change_is_not_made_again_through_the_new_api(world):
    world.pools = pools("DRA")[:1]
    world.look()
    with pytest.raises(UnavailableError, match="is now served through DRA"):
        grant(world, ANY, LARGE)
    world.memory = world.memory.with_grants(ANY, {LARGE: Grant(world.verdict.offers[ANY][LARGE].device)})
    with pytest.raises(UnavailableError, match="is held through the device plugin API"):
        grant(world, ANY, LARGE, "DRA")
    assert offered(world.look(), ANY) == [SMALL]


def test_a_claim_on_a_share_that_the_old_api_holds_is_not_prepared(world):
    world.hold("old", LARGE, ANY)
    world.pools = pools("DRA")[:1]
    claim(world, "new", LARGE, unprepared=True)
    assert (offered(world, ANY), world.verdict.reports[ANY].warnings) == ([SMALL], ())


def test_under_dra_the_holder_of_a_dead_card_hides_no_other(world):
    world.pools = pools("DRA")[:1]
    claim(world, "app", LARGE).tree.unplug("card0")
    [row] = inventory(world.look())
    assert (row.total, row.healthy, row.used, row.free, row.reason) == (2, 1, 1, 1, "")


def test_of_many_calls_for_one_card_at_once_those_of_one_pool_succeed(world, monkeypatch):
    monkeypatch.setattr(allocator, "_WAIT_SECONDS", 0)
    granter = allocator.Allocator(world.memory, lambda: Host(world.tree.root), lambda: None)
    granter.finish_evaluation(world.snapshot, world.verdict)
    start = threading.Barrier(8)

    def ask(resource):
        start.wait()
        with suppress(UnavailableError):
            return granter.grant(resource, [LARGE]) and resource

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(ask, [ANY, BIG] * 4)) in ({ANY, None}, {BIG, None})
