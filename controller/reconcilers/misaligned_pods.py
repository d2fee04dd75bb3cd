"""Tells a pod that needs a single NUMA node when its devices are on several."""

from functools import partial

from controller.cluster import Cluster
from core.kube.pods import PODS
from core.scheduling import numa


def register(cluster: Cluster) -> None:
    queue = cluster.queue("alignment", partial(reconcile, cluster))

    def node_changed(node: str) -> None:
        catalog = cluster.catalog.current
        if numa.needs_single_node(catalog.pools, catalog):
            queue.add(node)

    def pools_changed() -> None:
        for report in cluster.reports.values():
            node_changed(report.metadata.name)

    cluster.subscribe_nodes(node_changed)
    cluster.catalog.subscribe(pools_changed)


def reconcile(cluster: Cluster, node: str) -> None:
    report = cluster.reports.get(node)
    for (key, uid), where in numa.misaligned(report, cluster.catalog.current).items() if report else ():
        if (pod := cluster.pods.get(key)) and (pod.metadata.uid, pod.spec.node_name) == (uid, node):
            message = (
                f"Its devices are on several NUMA nodes of {node}: {where}. Delete the pod to try again. "
                f"To have such pods rejected, give the kubelet {numa.KUBELET_SETTING}"
            )
            cluster.events.record(PODS, pod, "NumaMisaligned", message)
