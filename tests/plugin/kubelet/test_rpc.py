"""The agent's gRPC client against grpcio, and against sockets that misbehave."""

import asyncio
import socket

import pytest
from grpclib import GRPCError, Status
from grpclib.client import Channel

from plugin.kubelet.pod_resources import PodResourcesClient
from plugin.kubelet.rpc import call_and_wait
from plugin.proto import podresources_pb2 as pb


def status_of(path):
    request = pb.ListPodResourcesRequest()
    with pytest.raises(GRPCError) as caught:
        call_and_wait(path, "/v1.PodResourcesLister/List", request, pb.ListPodResourcesResponse, 0.2)
    return caught.value.status


def test_a_socket_that_is_absent_is_unavailable(kubelet):
    assert status_of(kubelet.directory / "absent.sock") == Status.UNAVAILABLE


def test_a_server_that_says_nothing_is_given_up_on(kubelet):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(path := kubelet.directory / "silent.sock"))
        silent.listen()
        assert status_of(path) == Status.DEADLINE_EXCEEDED


def test_a_server_that_closes_before_the_first_byte_is_unavailable(kubelet, monkeypatch):
    connect = Channel.__connect__

    async def connect_and_be_dropped(channel):
        protocol = await connect(channel)
        dying.accept()[0].close()
        while not protocol.connection.is_closing():
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        return protocol

    monkeypatch.setattr(Channel, "__connect__", connect_and_be_dropped)
    with socket.socket(socket.AF_UNIX) as dying:
        dying.bind(str(path := kubelet.directory / "dying.sock"))
        dying.listen()
        assert status_of(path) == Status.UNAVAILABLE


def test_a_reply_larger_than_the_window_of_the_connection_arrives_whole(kubelet):
    shares = [f"{number:063}" for number in range(100_000)]
    kubelet.holdings["default", "app"] = {"example.com/ours": shares}
    holdings = PodResourcesClient(kubelet.pod_resources_socket).holdings()
    assert [holding.share for holding in holdings["default/app"]] == shares
