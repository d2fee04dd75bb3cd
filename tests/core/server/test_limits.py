"""The webhook and the extender refuse a call past a limit, in a process that may not grow."""

from tests.memory_cap import capped, linux

# A chunked body states no length, so it is read as far as the limit.
CALLS = """
import io
from core.dra.device_classes import DeviceClasses
from core.kube.cache import Caches
from core.catalog.pools import LiveCatalog
from extender.index import Index
import extender.main, webhook.main

class Endless(io.RawIOBase):
    def read(self, size):
        return b" " * size

catalog = LiveCatalog(Caches())
admission = webhook.main.application(catalog, DeviceClasses(catalog), "", lambda: True)
for app, path, start, crumbs in (
    (admission, "/mutate", b'{"request": {"object": {"spec": ', 10**6),
    (extender.main.application(catalog, Index(Caches()), lambda: True), "/filter", b'{"Pod": {"status": ', 10**7),
):
    endless = {"wsgi.input": Endless(), "CONTENT_LENGTH": ""}
    for call in ({"environ_overrides": endless}, {"data": start + b"[" * 100_000}, {"data": b"1," * crumbs}):
        reply = app.test_client().post(path, **call)
        print(reply.status_code, reply.text.partition(":")[0].strip())
"""


@linux
def test_a_body_that_is_endless_or_bottomless_or_all_crumbs_is_refused_under_the_cap():
    result = capped("-c", CALLS)
    assert result.stdout.splitlines() == [
        "413 the body is over the limit of 7 MiB",
        "400 malformed body",
        "413 the body is over the limit of 611,669 values",
        "413 the body is over the limit of 64 MiB",
        "400 malformed body",
        "413 the body is over the limit of 5,592,405 values",
    ], result.stderr


COSTLY_CALLS = """
from tests.builders import device_pool
from tests.extender.test_verbs import Extender
from tests.webhook import test_admission as admission

crumbs = b'{"Pod": {"spec": {"securityContext": {"a": [' + b'{"a":{}},' * 1_500_000 + b"0]}}}}"
names = b'{"Pod": {}, "NodeNames": [' + b'"ab",' * 5_000_000 + b'"ab"]}'
for path, body in (("/filter", names), ("/prioritize", names), ("/filter", crumbs), ("/preempt", crumbs)):
    print(Extender().client.post(path, data=body).text.strip())

admission.POOLS[:] = [
    device_pool(f"p{n}", aliases=[f"example.com/p{n}"], inject={"tolerations": [{"key": str(n)}]}) for n in range(200)
]
greedy = admission.container({f"example.com/p{n}": "1" for n in range(200)}, name="n" * 2_000_000)
pod = admission.pod(containers=[greedy], tolerations=[{"key": "k" * 1000}] * 2000)
print(len(admission.admitted(pod, admission.webhook())["spec"]["tolerations"]))
"""


@linux
def test_a_call_that_would_grow_many_times_over_is_answered_or_refused_under_the_cap():
    result = capped("-c", COSTLY_CALLS)
    assert result.stdout.splitlines() == [
        "the call is over the limit of 100,000 nodes",
        "the call is over the limit of 100,000 nodes",
        "the pod is over the limit of 600,000 values",
        "the call is over the limit of 1,500,000 values",
        "2200",
    ], result.stderr[-2000:]
