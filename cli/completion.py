"""Completes names from the cluster. A cluster that does not answer completes nothing, and prints nothing."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from core.errors import UserError
from core.text.escaping import printable

if TYPE_CHECKING:
    from core.kube.client import Api

Names = Callable[["Api", click.Context], Iterable[str]]


def _completer(names: Names) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
        from core.kube.client import Api

        try:
            found = set(names(Api.connect(ctx.params.get("kubeconfig"), ctx.params.get("context")), ctx))
        except UserError:
            return []
        return sorted(printable(name) for name in found if name.startswith(begun))

    return complete


@_completer
def pools(api: "Api", _: click.Context) -> Iterable[str]:
    from core.apis.devicepool import DEVICE_POOLS

    return (name for pool in api.list(DEVICE_POOLS) for name in (pool.metadata.name, pool.resource))


@_completer
def nodes(api: "Api", _: click.Context) -> Iterable[str]:
    from core.apis.nodedevices import NODE_DEVICES

    return (report.metadata.name for report in api.list(NODE_DEVICES))


@_completer
def devices(api: "Api", _: click.Context) -> Iterable[str]:
    from core.apis.nodedevices import NODE_DEVICES

    resources = (resource for report in api.list(NODE_DEVICES) for resource in report.status.resources)
    return (device.id for resource in resources for device in resource.devices)


@_completer
def out_of_service(api: "Api", _: click.Context) -> Iterable[str]:
    from core.apis.nodedevices import NODE_DEVICES

    return (device for report in api.list(NODE_DEVICES) for device in report.out_of_service)


@_completer
def pods(api: "Api", ctx: click.Context) -> Iterable[str]:
    from core.kube.pods import PODS

    listed = api.list(PODS, namespace=ctx.params.get("namespace") or api.namespace)
    return (pod.metadata.name for pod in listed if pod.asks_for_devices)
