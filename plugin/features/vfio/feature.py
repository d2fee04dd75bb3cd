"""Passthrough to VMs: creates and prepares devices, and remembers for discovery what sysfs stops telling."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING

from core.kube.meta import Struct
from plugin.discovery.search import discover
from plugin.evaluation.snapshot import Snapshot
from plugin.evaluation.verdict import Verdict
from plugin.features.interface import Feature, FeatureContext
from plugin.features.vfio.creation.records import Records
from plugin.features.vfio.originals import Binding, Originals
from plugin.features.vfio.preparer import Preparer
from plugin.host import vgpus
from plugin.host.hardware import Past
from plugin.host.state_file import StateFile
from plugin.model.advice import Advice
from plugin.model.errors import UnreadableError
from plugin.model.findings import Findings

if TYPE_CHECKING:
    from plugin.features.vfio.creation.creator import Creator

log = logging.getLogger(__name__)

_MIXED = "a VM cannot start with devices of two kinds from one resource, and this has {}: split the pool"


class _VgpuTypes(Struct, frozen=True):
    version: int
    names: dict[str, str] = {}


def create(context: FeatureContext) -> Feature:
    return VfioFeature(context)


def mixed_kinds(findings: Mapping[str, Findings]) -> Iterator[tuple[str, str]]:
    """Each resource whose devices virt-launcher would look for in several variables, with its warning."""
    for resource, found in findings.items():
        prefixes = {variable.prefix for device in found.devices for variable in device.variables}
        if len(prefixes) > 1:
            yield resource, _MIXED.format(" and ".join(sorted(prefixes)))


class VfioFeature:
    name = "vfio"

    def __init__(self, context: FeatureContext) -> None:
        self._originals = Originals(context)
        self._preparer = Preparer(context, self._originals)
        self._context, self._records = context, Records(context)
        self._creator: Creator | None = None
        """Loaded once there is something to create or to remove."""
        self._types_file = StateFile(context.state_dir, "vgpu-types.json", _VgpuTypes)
        self._names = (self._types_file.load() or _VgpuTypes(1)).names

    def advise(self, snapshot: Snapshot, advice: Advice) -> None:
        self._rediscover(snapshot, advice)
        advice.warnings += mixed_kinds({**snapshot.findings, **advice.findings})
        self._preparer.advise(snapshot, advice)
        creates = any(group.creates for pool in snapshot.pools for group in pool.spec.groups)
        if not self._creator and (creates or self._records.entries):
            from plugin.features.vfio.creation.creator import Creator

            self._creator = Creator(self._context, self._records)
        if self._creator:
            self._creator.advise(snapshot, advice, Past(vgpu_names=self._names))

    def reconcile(self, snapshot: Snapshot, verdict: Verdict) -> float | None:
        if self._names:
            try:
                self._types_file.save(_VgpuTypes(1, self._names))
            except OSError as error:
                log.warning("cannot save the names of the vGPU types: %s", error)
        if not self._creator:
            return self._preparer.reconcile(snapshot, verdict)
        # In turn, so that no function is prepared from a scan that is older than its card's last change.
        changed = self._creator.reconcile(snapshot, verdict)
        again = None if changed else self._preparer.reconcile(snapshot, verdict)
        return again or self._creator.check_again

    def _rediscover(self, snapshot: Snapshot, advice: Advice) -> None:
        """Searches again if what is remembered could change the outcome."""
        overlapping = {resource for resource, found in snapshot.findings.items() if found.units}
        # Those that overlap are searched too, or the second search would forget that they do.
        pools = [
            pool
            for pool in snapshot.pools
            if pool.resource in overlapping or any(group.pci or group.mdev for group in pool.spec.groups)
        ]
        groups = [group for pool in pools for group in pool.spec.groups]
        drivers = {each.address: each.driver for each in self._originals.entries.values() if isinstance(each, Binding)}
        stale = bool(drivers) and any(selector.driver for group in groups for selector in group.pci)
        if any(group.mdev for group in groups):
            visible: dict[str, str] = {}
            with suppress(UnreadableError):  # Discovery meets the same error, and reports it.
                visible = vgpus.nvidia_names(snapshot.host)
            self._names = self._names | visible
            stale |= self._names != visible
        if stale:
            # A shallow copy reads as the scan does, and adds to its folders and errors.
            host = copy(snapshot.host)
            host.past = Past(drivers, self._names)
            advice.findings |= discover(pools, host)
