"""Answers the runtime, which asks for a container's cpuset before it creates or updates it."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from core.kube.meta import object_key
from core.kube.pods import Pod
from plugin.kubelet.nri import Container, NriPlugin
from plugin.model.holdings import Holding

log = logging.getLogger(__name__)

_PINNED = "DEVWARDEN_CPU_PINNING=enforced"
# A runtime drops a plugin that takes 2 s.
_WAIT_SECONDS = 1.5


class PinAtCreation:
    def __init__(self, socket: Path) -> None:
        self._cpusets: Mapping[Holding, str] = {}
        self._pods: Mapping[str, Pod] = {}
        self._changed = threading.Condition()
        self._plugin = NriPlugin(socket, self._on_create, self._cpuset)

    def follow(self, cpusets: Mapping[Holding, str], pods: Mapping[str, Pod]) -> None:
        with self._changed:
            self._cpusets, self._pods = cpusets, pods
            self._changed.notify_all()

    def close(self) -> None:
        self._plugin.close()

    def _on_create(self, container: Container) -> str:
        """Anyone can set the variable, so it only says that the kubelet's record is worth waiting for."""
        with self._changed:
            if _PINNED in container.env and not self._changed.wait_for(
                lambda: self._cpuset(container) or self._is_plain_init(container), _WAIT_SECONDS
            ):
                name = f"{container.namespace}/{container.pod}/{container.name}"
                log.warning("a container starts unpinned, since its CPUs are not known yet", extra={"container": name})
        return self._cpuset(container)

    def _cpuset(self, container: Container) -> str:
        holders = (
            Holding("", "", container.namespace, container.pod, container.name, uid) for uid in (container.uid, "")
        )
        cpusets = self._cpusets
        return next((cpusets[holder] for holder in holders if holder in cpusets), "")

    def _is_plain_init(self, container: Container) -> bool:
        """The kubelet never reports the devices of one."""
        pod = self._pods.get(object_key(container.namespace, container.pod))
        inits = pod.spec.init_containers if pod else ()
        return any(each.name == container.name and each.restart_policy != "Always" for each in inits)
