"""Reads the agents' counters of device-seconds from a Prometheus, or from anything that has its HTTP API."""

import math
import re
from base64 import b64encode
from contextlib import suppress
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes, urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec

from core.errors import UserError

METRIC = "devwarden_device_seconds_total"
# An agent keeps a counter for a day after its last holder, so steps of an hour miss none.
_LONGEST_STEP = 3600
_FEWEST_STEPS = 120
_TIMEOUT_SECONDS = 120
# A user and password come before the path, where an @ may be part of a tenant's name.
_LOGIN = re.compile(r"^([^/]*//)?([^/]*)@")


class Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]]


class _Data(msgspec.Struct):
    result: list[Series]


class _Reply(msgspec.Struct):
    data: _Data


def counters(url: str, token: str, start: float, end: float) -> list[Series]:
    """Each from its value at `start`, and as one series however often its agent's pod was replaced."""
    login, url = _LOGIN.search(url), _LOGIN.sub(r"\1", url)
    if not _is_http(url):
        raise UserError(f"{url!r} is not the URL of a Prometheus: write it like http://localhost:9090")
    span = math.ceil(end - start)
    steps = max(math.ceil(span / _LONGEST_STEP), min(span, _FEWEST_STEPS))
    step_ms = math.floor(1000 * (end - start) / steps)
    query = f"max by (node, pool, device, holder_namespace, epoch) (max_over_time({METRIC}[{step_ms}ms]) or {METRIC})"
    form = urlencode({"query": query, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step_ms}ms"})
    request = Request(f"{url.rstrip('/')}/api/v1/query_range?{form}")
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    elif login:
        request.add_unredirected_header("Authorization", f"Basic {b64encode(unquote_to_bytes(login[2])).decode()}")
    try:
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
            return msgspec.json.decode(reply.read(), type=_Reply).data.result
    except HTTPError as error:
        said = error.read(300).decode(errors="replace").strip()
        fix = (
            "set PROMETHEUS_TOKEN, or put user:password@ in the URL"
            if error.code in (401, 403)
            else "check --prometheus"
        )
        raise UserError(f"{url} answered {error.code} ({said}): {fix}") from error
    except (OSError, ValueError, HTTPException, msgspec.DecodeError) as error:
        raise UserError(f"cannot read {url}: {error}; check --prometheus, or use `kubectl port-forward`") from error


def _is_http(url: str) -> bool:
    with suppress(ValueError):
        return urlsplit(url).scheme in ("http", "https")
    return False
