"""The lab with devwarden installed and a generated device tree on each node. Use it within `cluster.network()`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import yaml

from core.names import NAMESPACE
from core.yamlfile import dump
from fakedev.tree import RECORD, Tree
from lab.cluster import prerequisites
from lab.cluster.cluster import Cluster, running
from lab.commands import LabError
from lab.images import archives, image
from lab.progress import step
from lab.testing import rollout
from lab.testing.client import Client, is_ready
from lab.testing.workloads import Manifest
from lab.waiting import wait_for, wait_for_value

FAKE_ROOT = "/var/lib/devwarden-fake"
_WRITE_TO_SYS = {"create", "power", "vfio"}
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "PodDisruptionBudget", "Pod")


class Site(Client):
    def __init__(self, cluster: Cluster, image: str) -> None:
        super().__init__(cluster)
        self.cluster, self.image = cluster, image
        self._installed: tuple[tuple[str, ...], str] | None = None
        self._objects: list[Manifest] = []

    def install(self, components: Sequence[str] = ("fake-root",), only_on: str = "") -> None:
        """Makes the installation this one, unless it is. `only_on` keeps the agent to one node."""
        if not self.cluster.has_mutating_policies:
            components = [name for name in components if name != "routing-policy"]
        if self._installed == (wanted := (tuple(components), only_on)):
            return
        if _WRITE_TO_SYS & set(components) and not (
            only_on == "node-v" or {"fake-root", "fake-devices"} & set(components)
        ):
            raise LabError("node-a and node-b see this machine's own /sys: add fake-root, or run only on node-v")
        options = (f"--image={self.image}", f"--kube-version={self.cluster.kube_version}")
        rendered = self.devwarden("manifests", *options, *(f"--with={name}" for name in components)).stdout
        objects = list(yaml.safe_load_all(rendered))
        for daemon_set in (each for each in objects if only_on and each["kind"] == "DaemonSet"):
            daemon_set["spec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": only_on}
        self._installed = None
        if unwanted := [each for each in self._objects if _identity(each) not in map(_identity, objects)]:
            self.cluster.kubectl("delete", "--ignore-not-found", "--filename=-", stdin=dump(unwanted))
        self.cluster.kubectl("apply", "--filename=-", stdin=dump(objects))
        self._objects = objects
        self.wait_until_up(timeout=400 if only_on else 120)
        self._installed = wanted

    def forget_installation(self) -> None:
        """For whoever has changed it: the next `install` applies it again."""
        self._installed = None

    def wait_until_up(self, timeout: float = 120) -> None:
        rollout.wait_until_up(self, timeout)

    def tree(self, node: str) -> Tree:
        """The node's generated devices. Their files read as /dev/zero does."""
        root = self.root(node)
        return Tree.open(root) if (root / RECORD).exists() else Tree.create(root, nodes=True)

    def root(self, node: str) -> Path:
        return self.cluster.nodes[node].path(FAKE_ROOT)

    def parts(self, component: str, node: str = "") -> list[Manifest]:
        """The pods of `plugin`, `controller`, `webhook`, `scheduler` or `extender`."""
        pods = self.items("Pod", f"app.kubernetes.io/component={component}", NAMESPACE)
        return [pod for pod in pods if node in ("", pod["spec"].get("nodeName"))]

    def kill(self, component: str, node: str = "") -> None:
        """SIGKILL, through the runtime. The kubelet starts it again, after a back-off from the second time on."""
        for pod in self.parts(component, node):
            self.cluster.nodes[pod["spec"]["nodeName"]].kill_container(pod["metadata"]["name"])

    @contextmanager
    def frozen(self, component: str, node: str) -> Iterator[None]:
        """Pauses a part for the length of the block. Its connections stay open, and its pod Ready for a while."""
        [pod] = self.parts(component, node)
        container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        self.cluster.nodes[node].run("ctr", "--namespace=k8s.io", "tasks", "pause", container)
        try:
            yield
        finally:
            self.cluster.nodes[node].run("ctr", "--namespace=k8s.io", "tasks", "resume", container)

    def replace(self, component: str, node: str = "") -> None:
        """Deletes its pods, and waits for the new ones."""
        old = {pod["metadata"]["name"] for pod in self.parts(component, node)}
        for name in old:
            self.delete("Pod", name, NAMESPACE)

        def replaced() -> bool:
            pods = self.parts(component, node)
            return len(pods) == len(old) and all(is_ready(pod) and pod["metadata"]["name"] not in old for pod in pods)

        wait_for(f"the {component} to be replaced", replaced)

    @contextmanager
    def without(self, component: str) -> Iterator[None]:
        """Stops a part for the length of the block."""
        name = f"devwarden-{component}"
        kind = "DaemonSet" if component == "plugin" else "Deployment"

        def selecting(value: str | None) -> Manifest:
            return {"spec": {"template": {"spec": {"nodeSelector": {"stopped": value}}}}}

        replicas = self.get(kind, name, NAMESPACE)["spec"].get("replicas")
        self.patch(kind, name, {"spec": {"replicas": 0}} if replicas else selecting("yes"), NAMESPACE)
        try:
            wait_for_value(f"the pods of the {component}", lambda: len(self.parts(component)), 0, timeout=60)
            yield
        finally:
            self.patch(kind, name, {"spec": {"replicas": replicas}} if replicas else selecting(None), NAMESPACE)
            self.wait_until_up()

    def clear(self) -> None:
        """Removes the workloads of `default`, then the pools, the quarantines and the generated devices."""
        for kind in _WORKLOADS:
            self.delete(kind)

        def pods_left() -> list[str]:
            self.delete("Pod", gracePeriodSeconds=0)  # A controller may have made one more on its way out.
            return [pod["metadata"]["name"] for pod in self.items("Pod")]

        wait_for_value("the pods that are left", pods_left, [], timeout=120)
        for kind in ("DevicePool", "PowerConfig", "PowerProfile", "Event"):
            self.delete(kind)
        for report in self.items("NodeDevices"):
            if report.get("spec"):
                self.patch("NodeDevices", report["metadata"]["name"], {"spec": None})
        for node in self.cluster.nodes:
            if (self.root(node) / RECORD).exists():
                Tree.create(self.root(node), nodes=True)


@contextmanager
def new_site(kube_version: str | None = None, *, keep: bool = False) -> Iterator[Site]:
    """Starts a cluster as `running` does, with this checkout's image and the scheduler's on every node."""
    prerequisites.require()
    with ThreadPoolExecutor(1) as ahead:
        building = ahead.submit(image.for_lab)  # A cold build overlaps the start of the cluster.
        with running(kube_version, keep=keep) as cluster:
            built = building.result()
            with step("loading the images on the nodes"):
                cluster.load(built, archives.kube_scheduler(cluster.kube_version))
            yield Site(cluster, built.name)


def _identity(manifest: Manifest) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]
