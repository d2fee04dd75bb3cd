"""In-memory copies of the cluster's objects, kept current by list and watch.

A cache knows when it has lost touch with the API server. Whoever would give a wrong answer or do harm
from old data asks `fresh` first.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic

import msgspec

from core.kube.backoff import Backoff
from core.kube.client import Api, Page, status_error
from core.kube.errors import ApiError
from core.kube.interning import share
from core.kube.meta import Kind, Object, Struct, T, T_co

log = logging.getLogger(__name__)

# A server that hangs keeps its connections open, and on a quiet kind it owes no bookmarks. The one thing that it must
# send is the end of the watch. So a watch is short, and a hang shows within 50 + 5 s. The next reuses the connection.
_WATCH_SECONDS = (45, 50)
_OVERDUE_SECONDS = 5
# A watch that ends sooner has proved nothing, and renewing it at once could spin.
_SHORTEST_WATCH_SECONDS = 0.5
# The first is enough if nothing was missed. The second has time for a bookmark, which comes 2 s before the end.
_CATCH_UP_SECONDS = (1, 3)
_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 5.0
# A cache that stays fresh for this long has left its earlier failures behind.
_RECOVERED_SECONDS = 10
_ABSENT_RETRY_SECONDS = 5.0


class _Event(Struct, frozen=True):
    type: str
    object: msgspec.Raw


def may_resume(code: int, was_fresh: bool) -> bool:
    """Whether to go on from the last version after an error with this code, rather than list again.

    A watch that has just broken may, and so may one that is only throttled. But a server that stays away may return
    with a store from a backup, and would then accept a version from its future and send nothing.
    """
    return code == 429 or (was_fresh and code not in (404, 410))


class Cache(Generic[T_co]):
    """The objects of one kind, by `namespace/name`, or by name if they have no namespace."""

    def __init__(
        self,
        kind: Kind[T_co],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        keep: Callable[[T_co], bool] | None = None,
        index: Callable[[T_co], str] | None = None,
        optional: bool = False,
    ) -> None:
        """`keep` drops objects of no interest. An `optional` kind is empty until the cluster comes to serve it."""
        self.kind = kind
        self.synced = False
        """It has been filled at least once."""
        self.fresh = False
        """It is filled, its watch is open, and it has no gap to make up for."""
        self.unanswered = 0
        """How often the server was out of reach, or failed. One that throttles or asks for a new list is at work."""
        self.served = True
        """False while the cluster does not have this optional kind."""
        self._since = time.monotonic()
        """When `fresh` last changed."""
        self._version = ""
        """Where the next watch starts. Empty if a list must come first."""
        self._first_list = True
        self._path = kind.path(namespace=namespace)
        self._query = {"labelSelector": labels, "fieldSelector": fields}
        self._keep, self._index, self._optional = keep, index, optional
        self._decoder = msgspec.json.Decoder(kind.struct)
        self._objects: dict[str, T_co] = {}
        self._last_stored: T_co | None = None
        self._indexed: dict[str, dict[str, T_co]] = {}
        self._listeners: list[Callable[[T_co | None, T_co | None], None]] = []
        self._state_listeners: list[Callable[[], None]] = []

    @property
    def stale_seconds(self) -> float:
        """0 while it is fresh; otherwise the time since it found itself out of touch, or since it was made."""
        return 0.0 if self.fresh else time.monotonic() - self._since

    def get(self, key: str) -> T_co | None:
        return self._objects.get(key)

    def values(self) -> list[T_co]:
        return list(self._objects.values())

    def indexed(self, value: str) -> list[T_co]:
        """The objects for which `index` gives this value."""
        return list(self._indexed.get(value, {}).values())

    def subscribe(self, listener: Callable[[T_co | None, T_co | None], None]) -> None:
        """Calls `listener(old, new)` on the watch's thread after each change. It must not block."""
        self._listeners.append(listener)

    def subscribe_keys(self, listener: Callable[[str], None]) -> None:
        """Calls `listener` with the key of each object that changed."""

        def changed(old: Object | None, new: Object | None) -> None:
            if known := new or old:
                listener(known.metadata.key)

        self.subscribe(changed)

    def subscribe_freshness(self, listener: Callable[[], None]) -> None:
        self._state_listeners.append(listener)

    def put(self, key: str, new: Any) -> None:
        """Stores an object, or with None forgets it. A test may call this in place of the watch."""
        self._replace(key, new if new is not None and self._is_kept(new) else None)

    def _is_kept(self, found: Any) -> bool:
        return not self._keep or self._keep(found)

    def _replace(self, key: str, new: Any) -> None:
        old = self._objects.get(key)
        if old == new:
            return
        if new is None:
            del self._objects[key]
        else:
            self._objects[key] = new
        self._reindex(key, old, new)
        for listener in self._listeners:
            listener(old, new)

    def follow(self, api: Api, stopped: threading.Event) -> None:
        backoff = Backoff(_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
        while not stopped.is_set() and self._goes_on():
            try:
                if not (self._version and (self.fresh or self._catch_up(api, stopped))):
                    self._list(api)
                self._stay_current(api, stopped)
            except Exception as error:
                if self.fresh and time.monotonic() - self._since > _RECOVERED_SECONDS:
                    backoff.reset()
                stopped.wait(self._failed(error, backoff))

    def start(self, api: Api, stopped: threading.Event) -> None:
        threading.Thread(target=self.follow, args=(api, stopped), name=self.kind.plural, daemon=True).start()

    def _goes_on(self) -> bool:
        return True

    def _failed(self, error: Exception, backoff: Backoff) -> float:
        """Returns how long to wait."""
        if not (isinstance(error, ApiError) and may_resume(error.code, self.fresh)):
            self._version = ""
        if not isinstance(error, ApiError):
            log.error("the cache of %s failed", self.kind.plural, exc_info=error)
        elif error.code == 404 and self._optional:
            self._forget(set(self._objects))
            self.served, self.synced = False, True
            self._set_fresh(True)
            return _ABSENT_RETRY_SECONDS * random.uniform(0.5, 1)
        elif error.code != 410 and (self.fresh or not self.synced):
            log.warning("cannot watch %s: %s", self.kind.plural, error)
        if isinstance(error, ApiError) and (error.code == 0 or error.code >= 500):
            self.unanswered += 1
        self._set_fresh(False)
        return backoff.after(error)

    def _list(self, api: Api) -> None:
        # A list that fails halfway leaves objects that are newer than the old version.
        self._version = ""
        gone, version = set(self._objects), ""
        # The watch makes up for a first list that is behind. A later one could undo what has been seen and acted on.
        may_lag, self._first_list = self._first_list, False
        for page in _read_ahead(api.pages(self._path, self._query, may_lag)):
            version = page.metadata.resource_version
            gone.difference_update(self._store(item).metadata.key for item in page.items or ())
        self._forget(gone)
        self._version = version
        self.served = self.synced = True

    def _catch_up(self, api: Api, stopped: threading.Event) -> bool:
        """Replays what was missed while not yet fresh, and says whether that is known to be all of it.

        Nothing marks the end of a replay, but a bookmark comes only after it, and an empty watch had none to make.
        """
        for seconds in _CATCH_UP_SECONDS:
            seen = self._apply(self._watch(api, seconds), stopped)
            if not seen or "BOOKMARK" in seen:
                return True
        return False

    def _stay_current(self, api: Api, stopped: threading.Event) -> None:
        seconds = random.randint(*_WATCH_SECONDS)
        lines, opened = self._watch(api, seconds), time.monotonic()
        self._set_fresh(True)
        self._apply(lines, stopped)
        if time.monotonic() - opened > seconds + _OVERDUE_SECONDS:
            # This process was frozen or has fallen behind, so the next watch starts with a gap.
            self._set_fresh(False)

    def _watch(self, api: Api, seconds: int) -> Iterator[bytes]:
        query = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": self._version}
        query["timeoutSeconds"] = str(seconds)
        return api.stream(self._path, self._query | query, timeout=seconds + _OVERDUE_SECONDS)

    def _apply(self, lines: Iterator[bytes], stopped: threading.Event) -> set[str]:
        """Follows a watch to its end, and returns the types of its events."""
        seen: set[str] = set()
        opened = time.monotonic()
        for line in lines:
            if stopped.is_set():
                return seen
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                raise status_error(bytes(event.object))
            if event.type in ("ADDED", "MODIFIED"):
                metadata = self._store(event.object).metadata
            else:
                metadata = msgspec.json.decode(event.object, type=Object).metadata
                if event.type == "DELETED":
                    self.put(metadata.key, None)
            self._version = metadata.resource_version
            seen.add(event.type)
        if time.monotonic() - opened < _SHORTEST_WATCH_SECONDS:
            raise ApiError(0, "the API server ended the watch at once")
        return seen

    def _store(self, raw: msgspec.Raw) -> Object:
        try:
            found = self._decoder.decode(raw)
        except msgspec.ValidationError as error:
            unreadable = msgspec.json.decode(raw, type=Object)
            log.warning("ignoring this version of %s %s: %s", self.kind.name, unreadable.metadata.key, error)
            return unreadable
        key = found.metadata.key
        if not self._is_kept(found):
            self._replace(key, None)
            return found
        if like := self._objects.get(key) or self._last_stored:
            found = share(found, like)
        self._replace(key, found)
        self._last_stored = found
        return found

    def _forget(self, keys: set[str]) -> None:
        for key in keys:
            self.put(key, None)

    def _reindex(self, key: str, old: T_co | None, new: T_co | None) -> None:
        if not self._index:
            return
        # Add before removing: a reader on another thread must never find the object nowhere.
        if new:
            self._indexed.setdefault(self._index(new), {})[key] = new
        if old and (not new or self._index(old) != self._index(new)):
            bucket = self._indexed[self._index(old)]
            del bucket[key]
            if not bucket:
                del self._indexed[self._index(old)]

    def _set_fresh(self, fresh: bool) -> None:
        if fresh != self.fresh:
            self._since = time.monotonic()
            self.fresh = fresh
            for listener in self._state_listeners:
                listener()


class OnDemandCache(Cache[T_co]):
    """An optional kind that is watched only while it is wanted. At other times it is empty, and counts as fresh."""

    def __init__(
        self,
        kind: Kind[T_co],
        *,
        labels: str = "",
        fields: str = "",
        keep: Callable[[T_co], bool] | None = None,
        index: Callable[[T_co], str] | None = None,
    ) -> None:
        super().__init__(kind, labels=labels, fields=fields, keep=keep, index=index, optional=True)
        self.wanted = False
        self.synced = self.fresh = True
        self._following = False
        self._connection: tuple[Api, threading.Event] | None = None
        self._switch = threading.RLock()

    def want(self, wanted: bool) -> None:
        """It is not fresh from now until it has been filled. When no longer wanted, it empties within a minute."""
        with self._switch:
            self.wanted = wanted
            if wanted and not self._following and self._connection:
                self._following, self.synced = True, False
                self._set_fresh(False)
                super().start(*self._connection)

    def start(self, api: Api, stopped: threading.Event) -> None:
        with self._switch:
            self._connection = api, stopped
            self.want(self.wanted)

    def _goes_on(self) -> bool:
        with self._switch:
            if not self.wanted:
                self._forget(set(self._objects))
                self._version, self.synced = "", True
                self._set_fresh(True)
            self._following = self.wanted
            return self._following


def _read_ahead(pages: Iterator[Page]) -> Iterator[Page]:
    """The API server makes the next page while this one is stored. Each takes about as long as the other."""
    page = next(pages)
    with ThreadPoolExecutor(1) as pool:
        while page.metadata.next_page:
            following = pool.submit(next, pages)
            yield page
            page = following.result()
    yield page


class Caches:
    """A process's caches. Declare them and subscribe first, then `start`, so that no change is missed."""

    def __init__(self) -> None:
        self._caches: list[Cache[Object]] = []
        self._stopped = threading.Event()

    def watch(
        self,
        kind: Kind[T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        keep: Callable[[T], bool] | None = None,
        index: Callable[[T], str] | None = None,
        optional: bool = False,
    ) -> Cache[T]:
        cache = Cache(
            kind, namespace=namespace, labels=labels, fields=fields, keep=keep, index=index, optional=optional
        )
        self._caches.append(cache)
        return cache

    def watch_on_demand(
        self,
        kind: Kind[T],
        *,
        labels: str = "",
        fields: str = "",
        keep: Callable[[T], bool] | None = None,
        index: Callable[[T], str] | None = None,
    ) -> OnDemandCache[T]:
        cache = OnDemandCache(kind, labels=labels, fields=fields, keep=keep, index=index)
        self._caches.append(cache)
        return cache

    @property
    def synced(self) -> bool:
        return all(cache.synced for cache in self._caches)

    @property
    def fresh(self) -> bool:
        return all(cache.fresh for cache in self._caches)

    @property
    def unanswered(self) -> int:
        return sum(cache.unanswered for cache in self._caches)

    @property
    def stale_seconds(self) -> float:
        """0 while all are fresh; otherwise for how long the stalest has been out of touch."""
        return max((cache.stale_seconds for cache in self._caches), default=0.0)

    def subscribe_freshness(self, listener: Callable[[], None]) -> None:
        """Calls `listener` whenever one of the caches declared so far gains or loses touch."""
        for cache in self._caches:
            cache.subscribe_freshness(listener)

    def start(self, api: Api) -> None:
        # Imported late, to spare the commands that only read once.
        from core.kube import cache_metrics

        for cache in self._caches:
            cache_metrics.export(cache.kind.plural, partial(getattr, cache, "stale_seconds"))
            cache.start(api, self._stopped)

    def wait(self, timeout: float) -> bool:
        """Waits until all are fresh, and says whether they are."""
        deadline = time.monotonic() + timeout
        while not self.fresh and time.monotonic() < deadline and not self._stopped.wait(0.02):
            pass
        return self.fresh

    def stop(self) -> None:
        self._stopped.set()
