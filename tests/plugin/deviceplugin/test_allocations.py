from unittest.mock import Mock

import pytest

from plugin.deviceplugin.allocations import PodResourcesAllocations
from plugin.kubelet.pod_resources import PodResourcesClient, PodResourcesError
from plugin.model.holdings import AllocationState, Holding
from tests.builders import pod

STARTING = "the kubelet has not yet loaded its pods"


@pytest.mark.parametrize(
    ("pods", "error", "holders"),
    [
        ({"default/app": pod(node="node-a")}, STARTING, ["app"]),
        (None, STARTING, ["app"]),
        ({"default/app": pod(node="node-a", status={"phase": "Succeeded"})}, "", []),
        ({}, "", []),
    ],
    ids=["still running", "API server away", "finished", "deleted"],
)
def test_a_kubelet_that_lists_no_pod_is_believed_only_if_its_pods_have_ended(kubelet, pods, error, holders):
    poller = PodResourcesAllocations(PodResourcesClient(kubelet.pod_resources_socket), (), lambda: pods, lambda: None)
    kubelet.holdings["default", "app"] = {"devwarden.io/zigbee": ["ttyACM0"]}
    poller.poll()
    kubelet.holdings.clear()
    poller.poll()
    assert (poller.current.error, [holding.name for holding in poller.current.holdings]) == (error, holders)


@pytest.mark.parametrize(
    ("pods", "socket_exists", "initialized"), [(None, False, True), (None, True, False), (dict, False, False)]
)
def test_only_an_agent_with_neither_the_api_nor_the_socket_goes_on_without_holders(pods, socket_exists, initialized):
    kubelet = Mock(absent=not socket_exists, **{"holdings.side_effect": PodResourcesError("no answer")})
    poller = PodResourcesAllocations(kubelet, (), pods, lambda: None)
    poller.poll()
    assert (poller.current.initialized, poller.current.error) == (initialized, "no answer")


def test_holders_that_were_read_just_before_the_kubelet_went_let_the_agent_serve_its_successor():
    holding = Holding("devwarden.io/zigbee", "ttyACM0", "default", "app", "main")
    kubelet = Mock(holdings=lambda: {"default/app": [holding]}, allocatable=Mock(side_effect=PodResourcesError("gone")))
    poller = PodResourcesAllocations(kubelet, (), dict, lambda: None)
    poller.poll()
    assert poller.current == AllocationState((holding,), {}, initialized=True, error="gone")


@pytest.mark.parametrize("listed", [{}, {("kube-system", "static"): {}}], ids=["no pod", "a static pod"])
def test_a_holder_is_unlisted_until_a_new_kubelet_has_loaded_its_pod(kubelet, listed):
    pods = {"default/app": pod(node="node-a")}
    poller = PodResourcesAllocations(PodResourcesClient(kubelet.pod_resources_socket), (), lambda: pods, lambda: None)
    held, seen = {("default", "app"): {"devwarden.io/zigbee": ["ttyACM0"]}}, []
    for holdings in (held, listed, held | listed):
        kubelet.holdings.clear()
        kubelet.holdings.update(holdings)
        poller.poll()
        seen.append([holding.name for holding in poller.current.unlisted])
    assert seen == [[], ["app"], []]


def test_a_holder_that_is_deleted_while_the_kubelet_is_away_is_not_unlisted():
    holding = Holding("devwarden.io/zigbee", "ttyACM0", "default", "app", "main")
    kubelet = Mock(**{"holdings.side_effect": PodResourcesError("gone")})
    poller = PodResourcesAllocations(kubelet, (holding,), dict, lambda: None)
    poller.poll()
    assert (poller.current.holdings, poller.current.unlisted) == ((holding,), ())
