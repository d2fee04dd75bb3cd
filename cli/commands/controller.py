from typing import Any

import click

from cli import options


@click.command("controller")
@click.option("--dry-run", is_flag=True, help="Report each pod that would be evicted or deleted, and leave it.")
@click.option(
    "--evictions-per-minute",
    type=click.IntRange(min=1),
    default=30,
    show_default=True,
    help="For the whole cluster. A third of them may go at once.",
)
@click.option(
    "--raise-allocatable/--no-raise-allocatable",
    default=True,
    show_default=True,
    help="Show in its Node at once that a device has come or gone, ahead of the kubelet's 10 s period.",
)
@click.option(
    "--rename-vm-devices/--no-rename-vm-devices",
    default=True,
    show_default=True,
    help="When a KubeVirt VM has shut down, name its devices after the ones it had.",
)
@click.option("--permit-host-devices", is_flag=True, help="Keep the pools in KubeVirt's permittedHostDevices.")
@click.option(
    "--certificates/--no-certificates",
    default=True,
    show_default=True,
    help="Issue the certificates and publish their CA. Turn it off where cert-manager does.",
)
@click.option("--listen", default=":8080", show_default=True, help="For /health, /ready and /metrics.")
@click.option(
    "--pod-uid", envvar="POD_UID", default="", help="Its own pod's. After a restart it then leads again at once."
)
@options.log_level
@options.cluster
def command(
    listen: str, pod_uid: str, log_level: str, kubeconfig: str | None, context: str | None, **settings: Any
) -> None:
    """Run the controller, which moves pods and writes the pools' status.

    \b
    Example:
      devwarden controller --dry-run
    """
    from controller.cluster import Settings
    from controller.main import run
    from core.kube.client import Api
    from core.process import logs

    logs.configure(log_level)
    run(Api.connect(kubeconfig, context), Settings(**settings), listen, pod_uid)
