"""Has the kubelet prepare a pod's claims as soon as the agent can, as after a reboot.

A Prepare that failed is otherwise retried at the pod's next sync, 60 to 90 s later.
"""

from collections.abc import Iterator

from controller.cluster import Cluster
from controller.nudges import Nudges
from core.apis.nodedevices import NodeDevices
from core.kube.pods import Pod

# A pod that has run before has failed a Prepare already. A new one is probably in its first.
_RESTARTED_SECONDS = (0.0, 1.0, 3.0, 7.0, 15.0)
_NEW_SECONDS = _RESTARTED_SECONDS[2:]


def register(cluster: Cluster) -> None:
    nudges = Nudges(cluster.api)

    def reconcile(node: str) -> float | None:
        pods = preparable(cluster, node)
        return nudges.run(node, ((pod, _delays(pod)) for pod in pods))

    def node_changed(node: str) -> None:
        if cluster.device_classes.cache.wanted or any(pod.spec.resource_claims for pod in cluster.pods.indexed(node)):
            queue.add(node)

    queue = cluster.queue("unprepared-pods", reconcile)
    cluster.subscribe_nodes(node_changed)
    cluster.pods.subscribe(lambda _, pod: queue.add(pod.spec.node_name) if pod and pod.claim_names else None)


def preparable(cluster: Cluster, name: str) -> Iterator[Pod]:
    """The node's pods whose Prepare is outstanding and would succeed now.

    A nudge does no harm, so the report counts before the agent's pod is Ready, which takes seconds more.
    """
    node, report = cluster.nodes.get(name), cluster.reports.get(name) or NodeDevices()
    if node is None or report.status.boot_id != node.status.node_info.boot_id:
        return
    unprepared = [
        (holder, resource.serving and device.health == "Healthy" and not (holder.at_risk or holder.lost))
        for resource in report.status.resources
        for device in resource.devices
        for holder in device.holders
        if holder.unprepared
    ]
    blocked = {holder.uid for holder, possible in unprepared if not possible}
    for holder, _ in unprepared:
        pod = cluster.pods.get(holder.pod_key)
        is_holder = pod and (pod.metadata.uid, pod.spec.node_name) == (holder.uid, name)
        if pod and is_holder and not (holder.uid in blocked or pod.finished or pod.metadata.deletion_timestamp):
            yield pod


def _delays(pod: Pod) -> tuple[float, ...]:
    return _RESTARTED_SECONDS if pod.status.phase == "Running" else _NEW_SECONDS
