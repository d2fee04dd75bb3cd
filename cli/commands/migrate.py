import click

from cli import options
from core.errors import UserError


@click.command("migrate")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--domain", help="The domain that your pods ask for, such as squat.ai or devic.es. Never guessed.")
@options.cluster
def command(files: tuple[str, ...], domain: str | None, kubeconfig: str | None, context: str | None) -> None:
    """Print other projects' settings as devwarden's.

    FILE holds generic-device-plugin's DaemonSet, Helm release or values, ConfigMap or config, or Kubernetes Power
    Manager's objects; - is standard input. With no FILE, the cluster is read. Resource names stay the same, and nothing
    is changed.

    \b
    Examples:
      devwarden migrate > pools.yaml
      devwarden migrate config.yaml --domain squat.ai | kubectl apply -f -
    """
    from cli import migrate
    from cli.migrate.generic import domain_document
    from cli.migrate.wrappers import RENDER
    from cli.output import warn
    from core.kube.client import Api
    from core.yamlfile import dump, objects_in, read

    if files:
        documents = [document for file in files for document in objects_in(read(file))]
    else:
        documents = migrate.installed(Api.connect(kubeconfig, context))
    manifests, notes = migrate.convert([*documents, *([domain_document(domain)] if domain else [])])
    for note in notes:
        warn(note)
    if not manifests:
        place = ", ".join(files) or "the cluster"
        fix = "give generic-device-plugin's DaemonSet or config file, or Power Manager's objects"
        raise UserError(f"found nothing to convert in {place}: {fix}" + f". To get them, {RENDER}" * bool(files))
    click.echo(dump(manifests), nl=False)
