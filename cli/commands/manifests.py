import json
from collections.abc import Callable

import click
from click.decorators import FC

from cli import options
from core.errors import UserError
from manifests import component_names
from manifests.folders import Folders


def _absolute(_: click.Context, option: click.Parameter, path: str) -> str:
    if not path.startswith("/") or ".." in path.split("/") or path.endswith(".sock"):
        raise UserError(f"{option.opts[0]} takes the full path of a folder, like {option.default}, and not {path!r}")
    return path


def _folder(field: str, help: str) -> Callable[[FC], FC]:
    flag, default = f"--{field.replace('_', '-')}-dir", getattr(Folders, field)
    return click.option(flag, field, default=default, show_default=True, metavar="PATH", callback=_absolute, help=help)


@click.command("manifests")
@click.option("--image", required=True, help="devwarden's image, where the nodes can pull it.")
@click.option("--kube-version", metavar="VERSION", help="Of the bundled kube-scheduler. Default: the cluster's.")
@click.option(
    "--with",
    "components",
    multiple=True,
    metavar="COMPONENT",
    help=f"Add one of: {', '.join(component_names())}. May be repeated.",
)
@_folder("kubelet", "The kubelet's --root-dir.")
@_folder("device_plugins", "Where the kubelet looks for device plugins, whatever its --root-dir.")
@_folder("runtime", "Holds containerd.sock or crio.sock, for runtime-socket, power and repair.")
@_folder("state", "Where the agent remembers its devices, and what it has changed.")
@options.cluster
def command(
    image: str,
    kube_version: str | None,
    components: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    **folders: str,
) -> None:
    """Print the manifests that install devwarden.

    \b
    Example:
      devwarden manifests --image registry.example.com/devwarden:0.2.0 | kubectl apply -f -
    """
    from core.yamlfile import dump
    from manifests import render

    objects = render.assemble(components)
    if kube_version is None and render.needs_kube_version(objects):
        kube_version = _cluster_version(kubeconfig, context)
    render.set_images(objects, image, kube_version or "")
    render.set_api_versions(objects, kube_version or "")
    render.set_folders(objects, Folders(**folders))
    click.echo(dump(objects), nl=False)


def _cluster_version(kubeconfig: str | None, context: str | None) -> str:
    from core.kube.client import Api

    try:
        return str(json.loads(Api.connect(kubeconfig, context).request("GET", "/version"))["gitVersion"])
    except UserError as error:
        raise UserError(f"give --kube-version, since the cluster cannot be asked: {error}") from error
