import re

import click

from core.errors import UserError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MOST_DAYS = 400


def _seconds(_: click.Context, option: click.Parameter, text: str) -> int:
    match = re.fullmatch("([0-9]{1,9})([smhdw])", text.strip().lower())
    if not match or not 0 < (seconds := int(match[1]) * _UNITS[match[2]]) <= _MOST_DAYS * _UNITS["d"]:
        raise UserError(f"{option.opts[0]} takes a time such as 90m, 12h or 7d, up to {_MOST_DAYS}d, and not {text!r}")
    return seconds


@click.command("usage")
@click.option("--since", default="7d", show_default=True, metavar="TIME", callback=_seconds, help="How far back.")
@click.option(
    "--by",
    multiple=True,
    default=("namespace", "pool"),
    type=click.Choice(["namespace", "pool", "device"]),
    help="What to add up by. Repeatable. Default: namespace and pool.",
)
@click.option("--prometheus", envvar="PROMETHEUS_URL", show_envvar=True, metavar="URL", help="Where the metrics are.")
@click.option("-o", "--output", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
def command(since: int, by: tuple[str, ...], prometheus: str | None, output: str) -> None:
    """Show who held devices for how long, from your Prometheus.

    A shared device's time is divided by its number of shares. A bearer token may be given in PROMETHEUS_TOKEN.

    \b
    Examples:
      devwarden usage --since 7d --prometheus http://localhost:9090
      devwarden usage --by device --by namespace -o csv
    """
    import csv
    import os
    import sys
    import time

    from cli.output import print_data, print_table
    from cli.usage.prometheus import METRIC, counters
    from cli.usage.totals import columns, totals
    from core.text.escaping import printable
    from core.text.timestamps import timestamp

    if not prometheus:
        raise UserError(
            "give --prometheus or PROMETHEUS_URL, such as http://localhost:9090 after `kubectl port-forward`"
        )
    end = int(time.time())
    rows = totals(
        counters(prometheus, os.environ.get("PROMETHEUS_TOKEN", "").strip(), end - since, end), by, end - since
    )
    names = list(columns(by))
    if output == "json":
        usage = [dict(zip(names, key, strict=True)) | {"deviceSeconds": round(seconds, 1)} for key, seconds in rows]
        print_data({"start": timestamp(end - since), "end": timestamp(end), "usage": usage}, output)
    elif output == "csv":
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerows([[*names, "deviceSeconds"], *([*map(printable, key), f"{s:.1f}"] for key, s in rows)])
    elif rows:
        print_table([*map(str.upper, names), "DEVICE-HOURS"], ([*key, f"{s / 3600:.2f}"] for key, s in rows))
    else:
        click.echo(f"No device was held in that time, or this Prometheus has no {METRIC}.", err=True)
