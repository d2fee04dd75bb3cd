from typing import Any

import click

from cli import options
from cli.host_options import host_options


@click.command("check")
@host_options
@options.output
def command(output: str, **flags: Any) -> None:
    """Show what pools would offer on this host, and why not more.

    It needs no cluster and changes nothing. With no config, it prints a DevicePool for everything worth
    offering: USB and serial devices, GPUs, accelerators, vGPUs, cards on vfio-pci and isolated CPUs.

    \b
    Examples:
      devwarden check > pools.yaml
      devwarden check --config pools.yaml
      devwarden check --domain squat.ai --device '{name: fuse, groups: [{paths: [{path: /dev/fuse}]}]}'
    """
    from cli.check.printing import print_offers, print_survey
    from cli.check.report import of_host
    from cli.output import print_data, warn
    from plugin.config import load

    settings = load(**flags)
    report = of_host(settings)
    if output != "table":
        print_data(report, output)
        return
    if settings.configured:
        print_offers(report.pools)
    else:
        print_survey(report, "on this host" if settings.root == "/" else f"in {settings.root}")
    for warning in report.warnings:
        warn(warning)
