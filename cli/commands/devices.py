from typing import Any

import click

from cli import completion, options


@click.command("devices")
@click.argument("resource", required=False, shell_complete=completion.pools)
@click.option("--node", shell_complete=completion.nodes, help="Only this node's.")
@click.option(
    "--health",
    multiple=True,
    type=click.Choice(["Healthy", "Unhealthy", "Missing", "Quarantined"], case_sensitive=False),
    help="Only those in this state. Repeatable.",
)
@click.option("--held/--idle", default=None, help="Only those with a holder, or with none.")
@click.option("-n", "--namespace", help="Only those with a holder in this namespace.")
@click.option("-w", "--watch", is_flag=True, help="Keep running, and print each change.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "wide", "json", "yaml"]),
    default="table",
    show_default=True,
    help="wide adds the API, NUMA node, files with mode and owner, and attributes.",
)
@options.cluster
def command(
    resource: str | None, watch: bool, output: str, kubeconfig: str | None, context: str | None, **criteria: Any
) -> None:
    """List devices, with their health and holders.

    RESOURCE is a resource, an alias, or the name of a pool or of another DRA driver. AGE is the time in the present
    health. A health that ends in ? may be out of date, as when the agent has stopped reporting.

    \b
    Examples:
      devwarden devices zigbee --watch
      devwarden devices --health missing --health unhealthy
    """
    from cli.devices import table, watching
    from cli.inventory import reading, tenant_view
    from cli.inventory.filtering import Filter
    from cli.inventory.pools import named_resource, require_node
    from cli.inventory.snapshot import Snapshot
    from cli.inventory.tenant_rows import held_devices
    from cli.output import print_data, warn
    from core.kube.client import Api
    from core.kube.pods import PODS

    def wanted(snapshot: Snapshot) -> Filter:
        require_node(snapshot, criteria["node"])
        return Filter(named_resource(snapshot, resource) if resource else None, **criteria)

    api = Api.connect(kubeconfig, context)
    if watch:
        with reading.Live(api, everything=False) as live:
            snapshot = live.next()
            watching.watch_devices(live, snapshot, wanted(snapshot), output)
        return
    seen = tenant_view.read(api, criteria["namespace"], pods=False)
    if isinstance(seen, Snapshot):
        rows = wanted(seen).apply(seen)
    else:
        held = held_devices(api.list(PODS, namespace=seen.namespace), seen)
        rows = Filter(seen.named(resource).resource if resource else None, **criteria).among(held)
    for warning in seen.warnings:
        warn(warning)
    if output in ("json", "yaml"):
        print_data({"devices": rows, "warnings": seen.warnings}, output)
    elif rows:
        table.print_devices(rows, wide=output == "wide")
    elif criteria["health"] or criteria["namespace"] or criteria["held"] is not None:
        click.echo("No device matches.", err=True)
    else:
        click.echo("No devices found. `devwarden doctor` says why a pool matches nothing.", err=True)
