import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import options
from cli.host_options import host_options
from core.errors import UserError

if TYPE_CHECKING:
    from plugin.cluster.client import ClusterClient


@click.command("plugin")
@host_options
@click.option("--node-name", envvar="NODE_NAME", help="This node's name. With it, pools come from the cluster.")
@click.option("--state-dir", type=click.Path(path_type=Path), help="Where to remember devices and holders.")
@click.option(
    "--host-state-dir",
    type=click.Path(path_type=Path),
    help="Where the container runtime finds --state-dir. Repair in place needs it.",
)
@click.option(
    "--pod-resources-socket",
    type=click.Path(path_type=Path),
    help="Default: pod-resources/kubelet.sock beside the plugin directory.",
)
@click.option(
    "--allow",
    multiple=True,
    type=click.Choice(["power", "vfio", "create", "features", "repair"]),
    help="Let the agent change the host: tune and pin CPUs, prepare devices for VMs, "
    "create virtual functions and vGPUs, keep a feature file, or restart a container whose device has come back.",
)
@click.option("--assume-cdi", is_flag=True, help="Serve DRA pools although the runtime cannot be asked if it has CDI.")
@options.cluster
def command(
    node_name: str | None,
    state_dir: Path | None,
    host_state_dir: Path | None,
    pod_resources_socket: Path | None,
    allow: tuple[str, ...],
    assume_cdi: bool,
    kubeconfig: str | None,
    context: str | None,
    **host_flags: Any,
) -> None:
    """Run the node agent, which serves the host's devices to the kubelet.

    Without cluster credentials it serves a config file alone.

    \b
    Example:
      devwarden plugin --domain example.com --device '{name: fuse, groups: [{paths: [{path: /dev/fuse}]}]}'
    """
    if host_state_dir and not (state_dir and host_state_dir.is_absolute()):
        raise UserError("--host-state-dir takes the full path at which the node has --state-dir: give both")
    import logging

    from core.catalog.pools import Catalog
    from core.process import logs
    from core.process.signals import sleep_until, stop_event
    from core.server.health_endpoints import serve_status
    from plugin import config
    from plugin.agent.loop import Agent
    from plugin.agent.options import Options

    # A call of the kubelet's waits this long for a scan after each of its system calls. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    stopped = stop_event()
    settings = config.load(**host_flags)
    logs.configure(settings.log_level)
    for warning in settings.warnings:
        logging.getLogger("plugin").warning(warning)
    directory = Path(settings.plugin_directory).absolute()
    agent = Agent(
        Options(
            directory,
            pod_resources_socket or directory.parent / "pod-resources" / "kubelet.sock",
            tuple(Catalog.of(settings.pools).pools.values()),
            str(settings.root),
            str(settings.host_root),
            state_dir,
            frozenset(allow),
            host_state_dir,
            assume_cdi,
        ),
        _cluster_client(node_name, kubeconfig, context, settings.configured),
    )
    serve_status(settings.listen, alive=lambda: agent.alive, ready=lambda: agent.ready)
    agent.start()
    sleep_until(stopped)
    agent.close()


def _cluster_client(
    node_name: str | None, kubeconfig: str | None, context: str | None, configured: bool
) -> "ClusterClient | None":
    if not node_name:
        if configured:
            return None
        raise UserError("nothing to serve: give --config or --device, or --node-name to take pools from the cluster")
    from core.kube.client import Api, NoCredentialsError
    from plugin.cluster.client import ClusterClient

    try:
        return ClusterClient(Api.connect(kubeconfig, context), node_name)
    except NoCredentialsError:
        if configured:
            return None
        raise
