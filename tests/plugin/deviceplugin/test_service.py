import asyncio
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from grpclib import GRPCError

from plugin.deviceplugin import service
from plugin.deviceplugin.double_allocation import already_held
from plugin.deviceplugin.service import Service
from plugin.kubelet.event_loop import event_loop
from plugin.kubelet.pod_resources import PodResourcesError
from plugin.model.allocation import Allocation
from plugin.model.devices import Device, File
from plugin.model.holdings import Holding
from plugin.model.offers import Listing, Offer
from plugin.proto import deviceplugin_pb2 as pb


def answer(call):
    async def awaited():
        return await call

    return asyncio.run_coroutine_threadsafe(awaited(), event_loop()).result()


def test_a_withdrawn_id_counts_as_ours_for_a_while_and_is_then_forgotten(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(service, "time", clock)
    plugin = Service("example.com/ours", Listing({}), allocate=None, already_held=None, on_stream=lambda: None)
    stream = plugin.ListAndWatch(None)

    def send(at, *ids):
        clock.monotonic = lambda: at
        plugin.update(Listing({each: Offer(Device(each), True) for each in ids}))
        answer(anext(stream))
        return plugin.advertised

    assert send(0, "old", "kept") == {"old", "kept"}
    assert send(1000, "kept") == {"old", "kept"}
    assert send(1001, "new") == {"old", "kept", "new"}
    assert send(2000, "newer") == {"new", "newer"}


def holding_a(resource):
    return lambda: {"default/app": [Holding(resource, "a", "default", "app", "main")]}


@pytest.mark.parametrize(
    ("holdings", "preferred", "refused"),
    [
        (holding_a("example.com/ours"), "b", True),
        (holding_a("example.com/other"), "a", False),
        (Mock(side_effect=PodResourcesError), "a", False),
    ],
    ids=["held", "another resource's", "unknown"],
)
def test_an_id_is_passed_over_and_refused_only_if_it_is_known_to_be_held(holdings, preferred, refused):
    listing = Listing({each: Offer(Device(each), True) for each in "ab"})
    held = partial(already_held, SimpleNamespace(holdings=holdings), "example.com/ours")
    plugin = Service("example.com/ours", listing, lambda _: Allocation({}, ()), held, lambda: None)

    # Under a topology policy, the kubelet may allocate without asking for a preference.
    with pytest.raises(GRPCError, match="a container holds") if refused else nullcontext():
        answer(plugin.Allocate(pb.AllocateRequest(container_requests=[{"devices_ids": ["a"]}])))
    request = pb.PreferredAllocationRequest(
        container_requests=[{"available_deviceIDs": ["a", "b"], "allocation_size": 1}]
    )
    assert answer(plugin.GetPreferredAllocation(request)).container_responses[0].deviceIDs == [preferred]


def serving(offers, allocate=None):
    return Service("example.com/ours", Listing(offers), allocate, already_held=lambda _: set(), on_stream=None)


def test_an_id_that_is_unhealthy_or_no_longer_listed_is_not_preferred():
    plugin = serving({"a": Offer(Device("a"), False), "c": Offer(Device("c"), True)})
    request = pb.PreferredAllocationRequest(
        container_requests=[{"available_deviceIDs": [*"abc"], "allocation_size": 1}]
    )
    assert answer(plugin.GetPreferredAllocation(request)).container_responses[0].deviceIDs == ["c"]


def test_a_mount_and_a_device_file_reach_the_kubelet_with_their_access():
    files = File("/dev/snd", "/snd", mount=True, read_only=True), File("/dev/sda", "/disk", permissions="r")
    plugin = serving({}, lambda _: Allocation({}, files))
    [response] = answer(plugin.Allocate(pb.AllocateRequest(container_requests=[{}]))).container_responses
    assert list(response.mounts) == [pb.Mount(host_path="/dev/snd", container_path="/snd", read_only=True)]
    assert list(response.devices) == [pb.DeviceSpec(host_path="/dev/sda", container_path="/disk", permissions="r")]


@pytest.mark.parametrize(("numa_nodes", "listed"), [((0, 1), [[0], [1]]), ((None, 1), [[], []])])
def test_the_topology_is_given_for_all_devices_or_for_none(numa_nodes, listed):
    offers = {name: Offer(Device(name, numa_node=node), True) for name, node in zip("ab", numa_nodes, strict=True)}
    assert [[node.ID for node in each.topology.nodes] for each in service.list_message(offers).devices] == listed
