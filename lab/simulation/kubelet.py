"""A stand-in for the kubelet's device manager, for the quick tests and for the demo without root.

It speaks the real gRPC APIs on real sockets. It runs no containers.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc

from lab.commands import LabError
from lab.stubs import deviceplugin_pb2_grpc as plugin_rpc
from lab.stubs import dial
from lab.stubs import podresources_pb2_grpc as pods_rpc
from lab.waiting import wait_for
from plugin.proto import deviceplugin_pb2 as plugin_pb
from plugin.proto import podresources_pb2 as pods_pb


class StandInKubelet(plugin_rpc.RegistrationServicer, pods_rpc.PodResourcesListerServicer):
    def __init__(self, folder: Path) -> None:
        """Keep `folder` short: a socket's path may have 107 bytes."""
        self.directory = folder / "device-plugins"
        self.pod_resources_socket = folder / "pod-resources" / "kubelet.sock"
        self.lists: dict[str, list[dict[str, str]]] = {}
        """By resource, every list that has come: health by id. A disconnection adds one with none healthy."""
        self.holdings: dict[tuple[str, str], dict[str, list[str]]] = {}
        """By namespace and pod, then resource."""
        self._sockets = (self.directory / "kubelet.sock", self.pod_resources_socket)
        self._channels: dict[str, grpc.Channel] = {}
        self._opened: list[grpc.Channel] = []
        self._server: grpc.Server | None = None

    def __enter__(self) -> "StandInKubelet":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Removes every plugin's socket first, as the kubelet does."""
        for path in self.directory.glob("*.sock"):
            path.unlink(missing_ok=True)
        self._server = grpc.server(ThreadPoolExecutor(8))
        plugin_rpc.add_RegistrationServicer_to_server(self, self._server)
        pods_rpc.add_PodResourcesListerServicer_to_server(self, self._server)
        for path in self._sockets:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._server.add_insecure_port(f"unix:{path}")
        self._server.start()

    def stop(self) -> None:
        if self._server:
            self._server.stop(None).wait()
        self.hang_up()

    def hang_up(self) -> None:
        """Ends every plugin's stream."""
        while self._opened:
            self._opened.pop().close()

    def healthy(self, resource: str) -> list[str]:
        latest = self.lists.get(resource, [{}])[-1]
        return sorted(share for share, health in latest.items() if health == "Healthy")

    def wait_for_healthy(self, resource: str, count: int) -> list[str]:
        def listed() -> bool:
            return resource in self.lists and len(self.healthy(resource)) == count

        wait_for(f"{count} healthy {resource}", listed, timeout=30, interval=0.005)
        return self.healthy(resource)

    def admit(
        self, pod: str, resource: str, count: int = 1, namespace: str = "default"
    ) -> plugin_pb.ContainerAllocateResponse:
        """Asks the plugin which shares it prefers, allocates them, and records the pod as their holder."""
        held = {share for holding in self.holdings.values() for share in holding.get(resource, ())}
        free = [share for share in self.healthy(resource) if share not in held]
        if len(free) < count:
            raise LabError(f"{pod} is rejected: {len(free)} of {resource} are free, and it asks for {count}")
        wish = plugin_pb.ContainerPreferredAllocationRequest(available_deviceIDs=free, allocation_size=count)
        advice = self.plugin(resource).GetPreferredAllocation(
            plugin_pb.PreferredAllocationRequest(container_requests=[wish])
        )
        shares = list(advice.container_responses[0].deviceIDs)
        response = self.allocate(resource, shares)
        self.holdings.setdefault((namespace, pod), {})[resource] = shares
        return response

    def allocate(self, resource: str, shares: list[str]) -> plugin_pb.ContainerAllocateResponse:
        request = plugin_pb.AllocateRequest(container_requests=[plugin_pb.ContainerAllocateRequest(devices_ids=shares)])
        return self.plugin(resource).Allocate(request, timeout=10).container_responses[0]

    def plugin(self, resource: str) -> plugin_rpc.DevicePluginStub:
        return plugin_rpc.DevicePluginStub(self._channels[resource])

    def Register(self, request: plugin_pb.RegisterRequest, context: grpc.ServicerContext) -> plugin_pb.Empty:
        if request.version != "v1beta1":
            context.abort(grpc.StatusCode.UNKNOWN, f"unsupported version {request.version!r}")
        self._channels[request.resource_name] = channel = dial(self.directory / request.endpoint)
        self._opened.append(channel)
        self.plugin(request.resource_name).GetDevicePluginOptions(plugin_pb.Empty(), timeout=10)
        threading.Thread(target=self._follow, args=(request.resource_name,), daemon=True).start()
        return plugin_pb.Empty()

    def List(
        self, request: pods_pb.ListPodResourcesRequest, context: grpc.ServicerContext
    ) -> pods_pb.ListPodResourcesResponse:
        response = pods_pb.ListPodResourcesResponse()
        for (namespace, name), holding in list(self.holdings.items()):
            container = response.pod_resources.add(namespace=namespace, name=name).containers.add(name="main")
            for resource, shares in holding.items():
                container.devices.add(resource_name=resource, device_ids=shares)
        return response

    def GetAllocatableResources(
        self, request: pods_pb.AllocatableResourcesRequest, context: grpc.ServicerContext
    ) -> pods_pb.AllocatableResourcesResponse:
        devices = (
            pods_pb.ContainerDevices(resource_name=name, device_ids=self.healthy(name)) for name in list(self.lists)
        )
        return pods_pb.AllocatableResourcesResponse(devices=devices)

    def _follow(self, resource: str) -> None:
        listed: dict[str, str] = {}
        with suppress(grpc.RpcError, ValueError):  # The latter is a channel that has been closed.
            for message in self.plugin(resource).ListAndWatch(plugin_pb.Empty()):
                listed = {device.ID: device.health for device in message.devices}
                self.lists[resource] = [*self.lists.get(resource, ()), listed]
        self.lists[resource] = [*self.lists.get(resource, ()), dict.fromkeys(listed, "Unhealthy")]
