"""PreStartContainer, on real sockets, against the stand-in kubelet."""

from contextlib import closing
from unittest.mock import Mock

import grpc
import pytest

from lab.waiting import wait_for
from plugin.deviceplugin import service
from plugin.deviceplugin.endpoints import Endpoints
from plugin.kubelet.pod_resources import PodResourcesClient
from plugin.model.devices import Device
from plugin.model.offers import Listing, Offer
from plugin.proto import deviceplugin_pb2 as pb

RESOURCE = "example.com/stick"
START = pb.PreStartContainerRequest(devices_ids=["a"])


@pytest.fixture
def gate():
    return Mock(**{"guards.return_value": True, "obstacle.return_value": "it is away"})


@pytest.fixture
def serve(kubelet, gate):
    def serve(ids="a"):
        endpoints.serve({RESOURCE: Listing({each: Offer(Device(each), True) for each in ids})}, {})
        kubelet.wait_for_healthy(RESOURCE, len(ids))
        return kubelet.plugin(RESOURCE)

    records = PodResourcesClient(kubelet.pod_resources_socket)
    with closing(Endpoints(kubelet.directory, records, Mock(), Mock(), gate)) as endpoints:
        yield serve


def test_a_start_is_held_until_an_evaluation_removes_the_obstacle(serve, gate, monkeypatch):
    monkeypatch.setattr(service, "_HOLD_SECONDS", 3600)
    start = serve().PreStartContainer.future(START)
    wait_for("the question", lambda: gate.obstacle.called, interval=0.01)
    assert not start.done()
    gate.obstacle.return_value = ""
    serve()
    assert start.result(timeout=30) == pb.PreStartContainerResponse()


def test_a_start_that_has_waited_too_long_fails_with_the_reason(serve, monkeypatch):
    monkeypatch.setattr(service, "_HOLD_SECONDS", 0.01)
    with pytest.raises(grpc.RpcError, match="it is away"):
        serve().PreStartContainer(START, timeout=30)


def test_a_pool_that_comes_to_need_the_gate_registers_again_before_it_lists_the_device(serve, gate):
    gate.guards.return_value = False
    assert not serve().GetDevicePluginOptions(pb.Empty()).pre_start_required
    gate.guards.return_value = True
    assert serve("ab").GetDevicePluginOptions(pb.Empty()).pre_start_required
