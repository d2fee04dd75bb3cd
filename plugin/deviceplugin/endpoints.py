"""Keeps one endpoint for each pool that this agent serves."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from plugin.deviceplugin.endpoint import Endpoint, clear_sockets
from plugin.kubelet.pod_resources import PodResourcesClient
from plugin.kubelet.socket_watch import SocketWatch
from plugin.model.allocation import Allocation, StartGate
from plugin.model.holdings import Allocatable
from plugin.model.offers import Listing

_STOP_SECONDS = 3


class Endpoints:
    def __init__(
        self,
        directory: Path,
        records: PodResourcesClient,
        allocate: Callable[[str, Sequence[str]], Allocation],
        on_change: Callable[[], None],
        gate: StartGate | None = None,
    ) -> None:
        self._gate = gate
        self._watch = SocketWatch(directory)
        self._records, self._allocate, self._on_change = records, allocate, on_change
        self._endpoints: dict[str, Endpoint] = {}
        self._leaving: dict[str, Endpoint] = {}
        clear_sockets(directory)

    def serve(self, listings: Mapping[str, Listing], allocatable: Allocatable) -> None:
        self._leaving = {resource: endpoint for resource, endpoint in self._leaving.items() if not endpoint.join(0)}
        for resource in self._endpoints.keys() - listings.keys():
            self._leaving[resource] = self._endpoints.pop(resource)
            self._leaving[resource].stop(withdraw=True)
        for resource, listing in listings.items():
            if endpoint := self._endpoints.get(resource):
                endpoint.update(listing, set(allocatable.get(resource, ())))
            else:
                allocate, predecessor = partial(self._allocate, resource), self._leaving.get(resource)
                self._endpoints[resource] = Endpoint(
                    resource,
                    self._watch,
                    self._records,
                    listing,
                    allocate,
                    self._on_change,
                    predecessor,
                    self._gate,
                )

    def reason(self, resource: str) -> str:
        """Why the kubelet is not being served this resource; empty if it is."""
        return self._endpoints[resource].reason

    def close(self) -> None:
        for endpoint in self._endpoints.values():
            endpoint.stop()
        for endpoint in (*self._endpoints.values(), *self._leaving.values()):
            endpoint.join(_STOP_SECONDS)
        self._watch.close()
