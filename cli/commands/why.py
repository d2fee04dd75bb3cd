from typing import TYPE_CHECKING

import click

from cli import completion, options
from core.errors import UserError

if TYPE_CHECKING:
    from cli.inventory.snapshot import Snapshot
    from cli.inventory.tenant_view import TenantView
    from cli.why.advice import Finding
    from cli.why.explanation import Explanation
    from core.kube.client import Api

_GROUPS_SHOWN = 20


@click.command("why")
@click.argument("pod", shell_complete=completion.pods)
@click.option("-n", "--namespace", help="Default: the context's.")
@options.output
@options.cluster
def command(pod: str, namespace: str | None, output: str, kubeconfig: str | None, context: str | None) -> None:
    """Say why a pod waits for its devices, and what to do.

    For a pod that has a node, say what it holds and what is wrong with that. POD may also be a workload, such as
    deploy/NAME, job/NAME or vm/NAME, whose pod in most trouble is then explained.

    \b
    Examples:
      devwarden why zigbee2mqtt-0 -n home
      devwarden why deploy/frigate
    """
    from cli.inventory import tenant_view
    from cli.output import print_data, warn
    from core.apis.validation import DOMAIN
    from core.kube.client import Api

    api = Api.connect(kubeconfig, context)
    (kind, _, name), namespace = pod.rpartition("/"), namespace or api.namespace
    if not (DOMAIN.fullmatch(name) and DOMAIN.fullmatch(namespace)):
        raise UserError(f"there can be no pod {pod!r} in {namespace!r}: give its name, and its namespace with -n")
    snapshot = tenant_view.read(api, namespace)
    for warning in snapshot.warnings:
        warn(warning)
    explanation = _explain(api, snapshot, kind, name, namespace)
    if output == "table":
        _print(explanation)
    else:
        print_data(explanation, output)


def _explain(api: "Api", snapshot: "Snapshot | TenantView", kind: str, name: str, namespace: str) -> "Explanation":
    import time

    from cli.inventory.pods import POD_DETAILS
    from cli.inventory.snapshot import Snapshot
    from cli.why.workloads import explain_pod, explain_workload
    from core.text.phrases import some

    if kind not in ("", "po", "pod", "pods"):
        return explain_workload(api, snapshot, kind, f"{namespace}/{name}", time.time())
    if not (pod := api.get(POD_DETAILS, f"{namespace}/{name}")):
        waiting = some(found.metadata.key for found in snapshot.pods_on("")) if isinstance(snapshot, Snapshot) else ""
        raise UserError(
            f"there is no pod {name} in {namespace}: " + (f"these wait: {waiting}" if waiting else "try -n")
        )
    return explain_pod(api, snapshot, pod, time.time())


def _print(explanation: "Explanation") -> None:
    """Nodes with the same findings are told of together, and those with the most particular ones first."""
    from cli.output import print_line
    from core.text.phrases import counted, some

    owner = f", of {explanation.workload}," if explanation.pod and explanation.workload else ""
    print_line((explanation.pod or explanation.workload, "bold"), f"{owner} {explanation.summary}.")
    if explanation.findings:
        print_line()
        _print_findings(explanation.findings)
    alike: dict[tuple[Finding, ...], list[str]] = {}
    for verdict in explanation.nodes:
        if not verdict.fits:
            alike.setdefault(tuple(verdict.findings), []).append(verdict.node)
    groups = sorted(alike.items(), key=lambda group: len(group[1]))
    for findings, nodes in groups[:_GROUPS_SHOWN]:
        print_line()
        print_line((some(nodes), "bold"))
        _print_findings(list(findings))
    if rest := sum(len(nodes) for _, nodes in groups[_GROUPS_SHOWN:]):
        print_line()
        print_line(f"-o json has {counted(rest, 'more node')}.")
    if explanation.scheduler:
        print_line()
        print_line(("The scheduler says: ", "bold"), explanation.scheduler)


def _print_findings(findings: "list[Finding]") -> None:
    from cli.output import print_line

    for finding in findings:
        print_line(f"  {finding.problem}")
        if finding.advice:
            print_line("    ", (f"-> {finding.advice}", "cyan"))
