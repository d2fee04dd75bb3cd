import click

from cli import completion, options
from cli.main import Failure
from core.errors import UserError


class _NoAnswer(Failure):
    """A script must not take an error for "no"."""

    exit_code = 2


@click.command("free")
@click.argument("resource", required=False, shell_complete=completion.pools)
@click.option("--need", type=click.IntRange(min=0), metavar="N", help="Ask whether N more pods of one share each fit.")
@click.option("--each", type=click.IntRange(min=1), metavar="M", help="With --need: each pod asks for M shares.")
@click.option("--node", shell_complete=completion.nodes, help="Count only this node.")
@click.option("-n", "--namespace", help="For someone without rights on the cluster. Default: the context's.")
@options.output
@options.cluster
def command(
    resource: str | None,
    need: int | None,
    each: int | None,
    node: str | None,
    namespace: str | None,
    output: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show how many shares are free, by pool and node.

    RESOURCE is a resource, an alias, or the name of a pool or of another DRA driver. With --need, the exit status is
    0 if they fit and 1 if they do not. An error is always 2. For a pool of whole cores, --need N without --each asks
    about one pod of N CPUs.

    \b
    Examples:
      devwarden free
      devwarden free nvidia.com/gpu --need 3 && kubectl apply -f three-vms.yaml
    """
    from cli.free.counting import count
    from cli.free.table import print_pools
    from cli.inventory import tenant_view
    from cli.output import print_data, print_line, warn
    from core.kube.client import Api

    if need is not None and not resource:
        raise click.UsageError("--need takes a RESOURCE, as in `devwarden free zigbee --need 1`")
    if each and need is None:
        raise click.UsageError("--each goes with --need, as in `devwarden free gpu --need 1 --each 4`")
    try:
        snapshot = tenant_view.read(Api.connect(kubeconfig, context), namespace)
        pools, verdict = count(snapshot, resource, node, need, each)
    except UserError as error:
        raise _NoAnswer(error) from error
    fits = verdict.fits if verdict else None
    for warning in snapshot.warnings:
        warn(warning)
    if output != "table":
        print_data({"pools": pools, "need": need, "fits": fits, "warnings": snapshot.warnings}, output)
    elif pools:
        print_pools(pools)
        if verdict:
            print_line()
            print_line(("Yes", "green") if fits else ("No", "red"), f": {verdict.reason}.")
    else:
        click.echo("No pools found. `devwarden check --node NAME` proposes some.", err=True)
    if fits is False:
        raise click.exceptions.Exit(1)
