"""How ids and pools leave the kubelet, on real sockets, against the stand-in kubelet."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from lab.waiting import wait_for_value
from plugin.deviceplugin import delayed_removal, reset_grace
from plugin.deviceplugin.delayed_removal import SECONDS, DelayedRemoval
from plugin.deviceplugin.endpoints import Endpoints
from plugin.kubelet import socket_watch
from plugin.kubelet.pod_resources import BusyError, PodResourcesClient
from plugin.model.devices import Device
from plugin.model.offers import Listing, Offer

RESOURCE = "example.com/stick"


def offers(*ids):
    return {each: Offer(Device(each), True) for each in ids}


@pytest.fixture
def endpoints(kubelet, monkeypatch):
    monkeypatch.setattr(delayed_removal, "SECONDS", 0.2)
    records = PodResourcesClient(kubelet.pod_resources_socket)
    with closing(Endpoints(kubelet.directory, records, Mock(), Mock())) as endpoints:
        endpoints.serve({RESOURCE: Listing(offers("a", "b"))}, {})
        kubelet.wait_for_healthy(RESOURCE, 2)
        yield endpoints


def test_each_id_has_its_own_moment_and_one_that_returns_starts_afresh():
    removal = DelayedRemoval()

    def send(at, *ids):
        return {share: offer.healthy for share, offer in removal.pad(offers(*ids), at * SECONDS).items()}

    assert send(0, "a", "b", "c") == {"a": True, "b": True, "c": True}
    assert removal.seconds_left(0) is None
    assert send(10, "c") == {"a": False, "b": False, "c": True}
    assert send(10.5, "b") == {"a": False, "b": True, "c": False}
    assert removal.seconds_left(10.5 * SECONDS) == SECONDS / 2
    assert send(11) == {"b": False, "c": False}
    assert send(11.5) == {"b": False}
    assert send(12) == {}
    assert removal.seconds_left(12 * SECONDS) is None


def test_a_failure_is_kept_back_for_a_moment_only_while_a_pod_is_on_its_way():
    grace = reset_grace.ResetGrace()

    def healthy(at, *ids, awaited=False):
        listing = Listing({"a": Offer(Device("a"), False)} | offers(*ids), awaited=awaited)
        return sorted(share for share, offer in grace.pad(listing, at * reset_grace.SECONDS).items() if offer.healthy)

    assert healthy(0, "b", "c", awaited=True) == ["b", "c"]
    assert healthy(1, "a", "b") == ["a", "b"]
    assert healthy(2, awaited=True) == ["a", "b"]
    assert healthy(2.5, "b") == ["a", "b"]
    assert grace.seconds_left(2.5 * reset_grace.SECONDS) == reset_grace.SECONDS / 2
    assert healthy(3, "b", awaited=True) == ["b"]
    assert grace.seconds_left(3 * reset_grace.SECONDS) is None


def test_the_kubelet_hears_nothing_of_a_reset_while_a_pod_is_on_its_way(kubelet, endpoints, monkeypatch):
    monkeypatch.setattr(reset_grace, "SECONDS", 3600)
    endpoints.serve({RESOURCE: Listing(offers("a", "c"), awaited=True)}, {})
    assert kubelet.wait_for_healthy(RESOURCE, 3) == ["a", "b", "c"]
    monkeypatch.setattr(reset_grace, "SECONDS", 0.1)
    endpoints.serve({RESOURCE: Listing(offers("b", "c"), awaited=True)}, {})
    wait_for_value("the last list", lambda: kubelet.lists[RESOURCE][-1], {"b": "Healthy", "c": "Healthy"})
    assert all(each["b"] == "Healthy" for each in kubelet.lists[RESOURCE])


def test_an_id_stays_listed_while_allocate_waits_for_its_device():
    removal = DelayedRemoval()
    removal.pad(offers("a", "b"), 0)
    removal.pad({}, 0, {"a"})
    assert list(removal.pad({}, 2 * SECONDS, {"a"})) == ["a"]
    assert list(removal.pad({}, 3 * SECONDS)) == []


def test_an_id_is_unhealthy_before_it_leaves(kubelet, endpoints):
    endpoints.serve({RESOURCE: Listing(offers("a"))}, {})
    expected = [{"a": "Healthy", "b": "Unhealthy"}, {"a": "Healthy"}]
    wait_for_value("the later lists", lambda: kubelet.lists[RESOURCE][1:], expected)


def test_a_deleted_pool_is_unhealthy_then_empty_and_then_gone(kubelet, endpoints):
    endpoints.serve({}, {})
    expected = [{"a": "Unhealthy", "b": "Unhealthy"}, {}, {}]
    wait_for_value("the later lists", lambda: kubelet.lists[RESOURCE][1:], expected)
    wait_for_value("the sockets", lambda: [path.name for path in kubelet.directory.iterdir()], ["kubelet.sock"])


def test_a_pool_that_is_created_again_at_once_has_the_last_word(kubelet, endpoints):
    endpoints.serve({}, {})
    endpoints.serve({RESOURCE: Listing(offers("c"))}, {})
    expected = [{"a": "Unhealthy", "b": "Unhealthy"}, {}, {}, {"c": "Healthy"}]
    wait_for_value("the later lists", lambda: kubelet.lists[RESOURCE][1:], expected)


def test_without_inotify_a_removed_socket_is_still_replaced(kubelet, monkeypatch):
    monkeypatch.setattr(socket_watch, "INotify", Mock(side_effect=OSError("too many instances")))
    records = PodResourcesClient(kubelet.pod_resources_socket)
    with closing(Endpoints(kubelet.directory, records, Mock(), Mock())) as endpoints:
        endpoints.serve({RESOURCE: Listing(offers("a"))}, {})
        wait_for_value("the reason", lambda: endpoints.reason(RESOURCE), "")
        next(kubelet.directory.glob("devwarden-*")).unlink()
        expected = [{"a": "Healthy"}, {"a": "Unhealthy"}, {"a": "Healthy"}]
        wait_for_value("the lists", lambda: kubelet.lists.get(RESOURCE), expected, timeout=20)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (BusyError("busy"), "cannot tell whether another device plugin serves this resource: busy"),
        (RuntimeError("unforeseen"), "registering with the kubelet"),
    ],
)
def test_it_registers_only_once_it_could_look_for_another_plugin(kubelet, error, reason):
    records = Mock(**{"allocatable.side_effect": error})
    with closing(Endpoints(kubelet.directory, records, Mock(), Mock())) as endpoints:
        endpoints.serve({RESOURCE: Listing(offers("a"))}, {})
        wait_for_value("a second look", lambda: records.allocatable.call_count > 1, True)
        assert (endpoints.reason(RESOURCE), kubelet.lists.get(RESOURCE)) == (reason, None)
        records.allocatable.side_effect = dict
        kubelet.wait_for_healthy(RESOURCE, 1)
