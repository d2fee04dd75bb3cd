"""Keeps the record of who holds what through a claim.

A pod holds its claim's shares from when it is bound to this node until the kubelet has the claim unprepared. Each claim
is read once for each pod, since an allocation cannot change while it is reserved, and claims cannot be watched by node.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from core.kube.meta import Struct, object_key
from core.kube.pods import Pod
from core.kube.resource_api import RESOURCE_CLAIMS, ResourceClaim
from plugin.dra.claims import Claim, Consumer, Share, consumers
from plugin.dra.cluster import Cluster
from plugin.host import blocking
from plugin.host.state_file import StateFile
from plugin.model.errors import UnavailableError
from plugin.model.holdings import Holding

log = logging.getLogger(__name__)

FILE_NAME = "claims.json"
_VERSION = 1
_SAVE_SECONDS = 5
# A pod that is deleted by force runs on for a moment. The kubelet looks for the claims of such pods once a minute.
_ABANDONED_SECONDS = 120
_SUCCESSION_SECONDS = 5
_ANOTHER_NAMESPACES = "a claim in another namespace"


class _Stored(Struct, frozen=True):
    version: int
    claims: tuple[Claim, ...] = ()


class ClaimAllocations:
    def __init__(
        self,
        cluster: Cluster,
        state_dir: Path | None,
        identify: Callable[[Share], Share],
        on_change: Callable[[], None],
    ) -> None:
        """`identify` fills in a share's resource and id, as far as they are known."""
        self.holdings: tuple[Holding, ...] = ()
        self.prepared: tuple[Claim, ...] = ()
        self.initialized = False
        """The claims of the pods that were here at the start have been asked for."""
        self._cluster, self._identify, self._on_change = cluster, identify, on_change
        self._file = StateFile(state_dir, FILE_NAME, _Stored)
        self._claims = {claim.uid: claim for claim in (self._file.load() or _Stored(_VERSION)).claims}
        self._read: set[tuple[str, str]] = set()
        """Each pod's UID, with the key of a claim that has been read for it."""
        self._podless_since: dict[str, float] = {}
        self._prepared_here: set[str] = set()
        """By this process, and so in this boot, even if the Node showed the last boot's id at the time."""
        self._changed = threading.Condition()
        with self._changed:
            self._settle()

    @property
    def any(self) -> bool:
        return bool(self._claims)

    @property
    def unidentified(self) -> bool:
        """Whether a claim names a share that was not known, and now is."""
        shares = (share for claim in list(self._claims.values()) for share in claim.shares)
        return any(self._identify(share) != share for share in shares if not share.id)

    def refresh(self) -> None:
        """Reads the claims of new pods, and forgets those of pods that have gone. Raises ApiError."""
        try:
            wanted = self._wanted()
            self._read &= wanted
            for key in {key for _, key in wanted - self._read}:
                if claim := self._cluster.api.get(RESOURCE_CLAIMS, key):
                    self._note(claim)
                    # A pod that names its node is bound before its claim is reserved for it.
                    self._read |= {(pod.uid, key) for pod in claim.pods} & wanted
        finally:
            with self._changed:
                self._settle()
            if not self.initialized:
                self.initialized = True
                self._on_change()
            self._save()

    def fetch(self, key: str, uid: str) -> Claim:
        """For a claim that the kubelet has named. Raises ApiError and UnavailableError."""
        found = self._cluster.api.get(RESOURCE_CLAIMS, key)
        if not found or found.metadata.uid != uid:
            raise UnavailableError(f"the claim {key} has been deleted")
        if not (claim := self._note(found)):
            raise UnavailableError(f"the claim {key} has no device of the node {self._cluster.node_name}")
        return claim

    def wait_until_free(self, claim: Claim) -> None:
        """The scheduler hands on the shares of a pod that was deleted by force before that pod has stopped."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._rival(claim), _SUCCESSION_SECONDS):
                raise UnavailableError(self._rival(claim))

    def mark_prepared(self, claim: Claim) -> None:
        with self._changed:
            if rival := self._rival(claim):
                raise UnavailableError(rival)
            known = self._claims.get(claim.uid, claim)
            self._claims[claim.uid] = replace(known, prepared_in=self._boot_id, presumed=False)
            self._prepared_here.add(claim.uid)
            self._settle()
        self._save()

    def forget(self, uid: str) -> None:
        with self._changed:
            self._claims.pop(uid, None)
            self._settle()
        self._save()

    def _wanted(self) -> set[tuple[str, str]]:
        pods = (pod for pod in (self._cluster.pods() or {}).values() if not pod.finished)
        # A pod that is being deleted may have been unprepared already. While it runs, it has not.
        staying = (pod for pod in pods if not pod.metadata.deletion_timestamp or _runs(pod))
        return {
            (pod.metadata.uid, object_key(pod.metadata.namespace, name)) for pod in staying for name in pod.claim_names
        }

    def _note(self, found: ResourceClaim) -> Claim | None:
        fresh, pods = Claim.of(found, self._cluster.node_name), self._cluster.pods() or {}
        if not fresh.shares:
            return None
        fresh = replace(fresh, shares=tuple(map(self._identify, fresh.shares)))
        fresh = replace(fresh, consumers=tuple(Consumer(pod.name, pod.uid) for pod in found.pods))
        with self._changed:
            known = self._claims.get(fresh.uid)
            if known and _allocation(known) == _allocation(fresh):
                fresh = replace(known, consumers=tuple(sorted({*known.consumers, *fresh.consumers})))
            elif any(map(_runs, fresh.pods(pods))):  # The record of its preparation has been lost.
                fresh = replace(fresh, prepared_in=self._boot_id, presumed=True)
            self._claims[fresh.uid] = fresh
            self._settle()
            return self._claims.get(fresh.uid, fresh)

    def _settle(self) -> None:
        """Brings the claims up to date with the pods and the pools, and derives the rest from them."""
        pods, now = self._cluster.pods(), time.monotonic()
        claims, prepared, podless = {}, [], {}
        for claim in self._claims.values():
            claim = replace(claim, shares=tuple(share if share.id else self._identify(share) for share in claim.shares))
            if claim.prepared_in and claim.uid in self._prepared_here and pods is not None:
                claim = replace(claim, prepared_in=self._boot_id)
            living = claim.pods(pods or {})
            in_use = self._is_prepared(claim, pods)
            if living:
                using = (each for pod in living for each in consumers(pod, claim.name))
                claim = replace(claim, consumers=tuple(sorted(using)))
            elif pods is not None:
                podless[claim.uid] = self._podless_since.get(claim.uid, now)
                if not in_use or claim.presumed or now > podless[claim.uid] + _ABANDONED_SECONDS:
                    continue
            claims[claim.uid] = claim
            prepared += [claim] if in_use else []
        holdings = tuple(sorted(each for claim in claims.values() for each in claim.holdings(claim in prepared)))
        changed = (holdings, tuple(prepared)) != (self.holdings, self.prepared)
        self._claims, self._podless_since, self.holdings, self.prepared = claims, podless, holdings, tuple(prepared)
        self._prepared_here.intersection_update(claims)
        self._changed.notify_all()
        if changed:
            self._on_change()

    def _is_prepared(self, claim: Claim, pods: Mapping[str, Pod] | None) -> bool:
        """A container that runs proves it, since the Node may have shown the last boot's id at the time."""
        if not claim.prepared_in or pods is None:
            return bool(claim.prepared_in)
        return claim.prepared_in == self._boot_id or any(map(_runs, claim.pods(pods)))

    def _rival(self, claim: Claim) -> str:
        wanted = {(share.pool, share.device) for share in claim.held}
        for other in (other for other in self.prepared if other.uid != claim.uid):
            if taken := [share for share in other.held if (share.pool, share.device) in wanted]:
                # It goes into an Event on the pod, and a claim is often named after its own pod.
                name = f"the claim {other.key}" if other.namespace == claim.namespace else _ANOTHER_NAMESPACES
                return f"{taken[0].id or taken[0].device} is still held through {name}"
        return ""

    @property
    def _boot_id(self) -> str:
        """The Node's, which in a container such as LXC's is not the one that its pods see."""
        node = self._cluster.node
        return node.status.node_info.boot_id if node else "unknown"

    def _save(self) -> None:
        try:
            blocking.call(FILE_NAME, self._write, _SAVE_SECONDS)
        except OSError as error:
            log.warning("cannot save the claims, so a restart would have to read them again: %s", error)

    def _write(self) -> None:
        self._file.save(_Stored(_VERSION, tuple(self._claims.values())))


def _allocation(claim: Claim) -> list[tuple[str, str, str]]:
    """A claim that outlives its pods is allocated anew under the same UID."""
    return [(share.request, share.pool, share.device) for share in claim.shares]


def _runs(pod: Pod) -> bool:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return any(status.state.running for status in statuses)
