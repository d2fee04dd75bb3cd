"""A real API server with as many generated GPU nodes as a benchmark wants.

Five nodes are made through the API, which validates them and adds defaults and managed fields. The others are
copies of those, put straight into etcd: that takes seconds, where 65,000 requests would take minutes.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

from bench import dra_objects, objects
from bench.copies import Original, node_name
from core.apis.nodedevices import NODE_DEVICES
from core.kube.nodes import NODES
from core.kube.pods import PODS
from core.names import GROUP
from core.yamlfile import dump
from lab.cluster.control_plane import ControlPlane
from lab.progress import step
from lab.simulation.local_control_plane import control_plane
from lab.testing.client import Client
from lab.testing.workloads import Manifest
from lab.waiting import wait_for
from manifests.render import assemble

# Holders on each of the five originals: 4 on average, and no node is full.
_HOLDERS = (1, 3, 4, 5, 7)
_INSTALLED = ("Namespace", "CustomResourceDefinition", "ServiceAccount")
_FOLDERS = {
    "Node": "minions",
    "Pod": "pods",
    "NodeDevices": f"{GROUP}/nodedevices",
    "ResourceSlice": "resourceslices",
    "ResourceClaim": "resourceclaims",
}
_TIME = re.compile(r"[0-9-]{10}T[0-9:]{8}Z")
_PUTS_PER_TRANSACTION = 100


class Fleet(Client):
    def __init__(self, plane: ControlPlane, dra: bool) -> None:
        """With `dra`, each node also has a slice of its cards, and each holder a claim."""
        super().__init__(plane)
        self._dra = dra
        self.size = 0
        self.credentials = f"--kubeconfig={plane.kubeconfig}"
        self._originals: list[list[Original]] = []
        self._holders: list[list[Manifest]] = []

    def run(self, pod: Manifest) -> Manifest:
        """Creates a pod, and says that it runs."""
        name, namespace = pod["metadata"]["name"], pod["metadata"].get("namespace", "default")
        self.patch("Pod", f"{name}/status", {"status": objects.running(self.create(pod))}, namespace)
        return self.get("Pod", name, namespace)

    def grow(self, size: int) -> None:
        """`size` is a multiple of five."""
        with step(f"generating {size:,} nodes"):
            if not self._originals:
                self.create(objects.POOL, *([dra_objects.device_class()] if self._dra else []))
                for number, held in enumerate(_HOLDERS):
                    self._add_original(node_name(number), held)
                self.size = len(_HOLDERS)
            copies = (each.copy(n) for n in range(self.size, size) for each in self._originals[n % len(_HOLDERS)])
            while batch := list(islice(copies, _PUTS_PER_TRANSACTION)):
                self.plane.etcd(
                    "txn", {"success": [{"requestPut": {"key": key, "value": value}} for key, value in batch]}
                )
            self.size = size
            last = node_name(size - 1)
            for path in (NODES.path(last), NODE_DEVICES.path(last), PODS.path(f"default/holder-{last}-0")):
                wait_for("the API server's cache to catch up with etcd", partial(self._is_cached, path))

    def holders(self, number: int) -> list[Manifest]:
        """A node's holders, as its original has them."""
        return self._holders[number % len(_HOLDERS)]

    def _is_cached(self, path: str) -> bool:
        return self.plane.kubectl("get", "--raw", f"{path}?resourceVersion=0", check=False).returncode == 0

    def _add_original(self, name: str, held: int) -> None:
        node = self.create(objects.node(name, {objects.RESOURCE: objects.CARDS}))
        holders = [self.run(objects.holder(name, card)) for card in range(held)]
        self.create(objects.report(name))
        self.patch("NodeDevices", f"{name}/status", {"status": objects.reported(holders)})
        made = [node, self.get("NodeDevices", name), self.run(objects.agent(name)), *holders]
        if self._dra:
            made += [self.create(dra_objects.resource_slice(name)), *map(self._claim, holders, range(held))]
        self._holders.append(holders)
        self._originals.append([self._stored(name, each) for each in made])

    def _claim(self, holder: Manifest, card: int) -> Manifest:
        name = holder["metadata"]["name"]
        self.create(dra_objects.claim(name))
        self.patch("ResourceClaim", f"{name}/status", {"status": dra_objects.allocated(holder, card)})
        return self.get("ResourceClaim", name)

    def _stored(self, node: str, manifest: Manifest) -> Original:
        metadata = manifest["metadata"]
        place = ("/registry", _FOLDERS[manifest["kind"]], metadata.get("namespace"), metadata["name"])
        key = "/".join(filter(None, place)).encode()
        value = b64decode(self.plane.etcd("range", {"key": key})["kvs"][0]["value"])
        return Original(node, key, value, frozenset(_TIME.findall(str(manifest))))


@contextmanager
def fleet(*, dra: bool = False) -> Iterator[Fleet]:
    """Only etcd and the API server are left running. The controllers would find that no node has a kubelet."""
    with control_plane() as plane:
        plane.kubectl("create", "--filename=-", stdin=dump([each for each in assemble() if each["kind"] in _INSTALLED]))
        for name in ("kube-controller-manager", "kube-scheduler"):
            plane.stop(name)
        plane.start("kube-apiserver", ["--disable-admission-plugins=TaintNodesByCondition"])
        yield Fleet(plane, dra)
