import sys

import click

from cli import options
from core.errors import UserError


@click.command("uninstall")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="List what is held, and change nothing.")
@click.option("--force", is_flag=True, help="Carry on even if a node cannot be restored, or a pod does not end.")
@click.option(
    "--timeout", type=click.IntRange(min=0), default=90, show_default=True, metavar="SECONDS", help="For each wait."
)
@click.option("--for-helm", is_flag=True, help="Leave the namespace, the CRDs and the roles. The chart runs this.")
@options.cluster
def command(
    yes: bool, dry_run: bool, force: bool, timeout: int, for_helm: bool, kubeconfig: str | None, context: str | None
) -> None:
    """Let the agents restore the nodes, then remove devwarden and every pool.

    Pods that hold a device of a DRA pool are deleted. The others keep their devices, with the drivers and power
    settings that those have.

    \b
    Example:
      devwarden uninstall --dry-run
    """
    from cli.uninstall.steps import Removal
    from core.kube.client import Api

    removal = Removal(Api.connect(kubeconfig, context), timeout, force)
    removal.list_what_is_held()
    if dry_run:
        return
    if not for_helm:
        removal.refuse_a_helm_release()
    removal.require_agents()
    if not yes:
        if not sys.stdin.isatty():
            raise UserError("this removes devwarden and every pool: add --yes")
        click.confirm("Remove devwarden and every pool?", abort=True)
    removal.stop_admission()
    removal.remove_pools()
    removal.end_claim_holders()
    removal.restore_nodes()
    removal.stop_parts()
    removal.release_waiting_pods()
    removal.remove_records()
    if not for_helm:
        removal.remove_the_rest()
