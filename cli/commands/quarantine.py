import click

from cli import completion, options


@click.command("quarantine")
@click.argument("device", shell_complete=completion.devices)
@click.option("--reason", required=True, help="Why, for whoever finds it.")
@click.option("--drain", is_flag=True, help="Also move its holders, as if the device were lost.")
@click.option("--node", shell_complete=completion.nodes, help="Needed if several nodes have such a device.")
@options.cluster
@options.unused_namespace
def command(
    device: str, reason: str, drain: bool, node: str | None, kubeconfig: str | None, context: str | None
) -> None:
    """Keep new pods off a device, until it is released.

    DEVICE is an id from `devwarden devices`, the path of its file on the node, or the PCI address of a card, which
    covers every vGPU and virtual function on it, now and later.

    \b
    Example:
      devwarden quarantine /dev/dri/card1 --node gpu-3 --reason "fan is failing" --drain
    """
    from cli import quarantine
    from cli.inventory import reading
    from cli.output import print_line, warn
    from core.kube.client import Api
    from core.text.phrases import some

    api = Api.connect(kubeconfig, context)
    snapshot = reading.read(api, pods=False)
    target = quarantine.to_quarantine(snapshot, device, node)
    rows, found = target.rows, target.rows[0]
    quarantine.quarantine(api, target, reason, drain)
    print_line(f"{target.key} on {found.node} is quarantined.")
    if parts := some(row.id for row in rows if row.id != target.key):
        print_line(f"That covers {parts}.")
    if target.caveat:
        print_line(f"Note: {target.caveat}.")
    if holders := some(str(holder) for row in rows for holder in row.holders):
        outcome = "To be moved, as the pool's onLoss allows" if drain else "Left running; --drain moves them"
        print_line(f"{outcome}: {holders}")
    for warning in snapshot.warnings:
        warn(warning)
    if found.stale:
        warn(f"this takes effect when {found.node} reports again: {found.stale}")
