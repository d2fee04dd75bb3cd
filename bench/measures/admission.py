"""Pod creation through the webhook"""

import json
import shutil
import ssl
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import jsonpatch
import msgspec

from bench import objects
from bench.figures import Row, interleaved, percentile, ratios
from bench.fleet import Fleet, fleet
from bench.processes import baseline, connect, part, post
from controller.admission import webhooks
from core.apis.devicepool import DEVICE_POOLS
from core.catalog.pools import Catalog
from core.names import SCHEDULER
from lab.commands import LabError
from lab.testing import workloads
from lab.testing.workloads import Manifest
from lab.waiting import wait_for
from manifests.render import assemble, find

# By the `app` label of the pods that each gets.
_TITLES = {"ours": "devwarden", "nothing": "do-nothing Flask", "canned": "Flask with a canned patch"}


def run(quick: bool) -> list[Row]:
    pods, repetitions = (60, 1) if quick else (600, 5)
    rows, created = [], 0
    with fleet() as cluster, ExitStack() as stack:
        state = cluster.plane.state
        tls = ssl.create_default_context(cafile=state / "ca.crt")
        tls.load_cert_chain(state / "admin.crt", state / "admin.key")
        for suffix in ("crt", "key"):
            shutil.copy(state / f"api.{suffix}", state / f"tls.{suffix}")
        cluster.create(objects.POOL)
        serving = f"--tls-dir={state}"
        webhook = stack.enter_context(part("webhook", cluster.credentials, serving, tls=tls))
        _register(cluster, "ours", webhook.port)
        _register(cluster, "nothing", stack.enter_context(baseline("flask", serving, tls=tls)).port)
        canned = baseline("flask", serving, f"--patch={_our_patch(cluster)}", tls=tls)
        _register(cluster, "canned", stack.enter_context(canned).port)
        wait_for("the last webhook to be in force", partial(_routed, cluster, "canned"))
        webhook.wait_until_quiet()
        idle, used = webhook.mebibytes, webhook.cpu_seconds
        for clients, who in ((1, "1 client"), (20, "20 clients")):
            times = interleaved(list(_TITLES), repetitions, partial(_create, cluster, tls, clients, pods))
            for percent in (50, 99):
                found = {app: [1000 * percentile(each, percent) for each in times[app]] for app in times}
                rows += [Row(f"{who}, p{percent}: {_TITLES[app]}", "ms", found[app]) for app in found]
                ratio = ratios(found["ours"], found["nothing"])
                rows += [Row(f"{who}, p{percent}: devwarden ÷ do-nothing", "", ratio, at_most=1.25)]
            created += repetitions * clients * (1 + pods // clients)
        each_pod = 1000 * (webhook.cpu_seconds - used) / created
        rows += [
            Row("The webhook's CPU time for each pod", "ms", [each_pod]),
            Row("Its RSS when idle", "MiB", [idle]),
            Row("Its peak RSS after those pods", "MiB", [webhook.peak_mebibytes]),
        ]
    return rows


def _register(cluster: Fleet, app: str, port: int) -> None:
    """The shipped configuration with the controller's match conditions, for one app's pods."""
    configuration = find(assemble(), "MutatingWebhookConfiguration", webhooks.NAME)
    expressions = webhooks.expressions(Catalog.of(cluster.api.list(DEVICE_POOLS)))
    authority = b64encode((cluster.plane.state / "ca.crt").read_bytes()).decode()
    for entry in configuration["webhooks"]:
        entry["clientConfig"] = {"url": f"https://127.0.0.1:{port}/mutate", "caBundle": authority}
        entry["matchConditions"].append({"name": webhooks.CONDITION, "expression": expressions[entry["name"]]})
        if "rules" not in entry:
            entry["rules"] = webhooks.RULES[entry["name"]]
        # A webhook that failed open would look fast.
        entry |= {"objectSelector": {"matchLabels": {"app": app}}, "failurePolicy": "Fail"}
    cluster.create(configuration | {"metadata": {"name": app}})


def _pod(app: str) -> Manifest:
    pod = workloads.pod(app, {objects.RESOURCE: 1})
    return pod | {"metadata": {"generateName": f"{app}-", "labels": {"app": app}}}


def _routed(cluster: Fleet, app: str) -> Manifest | None:
    pod = cluster.create(_pod(app), dry_run=True)
    return pod if pod["spec"]["schedulerName"] == SCHEDULER else None


def _our_patch(cluster: Fleet) -> str:
    """What devwarden changes. The API server's work of applying that is then seen apart from the webhook's."""
    after = wait_for("devwarden's webhook to be in force", partial(_routed, cluster, "ours"))
    before = cluster.create(_pod("no-webhook"), dry_run=True)
    changed = before | {"spec": after["spec"]}
    changed["metadata"] = before["metadata"] | {"annotations": after["metadata"].get("annotations", {})}
    return json.dumps(jsonpatch.make_patch(before, changed).patch)


def _create(cluster: Fleet, tls: ssl.SSLContext, clients: int, pods: int, app: str) -> list[float]:
    body, port = msgspec.json.encode(_pod(app)), int(cluster.plane.server.rpartition(":")[2])

    def client(_: int) -> list[float]:
        times = []
        with closing(connect(port, tls)) as connection:
            for _ in range(1 + pods // clients):
                started = time.perf_counter()
                reply = post(connection, "/api/v1/namespaces/default/pods", body)
                times.append(time.perf_counter() - started)
        if (json.loads(reply)["spec"]["schedulerName"] == SCHEDULER) == (app == "nothing"):
            raise LabError(f"the pods of {_TITLES[app]} went to another webhook")
        return times[1:]  # The first includes the handshake.

    with ThreadPoolExecutor(clients) as pool:
        return [seconds for times in pool.map(client, range(clients)) for seconds in times]
