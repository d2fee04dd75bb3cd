import os
from dataclasses import replace
from typing import Any

import click

from cli import options
from cli.host_options import config_options, node_options, refuse_two_hosts, root_option


@click.command("check")
@config_options
@root_option(", or a file from `devwarden record`", file_okay=True)
@node_options
@options.cluster
@options.output
def command(
    output: str,
    node: str | None,
    image: str | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    **flags: Any,
) -> None:
    """Show what pools would offer on a host, and why not more.

    It changes nothing, and needs a cluster only for --node. With no config, it prints a DevicePool for everything worth
    offering: USB and serial devices, GPUs, accelerators, vGPUs, cards on vfio-pci and isolated CPUs.

    \b
    Examples:
      devwarden check > pools.yaml
      devwarden check --config pools.yaml --node node-a
      devwarden check --domain squat.ai --device '{name: fuse, groups: [{paths: [{path: /dev/fuse}]}]}'
    """
    from cli.check.printing import print_offers, print_survey
    from cli.check.remote import of_node
    from cli.check.report import of_host, of_recording
    from cli.node_pod import NodePod
    from cli.output import print_data, warn
    from core.kube.client import Api
    from plugin.config import load

    settings = load(**flags)
    if not (settings.pools or flags["config"] or flags["device"]):
        # A config.yaml that merely lies in the working directory may be another program's.
        settings = replace(settings, configured=False)
    refuse_two_hosts(node, image, settings.root)
    if node is not None:
        pod = NodePod.on(Api.connect(kubeconfig, context), node, image, namespace)
        report, place = of_node(settings, pod), f"on {pod.node.metadata.name}"
    else:
        report = of_host(settings) if os.path.isdir(settings.root) else of_recording(settings)
        place = "on this host" if settings.root == "/" else f"in {settings.root}"
    if output != "table":
        print_data(report, output)
        return
    if settings.configured:
        print_offers(report.pools)
    else:
        print_survey(report, place)
    for warning in report.warnings:
        warn(warning)
