"""Leader election on a Lease.

Expiry is timed on each candidate's own clock from when it saw the Lease change, so clocks need not
agree. The leader stops acting before any other may start, and carries on if it renews after all:
an outage of the API server restarts nothing.

The leader writes into the Lease for how long it holds, and candidates wait for that long. It asks for a short term
while its renewals are prompt, and for a long one after a late renewal.
"""

import logging
import socket
import threading
import time
import uuid
from collections.abc import Callable

from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object, Struct
from core.names import NAMESPACE
from core.text.timestamps import timestamp

log = logging.getLogger(__name__)

_LEASE_SECONDS, _ACT_SECONDS = 4, 3
# No longer than this, because release 0.1 takes a Lease after 15 s whatever it says.
_LONG_LEASE_SECONDS, _LONG_ACT_SECONDS = 15, 10
_RENEW_SECONDS = 1.0
_POLL_SECONDS = 0.5
# A reply is late if it comes this long after the request was due.
_LATE_SECONDS = 1.0
# For how long after a late renewal the leader asks for the long term.
_WARY_SECONDS = 30
_NAME = "devwarden-controller"
_KEY = f"{NAMESPACE}/{_NAME}"


class _LeaseSpec(Struct, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: int = _LONG_LEASE_SECONDS


class _Lease(Object, frozen=True):
    spec: _LeaseSpec = _LeaseSpec()


LEASES = Kind("coordination.k8s.io/v1", "Lease", "leases", _Lease)


def identity(pod_uid: str) -> str:
    """A pod runs one controller at a time, so after a crash or a reboot the next one need not wait for the Lease."""
    return f"{socket.gethostname()}_{pod_uid or uuid.uuid4().hex[:8]}"


class Election:
    def __init__(self, api: Api, identity: str) -> None:
        self._api = api
        self._identity = identity
        self._leading_until = 0.0
        self._wary_until = 0.0
        self._renewed_at: float | None = None
        """When the last renewal that succeeded was sent. None once another has been seen to hold the Lease."""
        self._seen_version = ""
        self._seen_at = 0.0
        self._unchanged_seconds = 0.0

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._leading_until

    def run(self, stopped: threading.Event, ready: Callable[[], bool]) -> None:
        """Stands for election until stopped, then hands the Lease back so that the next leader need not wait.

        Until it is `ready` it only watches, so that it cannot keep the Lease from a replica that could act.
        """
        while not stopped.is_set():
            try:
                wait = self._renew_or_stand(ready())
            except ApiError as error:
                log.log(logging.DEBUG if error.code == 409 else logging.WARNING, "cannot take the lease: %s", error)
                wait = _POLL_SECONDS if self.leading else _RENEW_SECONDS
            stopped.wait(wait)
        if self.leading:
            self._leading_until = 0
            try:
                self._write({"holderIdentity": None})
            except ApiError as error:
                log.warning("cannot hand back the lease: %s", error)

    def _renew_or_stand(self, ready: bool) -> float:
        """Returns the seconds until the next round."""
        if self.leading:
            try:
                return self._renew()
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
        if (seconds_left := self._read()) > 0:
            self._leading_until, self._renewed_at = 0, None
            return min(seconds_left, _POLL_SECONDS)
        return self._renew() if ready else _POLL_SECONDS

    def _read(self) -> float:
        """Returns the seconds for which the Lease is still another's."""
        lease = self._api.get(LEASES, _KEY) or self._api.create(
            LEASES, {"metadata": {"namespace": NAMESPACE, "name": _NAME}}
        )
        now = time.monotonic()
        if lease.metadata.resource_version == self._seen_version:
            # While the API server did not answer this candidate, it probably did not answer the leader either.
            self._unchanged_seconds += min(now - self._seen_at, _POLL_SECONDS + _LATE_SECONDS)
        else:
            self._seen_version, self._unchanged_seconds = lease.metadata.resource_version, 0
        self._seen_at = now
        if lease.spec.holder_identity in (None, "", self._identity):
            return 0
        return max(lease.spec.lease_duration_seconds, _LEASE_SECONDS) - self._unchanged_seconds

    def _renew(self) -> float:
        sent = time.monotonic()
        due = sent if self._renewed_at is None else min(sent, self._renewed_at + _RENEW_SECONDS)
        wary = sent < self._wary_until
        term, act = (_LONG_LEASE_SECONDS, _LONG_ACT_SECONDS) if wary else (_LEASE_SECONDS, _ACT_SECONDS)
        # A shorter term binds the leader from now, because the write may succeed and its reply be lost.
        self._leading_until = min(self._leading_until, sent + act)
        renewed = timestamp(time.time(), "microseconds")
        self._write({"holderIdentity": self._identity, "leaseDurationSeconds": term, "renewTime": renewed})
        if not self.leading:
            log.info("leading", extra={"identity": self._identity})
        self._leading_until, self._renewed_at = sent + act, sent
        now = time.monotonic()
        if now > due + _LATE_SECONDS:
            self._wary_until = now + _WARY_SECONDS
        return max(0, sent + _RENEW_SECONDS - now)

    def _write(self, spec: dict[str, object]) -> None:
        body = {"metadata": {"resourceVersion": self._seen_version}, "spec": spec}
        self._seen_version = self._api.patch(LEASES, _KEY, body).metadata.resource_version
