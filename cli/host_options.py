"""The flags that `plugin`, `check` and `record` share: generic-device-plugin's, and where the host's files are.

Those that the config file can also set have no default here, since the file comes before the default.
"""

from collections.abc import Callable

import click

from cli.options import F
from core.errors import UserError

# What Go takes for true. Images often set VERSION to a release number, which must not end the program.
_TRUE = ("1", "t", "T", "true", "True", "TRUE")


def _print_version(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
    if value in _TRUE:
        from core.names import VERSION

        click.echo(VERSION)
        ctx.exit()


_OPTIONS = (
    click.option(
        "--config",
        metavar="FILE",
        help="DevicePool manifests or a generic-device-plugin config; - for standard input. "
        "Default: config.yaml in /etc/generic-device-plugin or here, if there is one.",
    ),
    click.option(
        "--device", multiple=True, metavar="YAML", help="One device. Repeatable; replaces the file's `devices`."
    ),
    click.option(
        "--domain", envvar="DOMAIN", show_envvar=True, help="Of the resources in `devices`. Default: devwarden.io."
    ),
    click.option(
        "--plugin-directory",
        envvar="PLUGIN_DIRECTORY",
        show_envvar=True,
        metavar="DIR",
        help="Where kubelet.sock is. Default: /var/lib/kubelet/device-plugins/.",
    ),
    click.option(
        "--listen",
        envvar="LISTEN",
        show_envvar=True,
        metavar="ADDRESS",
        help="For /health and /metrics. Default: :8080.",
    ),
    click.option(
        "--log-level",
        envvar="LOG_LEVEL",
        show_envvar=True,
        metavar="LEVEL",
        help="all, debug, info (the default), warn, error or none.",
    ),
    click.option(
        "--host-root",
        metavar="DIR",
        default="/",
        show_default=True,
        help="Where the container runtime finds the same tree.",
    ),
    click.option(
        "--version",
        envvar="VERSION",
        is_flag=False,
        flag_value="true",
        metavar="",
        is_eager=True,
        expose_value=False,
        callback=_print_version,
        help="Show the version and exit.",
    ),
)


def root_option(help: str = "", *, file_okay: bool = False) -> Callable[[F], F]:
    return click.option(
        "--root",
        type=click.Path(exists=True, file_okay=file_okay),
        default="/",
        show_default=True,
        help=f"Where this process sees the host's dev and sys{help}.",
    )


def config_options(command: F) -> F:
    """Adds the keyword arguments of `plugin.config.load`, but for `root`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def host_options(command: F) -> F:
    """Adds the keyword arguments of `plugin.config.load`."""
    return config_options(root_option()(command))


def node_options(command: F) -> F:
    """Adds `node`, `image` and `namespace`, to pass to `NodePod.on`."""
    for option in (
        click.option("-n", "--namespace", help="For that pod. Default: the agents', or else kube-system."),
        click.option("--image", help="For that pod. Default: the agents'. Needed until devwarden is installed."),
        click.option("--node", metavar="NAME", help="Look at this node of the cluster, from a short-lived pod."),
    ):
        command = option(command)
    return command


def refuse_two_hosts(node: str | None, image: str | None, root: str) -> None:
    if node is not None and root != "/":
        raise UserError("--node and --root each name a host: give one")
    if image and node is None:
        raise UserError("--image is for the pod that --node starts: give --node too")
