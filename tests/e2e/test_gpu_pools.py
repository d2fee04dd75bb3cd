"""GPU pools that overlap, and the selectors that tell one card from another."""

from collections import defaultdict
from itertools import pairwise

import pytest

from fakedev.gpu import Card
from fakedev.pci import PciFunction
from lab.testing.workloads import pod, pool
from lab.waiting import wait_for, wait_for_value

pytestmark = pytest.mark.extended

NODES = ("node-a", "node-b")
# Each pod says from inside which card it had, and from when to when. The nodes share one clock.
USE = "ls /dev/dri | grep card; cut -d' ' -f1 /proc/uptime; sleep 2; cut -d' ' -f1 /proc/uptime; exit"


def plug_cards(site, count):
    """The even ones are large."""
    for node in NODES:
        for index in range(count):
            site.tree(node).plug(Card(index, vendor="1002", driver="amdgpu", memory=(8 if index % 2 else 24) << 30))


def summaries(site, *counts):
    reports = (site.get("NodeDevices", node)["status"] for node in NODES)
    return [tuple(report["summary"][count] for count in counts) for report in reports]


def test_fifty_pods_race_for_overlapping_pools_and_no_card_has_two_holders(site, name, resource):
    plug_cards(site, 8)
    site.create(pool(name, {"gpu": [{}]}), pool(f"{name}-big", {"gpu": [{"minMemory": "16Gi"}]}))
    site.wait_for_pool(name, free=16)
    site.wait_for_pool(f"{name}-big", free=8)
    site.wait_for_webhook(f"{resource}-big")
    wait_for_value("the totals", lambda: summaries(site, "devices", "total", "free"), [(8, 8, 8)] * 2)

    wants = {f"racer-{number}": resource + "-big" * (number % 2) for number in range(50)}
    site.create(*(pod(racer, {wanted: 1}, USE, restartPolicy="Never") for racer, wanted in wants.items()))

    def unfinished():
        assert summaries(site, "devices", "total", "healthy") == [(8, 8, 8)] * 2
        return sum(each["status"]["phase"] not in ("Succeeded", "Failed") for each in site.items("Pod"))

    wait_for_value("the pods that have yet to finish", unfinished, 0, timeout=180)
    racers, uses = site.items("Pod"), defaultdict(list)
    for racer in (each for each in racers if each["status"]["phase"] == "Succeeded"):
        card, start, end = site.logs(racer).split()
        uses[racer["spec"]["nodeName"], card].append((float(start), float(end), wants[racer["metadata"]["name"]]))
    assert [pair for each in uses.values() for pair in pairwise(sorted(each)) if pair[1][0] < pair[0][1]] == []
    pools = {(node, int(card[4:])): {use[2] for use in each} for (node, card), each in uses.items()}
    assert all(through == {resource} for (_, index), through in pools.items() if index % 2)
    assert any(len(through) == 2 for through in pools.values()), "no card was fought over"
    assert [each["status"].get("message") for each in racers if each["status"]["phase"] == "Failed"] == []
    wait_for_value("the totals", lambda: summaries(site, "used", "free"), [(0, 8)] * 2)


def test_each_node_offers_the_devices_of_its_own_group_and_a_pod_gets_their_files(site, name, resource):
    plug_cards(site, 2)
    for number in range(2):
        files = (f"accel/accel/accel{number}",)
        site.tree("node-b").plug(
            PciFunction(f"0000:03:10.{number}", driver="npu", physfn=f"0000:03:00.{number}", files=files)
        )
    on = {node: {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": node}}} for node in NODES}
    card, function = {"gpu": [{"address": "81:00.0"}]}, {"pci": [{"parent": "03:00.1", "expose": ["accel"]}]}
    site.create(pool(name, card | on["node-a"], function | on["node-b"]))
    site.wait_for_pool(name, nodes=2, devices=2, free=2)
    site.wait_for_webhook(resource)

    script = "echo $(find /dev/dri /dev/kfd /dev/accel -maxdepth 1 -type c 2>/dev/null | sort)"
    site.create(*(pod(app, {resource: 1}, script) for app in ("one", "two")))
    holders = [site.running(app)[0] for app in ("one", "two")]
    assert {
        each["spec"]["nodeName"]: wait_for("its files", lambda each=each: site.logs(each)).split() for each in holders
    } == {
        "node-a": ["/dev/dri/card1", "/dev/dri/renderD129", "/dev/kfd"],
        "node-b": ["/dev/accel/accel1"],
    }


def test_a_pool_that_changes_to_dra_withholds_the_held_cards_and_ends_the_overlap(site, name, resource):
    for index in range(3):
        site.tree("node-a").plug(Card(index, memory=(24 if index < 2 else 8) << 30))
    site.create(pool(name, {"gpu": [{}]}), pool(f"{name}-big", {"gpu": [{"minMemory": "16Gi"}]}))
    site.wait_for_pool(f"{name}-big", free=2)
    site.wait_for_pool(name, free=3)
    site.wait_for_webhook(f"{resource}-big")
    script = "ls /dev/dri | grep card"
    site.create(pod("any", {resource: 1}, script), pod("big", {f"{resource}-big": 1}, script))
    before = [*site.running("any"), *site.running("big")]
    site.wait_for_pool(name, used=1, withheld=1, free=1)

    site.patch("DevicePool", name, {"spec": {"api": "DRA"}})

    def served():
        return {each["type"]: each["status"] for each in site.get("DevicePool", name)["status"]["conditions"]}

    wait_for_value("the conditions", served, {"Accepted": "True", "Served": "True"})
    site.wait_for_pool(name, used=1, free=1)
    site.wait_for_pool(f"{name}-big", used=1, free=0)
    assert "a DRA pool cannot overlap another" in site.report("node-a", f"{resource}-big")["warnings"][0]
    site.create(pod("claimant", {resource: 1}, script))
    [claimant] = site.running("claimant")
    site.wait_for_pool(name, used=2, free=0)
    cards = [wait_for("its card", lambda each=each: site.logs(each).strip()) for each in (*before, claimant)]
    assert (cards[0], sorted(cards)) == ("card2", ["card0", "card1", "card2"])
    assert [site.running(app)[0]["status"]["containerStatuses"][0]["restartCount"] for app in ("any", "big")] == [0, 0]
