"""The real agent with 10 pools, one of 1,000 shares, on a generated tree and a stand-in kubelet."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import objects
from bench.fleet import Fleet
from bench.processes import Process, part
from core.kube.nodes import own_boot_id
from core.yamlfile import dump
from fakedev.files import DeviceFile
from fakedev.layout import Spec
from fakedev.tree import Tree
from fakedev.usb import UsbDevice
from lab.paths import CHECKOUT
from lab.simulation.kubelet import StandInKubelet
from lab.testing.workloads import Manifest, pool

_STICKS = range(1, 10)
# A benchmark replugs faster than any hardware, which would otherwise be held back as flapping.
STEADY = {"flap": {"changes": 0}}

POOLS = [
    pool("fuse", {"paths": [{"path": "/dev/fuse"}], "count": 1000}, health=STEADY),
    *(
        pool(f"stick-{n}", {"usb": [{"vendor": "10c4", "product": f"{n:04}", "expose": ["tty"]}]}, health=STEADY)
        for n in _STICKS
    ),
]
SHARES = {f"devwarden.io/{each['metadata']['name']}": each["spec"]["groups"][0].get("count", 1) for each in POOLS}


@dataclass(frozen=True)
class Agent:
    process: Process
    tree: Tree
    kubelet: StandInKubelet

    def wait_for_devices(self, present: bool) -> None:
        for resource, shares in SHARES.items():
            self.kubelet.wait_for_healthy(resource, shares if present else 0)


def devices(batch: str = "0") -> list[Spec]:
    """One for each pool. The sticks of each batch have serial numbers of their own."""
    sticks = (UsbDevice(f"1-{n}", "10c4", f"{n:04}", f"SN{batch}", tty=f"ttyUSB{n}") for n in _STICKS)
    return [DeviceFile("/dev/fuse"), *sticks]


@contextmanager
def running(fleet: Fleet | None = None, node: str = "", source: Path = CHECKOUT) -> Iterator[Agent]:
    """With a fleet that has POOLS, it joins as this node. Without one, it serves them from a file."""
    flags = [fleet.credentials, f"--node-name={node}"] if fleet else []
    if fleet:
        fleet.create(objects.node(node, SHARES, own_boot_id()))
        fleet.run(objects.agent(node))
    with serving([] if fleet else POOLS, devices(), *flags, source=source) as agent:
        agent.wait_for_devices(True)
        yield agent


@contextmanager
def serving(
    pools: Sequence[Manifest], plugged: Iterable[Spec], *flags: str, source: Path = CHECKOUT
) -> Iterator[Agent]:
    with tempfile.TemporaryDirectory() as temporary, StandInKubelet(folder := Path(temporary)) as kubelet:
        tree = Tree.create(folder / "host", devices=plugged)
        flags += (f"--root={tree.root}", f"--plugin-directory={kubelet.directory}", f"--state-dir={folder}/state")
        if pools:
            (folder / "pools.yaml").write_text(dump(pools))
            flags += (f"--config={folder}/pools.yaml",)
        with part("plugin", *flags, source=source) as process:
            yield Agent(process, tree, kubelet)
