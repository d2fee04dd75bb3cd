"""Servers that decide nothing, to measure against.

They do the least that the protocol allows: filter echoes the names without parsing them, prioritize scores no node,
and the webhook reads only the review's UID. They use Flask, on devwarden's own server.
"""

from base64 import b64encode
from pathlib import Path

import click
import flask
import msgspec

from core.server import http
from core.server.http_server import SMALL_BODY
from core.server.tls import TlsFiles
from extender.main import LIMITS


class _Names(msgspec.Struct, rename="pascal"):
    node_names: msgspec.Raw


class _Request(msgspec.Struct):
    uid: str


class _Review(msgspec.Struct):
    request: _Request


def echo(body: bytes) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(body, type=_Names))


def allow(body: bytes, patch: str = "") -> bytes:
    response = {"uid": msgspec.json.decode(body, type=_Review).request.uid, "allowed": True}
    if patch:
        response |= {"patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


@click.group()
def baselines() -> None:
    pass


@baselines.command("flask")
@click.option("--listen", required=True)
@click.option("--tls-dir", type=Path)
@click.option("--patch", default="", help="A JSON patch for /mutate to answer with.")
def on_flask(listen: str, tls_dir: Path | None, patch: str) -> None:
    app, headers = flask.Flask("baseline"), {"Content-Type": "application/json"}
    app.add_url_rule("/ready", "ready", lambda: "")
    views = {
        "filter": lambda: (echo(flask.request.get_data()), headers),
        "prioritize": lambda: (flask.request.get_data() and b"[]", headers),
        "mutate": lambda: (allow(flask.request.get_data(), patch), headers),
    }
    for name, view in views.items():
        app.add_url_rule(f"/{name}", name, view, methods=["POST"])
    # It answers on the loop, which is the least that a call can cost.
    http.serve(app, listen, TlsFiles(tls_dir) if tls_dir else None, LIMITS, start=lambda: None, quick=SMALL_BODY)


if __name__ == "__main__":
    baselines()
