"""One look at the cluster after a storm: whether it is calm, and if so what everyone says."""

import time
from collections.abc import Sequence

import grpc

from core.kube.errors import ApiError
from core.kube.nodes import NODES as NODE_OBJECTS
from core.kube.pods import PODS, Pod
from core.kube.resource_api import RESOURCE_CLAIMS
from core.names import NAMESPACE
from core.text.timestamps import unix_time
from lab.chaos import nodes
from lab.chaos.cast import NODES, POOLS, serial_of
from lab.chaos.claims import claimed
from lab.chaos.history import NO_LEADER, DeviceState, Glance, PodState
from lab.chaos.target import Target
from lab.chaos.witness import resource_of
from lab.testing.site import Site
from lab.testing.workloads import Manifest

_COUNTS = ("devices", "total", "healthy", "used", "free")
# A kubelet that takes longer after the grace period has not heard of the deletion, as when its watch has expired.
_REMOVAL_SECONDS = 5


class _UnrestError(Exception):
    pass


def glance(target: Target, faults_ended: float) -> Glance:
    """Calm is when the API server, kubelets and agents are back, and a controller has won the election."""
    site = target.site
    try:
        running = [container for name in NODES for container in nodes.containers(site.cluster.nodes[name])]
        up = _parts_up(site, [container for container in running if not target.is_paused(container)])
        _require_parts(up)
        unrouted = any(part == "webhook" for part, _ in up) and not _is_routed(site, "webhook")
        at, holdings, allocatable = time.time(), {}, {}
        for name in NODES:
            node, held = site.api.get(NODE_OBJECTS, name), nodes.holdings(site.cluster.nodes[name])
            if held is None or not (node and node.ready):
                raise _UnrestError(f"the kubelet of {name} is not back")
            holdings[name] = held
            allocatable[name] = {pool.resource: node.allocatable(pool.resource) for pool in POOLS}
        claims = site.api.list(RESOURCE_CLAIMS, namespace="default") if target.history.dra else ()
        pods = site.api.list(PODS, namespace="default")
        for holder, name, serial in (each for claim in claims for each in claimed(claim)):
            if all(pod.metadata.uid != holder.uid for pod in pods):
                raise _UnrestError(f"Kubernetes has not yet released the claim of {holder.name}, which is gone")
            holdings[name][holder.name] = serial
        _require_statuses(pods, running)
        _require_leader(site, faults_ended)
        published = site.items("NodeDevices")
        _require_unprepared(site, published, pods)
        reports = {report["metadata"]["name"]: _devices(report) for report in published}
        statuses = {pool["metadata"]["name"]: pool.get("status", {}) for pool in site.items("DevicePool")}
    except (_UnrestError, ApiError, grpc.RpcError) as error:
        return Glance(time.time(), unrest=str(error))
    sums = {name: {count: status.get(count, 0) for count in _COUNTS} for name, status in statuses.items()}
    states = {pod.metadata.name: _state(pod) for pod in pods}
    return Glance(at, "", states, holdings, allocatable, reports, sums, unrouted)


def _parts_up(site: Site, containers: Sequence[nodes.Container]) -> set[tuple[str, str]]:
    """Each with its node. A pod's status lags a kill, so it counts only if the container that it names is running."""
    running = {container.id for container in containers}
    return {
        (pod.metadata.labels.get("app.kubernetes.io/component", ""), pod.spec.node_name)
        for pod in site.api.list(PODS, namespace=NAMESPACE)
        if pod.ready and not pod.metadata.deletion_timestamp
        if all(status.container_id.rpartition("/")[2] in running for status in pod.status.container_statuses)
    }


def _require_parts(up: set[tuple[str, str]]) -> None:
    for name in NODES:
        if ("plugin", name) not in up:
            raise _UnrestError(f"the agent of {name} is not ready")
    if not any(part == "controller" for part, _ in up):
        raise _UnrestError("no controller is ready")


def _require_statuses(pods: Sequence[Pod], containers: Sequence[nodes.Container]) -> None:
    """After a reboot, a pod reads Running until its kubelet has said otherwise. So does one that is being repaired."""
    running = {container.id for container in containers}
    for pod in pods:
        if (deadline := pod.metadata.deletion_timestamp) and time.time() > unix_time(deadline) + _REMOVAL_SECONDS:
            raise _UnrestError(f"the kubelet has not yet removed {pod.metadata.name}")
        named = {status.container_id.rpartition("/")[2] for status in pod.status.container_statuses}
        if pod.status.phase == "Running" and not pod.metadata.deletion_timestamp and not named & running:
            raise _UnrestError(f"{pod.metadata.name} reads Running, and the container that it names is not")


def _require_unprepared(site: Site, reports: Sequence[Manifest], pods: Sequence[Pod]) -> None:
    """A kubelet that restarts while it ends a pod forgets the pod, and finds its claim only a minute later."""
    existing = {pod.metadata.uid for pod in pods}
    for report in reports:
        node = site.cluster.nodes[report["metadata"]["name"]]
        for holder in (holder for device in _reported(report) for holder in device.get("holders", [])):
            if (uid := holder.get("uid")) and uid not in existing and nodes.has_prepared_claim(node, uid):
                raise _UnrestError(f"the kubelet has not yet unprepared the claim of {holder['name']}, which is gone")


def _require_leader(site: Site, faults_ended: float) -> None:
    renewed = site.get("Lease", "devwarden-controller", NAMESPACE).get("spec", {}).get("renewTime")
    if not (renewed and unix_time(renewed) > faults_ended):
        raise _UnrestError(NO_LEADER)


def _is_routed(site: Site, part: str) -> bool:
    """A reboot changes a pod's address, so an endpoint may be ready and lead nowhere."""
    slices = site.items("EndpointSlice", f"kubernetes.io/service-name=devwarden-{part}", NAMESPACE)
    endpoints = (endpoint for each in slices for endpoint in each.get("endpoints") or ())
    ready = {endpoint["addresses"][0] for endpoint in endpoints if endpoint["conditions"].get("ready")}
    return any(pod["status"].get("podIP") in ready for pod in site.parts(part))


def _state(pod: Pod) -> PodState:
    metadata, resource = pod.metadata, resource_of(pod)
    return PodState(metadata.uid, pod.spec.node_name, resource, pod.status.phase, bool(metadata.deletion_timestamp))


def _devices(report: Manifest) -> dict[str, DeviceState]:
    return {
        serial_of(device["id"]): DeviceState(
            device["health"], tuple(sorted(holder["name"] for holder in device.get("holders", [])))
        )
        for device in _reported(report)
    }


def _reported(report: Manifest) -> list[Manifest]:
    return [device for each in report.get("status", {}).get("resources", []) for device in each.get("devices", [])]
