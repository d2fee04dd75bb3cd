"""Takes snapshots of the cluster, once or continuously. What the user may not list is left out, and said."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from cli.inventory.pods import POD_DETAILS
from cli.inventory.snapshot import Snapshot
from core.apis.devicepool import DEVICE_POOLS
from core.apis.nodedevices import NODE_DEVICES
from core.apis.power import POWER_CONFIGS, POWER_PROFILES
from core.catalog.pools import Catalog
from core.errors import UserError
from core.kube import resource_api
from core.kube.cache import Caches
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.events import EVENT_SOURCE, EVENTS, Event
from core.kube.meta import Kind, Object, T
from core.kube.nodes import NODES
from core.kube.pods import PODS
from core.names import NAMESPACE, PARTS_SELECTOR


@dataclass(frozen=True)
class Source:
    kind: Kind[Any]
    gap: str | None = None
    """What to tell a user who may not list it, if anything. With None, it is indispensable."""
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    keep: Callable[[Any], bool] | None = None


_POOLS = Source(DEVICE_POOLS)
_CONFIGS = Source(POWER_CONFIGS, "you may not list powerconfigs, so power profiles are left out")
_PROFILES = Source(POWER_PROFILES, "you may not list powerprofiles, so they are left out")
_REPORTS = Source(NODE_DEVICES)
_NODES = Source(NODES, "you may not list nodes, so their state is the controller's word")
_PARTS = Source(
    PODS,
    f"you may not list pods in {NAMESPACE}, so whether agents run is the controller's word",
    namespace=NAMESPACE,
    labels=PARTS_SELECTOR,
)
_PODS = Source(
    POD_DETAILS,
    "you may not list pods in all namespaces, so a pod counts only once its kubelet has admitted it",
    fields="status.phase!=Succeeded,status.phase!=Failed",
    keep=lambda pod: pod.asks_for_devices,
)
_EVENTS = Source(EVENTS, "", fields=f"source={EVENT_SOURCE}")
_NO_DRIVERS = "you may not list both resourceslices and resourceclaims, so other DRA drivers' devices are left out"
_SLICES = Source(resource_api.RESOURCE_SLICES, _NO_DRIVERS)
_CLAIMS = Source(resource_api.RESOURCE_CLAIMS, _NO_DRIVERS)
_CLASSES = Source(resource_api.DEVICE_CLASSES, "")
_DEVICE_SOURCES = (_POOLS, _CONFIGS, _PROFILES, _REPORTS, _NODES, _PARTS)
_DRA_SOURCES = (_SLICES, _CLAIMS, _CLASSES)


def read(api: Api, *, pods: bool = True) -> Snapshot:
    """Pods are needed only to count what is free."""

    def fetch(source: Source) -> list[Any] | None:
        with _unless_forbidden(source):
            found = api.list(source.kind, namespace=source.namespace, labels=source.labels, fields=source.fields)
            return list(filter(source.keep, found))
        return None

    sources = _sources(api) + ((_PODS,) if pods else ())
    with ThreadPoolExecutor(len(sources)) as threads:
        return _snapshot(dict(zip(sources, threads.map(fetch, sources), strict=True)))


def if_allowed(api: Api, kind: Kind[T], *, namespace: str = "", fields: str = "") -> list[T] | None:
    """None if the user may not list them, and empty if the cluster does not have the kind."""
    try:
        return api.list(kind, namespace=namespace, fields=fields)
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return None if error.code == 403 else []


class Live:
    """Follows the cluster. `everything` adds the pods and devwarden's events."""

    def __init__(self, api: Api, *, everything: bool) -> None:
        # `fresh` tells of an outage once; the caches would log it at every attempt.
        logging.getLogger("core.kube.cache").setLevel(logging.ERROR)
        self._api, self._caches, self._changed = api, Caches(), threading.Event()
        self._sources = _sources(api) + ((_PODS, _EVENTS) if everything else ())
        self._watched = {
            s: self._caches.watch(s.kind, namespace=s.namespace, labels=s.labels, fields=s.fields, keep=s.keep)
            for s in self._sources
            if _may_watch(api, s)
        }
        for cache in self._watched.values():
            cache.subscribe_keys(lambda _: self._changed.set())
        self._caches.subscribe_freshness(self._changed.set)

    def __enter__(self) -> "Live":
        self._caches.start(self._api)
        if not self._caches.wait(120):
            self._caches.stop()
            raise UserError("the API server did not finish listing within two minutes: try again")
        return self

    def __exit__(self, *_: object) -> None:
        self._caches.stop()

    @property
    def fresh(self) -> bool:
        return self._caches.fresh

    def next(self) -> Snapshot:
        """Waits until something has changed since the last call. The first call returns at once."""
        self._changed.wait()
        self._changed.clear()
        return _snapshot({s: self._watched[s].values() if s in self._watched else None for s in self._sources})

    def events(self) -> list[Event] | None:
        return self._watched[_EVENTS].values() if _EVENTS in self._watched else None


def _sources(api: Api) -> tuple[Source, ...]:
    """The server checks rights before it looks for a kind, so a refused list would not show that DRA is absent."""
    try:
        api.request("GET", f"/apis/{resource_api.API_VERSION}")
    except ApiError as error:
        # Any other trouble is met again by the lists, which explain it.
        if error.code == 0:
            raise
        if error.code == 404:
            return _DEVICE_SOURCES
    return _DEVICE_SOURCES + _DRA_SOURCES


def _may_watch(api: Api, source: Source) -> bool:
    path, query = source.kind.path(namespace=source.namespace), {"limit": "1"}
    with _unless_forbidden(source):
        version = msgspec.json.decode(api.request("GET", path, query=query), type=Object).metadata.resource_version
        # Only the status matters, so the watch is dropped unread.
        api.stream(path, {"watch": "1", "resourceVersion": version, "timeoutSeconds": "1"}, timeout=15)
        return True
    return False


@contextmanager
def _unless_forbidden(source: Source) -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError as error:
        raise UserError(f"cannot read the server's {source.kind.plural}: {error}; check --context") from error
    except ApiError as error:
        if error.code == 404:
            raise UserError("devwarden is not installed in this cluster: see `devwarden manifests --help`") from error
        if error.code == 401:
            raise UserError("the API server does not accept your credentials: log in again") from error
        if error.code != 403 or source.gap is None:
            raise


def _snapshot(found: Mapping[Source, list[Any] | None]) -> Snapshot:
    def by_key(source: Source) -> dict[str, Any] | None:
        objects = found.get(source)
        return None if objects is None else dict(sorted((each.metadata.key, each) for each in objects))

    gaps = (source.gap for source, objects in found.items() if objects is None and source.gap)
    return Snapshot(
        catalog=Catalog.of(found[_POOLS] or (), found[_CONFIGS] or (), found[_PROFILES] or ()),
        reports=by_key(_REPORTS) or {},
        nodes=by_key(_NODES),
        parts=found[_PARTS],
        pods=found.get(_PODS),
        gaps=list(dict.fromkeys(gaps)),
        serves_dra=_SLICES in found,
        slices=found.get(_SLICES),
        claims=by_key(_CLAIMS),
        classes=by_key(_CLASSES),
    )
