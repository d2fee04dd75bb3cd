"""The lab as faults see it. Whatever is done through here may overlap a reboot or an outage."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from core.kube.errors import ApiError
from fakedev.tree import Tree
from lab.chaos import nodes
from lab.chaos.cast import NODES
from lab.chaos.history import History, Trouble, TroubleKind
from lab.chaos.nodes import Container
from lab.cluster.node import Node
from lab.commands import checked
from lab.testing.site import FAKE_ROOT, Site

T = TypeVar("T")

# Longer than all of one storm's outages in a row.
PATIENCE_SECONDS = 300


class Target:
    def __init__(self, site: Site, history: History) -> None:
        self.site, self.history = site, history
        self.troubles = ExitStack()
        """Leaving it ends them all."""
        self._locks = {name: threading.Lock() for name in NODES}
        self._pauses: Counter[Container] = Counter()
        self._pausing = threading.Lock()

    @contextmanager
    def node(self, name: str) -> Iterator[Node]:
        """No other fault runs a command on it, or reboots it, for the length of the block."""
        with self._locks[name]:
            yield self.site.cluster.nodes[name]

    def root(self, node: str) -> Path:
        """Of its generated devices, which can be changed while it is down."""
        return self.site.cluster.disk(node) / FAKE_ROOT.removeprefix("/var/")

    def tree(self, node: str) -> Tree:
        return Tree.open(self.root(node))

    def containers(self, parts: Collection[str], places: Sequence[str] = NODES) -> list[Container]:
        running = (container for name in places for container in nodes.containers(self.site.cluster.nodes[name]))
        return [container for container in running if container.name in parts]

    def run_beside(self, container: Container, *command: str) -> str | None:
        """The output of a command on its node. None if it has ended, since its pid may be another's by now."""
        with self.node(container.node) as node:
            if container not in nodes.containers(node):
                return None
            result = node.run(*command, check=False)
            if result.returncode and container not in nodes.containers(node):
                return None
        return checked(result).stdout

    def signal(self, container: Container, name: str) -> bool:
        return self.run_beside(container, "sh", "-c", f"kill -{name} {container.pid}") is not None

    @contextmanager
    def paused(self, containers: Sequence[Container]) -> Iterator[None]:
        """One that two faults have paused goes on when both have ended."""
        self._count_pauses(containers, 1)
        try:
            yield
        finally:
            self._count_pauses(containers, -1)

    def is_paused(self, container: Container) -> bool:
        return self._pauses[container] > 0

    def through_the_lull(
        self, kind: TroubleKind, subject: str, cause: Callable[[Trouble], AbstractContextManager[None]]
    ) -> None:
        """Some faults must be acted on. They stay until there has been calm in which to demand that."""
        trouble = Trouble(kind, subject, time.time())
        self.history.troubles.append(trouble)
        self.troubles.enter_context(cause(trouble))
        self.troubles.callback(lambda: setattr(trouble, "end", time.time()))

    def _count_pauses(self, containers: Sequence[Container], change: int) -> None:
        with self._pausing:
            for container in containers:
                self._pauses[container] += change
                self.signal(container, "STOP" if self._pauses[container] else "CONT")


def persist(request: Callable[[], T]) -> T:
    """Repeats a request until the API server is back. One that is starting may refuse with any status."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return request()
        except ApiError as error:
            if error.code in (400, 422) or time.monotonic() > deadline:
                raise
        time.sleep(0.5)
