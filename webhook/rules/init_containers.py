"""Warns of a device on a plain init container.

A restarted kubelet admits each pod again, and fails one whose finished container had a device if the plugin
has not registered yet. A claim has no such weakness.
"""

from webhook.draft import Context, Draft

ORDER = 80


def apply(pod: Draft, context: Context) -> None:
    resources = {pool.resource for pool in pod.pools(context.catalog) if not pool.spec.uses_dra}
    for container in pod.containers:
        if container.plain_init and container.demand.keys() & resources:
            pod.warn(
                f"init container {container.name} has a device, so a kubelet restart can kill the pod: "
                "move it to an app container or sidecar"
            )
