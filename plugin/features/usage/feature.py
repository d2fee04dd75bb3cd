"""Logs each grant and release, counts device-seconds, and reads the GPUs of pools with `telemetry` at each scrape."""

import logging
import socket
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace
from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from core.text.escaping import printable
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import Feature, FeatureContext
from plugin.features.usage.gpu_readings import READINGS, readings
from plugin.features.usage.ledger import VERSION, Hold, Ledger
from plugin.host.clock import uptime
from plugin.host.filetree import FileTree
from plugin.host.state_file import StateFile
from plugin.model.advice import Advice

log = logging.getLogger(__name__)

# Prometheus's own `namespace` and `pod` are the agent's.
LABELS = ("node", "pool", "device", "holder_namespace")


def create(context: FeatureContext) -> Feature:
    _METRICS.feature = UsageFeature(context)
    return _METRICS.feature


class UsageFeature:
    name = "usage"

    def __init__(self, context: FeatureContext) -> None:
        self._root, self._file = context.root, StateFile(context.state_dir, "usage.json", Ledger)
        stored = self._file.load()
        self._ledger = stored if stored and stored.boot_id == context.boot_id else Ledger(VERSION, context.boot_id)
        self._used = stored is not None
        if stored and stored is not self._ledger:
            _log("released", stored.holds)
        self._node = ""
        self._gpus: list[tuple[str, str, str]] = []
        """The pool, id and sysfs folder of each that is to be read."""

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        if node := snapshot.cluster.node:
            self._node = node.metadata.name
        elif snapshot.cluster.fresh:  # There is no cluster.
            self._node = socket.gethostname()
        self._gpus = [
            (pool.name, device.id, device.sysfs)
            for pool in snapshot.pools
            for device in (snapshot.findings[pool.resource].devices if pool.spec.telemetry else ())
            if device.sysfs
        ]
        before = {hold.key: hold for hold in self._ledger.holds}
        holds = list(_holds(snapshot, self._ledger))
        going_on = {(hold.key, hold.since) for hold in holds}
        ended = [hold for hold in before.values() if (hold.key, hold.since) not in going_on]
        _log("released", ended)
        _log("granted", [hold for hold in holds if hold.key not in before or before[hold.key] in ended])
        self._ledger = self._ledger.with_holds(holds, ended, snapshot.uptime)

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        self._used = self._used or bool(self._ledger.holds or self._ledger.totals)
        try:
            if self._used:
                self._file.save(self._ledger)
        except OSError as error:
            log.warning("cannot save who has held what: %s", error)
        return None

    def collect(self) -> Iterator[Metric]:
        """Nothing until the node's name is known, since a counter under another name would be counted twice."""
        node, ledger = self._node, self._ledger
        held = CounterMetricFamily(
            "devwarden_device_seconds", "Time for which a device was held.", labels=(*LABELS, "epoch")
        )
        for account, seconds in ledger.seconds(uptime()).items() if node else ():
            held.add_metric((node, account.pool, printable(account.device), account.namespace, account.epoch), seconds)
        yield held
        if node and self._gpus:
            yield from self._gpu_metrics(node, ledger)

    def _gpu_metrics(self, node: str, ledger: Ledger) -> Iterable[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                name, text, labels=(*LABELS, "holder_pod")
            )
            for name, (text, _, _) in READINGS.items()
        }
        tree = FileTree(self._root)
        for pool, device, sysfs in self._gpus:
            own = (hold for hold in ledger.holds if (hold.account.pool, hold.account.device) == (pool, device))
            holders = sorted({(hold.account.namespace, hold.pod) for hold in own}) or [("", "")]
            for name, value in readings(tree, sysfs):
                for holder in holders:
                    families[name].add_metric((node, pool, device, *holder), value)
        return families.values()


def _holds(snapshot: Snapshot, ledger: Ledger) -> Iterator[Hold]:
    """Those of pools' devices, and those that go on although their pool has been deleted."""
    before = {hold.key: hold for hold in ledger.holds}
    pools = {name: pool for pool in snapshot.pools for name in (pool.resource, *pool.spec.aliases)}
    for holding in snapshot.holdings:
        known = before.get((holding.resource, holding.share, holding.namespace, holding.name, holding.container))
        # A StatefulSet's new pod has the name of the old one.
        if known and (known.uid == holding.uid or not (known.uid and holding.uid)):
            yield replace(known, uid=holding.uid or known.uid)
        elif pool := pools.get(holding.resource):
            id_, findings = holding.share.partition("#")[0], snapshot.findings.get(pool.resource)
            by_id = {each.id: each.shares for each in (findings.devices if findings else ())}
            # A share that is held under an earlier id, or whose device is away, is like the pool's others.
            shares = by_id.get(id_) or max(by_id.values(), default=1)
            names = holding.resource, holding.share, holding.name, holding.container, holding.uid
            yield Hold(
                ledger.account(pool.name, id_, holding.namespace, snapshot.uptime), *names, 1 / shares, snapshot.uptime
            )


def _log(event: str, holds: Sequence[Hold]) -> None:
    for hold in holds:
        account = hold.account
        facts = {"pool": account.pool, "resource": hold.resource, "device": account.device, "share": hold.share}
        log.info(event, extra=facts | {"namespace": account.namespace, "pod": hold.pod, "container": hold.container})


class _Metrics(Collector):
    """The registry lasts as long as the process, and asks the latest feature."""

    feature: UsageFeature | None = None

    def collect(self) -> Iterable[Metric]:
        return self.feature.collect() if self.feature else ()


_METRICS = _Metrics()
REGISTRY.register(_METRICS)
