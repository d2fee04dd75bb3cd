"""Warns of a `cpu` limit that keeps a container from using the CPUs that it holds as devices."""

from webhook.cpus import amount_of
from webhook.draft import Context, Draft

ORDER = 80


def apply(pod: Draft, context: Context) -> None:
    pools = [pool for pool in pod.pools(context.catalog) if pool.spec.cpu_selectors]
    for container in pod.containers:
        count = sum(container.demand.get(pool.resource, 0) for pool in pools)
        if 0 < amount_of("cpu", container.limits) < count:
            pod.warn(
                f"container {container.name} holds {count} CPUs, but its cpu limit of {container.limits['cpu']} "
                "throttles it: remove the limit"
            )
