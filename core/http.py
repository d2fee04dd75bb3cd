"""JSON over HTTP, for the webhook and the extender: Flask on one gunicorn worker with threads.

One worker means one cache, so no two answers disagree. This module alone caps bodies, turns a malformed
one into a 4xx, and measures requests. On SIGTERM, requests in flight are answered before the process ends.
"""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import flask
import msgspec
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.http.errors import ParseException
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, generate_latest
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge

from core.listening import listener
from core.signals import stop_event
from core.text import printable
from core.tls import STALL_SECONDS, TlsFiles

log = logging.getLogger(__name__)

MIB = 1 << 20
# Kubernetes' own objects have more, so for them the limit on bytes comes first.
_BYTES_PER_VALUE = 12
_HARMLESS_VALUES = 100_000

Verb = Callable[[bytes], object]
"""From a request's body to what msgspec encodes as the reply. A decoding error in it becomes a 400."""

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_DURATION = Histogram("devwarden_http_request_seconds", "Time to read and answer a call.", ["path"], buckets=_BUCKETS)
_ERRORS = Counter("devwarden_http_errors", "Requests answered with an error status.", ["path", "code"])

_GUNICORN = {
    "workers": 1,
    "worker_class": "core.http_worker.Worker",
    "threads": 16,
    # Go keeps an idle connection for 90 s, and does not repeat a POST that meets a closing one.
    "keepalive": 120,
    "graceful_timeout": 10,
    "control_socket_disable": True,
}


def application(verbs: Mapping[str, Verb], *, max_body: int, ready: Callable[[], bool]) -> flask.Flask:
    """POST for each of `verbs`, by path, and GET for /health, /ready and /metrics."""
    app = flask.Flask("devwarden", static_folder=None)
    for path, verb in verbs.items():
        app.add_url_rule(path, path, _view(path, verb, max_body), methods=["POST"])
    app.add_url_rule("/health", "health", lambda: "")
    app.add_url_rule("/ready", "ready", lambda: ("", 200 if ready() else 503))
    app.add_url_rule("/metrics", "metrics", lambda: (generate_latest(), {"Content-Type": CONTENT_TYPE_LATEST}))
    app.register_error_handler(HTTPException, _error)
    return app


def serve(app: flask.Flask, listen: str, tls: TlsFiles | None, start: Callable[[], None]) -> None:
    """Serves until a signal. Threads do not survive gunicorn's fork, so `start` is called after it."""
    settings = _GUNICORN | {"logger_class": _JsonLogger, "post_worker_init": lambda _worker: start()}
    if tls:
        if not _await_certificate(tls):
            return
        tls.context()
        settings |= {"certfile": str(tls.certificate), "ssl_context": lambda _config, _default: tls.context()}
    # Bound here because gunicorn would retry for seconds, and takes no address to mean IPv4 alone.
    _Server(app, settings | {"bind": f"fd://{listener(listen).detach()}"}).run()


def _await_certificate(tls: TlsFiles) -> bool:
    """On a first install the certificate comes a moment later, and to exit would cost a restart's back-off."""
    if not tls.issued:
        stopped = stop_event()
        log.warning("waiting for %s and %s to appear", tls.certificate, tls.key)
        while not tls.issued:
            if stopped.wait(0.1):
                return False
    return True


def _view(path: str, verb: Verb, max_body: int) -> Callable[[], flask.Response]:
    duration = _DURATION.labels(path)

    def view() -> flask.Response:
        started = time.perf_counter()
        try:
            reply = msgspec.json.encode(verb(_body(max_body)))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadRequest(f"malformed body: {printable(str(error), limit=200)}") from error
        duration.observe(time.perf_counter() - started)
        return flask.Response(reply, content_type="application/json")

    return view


def _body(limit: int) -> bytes:
    request = flask.request
    if (request.content_length or 0) <= limit:
        if connection := request.environ.get("gunicorn.socket"):
            connection.settimeout(STALL_SECONDS)
        try:
            # A chunked body states no length, so one byte too many is how it shows.
            body = request.input_stream.read(limit + 1)
        except (OSError, ParseException) as error:
            raise BadRequest("the body did not arrive whole") from error
        if len(body) <= limit:
            _refuse_crumbs(body, max(limit // _BYTES_PER_VALUE, _HARMLESS_VALUES))
            return body
    raise RequestEntityTooLarge(f"the body is over the limit of {limit / MIB:g} MiB")


def _refuse_crumbs(body: bytes, most: int) -> None:
    """A tiny value takes twenty times its size once decoded. Each follows one of these marks, so this errs high."""
    if len(body) > most and sum(map(body.count, (b",", b"[", b"{"))) > most:
        raise RequestEntityTooLarge(f"the body is over the limit of {most:,} values")


def _error(error: HTTPException) -> flask.Response:
    # The rule, not the path asked for, so that a caller cannot invent label values.
    if rule := flask.request.url_rule:
        log.warning("%s", error.description, extra={"path": rule.rule, "code": error.code})
    _ERRORS.labels(rule.rule if rule else "other", error.code).inc()
    return flask.Response(f"{error.description}\n", error.code, content_type="text/plain; charset=utf-8")


class _JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's own messages the way of all others."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log = logging.getLogger("gunicorn")


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: flask.Flask, settings: Mapping[str, object]) -> None:
        self._app, self._settings = app, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> flask.Flask:
        return self._app
