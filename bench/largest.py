"""The calls that cost the most memory for their size, against the webhook and the extender with the most pools.

    python -m bench.largest

The parts are real processes with no cluster: their pools are put into their caches, and the extender knows no node.
"""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import msgspec

import extender.main
import webhook.main
from bench.processes import Process
from core.apis.devicepool import DevicePool
from core.catalog.pools import MAX_POOLS, LiveCatalog
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from core.server import http
from extender.index import Index
from lab.simulation.local_control_plane import free_ports

_CALLERS = 8
_encode = msgspec.json.encode
_EVERY_POOL = {"resources": {"limits": {f"devwarden.io/p{number}": "1" for number in range(MAX_POOLS)}}}
_POD = {"spec": {"containers": [_EVERY_POOL]}}


def _nested(values: int) -> msgspec.Raw:
    return msgspec.Raw(b"[" + b",".join([b'{"a":' * 100 + b"0" + b"}" * 100] * (values // 101)) + b"]")


def _review(**spec: object) -> bytes:
    return _encode({"request": {"uid": "1", "object": {"spec": {"containers": [_EVERY_POOL]} | spec}}})


def _aliased(name: str) -> object:
    return {"name": name, "resources": {"limits": {f"example.com/p{number}": "1" for number in range(MAX_POOLS)}}}


def _calls(part: str) -> Iterator[tuple[str, str, bytes]]:
    if part == "webhook":
        yield "nested values", "/mutate", _review(future=_nested(600_000))
        yield "long tolerations", "/mutate", _review(tolerations=[{"key": "k" * 1000}] * 6500)
        yield "a long name", "/mutate", _review(containers=[_aliased("n" * 6_000_000)])
        yield "many aliases", "/mutate", _review(containers=[_aliased(str(number)) for number in range(78)])
        return
    names = msgspec.Raw(b"[" + b",".join(b'"%x"' % number for number in range(5_000_000)) + b"]")
    yield "5,000,000 names", "/filter", _encode({"Pod": _POD, "NodeNames": names})
    long = [f"\N{ELECTRIC PLUG}{number}".ljust(253, "n") for number in range(100_000)]
    nodes = [{"metadata": {"name": name}, "future": "f" * 350} for name in long]
    yield "100,000 long Nodes", "/filter", _encode({"Pod": _POD, "Nodes": {"items": nodes}})
    yield "the same, all passed", "/filter", _encode({"Pod": {}, "Nodes": {"items": nodes}})
    yield "empty Nodes", "/filter", _encode({"Pod": _POD, "Nodes": {"items": [0] * 5_500_000}})
    yield "a nested pod", "/filter", _encode({"Pod": {"spec": {"securityContext": {"a": _nested(5_500_000)}}}})
    yield "nested victims", "/preempt", _encode({"Pod": {"spec": {"securityContext": {"a": _nested(1_490_000)}}}})


def _serve(part: str, listen: str) -> None:
    catalog = LiveCatalog(Caches())
    for number in range(MAX_POOLS):
        inject = {"tolerations": [{"key": str(number)}]}
        spec = {"groups": [{"paths": [{"path": "/dev/null"}]}], "aliases": [f"example.com/p{number}"], "inject": inject}
        pool = msgspec.convert({"metadata": {"name": f"p{number}"}, "spec": spec}, DevicePool)
        catalog.device_pools.put(pool.metadata.name, pool)
    catalog.device_pools.synced = catalog.power_configs.synced = catalog.power_profiles.synced = True
    started = partial(print, flush=True)
    if part == "webhook":
        app = webhook.main.application(catalog, DeviceClasses(catalog), "devwarden", lambda: True)
        http.serve(app, listen, None, webhook.main.LIMITS, start=started)
    else:
        app = extender.main.application(catalog, Index(Caches()), lambda: True)
        http.serve(app, listen, None, extender.main.LIMITS, start=started)


def _status(port: int, path: str, body: bytes, _caller: int) -> int | str:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request("POST", path, body)
            reply = connection.getresponse()
            reply.read()
            return reply.status
    except OSError:
        return "closed"


def _measure(part: str) -> None:
    [port] = free_ports(1)
    command = [sys.executable, "-m", "bench.largest", part, f"127.0.0.1:{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdout
            child.stdout.readline()
            for title, path, body in _calls(part):
                started = time.monotonic()
                alone = _status(port, path, body, 0)
                seconds = time.monotonic() - started
                with ThreadPoolExecutor(_CALLERS) as pool:
                    together = Counter(pool.map(partial(_status, port, path, body), range(_CALLERS)))
                peak = Process(child.pid, port).peak_mebibytes
                print(f"{part}, {title}, {len(body) >> 20} MiB: {alone} in {seconds:.1f} s alone,", end=" ")
                print(f"{dict(together)} together; peak so far {peak:.0f} MiB", flush=True)
        finally:
            child.terminate()


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve(*sys.argv[1:])
    else:
        _measure("webhook")
        _measure("extender")
