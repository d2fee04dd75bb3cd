"""Says on each running KubeVirt VM which devices it has, and names its entries after them once it has shut down.

The annotation is the only memory, so a shutdown is caught up whenever a controller next runs. One write renames
and removes it, against the version that was read: no rename happens twice, and none overwrites an edit.
"""

import msgspec

from controller.cluster import Cluster
from controller.reconcilers.virtual_machines.access import closed_files
from controller.reconcilers.virtual_machines.assignment import assign, harvester_details, held_by, launcher, recorded
from controller.reconcilers.virtual_machines.missed_runs import last_run
from controller.reconcilers.virtual_machines.renaming import renames
from core.apis.nodedevices import NodeDevices
from core.kube.cache import Caches
from core.kube.kubevirt import (
    ASSIGNMENT_ANNOTATION,
    HARVESTER_ANNOTATION,
    INSTANCES,
    MACHINES,
    RENAME_ANNOTATION,
    Assignment,
    Instance,
    Machine,
)
from core.kube.meta import Kind, Object, object_key
from core.kube.pods import Pod

DEFINITIONS = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Object)
HARVESTER_DEFINITION = "pcidevices.devices.harvesterhci.io"


def register(cluster: Cluster) -> None:
    machines = VirtualMachineReconciler(cluster)
    queue = cluster.queue("virtual_machines", machines.reconcile)

    def all_changed(*_: object) -> None:
        for each in (*machines.machines.values(), *machines.instances.values()):
            queue.add(each.metadata.key)

    def node_changed(name: str) -> None:
        for instance in machines.instances.indexed(name):
            if instance.spec.domain.devices.entries:
                queue.add(instance.metadata.key)

    def pod_changed(old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and pod.virtual_machine:
            queue.add(object_key(pod.metadata.namespace, pod.virtual_machine))

    machines.machines.subscribe_keys(queue.add)
    machines.instances.subscribe_keys(queue.add)
    machines.harvester.subscribe(all_changed)
    machines.caches.subscribe_freshness(all_changed)
    cluster.catalog.subscribe(all_changed)
    cluster.subscribe_nodes(node_changed)
    cluster.pods.subscribe(pod_changed)
    machines.caches.start(cluster.api)


class VirtualMachineReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.caches = Caches()
        """Apart from the cluster's, so that trouble with KubeVirt holds up no other reconciler."""
        self.machines = self.caches.watch(MACHINES, optional=True)
        self.instances = self.caches.watch(INSTANCES, optional=True, index=lambda each: each.status.node_name)
        self.harvester = self.caches.watch(DEFINITIONS, fields=f"metadata.name={HARVESTER_DEFINITION}")

    def reconcile(self, key: str) -> float | None:
        if not self.caches.fresh:
            return None
        machine, instance = self.machines.get(key), self.instances.get(key)
        if instance and not instance.machine_uid:
            self._annotate(INSTANCES, instance, self._observe(INSTANCES, instance, instance))
        if machine is None or machine.metadata.deletion_timestamp:
            return None
        if instance and _runs(machine, instance):
            self._annotate_running(machine, instance)
        elif ASSIGNMENT_ANNOTATION in machine.metadata.annotations:
            # The two caches are not in step, and a spec must never change under a VM that has just been started.
            if (latest := self._cluster.api.get(INSTANCES, key)) and _runs(machine, latest):
                return 1.0
            self._conclude(machine, latest or instance)
        return None

    def _observe(self, kind: Kind[Object], owner: Object, instance: Instance) -> Assignment | None:
        """What the instance has. While that cannot be seen, what it was last seen to have."""
        cluster, node, earlier = self._cluster, instance.status.node_name, recorded(owner)
        if instance.finished or (earlier and earlier.instance != instance.metadata.uid):
            earlier = None
        pod, report = launcher(instance, cluster.pods.indexed(node)), cluster.reports.get(node)
        if pod is None or report is None or cluster.stale_report_reason(node):
            return earlier
        for message in closed_files(pod, report):
            cluster.events.record(kind, owner, "DeviceNotAccessible", message, occasion=pod.metadata.uid)
        if instance.status.phase != "Running":
            return earlier
        self._report_losses(kind, owner, pod, report)
        return assign(owner, instance, pod, report, cluster.catalog.current, earlier) or earlier

    def _report_losses(self, kind: Kind[Object], owner: Object, pod: Pod, report: NodeDevices) -> None:
        for resource, device, holder in held_by(pod, report):
            if holder.lost:
                message = f"The VM has lost {device.id} of {resource} on {report.metadata.name}: {holder.lost.reason}"
                self._cluster.events.record(kind, owner, "DeviceLost", message, occasion=holder.lost.since)

    def _annotate_running(self, machine: Machine, instance: Instance) -> None:
        assignment = self._observe(MACHINES, machine, instance)
        details: dict[str, str | None] = {}
        # Until the VM runs, Harvester's annotation tells of the run before, as it does upstream.
        if instance.status.phase == "Running" and not self.harvester.values():
            details[HARVESTER_ANNOTATION] = harvester_details(assignment) if assignment else None
        self._annotate(MACHINES, machine, assignment, details)

    def _annotate(
        self, kind: Kind[Object], owner: Object, found: Assignment | None, also: dict[str, str | None] | None = None
    ) -> None:
        wanted = {ASSIGNMENT_ANNOTATION: found and msgspec.json.encode(found).decode(), **(also or {})}
        metadata = owner.metadata
        if any(metadata.annotations.get(name) != value for name, value in wanted.items()):
            patch = {"metadata": {"resourceVersion": metadata.resource_version, "annotations": wanted}}
            self._cluster.api.patch(kind, metadata.key, patch)

    def _conclude(self, machine: Machine, last: Instance | None) -> None:
        cluster, metadata, seen = self._cluster, machine.metadata, recorded(machine)
        assignment = seen and last_run(machine, seen, cluster.reports.values(), cluster.catalog.current)
        ran_again = seen and last and last.machine_uid == metadata.uid and last.metadata.uid != seen.instance
        unknown = ran_again and assignment is seen
        wanted = (
            self._cluster.settings.rename_vm_devices
            and metadata.annotations.get(RENAME_ANNOTATION, "").lower() != "false"
            and not self.harvester.values()
        )
        devices = machine.spec.template.spec.domain.devices
        names = renames(devices, assignment) if assignment and wanted and not unknown else {}
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
            {"op": "remove", "path": f"/metadata/annotations/{ASSIGNMENT_ANNOTATION.replace('/', '~1')}"},
            *(
                {"op": "replace", "path": f"/spec/template/spec/domain/devices/{section}/{index}/name", "value": name}
                for (section, index), name in names.items()
            ),
        ]
        self._cluster.api.patch(MACHINES, metadata.key, patch, how="json")
        if assignment and names:
            message = f"Named its devices after the ones it had: {', '.join(names.values())}"
            self._cluster.events.record(
                MACHINES, machine, "DevicesRenamed", message, warning=False, occasion=assignment.pod
            )


def _runs(machine: Machine, instance: Instance) -> bool:
    """An instance that is being deleted is still shutting down."""
    return instance.machine_uid == machine.metadata.uid and not instance.finished
