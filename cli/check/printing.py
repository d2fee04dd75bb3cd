"""The results of `check`, for a terminal."""

from collections.abc import Iterator, Sequence

import click

from cli.check.offers import Offer, OfferedDevice
from cli.check.report import Report
from cli.output import print_table
from core.text.escaping import printable
from core.yamlfile import dump

_LOCAL = "Another node may have something else in that place: in a cluster of several, add a `nodeSelector`."


def print_offers(offers: Sequence[Offer]) -> None:
    if not offers:
        click.echo("No pools.")
        return
    print_table(("RESOURCE", "DEVICES", "CAPACITY"), ((o.resource, len(o.devices), o.capacity) for o in offers))
    for offer in offers:
        click.secho(f"\n{offer.resource}", bold=True)
        lines = [line for device in offer.devices for line in _device_lines(device)]
        lines += [f"No match: {reason}" for reason in offer.unmatched]
        lines += [f"Note: {note}" for note in offer.notes]
        for line in lines:
            click.echo(f"  {printable(line)}")


def print_survey(report: Report, place: str) -> None:
    """As YAML with comments, so that it can be saved and applied as it is."""
    if report.candidates:
        _comment(f"No config was given. Here is a DevicePool for everything worth offering {place}.")
    else:
        _comment(f"No config was given, and there is no device worth offering {place}.")
    for skipped in report.skipped:
        _comment(f"Left out: {skipped}")
    for candidate in report.candidates:
        click.echo("---")
        for description in candidate.descriptions:
            _comment(description, bold=True)
        for note in candidate.notes + [_LOCAL] * candidate.local:
            _comment(note)
        click.echo(dump([candidate.pool]), nl=False)


def _comment(text: str, bold: bool = False) -> None:
    click.secho(f"# {printable(text)}", bold=bold or None)


def _device_lines(device: OfferedDevice) -> Iterator[str]:
    shares = f", {device.shares} shares" if device.shares > 1 else ""
    yield f"{device.id}: {device.health}{shares}" + (f": {device.reason}" if device.reason else "")
    for path in device.paths:
        how = f"{'mounted ' * (path.type == 'Mount')}{path.permissions}"
        yield f"  {path.host} -> {path.container}  ({how}, owner {path.owner}, mode {path.mode})"
    yield from (f"  {name}={value}" for name, value in device.env.items())
