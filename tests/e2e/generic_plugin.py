"""A stand-in for generic-device-plugin that advertises its ids, and shares no code for them with the agent.

Usage: generic_plugin.py ROOT RESOURCE PATH...   Each PATH is one device, whose file is under ROOT.
"""

import asyncio
import hashlib
import sys
from pathlib import Path

from plugin.kubelet import rpc
from plugin.proto import deviceplugin_pb2 as wire

DIRECTORY = Path("/var/lib/kubelet/device-plugins")


def generic_id(path):
    """SHA-1 of the copy's index, from 0, and the host path."""
    return hashlib.sha1(f"0{path}".encode()).hexdigest()


class Plugin:
    def __init__(self, root, paths):
        self.specs = {
            generic_id(path): wire.DeviceSpec(host_path=root + path, container_path=path, permissions="rw")
            for path in paths
        }

    async def GetDevicePluginOptions(self, request):  # noqa: N802
        return wire.DevicePluginOptions()

    async def ListAndWatch(self, request):  # noqa: N802
        yield wire.ListAndWatchResponse(devices=[wire.Device(ID=known, health="Healthy") for known in self.specs])
        await asyncio.Event().wait()

    async def Allocate(self, request):  # noqa: N802
        specs = [self.specs[asked] for asked in request.container_requests[0].devices_ids]
        return wire.AllocateResponse(container_responses=[wire.ContainerAllocateResponse(devices=specs)])

    # Its options ask for neither.
    GetPreferredAllocation = PreStartContainer = None


async def serve(root, resource, *paths):
    socket = DIRECTORY / f"gdp-{resource.replace('/', '-')}.sock"
    async with rpc.serving(socket, {wire.DESCRIPTOR.services_by_name["DevicePlugin"]: Plugin(root, paths)}):
        request = wire.RegisterRequest(version="v1beta1", endpoint=socket.name, resource_name=resource)
        await rpc.call(DIRECTORY / "kubelet.sock", "/v1beta1.Registration/Register", request, wire.Empty, 15)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
