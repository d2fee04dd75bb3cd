"""/health, /ready and /metrics, for the parts that serve no other HTTP."""

import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from core.listening import listener


def serve_status(listen: str, *, alive: Callable[[], bool], ready: Callable[[], bool]) -> None:
    probes = {"/health": alive, "/ready": ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with suppress(ConnectionError):  # A probe that has given up waiting.
                super().handle()

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            body = generate_latest() if path == "/metrics" else b""
            self.send_response((200 if probes[path]() else 503) if path in probes else (200 if body else 404))
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Probes would drown the log."""

    bound = listener(listen)
    server = ThreadingHTTPServer(bound.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = bound
    threading.Thread(target=server.serve_forever, args=(3600,), name="status", daemon=True).start()
