"""Starts the caches and serves the verbs."""

from collections.abc import Callable

from flask import Flask

from core import http
from core.api import Api
from core.cache import Caches
from core.catalog import LiveCatalog
from core.listening import listener
from core.status_server import serve_status
from core.tls import TlsFiles
from extender.index import Index
from extender.verbs import Verbs

# A scheduler without `nodeCacheCapable` sends whole Nodes: room for 5,000 of 13 KiB each.
MAX_BODY = 64 * http.MIB


def run(api: Api, listen: str, tls: TlsFiles | None, status_listen: str | None) -> None:
    caches = Caches()
    app = application(LiveCatalog(caches), Index(caches), lambda: caches.fresh)
    if status_listen:
        # The worker binds it, where a bad address would be a crash and not a message.
        listener(status_listen).close()

    def start() -> None:
        caches.start(api)
        if status_listen:
            serve_status(status_listen, alive=lambda: True, ready=lambda: caches.fresh)

    http.serve(app, listen, tls, start)


def application(catalog: LiveCatalog, index: Index, fresh: Callable[[], bool]) -> Flask:
    verbs = Verbs(catalog, index, fresh)
    paths: dict[str, http.Verb] = {"/filter": verbs.filter, "/prioritize": verbs.prioritize, "/preempt": verbs.preempt}
    return http.application(paths, max_body=MAX_BODY, ready=fresh)
