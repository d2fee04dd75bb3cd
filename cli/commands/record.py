from typing import IO

import click

from cli import options
from cli.host_options import node_options, refuse_two_hosts, root_option
from core.errors import UserError


@click.command("record")
@click.argument("file", type=click.File("wb", lazy=True))
@root_option()
@click.option("--keep-serials", is_flag=True, help="Leave the serial numbers as they are.")
@node_options
@options.cluster
def command(
    file: IO[bytes],
    root: str,
    keep_serials: bool,
    node: str | None,
    image: str | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Write what discovery reads of a host's /dev and /sys to FILE, for a bug report.

    Serial numbers are replaced, and their stand-ins are listed so that you can put them in your pools.
    `devwarden check --root FILE` reads it back. FILE may be - for standard output.

    \b
    Examples:
      devwarden record host.json
      devwarden record host.json --node node-a
    """
    from cli.check.recording.capture import capture
    from cli.check.recording.format import decode, encode
    from cli.check.recording.redaction import redact
    from cli.node_pod import NodePod
    from core.kube.client import Api
    from core.text.escaping import printable

    refuse_two_hosts(node, image, root)
    if node is not None:
        pod = NodePod.on(Api.connect(kubeconfig, context), node, image, namespace)
        recording = decode(pod.run(["record", "-", "--keep-serials"]), f"the log of the pod on {node}")
    elif not (recording := capture(root)):
        raise UserError(f"{root} has neither dev nor sys: give --root the folder that holds them, or give --node")
    recording, stand_ins = (recording, {}) if keep_serials else redact(recording)
    file.write(encode(recording))
    for serial, stand_in in stand_ins.items():
        click.echo(printable(f"The serial number {serial} is {stand_in} in the recording."), err=True)
