"""Stops the containers that a verdict names, through the runtime. The kubelet then starts each again."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from plugin import metrics
from plugin.evaluation.verdict import Stop
from plugin.kubelet import runtime

log = logging.getLogger(__name__)


class ContainerStopper:
    def __init__(self, runtime_folder: Path) -> None:
        self._folder = runtime_folder
        self._asked: set[Stop] = set()

    @property
    def socket(self) -> Path | None:
        return runtime.find_socket(self._folder)

    def stop(self, stops: Mapping[Stop, str]) -> None:
        """Returns at once. Each is stopped once, or tried again at the next call if the runtime refused."""
        self._asked.intersection_update(stops)
        for stop in stops.keys() - self._asked:
            if socket := self.socket:
                self._asked.add(stop)
                threading.Thread(target=self._stop, args=(socket, stop, stops[stop]), name="stop", daemon=True).start()

    def _stop(self, socket: Path, stop: Stop, resource: str) -> None:
        where = {"resource": resource, "container": stop.name}
        log.info("stopping a container, so that it starts again with its device's new files", extra=where)
        try:
            runtime.Runtime(socket).stop(stop.container_id, stop.grace_seconds)
        except runtime.RuntimeCallError as error:
            log.warning("cannot stop a container: %s", error, extra=where)
            metrics.CONTAINER_STOPS.labels(resource, "failed").inc()
            self._asked.discard(stop)
        else:
            metrics.CONTAINER_STOPS.labels(resource, "stopped").inc()
