"""Leader election on a Lease.

Expiry is timed on each candidate's own clock from when it saw the Lease change, so clocks need not
agree. The leader stops acting before any other may start, and carries on if it renews after all:
an outage of the API server restarts nothing.
"""

import logging
import socket
import threading
import time
import uuid

from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.meta import Kind, Object, Struct
from core.names import NAMESPACE
from core.text.timestamps import timestamp

log = logging.getLogger(__name__)

_LEASE_SECONDS = 15
_ACT_SECONDS = 10
_RENEW_SECONDS = 2
_NAME = "devwarden-controller"
_KEY = f"{NAMESPACE}/{_NAME}"


class _LeaseSpec(Struct, frozen=True):
    holder_identity: str | None = None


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
        self._seen_version = ""
        self._seen_at = 0.0

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._leading_until

    def run(self, stopped: threading.Event) -> None:
        """Stands for election until stopped, then hands the Lease back so that the next leader need not wait."""
        while not stopped.is_set():
            try:
                self._acquire_or_renew()
            except ApiError as error:
                log.log(logging.DEBUG if error.code == 409 else logging.WARNING, "cannot take the lease: %s", error)
            stopped.wait(_RENEW_SECONDS if self.leading else 1)
        if self.leading:
            self._leading_until = 0
            try:
                self._write({"holderIdentity": None})
            except ApiError as error:
                log.warning("cannot hand back the lease: %s", error)

    def _acquire_or_renew(self) -> None:
        lease = self._api.get(LEASES, _KEY) or self._api.create(
            LEASES, {"metadata": {"namespace": NAMESPACE, "name": _NAME}}
        )
        now = time.monotonic()
        if lease.metadata.resource_version != self._seen_version:
            self._seen_version, self._seen_at = lease.metadata.resource_version, now
        if lease.spec.holder_identity not in (None, "", self._identity) and now < self._seen_at + _LEASE_SECONDS:
            self._leading_until = 0
            return
        renewed = timestamp(time.time(), "microseconds")
        self._write({"holderIdentity": self._identity, "leaseDurationSeconds": _LEASE_SECONDS, "renewTime": renewed})
        if not self.leading:
            log.info("leading", extra={"identity": self._identity})
        self._leading_until = now + _ACT_SECONDS

    def _write(self, spec: dict[str, object]) -> None:
        body = {"metadata": {"resourceVersion": self._seen_version}, "spec": spec}
        self._seen_version = self._api.patch(LEASES, _KEY, body).metadata.resource_version
