"""A pool with `wholeCores` is asked for in whole cores, so that no core is split between containers."""

from webhook.draft import Context, Draft, RefusalError

ORDER = 35


def apply(pod: Draft, context: Context) -> None:
    for pool in pod.pools(context.catalog):
        threads = pool.spec.whole_core
        for container in pod.containers if threads > 1 else ():
            count = container.demand.get(pool.resource, 0)
            if extra := count % threads:
                choices = " or ".join(str(whole) for whole in (count - extra, count - extra + threads) if whole)
                raise RefusalError(
                    f"container {container.name} asks for {count} {pool.resource}, but the pool gives only whole "
                    f"cores of {threads} threads: ask for {choices}"
                )
