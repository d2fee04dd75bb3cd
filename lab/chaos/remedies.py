"""What an operator or a kubelet would do when Kubernetes itself is stuck. Each remedy goes into the history."""

import threading
import time
from contextlib import suppress

from core.kube.errors import ApiError
from lab.chaos.history import History, Injection
from lab.testing.site import Site
from lab.testing.workloads import Manifest

WITH_CACHES = ("kube-scheduler", "kube-controller-manager")


class Remedies:
    def __init__(self, site: Site, history: History) -> None:
        self._site, self._history = site, history
        self._starting = threading.Lock()

    def revive(self) -> None:
        """kube-scheduler exits when a list shows it a StatefulSet's pod on another node."""
        with self._starting:
            for name in WITH_CACHES:
                if not self._site.cluster.is_running(name):
                    self._site.cluster.start(name)
                    self._note(f"{name} exited by itself")

    def wake_replica_sets(self) -> None:
        with suppress(ApiError):
            replica_sets = self._site.items("ReplicaSet")
            for replica_set in filter(met_the_webhook_down, replica_sets):
                touch = {"metadata": {"annotations": {"touched": str(time.time())}}}
                self._site.patch("ReplicaSet", replica_set["metadata"]["name"], touch)
                self._note("touch a ReplicaSet")
            if any(map(is_dormant, replica_sets)):
                with self._starting:
                    self._site.cluster.start("kube-controller-manager")
                self._note("restart kube-controller-manager")

    def _note(self, what: str) -> None:
        self._history.injections.append(Injection(what, "", time.time(), time.time()))


def met_the_webhook_down(replica_set: Manifest) -> bool:
    """It then backs off for up to 1,000 s, unless it is changed."""
    conditions = replica_set["status"].get("conditions", [])
    return any("failed calling webhook" in condition.get("message", "") for condition in conditions)


def is_dormant(replica_set: Manifest) -> bool:
    """Short of pods although none was refused. It waits five minutes to see one that came and went unwatched."""
    status = replica_set["status"]
    return status["replicas"] < replica_set["spec"]["replicas"] and not status.get("conditions")
