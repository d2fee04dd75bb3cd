"""The AdmissionReview wire format."""

from typing import Any

import msgspec

from core.kube.meta import Struct
from core.text.escaping import printable
from webhook.verdicts import Verdict

# Where the API server would cut a warning.
_WARNING_LENGTH = 256


class Request(Struct, frozen=True):
    uid: str
    operation: str = "CREATE"
    namespace: str = ""
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _Review(Struct, frozen=True):
    request: Request


_DECODER = msgspec.json.Decoder(_Review)


def read(body: bytes) -> Request:
    return _DECODER.decode(body).request


def reply(request: Request, verdict: Verdict) -> object:
    response: dict[str, object] = {"uid": request.uid, "allowed": not verdict.refusal}
    if verdict.refusal:
        response["status"] = {"code": 400, "message": printable(verdict.refusal, limit=1024)}
    if verdict.patch:
        # msgspec writes bytes as base64, which is what the field takes.
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(verdict.patch)}
    if verdict.warnings:
        response["warnings"] = [printable(warning, limit=_WARNING_LENGTH) for warning in verdict.warnings]
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
