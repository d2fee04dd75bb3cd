"""Reports the last run of each VM on this node, so that a controller that missed a whole run can still name it."""

import logging

from core.apis.nodedevices import VmRun
from core.kube.meta import Struct
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import Feature, FeatureContext
from plugin.host.state_file import StateFile
from plugin.model.advice import Advice

log = logging.getLogger(__name__)

_MOST_RUNS = 64


class _Runs(Struct, frozen=True):
    """This is a stored format."""

    version: int
    runs: tuple[VmRun, ...] = ()


def create(context: FeatureContext) -> Feature:
    return VmRunsFeature(context)


class VmRunsFeature:
    name = "vm_runs"

    def __init__(self, context: FeatureContext) -> None:
        self._file = StateFile(context.state_dir, "vm-runs.json", _Runs)
        self._runs = (self._file.load() or _Runs(1)).runs

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        current: dict[str, VmRun] = {}
        for holding in snapshot.holdings:
            pod = snapshot.cluster.pods.get(holding.pod_key) if holding.virtual_machine else None
            if pod and pod.metadata.uid == holding.uid and holding.resource in snapshot.findings:
                started = pod.metadata.creation_timestamp or ""
                new = VmRun(holding.namespace, holding.virtual_machine, holding.uid, started, {})
                devices = current.setdefault(holding.uid, new).devices
                devices[holding.resource] = (*devices.get(holding.resource, ()), holding.share.partition("#")[0])
        in_order = sorted((*self._runs, *current.values()), key=lambda run: run.started)
        latest = {(run.namespace, run.name): run for run in in_order}
        self._runs = tuple(sorted(latest.values(), key=lambda run: run.started)[-_MOST_RUNS:])
        advice.vm_runs = self._runs

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        if self._runs:
            try:
                self._file.save(_Runs(1, self._runs))
            except OSError as error:
                log.warning("cannot save the runs of the VMs: %s", error)
        return None
