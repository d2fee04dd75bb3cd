"""The loop's first stage: looks at the host, and gathers all that is known into one snapshot."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from core.text.timestamps import timestamp
from plugin import metrics
from plugin.discovery.external import external_findings
from plugin.discovery.node_limits import limit_node_shares
from plugin.discovery.search import discover, explain_absence
from plugin.evaluation.snapshot import DeviceKey, Snapshot
from plugin.host.attributes import CachingReader
from plugin.host.clock import uptime
from plugin.host.hardware import Host
from plugin.host.hotplug import HotplugWatcher
from plugin.host.probes import Prober, Verdict
from plugin.model.advice import Advice
from plugin.model.desired_state import ClusterView, DesiredState
from plugin.model.holdings import AllocationState


class Scanner:
    def __init__(
        self,
        root: str,
        advise: Callable[[Snapshot], Advice],
        on_change: Callable[[], None],
        on_removal: Callable[[], None],
    ) -> None:
        """From any thread, `on_change` says that a scan may come out differently, and `on_removal` that a file went."""
        self.removed: frozenset[str] = frozenset()
        """The names of the files that have gone since the last scan began."""
        self._root, self._advise, self._on_change, self._on_removal = root, advise, on_change, on_removal
        self._reader = CachingReader(on_change)
        self._prober: Prober[DeviceKey] = Prober(root, on_change)
        self._watcher = HotplugWatcher(on_change, self._note_removal)

    def new_host(self) -> Host:
        return Host(self._root, reader=self._reader)

    def scan(self, desired: DesiredState, cluster: ClusterView, held: AllocationState) -> tuple[Snapshot, Advice]:
        self._reader.forget_unused()
        host, self.removed = self.new_host(), frozenset()
        findings = discover(desired.pools, host)
        for pool in (pool for pool in desired.pools if pool.spec.external):
            findings[pool.resource] = external_findings(held.allocatable.get(pool.resource, {}))
        snapshot = Snapshot(
            desired,
            host,
            findings,
            partial(explain_absence, host),
            uptime(),
            timestamp(time.time(), "milliseconds"),
            held.holdings,
            held.allocatable,
            cluster,
            certain=cluster.fresh and not held.error,
        )
        advice = self._advise(snapshot)
        findings |= advice.findings
        # Again, now that the power profiles are among them.
        limit_node_shares(findings[pool.resource] for pool in desired.pools if not pool.spec.external)
        return replace(snapshot, probes=self._probe(snapshot), withheld=advice.withheld), advice

    def watch(self, snapshot: Snapshot) -> None:
        """From now on, a change to whatever has been read of this snapshot's host calls `on_change`."""
        metrics.UNREADABLE_FILES.set(len(snapshot.host.unreadable))
        if self._watcher.watch(snapshot.host.folders):
            self._on_change()

    def close(self) -> None:
        self._watcher.close()
        self._prober.close()

    def _note_removal(self, names: set[str]) -> None:
        self.removed |= names
        self._on_removal()

    def _probe(self, snapshot: Snapshot) -> dict[DeviceKey, Verdict | None]:
        return self._prober.results(
            {
                (pool.resource, device.id): (device, pool.spec.health.probes)
                for pool in snapshot.pools
                if pool.spec.health.probes and not pool.spec.external
                for device in snapshot.findings[pool.resource].devices
            }
        )
