"""All that `check` has to say of one host."""

from dataclasses import dataclass, field

from cli.check.offers import Offer, Probing, offers
from cli.check.recording.format import load
from cli.check.recording.replay import replaying
from cli.check.survey import Candidate, survey
from core.catalog.pools import Pool
from plugin.config import Settings
from plugin.host.hardware import Host
from plugin.host.probes import probe_once
from plugin.model.devices import Device


@dataclass(frozen=True)
class Report:
    pools: list[Offer]
    candidates: list[Candidate]
    warnings: list[str]
    skipped: list[str] = field(default_factory=list)
    """What has no candidate, and why."""


def of_host(settings: Settings) -> Report:
    def probe(device: Device, pool: Pool) -> str:
        return probe_once(settings.root, device, pool.spec.health.probes) if pool.spec.health.probes else ""

    return _examine(settings, Host(settings.root), probe)


def of_recording(settings: Settings) -> Report:
    with replaying(load(settings.root), settings.root) as host:
        report = _examine(settings, host, probe=lambda device, pool: "")
    probed = (pool.resource for pool in settings.pools if pool.spec.health.probes)
    report.warnings.extend(f"{resource}: its probes are not run on a recording" for resource in probed)
    return report


def _examine(settings: Settings, host: Host, probe: Probing) -> Report:
    pools, warnings = offers(settings, host, probe)
    if not (host.resolve("/dev") or host.resolve("/sys")):
        warnings.append(f"{settings.root} has neither dev nor sys: give --root the folder that holds them")
    candidates, skipped = ([], []) if settings.configured else survey(host)
    warnings += [error for error in host.unreadable.values() if not any(error in each for each in warnings)]
    return Report(pools, candidates, [*settings.warnings, *warnings], skipped)
