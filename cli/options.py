"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

output = click.option(
    "-o", "--output", type=click.Choice(["table", "json", "yaml"]), default="table", show_default=True
)

log_level = click.option(
    "--log-level",
    envvar="LOG_LEVEL",
    type=click.Choice(["all", "debug", "info", "warn", "error", "none"], case_sensitive=False),
    default="info",
    show_default=True,
)

tls_dir = click.option(
    "--tls-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Holds tls.crt and tls.key, which are read again when they change. Without it, plain HTTP.",
)


def cluster(command: F) -> F:
    """Adds `kubeconfig` and `context`, to pass to `Api.connect`."""
    command = click.option("--context", help="The kubeconfig context to use.")(command)
    return click.option("--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, then ~/.kube/config.")(command)


# kubectl accepts a namespace for what has none, and people's aliases rely on that.
unused_namespace = click.option("-n", "--namespace", hidden=True, expose_value=False)
