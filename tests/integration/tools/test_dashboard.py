"""The real page and server in Chromium, fed with made-up clusters."""

import os
import re
import time
from dataclasses import replace

import msgspec
import pytest
from playwright.sync_api import expect

from cli.dashboard.board import board_of
from cli.dashboard.feed import Feed
from cli.dashboard.server import serving
from core.kube.events import Event
from core.kube.resource_api import ResourceClaim, ResourceSlice
from core.text.timestamps import timestamp
from tests import builders
from tests.snapshots import GPU, cluster, device, offering, overlapping

expect.set_options(timeout=30_000)


def event(reason, about, message, seconds_ago=0, kind="Warning"):
    fields = {"reason": reason, "message": message, "type": kind, "lastTimestamp": timestamp(time.time() - seconds_ago)}
    return msgspec.convert({"involvedObject": {"name": about}, **fields}, Event)


@pytest.fixture
def feed():
    return Feed()


@pytest.fixture
def show(feed):
    return lambda snapshot, events=(), fresh=True: feed.publish(board_of(snapshot, events, fresh))


@pytest.fixture
def page(browser, feed):
    """Fails the test on a script error, a breach of the policy, or a request to anywhere else."""
    faults = []
    with serving(feed, 0) as url, browser.new_context(viewport={"width": 1380, "height": 860}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        yield page
        assert not faults


def tile(page, label):
    return page.locator("#nodes").get_by_role("button", name=label)


def test_the_page_follows_the_cluster_and_keeps_the_selection(page, show):
    def cards(*last):
        return cluster({"node-a": [offering(device("card0", "a"), device("card1", "b"), device("card2", "c"), *last)]})

    show(cards(device("card3")))
    expect(page.locator(".pool")).to_contain_text("1 free")
    expect(page.locator(".pool")).to_contain_text("3 used · 4 healthy · 4 total")
    tile(page, "card3 on node-a: Free").click()

    lost = {"name": "launcher", "virtualMachine": "win11", "lost": {"reason": "it fell off the bus", "since": ""}}
    show(cards(device("card3", lost, health="Missing")), [event("DeviceLost", "win11", "card3 is gone")])
    expect(tile(page, "card3 on node-a: Missing")).to_be_focused()
    expect(page.locator("#details")).to_contain_text("default/win11")
    expect(page.locator("#details")).to_contain_text("Lost: it fell off the bus")
    expect(page.locator("#events")).to_contain_text("card3 is gone")
    expect(page.locator("#connection")).to_have_text("Live")

    show(cluster({}, down=["webhook"]), fresh=False)
    expect(page.locator("#details")).to_contain_text("card3 has left node-a")
    expect(page.locator(".node")).to_have_count(0)
    expect(page.locator("#warnings")).to_contain_text("webhook is not running")
    expect(page.locator("#connection")).to_contain_text("Out of date")


def test_the_page_says_when_its_server_has_gone(page, show, feed):
    show(cluster({}))
    expect(page.locator("#connection")).to_have_text("Live")
    feed.close()
    expect(page.locator("#connection")).to_contain_text("Out of date")


def test_hostile_names_stay_text(page, show):
    markup = '"\\]<img src=x onerror=alert(1)><script>alert(1)</script>'
    hostile = device(
        markup + "\u202e",
        {"name": markup, "container": markup},
        health="Unhealthy",
        reason=markup,
        attributes={markup: markup},
        paths=[{"host": markup, "container": "/dev/x"}],
    )
    show(cluster({"node-a": [offering(hostile)]}), [event(markup, markup, markup)])
    page.locator("#nodes .tile").click()
    expect(page.locator("#details h3")).to_have_text(markup + "\\u{202e}")
    assert page.locator("#details").inner_text().count(markup) == 7
    assert page.locator("#events").inner_text().count(markup) == 3
    assert page.locator("main img, aside img, body script").count() == 0


def test_the_keyboard_alone_reaches_every_device(page, show):
    show(cluster({name: [offering(device("card0"), device("card1", f"on-{name}"))] for name in ("node-a", "node-b")}))
    expect(page.locator(".node")).to_have_count(2)
    for key in ("/", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(tile(page, "card0 on node-a")).to_be_focused()
    for key in ("ArrowRight",) * 3:
        page.keyboard.press(key)
    expect(page.locator("#details")).to_contain_text("default/on-node-b")
    for key in ("Escape", "Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details")).to_contain_text("Select a device")
    expect(page.locator("#nodes .tile")).to_have_count(2)


def test_among_a_thousand_nodes_the_one_in_trouble_is_a_click_away(page, show):
    def fleet(broken):
        def cards(node):
            return [device(f"card{n}", f"job-{node}-{n}") for n in range(7)] + [
                device("card7", health="Unhealthy" if node == broken else "Healthy")
            ]

        return cluster({f"node-{node}": [offering(*cards(node))] for node in range(1000)})

    show(fleet(broken=987))
    expect(page.locator("#totals")).to_have_text("8,000 devices on 1,000 nodes")
    expect(page.locator(".node")).to_have_count(120)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".node h3")).to_have_text([f"node-{node}" for node in range(240)])
    page.locator("[data-state=unhealthy]").click()
    expect(page.locator(".node h3")).to_have_text(["node-987"])
    show(fleet(broken=500))
    expect(page.locator(".node h3")).to_have_text(["node-500"])
    page.locator("[data-state=unhealthy]").click()
    page.get_by_role("searchbox").fill("JOB-731-2")
    expect(tile(page, "card2 on node-731: Used")).to_be_visible()
    expect(page.locator("#nodes .tile")).to_have_count(1)


def fleet_of(size):
    return cluster({f"node-{node}": [offering(device("card0"), device("card1"))] for node in range(size)})


@pytest.mark.extended
def test_a_card_in_two_pools_counts_once(page, show):
    show(overlapping())
    expect(page.locator("#totals")).to_have_text("2 devices on 1 node")
    expect(tile(page, "large on node-a: Used by another pool")).to_be_visible()


@pytest.mark.extended
def test_another_drivers_device_is_shown_with_its_holder(page, show):
    published = {"driver": "fpga.example.com", "nodeName": "node-b", "devices": [{"name": "fpga-0"}]}
    published["pool"] = {"name": "node-b", "generation": 1, "resourceSliceCount": 1}
    result = {"request": "one", "driver": "fpga.example.com", "pool": "node-b", "device": "fpga-0"}
    status = {"allocation": {"devices": {"results": [result]}}}
    status["reservedFor"] = [{"resource": "pods", "name": "synth", "uid": "1"}]
    claim = msgspec.convert({"metadata": {"namespace": "lab", "name": "board"}, "status": status}, ResourceClaim)
    slices = [msgspec.convert({"spec": published}, ResourceSlice)]
    show(replace(fleet_of(1), slices=slices, claims={"lab/board": claim}))
    expect(page.locator("#totals")).to_have_text("3 devices on 2 nodes")
    expect(page.locator(".pool").last).to_contain_text("another driver")
    tile(page, "fpga-0 on node-b: Used").click()
    expect(page.locator("#details")).to_contain_text("lab/synthclaim board")


@pytest.mark.extended
def test_without_pools_the_page_says_what_to_do_and_a_bad_pool_has_its_reason(page, show):
    show(cluster({}, pools=[]))
    expect(page.locator("#pools code")).to_have_text("devwarden check --node NAME")
    pools = [builders.device_pool("gpu"), builders.device_pool("typo", groups=[{"usb": [{"vendor": "zzzz"}]}])]
    show(cluster({"node-a": [offering(unmatched=["no /dev/ttyACM*"])]}, pools=pools))
    expect(page.locator(".pool").first).to_contain_text("it matches nothing: no /dev/ttyACM*")
    expect(page.locator(".pool.refused")).to_contain_text("spec.groups[0].usb[0].vendor")


@pytest.mark.extended
def test_the_search_the_filters_and_the_selection_survive_a_reload_and_go_back(page, show):
    show(*showcase())
    page.get_by_role("searchbox").fill("gpu-2")
    page.locator("[data-state=unhealthy]").click()
    tile(page, "card3 on gpu-2").click()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("gpu-2")
    expect(page.locator("#nodes .tile")).to_have_count(1)
    expect(page.locator("#details")).to_contain_text("temp1_input")
    page.go_back()
    expect(page.locator("#nodes .tile")).to_have_count(9)  # Its own eight, and vgpu-2 of gpu-1.
    page.go_back()
    expect(page.locator(".node")).to_have_count(8)


@pytest.mark.extended
def test_a_waiting_pod_is_in_view_with_its_reason_and_every_event_has_its_time(page, show):
    full = {f"node-{node}": [offering(device("card0", "old"))] for node in range(300)}
    scheduled = msgspec.convert({"reason": "FailedScheduling", "eventTime": "2026-01-01T00:00:00.000001Z"}, Event)
    show(cluster(full, pods=[builders.pod("trainer", {GPU: 1})]), [scheduled])
    expect(page.locator("#waiting")).to_be_in_viewport()
    expect(page.locator("#waiting")).to_contain_text(f"default/trainer waits for 1 {GPU}")
    expect(page.locator("#waiting")).to_contain_text(f"and 297 more: 1 of 1 {GPU} in use, by default/old")
    expect(page.locator("#events time")).to_have_attribute("datetime", scheduled.event_time)


@pytest.mark.extended
def test_on_a_phone_the_details_and_an_outage_are_in_view_far_down_the_page(page, show):
    page.set_viewport_size({"width": 390, "height": 800})
    show(fleet_of(300))
    tile(page, "card1 on node-60:").click()
    expect(page.locator("#details h3")).to_be_in_viewport()
    show(fleet_of(300), fresh=False)
    expect(page.locator("#connection")).to_contain_text(re.compile(r"Out of date since \d"))
    expect(page.locator("#connection")).to_be_in_viewport()
    expect(page.locator("#pools")).not_to_be_in_viewport()


@pytest.mark.extended
def test_a_difference_between_the_free_count_and_the_free_tiles_is_shown(page, show):
    cards = [device("card0", "app", health="Missing"), *(device(f"card{n}") for n in range(1, 8))]
    show(cluster({"node-a": [offering(*cards)]}))
    expect(page.locator("[data-state=free] b")).to_have_text("7")
    for card in (".pool", ".node"):
        expect(page.locator(card)).to_contain_text("6 free")
        expect(page.locator(card)).to_contain_text("1 more share idle, and owed to pods")


@pytest.mark.extended
def test_all_that_the_page_shows_can_be_found(page, show):
    snapshot, events = showcase()
    show(replace(snapshot, pods=cluster({}, pods=[builders.pod("trainer", {GPU: 9})]).pods), events)
    searches = {"ttyUSB0": 1, "10c4:ea60": 1, "devwarden.io/zigbee": 2, "missing": 1, "zigbee edge-2": 1, "trainer": 0}
    for text, found in searches.items():
        page.get_by_role("searchbox").fill(text)
        expect(page.locator("#nodes .tile"), text).to_have_count(found)
    expect(page.locator("#waiting")).to_contain_text("default/trainer")


@pytest.mark.extended
def test_the_down_key_goes_down_and_the_last_page_takes_the_focus(page, show):
    show(fleet_of(130))
    (first := tile(page, "card1 on node-0:")).click()
    page.keyboard.press("ArrowDown")
    before, after = first.bounding_box(), page.locator(":focus").bounding_box()
    assert (after["x"], after["y"] > before["y"]) == (before["x"], True)
    page.get_by_role("button", name="Show more").press("Enter")
    expect(tile(page, "card0 on node-120:")).to_be_focused()


@pytest.mark.extended
def test_more_tabs_than_a_browser_has_connections_stay_live_when_the_first_closes(page, show):
    show(fleet_of(1))
    expect(page.locator("#connection")).to_have_text("Live")
    tabs = [page.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(page.url)
        expect(tab.locator(".node")).to_have_count(1)
    page.close()
    show(fleet_of(2))
    for tab in tabs:
        expect(tab.locator(".node")).to_have_count(2)


@pytest.mark.extended
def test_the_page_says_what_it_may_not_read_and_where_a_selected_device_went(page, show):
    show(cluster({"node-a": [offering(device("stick"))]}, down=["controller"]), events=None)
    expect(page.locator("#events")).to_have_text("You may not list events in all namespaces.")
    expect(page.locator("#warnings code")).to_have_text("kubectl get devicepools")
    tile(page, "stick").click()
    show(cluster({"node-b": [offering(device("stick"))]}))
    expect(page.locator("#details")).to_have_text("stick has left node-a. node-b has one with this id.")


def showcase():
    vgpu, zigbee, coral = "nvidia.com/NVIDIA_A2-4Q", "devwarden.io/zigbee", "devwarden.io/coral"

    def aged(name, *holders, seconds=3 * 86400, **fields):
        return device(name, *holders, since=timestamp(time.time() - seconds), **fields)

    def cards(*loads, **odd):
        made = [aged(f"card{n}", *(f"transcode-{n}{k}" for k in range(load)), shares=4) for n, load in enumerate(loads)]
        return offering(*(each | odd.get(each["id"], {}) for each in made))

    def vgpus(held):
        machines = [[{"name": f"virt-launcher-{n}", "virtualMachine": f"desktop-{n}"}][: n < held] for n in range(4)]
        made = [aged(f"vgpu-{n}", *holders) for n, holders in enumerate(machines)]
        return offering(*made, resource=vgpu, pool="vgpu", creatable=2)

    stick = aged(
        "usb-10c4-ea60-00A7",
        {"namespace": "home", "name": "zigbee2mqtt-7d9c5-x2kfp", "atRisk": True},
        seconds=4,
        health="Missing",
        reason="it is no longer on the node",
        attributes={"vendor": "10c4", "product": "ea60", "serial": "00A7"},
        paths=[{"host": "/dev/ttyUSB0", "container": "/dev/zigbee", "mode": "0660", "owner": "0:20"}],
    )
    offerings = {
        "edge-1": [offering(stick, resource=zigbee), offering(aged("usb-port-2-1", "frigate"), resource=coral)],
        "edge-2": [
            offering(aged("usb-10c4-ea60-01F3"), resource=zigbee),
            offering(aged("usb-port-1-4"), resource=coral),
        ],
        "gpu-1": [cards(4, 4, 2, 0), vgpus(3)],
        "gpu-2": [cards(4, 1, 0, 0, card3={"health": "Unhealthy", "reason": "temp1_input is above 95000"}), vgpus(4)],
        "gpu-3": [cards(3, 0, 0, 0, card1={"health": "Quarantined", "reason": "fan is failing"})],
        "gpu-4": [cards(4, 0, 0, 0)],
        "gpu-5": [cards(4, 4, 4, 1)],
        "gpu-6": [cards(4, 4, 0, 0)],
    }
    pools = [builders.device_pool(name) for name in ("coral", "gpu", "zigbee")] + [
        builders.device_pool("vgpu", resource=vgpu)
    ]
    events = [
        event("DeviceMissing", "edge-1", f"usb-10c4-ea60-00A7 of {zigbee} is Missing: it is no longer on the node", 4),
        event("DeviceUnhealthy", "gpu-2", f"card3 of {GPU} is Unhealthy: temp1_input is above 95000", 420),
        event("DeviceHealthy", "edge-2", f"usb-port-1-4 of {coral} is Healthy", 1500, "Normal"),
    ]
    return cluster(offerings, pools=pools, nodes={"gpu-4": {"unschedulable": True}}), events


@pytest.mark.parametrize(("scheme", "width"), [("light", 1380), ("dark", 1380), ("light", 390)])
def test_each_state_has_its_own_mark_and_nothing_overflows(page, show, scheme, width):
    """With SCREENSHOTS set to a folder, this also takes the picture for the docs."""
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 860})
    show(*showcase())
    tile(page, "usb-10c4-ea60-00A7").click()
    marks = page.locator("#nodes .tile").evaluate_all("all => all.map(each => [each.className, each.textContent])")
    assert len(dict(marks)) == len({mark for _, mark in marks}) == 7
    assert page.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/dashboard-{scheme}-{width}.png", full_page=True)
