"""Writes Events, each of them once.

An Event's name follows from what it says. So a retry, or another controller that says the same, finds it there already.
"""

import hashlib
import logging
import threading
import time
from dataclasses import dataclass
from typing import Any

from controller.attempts import attempt_each
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.events import EVENT_SOURCE, EVENTS, Reference
from core.kube.meta import Kind, Object
from core.kube.workqueue import Queue
from core.text.escaping import printable
from core.text.timestamps import timestamp

log = logging.getLogger(__name__)

KEPT_SECONDS = 3600
"""How long an API server keeps an Event by default. One that could not be written by then is given up."""
_RENEW_SECONDS = KEPT_SECONDS * 3 // 4
RECORD_AGAIN_SECONDS = KEPT_SECONDS // 6
"""Recorded this often, a lasting Event is renewed before it expires."""

_REMEMBERED = 10_000
_MOST_UNSENT = 10_000


@dataclass(frozen=True)
class _Unsent:
    event: dict[str, Any]
    expires: float


def is_permanent(error: ApiError) -> bool:
    """The Event is invalid, or its namespace is going or gone."""
    return error.code in (400, 404, 422) or "NamespaceTerminating" in error.causes


class Recorder:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._seen: dict[str, float] = {}
        """By digest: when it was last written. The one that was last said is at the end."""
        self._unsent: dict[str, _Unsent] = {}
        self._lock = threading.Lock()
        self._retries = Queue("events", lambda _: self.flush())

    def start(self) -> None:
        """Retries go on without the lease: the next leader cannot know what this one did."""
        self._retries.start(lambda: True)

    def record(
        self,
        kind: Kind[Object],
        about: Object,
        reason: str,
        message: str,
        *,
        warning: bool = True,
        occasion: str = "",
        subject: str = "",
        lasting: bool = False,
    ) -> bool:
        """Says whether this was news. It never fails the work that it describes: a failed write is retried.

        `occasion` tells apart two times that the same thing happened. `subject` says what is the same thing, where the
        message may vary. A `lasting` one tells of a state, and is written again if that outlasts the Event.
        """
        metadata = about.metadata
        digest = hashlib.sha256(repr((metadata.uid, reason, subject or message, occasion)).encode()).hexdigest()[:16]
        is_first, is_due = self._note(digest, lasting)
        if not is_due:
            return False
        if not is_first:
            digest += f"-{int(time.time())}"
        now = timestamp(time.time())
        event = {
            "metadata": {
                "name": f"{metadata.name[:200].rstrip('.-')}.{digest}",
                "namespace": metadata.namespace or "default",
            },
            "involvedObject": Reference(kind.api_version, kind.name, metadata.namespace, metadata.name, metadata.uid),
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": printable(message, limit=1024),
            "source": {"component": EVENT_SOURCE},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        try:
            is_new = self._write(event) and is_first
        except ApiError as error:
            is_new = is_first
            self._retry(digest, event, error)
        if is_new:
            log.info(message, extra={"reason": reason, "kind": kind.name, "object": metadata.key})
        return is_new

    def flush(self) -> None:
        """Writes the Events that have failed so far, and raises if any fails again."""
        attempt_each(list(self._unsent), self._write_again)

    def _note(self, digest: str, lasting: bool) -> tuple[bool, bool]:
        """Whether it is said for the first time, and whether it is to be written."""
        with self._lock:
            now, is_first = time.monotonic(), digest not in self._seen
            written = self._seen.pop(digest, now)
            is_due = is_first or (lasting and now >= written + _RENEW_SECONDS)
            self._seen[digest] = now if is_due else written
            if len(self._seen) > _REMEMBERED:
                del self._seen[next(iter(self._seen))]
        return is_first, is_due

    def _write(self, event: dict[str, Any]) -> bool:
        """False if it was there already."""
        try:
            self._api.create(EVENTS, event)
        except ApiError as error:
            if error.code == 409:
                return False
            if not is_permanent(error):
                raise
            log.warning("cannot record an Event: %s", error)
        return True

    def _retry(self, digest: str, event: dict[str, Any], error: ApiError) -> None:
        if len(self._unsent) >= _MOST_UNSENT:
            log.warning("cannot record an Event, and %d others are waiting already: %s", _MOST_UNSENT, error)
            return
        log.warning("cannot record an Event yet: %s", error)
        self._unsent[digest] = _Unsent(event, time.monotonic() + KEPT_SECONDS)
        self._retries.add(after=1)

    def _write_again(self, digest: str) -> None:
        if (unsent := self._unsent.get(digest)) and time.monotonic() < unsent.expires:
            self._write(unsent.event)
        self._unsent.pop(digest, None)
