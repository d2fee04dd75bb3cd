"""The DRA driver: it offers pools in ResourceSlices, and prepares the claims that the scheduler allocates from them.

It offers nothing until a pod would be sure to get its device. Once started it stays registered, because a pod cannot
end while its claim cannot be unprepared.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from core.apis.devicepool import KubeletApi
from core.catalog.pools import Pool
from core.kube.workqueue import Queue
from plugin import metrics
from plugin.dra import cdi
from plugin.dra.allocations import ClaimAllocations
from plugin.dra.cdi_support import CdiSupport
from plugin.dra.claims import Claim, Share
from plugin.dra.cluster import Cluster
from plugin.dra.endpoint import Endpoint
from plugin.dra.publishing import SlicePublisher
from plugin.dra.service import ClaimService, HealthService
from plugin.dra.share_names import ShareNames
from plugin.dra.slices import Pages, pages
from plugin.host.filetree import FileTree
from plugin.kubelet import runtime
from plugin.model.devices import Device
from plugin.model.errors import UnavailableError
from plugin.model.offers import Listing, Offer

log = logging.getLogger(__name__)

# A runtime tells nobody that it has restarted with other settings.
_ASK_SECONDS = 5.0
_REFRESH_SECONDS = 30.0
_FIRST_LIST_SECONDS = 10


@dataclass(frozen=True)
class DriverOptions:
    registry_directory: Path
    cdi_directory: Path
    state_dir: Path | None = None
    root: str = "/"
    host_root: str = "/"
    assume_cdi: bool = False


class Grants(Protocol):
    def grant(self, resource: str, shares: Sequence[str], api: KubeletApi) -> object:
        """Records what a new holder is given. Raises UnavailableError."""

    def handout(self, resource: str, share: str) -> Device | None:
        """What a container that is created now is to get with a share that was granted. None while that is away."""


class Driver:
    def __init__(self, options: DriverOptions, cluster: Cluster, grants: Grants, on_change: Callable[[], None]) -> None:
        self._options, self._cluster, self._grants, self._on_change = options, cluster, grants, on_change
        self._names = ShareNames(cluster.node_name)
        self.allocations = ClaimAllocations(cluster, options.state_dir, self._names.identify, on_change)
        self._support = CdiSupport(runtime.FOLDER, options.assume_cdi)
        self._publisher = SlicePublisher(cluster, on_change)
        self._health = HealthService()
        self._endpoint = Endpoint(options.registry_directory, ClaimService(self), self._health, on_change)
        self._offers: Mapping[str, Mapping[str, Offer]] = {}
        self._pages: dict[str, tuple[object, Pages]] = {}
        """By resource, each with what it was made from."""
        self._evaluated = self._asked = False
        self._offering = threading.Event()
        """A pool has been served, and so the holders through both APIs have been read."""
        self._writing, self._write_error = threading.Lock(), ""
        self._claims_queue, self._runtime_queue = Queue("claims", self._refresh), Queue("runtime", self._ask_runtime)

    def start(self) -> None:
        self._publisher.start()
        self._runtime_queue.add()
        for queue in (self._claims_queue, self._runtime_queue):
            queue.start(lambda: True)
        if self.allocations.any:
            self._endpoint.open()

    def close(self) -> None:
        self._publisher.close()
        self._endpoint.close()

    def pods_changed(self) -> None:
        if self._evaluated:  # Until then, no claim's shares could be identified.
            self._claims_queue.add()

    def serve(self, served: Sequence[tuple[Pool, Listing]], offers: Mapping[str, Mapping[str, Offer]]) -> None:
        """`offers` are by resource, of every pool: a claim may be from before its pool left DRA."""
        for resource, shares in offers.items():
            self._names.learn(resource, shares)
        self._offers, first = offers, not self._evaluated
        self._evaluated = True
        if first or self.allocations.unidentified:
            self._claims_queue.add()
        if served:
            self._offering.set()
        self._update_files()
        held = (share for claim in self.allocations.prepared for share in claim.shares)
        self._health.update({(share.pool, share.device): bool(self._on_offer(share)) for share in held})
        if self._asked and not self._publisher.obstacle:
            self._endpoint.open()
            self._publish([] if self._cdi_obstacle() else served)

    def reason(self, resource: str) -> str:
        """Why the kubelet is not being served this resource; empty if it is."""
        return (
            self._publisher.obstacle
            or self._cdi_obstacle()
            or self._endpoint.reason
            or self._publisher.reason(resource)
        )

    def prepare(self, key: str, uid: str) -> Claim:
        if not self._offering.wait(_FIRST_LIST_SECONDS):
            raise UnavailableError("the agent serves no DRA pool on this node")
        self._ask_runtime()
        if obstacle := self._cdi_obstacle():
            raise UnavailableError(obstacle)
        claim = self.allocations.fetch(key, uid)
        if unknown := [share for share in claim.shares if not share.id]:
            raise UnavailableError(f"this node no longer has the device {unknown[0].device} of {unknown[0].pool}")
        if all(each.uid != uid for each in self.allocations.prepared):
            self.allocations.wait_until_free(claim)
            self._grant(claim)
        # Also if it passes for prepared, which may rest on a pod's status from before a reboot.
        self.allocations.mark_prepared(claim)
        log.info("prepared a claim", extra={"claim": key, "shares": [share.id for share in claim.shares]})
        self._write_files()
        return claim

    def unprepare(self, uid: str) -> None:
        self.allocations.forget(uid)
        self._update_files()

    def _grant(self, claim: Claim) -> None:
        by_resource = defaultdict(list)
        for share in claim.held:
            by_resource[share.resource].append(share.id)
        for resource, shares in by_resource.items():
            try:
                self._grants.grant(resource, shares, "DRA")
            except UnavailableError:
                metrics.ALLOCATIONS.labels(resource, "refused").inc()
                raise
            metrics.ALLOCATIONS.labels(resource, "granted").inc()

    def _publish(self, served: Sequence[tuple[Pool, Listing]]) -> None:
        # Until the kubelet has registered this agent, the last one's slices stay as they are.
        if not (served and self._endpoint.reason):
            self._pages = {pool.resource: self._paged(pool, listing) for pool, listing in served}
            self._publisher.publish({resource: each for resource, (_, each) in self._pages.items()})

    def _paged(self, pool: Pool, listing: Listing) -> tuple[object, Pages]:
        known = self._pages.get(pool.resource)
        return known if known and known[0] == (pool, listing) else ((pool, listing), pages(pool, listing))

    def _cdi_obstacle(self) -> str:
        node = self._cluster.node
        return self._support.obstacle(node) if node else "the agent has not read its Node yet"

    def _ask_runtime(self, _: str = "") -> float:
        before = self._asked, self._cdi_obstacle()
        self._support.ask()
        self._asked = True
        if before != (True, self._cdi_obstacle()):
            self._on_change()
        return _ASK_SECONDS

    def _refresh(self, _: str) -> float:
        self.allocations.refresh()
        # A container that could not be created shows in its pod, and a lost file may be the cause.
        self._update_files()
        return _REFRESH_SECONDS

    def _update_files(self) -> None:
        try:
            self._write_files()
        except OSError as error:
            if self._write_error != str(error):
                log.warning("cannot write the CDI files: %s", error)
            self._write_error = str(error)
        else:
            self._write_error = ""

    def _write_files(self) -> None:
        if not self.allocations.initialized:
            return
        with self._writing:
            host, options = FileTree(self._options.root), self._options
            cdi.write(
                options.cdi_directory, cdi.specs(self.allocations.prepared, self._device, host, options.host_root)
            )

    def _device(self, share: Share) -> Device | None:
        return self._on_offer(share) if share.admin_access else self._grants.handout(share.resource, share.id)

    def _on_offer(self, share: Share) -> Device | None:
        offer = self._offers.get(share.resource, {}).get(share.id)
        return offer.device if offer and offer.healthy else None
