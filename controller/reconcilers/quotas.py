"""Warns of a quota that stopped counting a pool when the pool went over to DRA. The webhook warns of a new one."""

from controller.cluster import Cluster
from core.apis.devicepool import DEVICE_POOLS
from core.dra.quotas import RESOURCE_QUOTAS, bypassed
from core.kube.cache import Caches


def register(cluster: Cluster) -> None:
    caches = Caches()
    quotas = caches.watch_on_demand(RESOURCE_QUOTAS, keep=lambda quota: any("/" in key for key in quota.spec.hard))

    def reconcile(key: str) -> None:
        if not (quota := quotas.get(key)):
            return
        for pool, fix in bypassed(quota, cluster.catalog.current):
            cluster.events.record(RESOURCE_QUOTAS, quota, "QuotaBypassed", fix)
            if source := cluster.catalog.device_pools.get(pool.name):
                cluster.events.record(DEVICE_POOLS, source, "QuotaBypassed", f"In the ResourceQuota {key}, {fix}")

    def pools_changed() -> None:
        quotas.want(cluster.device_classes.cache.wanted)
        for quota in quotas.values():
            queue.add(quota.metadata.key)

    queue = cluster.queue("quotas", reconcile)
    quotas.subscribe_keys(queue.add)
    cluster.catalog.subscribe(pools_changed)
    caches.start(cluster.api)
