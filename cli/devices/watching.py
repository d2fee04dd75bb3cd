"""`devices --watch`: each change of a device, as a row or as data."""

import json
import time
from collections.abc import Iterator, Mapping

import click
import msgspec

from cli.devices.table import cells, headings
from cli.inventory.devices import DeviceRow
from cli.inventory.filtering import Filter
from cli.inventory.reading import Live
from cli.inventory.snapshot import Snapshot
from cli.output import Cell, print_data, print_table, warn

# Lets a burst of changes become one pass over the devices.
_PAUSE_SECONDS = 0.1

Rows = Mapping[tuple[str, str, str], DeviceRow]


def watch_devices(live: Live, snapshot: Snapshot, wanted: Filter, output: str) -> None:
    """Prints every device, then each one that changes, until interrupted."""
    wide, as_table = output == "wide", output in ("table", "wide")
    shown: Rows = {}
    columns = None
    warned: list[str] = []
    while True:
        warnings = snapshot.warnings + ([] if live.fresh else ["out of touch with the API server: retrying"])
        for warning in warnings:
            if warning not in warned:
                warn(warning)
        rows = {row.key: row for row in wanted.apply(snapshot)}
        changed = list(changes(shown, rows))
        table: list[list[Cell]] = [[kind, *cells(row, wide)] for kind, row in changed]
        if not as_table:
            _print_changes(changed, output)
        elif columns:
            columns.print(table)
        else:
            columns = print_table([f"{'EVENT':{len('MODIFIED')}}", *headings(wide)], table)
        shown, warned = rows, warnings
        time.sleep(_PAUSE_SECONDS)
        snapshot = live.next()


def changes(before: Rows, after: Rows) -> Iterator[tuple[str, DeviceRow]]:
    yield from (("DELETED", row) for key, row in before.items() if key not in after)
    yield from (("MODIFIED" if key in before else "ADDED", row) for key, row in after.items() if before.get(key) != row)


def _print_changes(changed: list[tuple[str, DeviceRow]], output: str) -> None:
    for kind, row in changed:
        change = {"type": kind, "device": msgspec.to_builtins(row)}
        if output == "json":
            click.echo(json.dumps(change))
        else:
            click.echo("---")
            print_data(change, output)
