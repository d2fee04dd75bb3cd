"""Starts the DRA driver once the node needs it. Until then it costs no import, no thread and no watch."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from core.catalog.pools import Pool
from plugin.agent.allocator import Allocator
from plugin.agent.options import Options
from plugin.model.holdings import Allocatable, AllocationState
from plugin.model.offers import Listing

if TYPE_CHECKING:
    from plugin.cluster.client import ClusterClient
    from plugin.dra.driver import Driver

_NO_CLUSTER = "a DRA pool needs the cluster: give the agent --node-name and credentials, or set `api: DevicePlugin`"


class DraOnDemand:
    """Both a FrontEnd and an Allocations."""

    def __init__(
        self,
        options: Options,
        cluster: "ClusterClient | None",
        allocator: Allocator,
        on_change: Callable[[], None],
        was_in_use: bool,
    ) -> None:
        """`was_in_use` says that the last agent left DRA pools or claims behind."""
        self._options, self._cluster, self._allocator, self._on_change = options, cluster, allocator, on_change
        self._was_in_use, self._initialized = was_in_use, False
        self._pools: Sequence[Pool] = ()
        self._driver: Driver | None = None

    @property
    def current(self) -> AllocationState:
        """A driver that starts later has no earlier holders to find, so the other pools need not wait for it."""
        claims = self._driver.allocations if self._driver else None
        self._initialized = self._initialized or not claims or claims.initialized
        error = "" if self._initialized else "the claims of this node's pods have not been read yet"
        return AllocationState(claims.holdings if claims else (), initialized=self._initialized, error=error)

    def start(self) -> None:
        pods = (self._cluster.pods() if self._cluster else None) or {}
        if self._was_in_use or any(pod.claim_requests for pod in pods.values()):
            self._start_driver()

    def follow(self, pools: Sequence[Pool]) -> None:
        self._pools = pools
        if any(pool.spec.uses_dra for pool in pools):
            self._start_driver()

    def expect_change(self) -> None:
        if self._driver:
            self._driver.pods_changed()

    def serve(self, listings: Mapping[str, Listing], allocatable: Allocatable) -> None:
        if self._driver and self._allocator.latest:
            served = [(pool, listings[pool.resource]) for pool in self._pools if pool.resource in listings]
            self._driver.serve(served, self._allocator.latest[1].offers)

    def reason(self, resource: str) -> str:
        return self._driver.reason(resource) if self._driver else _NO_CLUSTER

    def close(self) -> None:
        if self._driver:
            self._driver.close()

    def _start_driver(self) -> None:
        if self._driver or not self._cluster:
            return
        from plugin.dra.driver import Driver, DriverOptions

        options = self._options
        registry = options.plugin_directory.parent / "plugins_registry"
        own = DriverOptions(
            registry, options.cdi_directory, options.state_dir, options.root, options.host_root, options.assume_cdi
        )
        self._driver = Driver(own, self._cluster, self._allocator, self._on_change)
        self._driver.start()
