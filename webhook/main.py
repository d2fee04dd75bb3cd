"""Serves /mutate and /warn from the pools in memory.

It answers from the last known pools while its watch is down, since refusing pods would be worse, and says so.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from flask import Flask
from prometheus_client import Counter
from werkzeug.exceptions import ServiceUnavailable

from core.apis.devicepool import PoolStatus
from core.catalog.pools import LiveCatalog, Pool
from core.dra.device_classes import DeviceClasses
from core.dra.quotas import RESOURCE_QUOTAS
from core.kube.cache import Caches
from core.kube.client import Api
from core.server import http
from core.server.http_server import MIB, Limits
from core.server.tls import TlsFiles
from webhook import reviews, verdicts
from webhook.draft import Context
from webhook.verdicts import Verdict

log = logging.getLogger(__name__)

# A review may hold two objects of 3 MiB each.
MAX_BODY = (2 * 3 + 1) * MIB
LIMITS = Limits(http.MAX_CONNECTIONS, MAX_BODY, buffered=64 * MIB)
# Most reviews, whose rules cost little more than a hand-over to a thread would.
_QUICK_BODY = 16 << 10

_STALE = "devwarden's webhook is out of touch with the API server, and went by the pools that it last saw"

_REVIEWS = Counter("devwarden_webhook_reviews", "Reviews, by what came of them.", ["subject", "outcome"])


def run(api: Api, listen: str, tls: TlsFiles | None, scheduler: str) -> None:
    caches = Caches()
    catalog = LiveCatalog(caches)
    classes = DeviceClasses(catalog)

    def start() -> None:
        classes.caches.start(api)
        caches.start(api)

    app = application(catalog, classes, scheduler, lambda: caches.fresh)
    http.serve(app, listen, tls, LIMITS, start=start, quick=_QUICK_BODY)


def application(catalog: LiveCatalog, classes: DeviceClasses, scheduler: str, fresh: Callable[[], bool]) -> Flask:
    def status(pool: Pool) -> PoolStatus:
        found = catalog.device_pools.get(pool.name)
        return found.status if found else PoolStatus()

    def context() -> Context:
        if not catalog.synced:
            raise ServiceUnavailable("the pools have not been read yet")
        return Context(catalog.current, scheduler, status, classes)

    def dated(verdict: Verdict) -> Verdict:
        if fresh():
            return verdict
        # A pod's controller shows a refusal and never a warning.
        refusal = verdict.refusal and f"{verdict.refusal} ({_STALE})"
        return replace(verdict, warnings=[*verdict.warnings, _STALE], refusal=refusal)

    def mutate(body: bytes) -> object:
        request = reviews.read(body)
        verdict = Verdict()
        if request.object and request.operation == "CREATE":
            verdict = dated(verdicts.on_pod(request.object, context()))
        elif request.object and request.old_object:
            verdict = verdicts.on_update(request.object, request.old_object, context())
        return _answer("pod", request, verdict)

    def warn(body: bytes) -> object:
        request = reviews.read(body)
        if request.object and request.object.get("kind") == RESOURCE_QUOTAS.name:
            return _answer("quota", request, verdicts.on_quota(request.object, context()))
        workload = request.object
        verdict = dated(verdicts.on_workload(workload, request.old_object, context())) if workload else Verdict()
        return _answer("workload", request, verdict)

    return http.application({"/mutate": mutate, "/warn": warn}, max_body=MAX_BODY, ready=lambda: catalog.synced)


def _answer(subject: str, request: reviews.Request, verdict: Verdict) -> object:
    outcomes = {"refused": verdict.refusal, "changed": verdict.patch, "warned": verdict.warnings}
    _REVIEWS.labels(subject, next((name for name, found in outcomes.items() if found), "unchanged")).inc()
    if verdict.refusal:
        log.info("refused a %s: %s", subject, verdict.refusal, extra={"namespace": request.namespace})
    return reviews.reply(request, verdict)
