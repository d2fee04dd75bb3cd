"""Recreates pods that would wait for ever, since they name an alias or were made for their pool's other API.

Only an unscheduled pod is deleted, only if its owner replaces pods as a matter of course, and only once the
entry that fails closed covers it, so that the replacement is rewritten or not created. Should replacements
be no different all the same, an owner gets three rounds and no more. Every other such pod gets an Event.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Counter

from controller.admission import webhooks
from controller.cluster import Cluster
from controller.reconcilers.aliased_pods.mismatches import Mismatch, mismatch
from controller.recorder import RECORD_AGAIN_SECONDS
from controller.recreation import is_replaced, recreate
from core.kube.pods import PODS, Pod
from core.names import NAMESPACE

# For the API servers and the webhook to learn what this process has just seen.
SETTLE_SECONDS = 2.0
ROUNDS = 3
ROUND_SECONDS = 20.0
PODS_PER_SECOND = 5

_RECREATED = Counter("devwarden_strays_recreated", "Pods deleted so that the webhook rewrites their replacements.")


@dataclass(frozen=True)
class _Round:
    """The mismatched pods that an owner had at one time. Any later one is a replacement that was not rewritten."""

    number: int = 0
    started: float = float("-inf")
    pods: frozenset[str] = frozenset()


def register(cluster: Cluster) -> None:
    reconciler = AliasedPodReconciler(cluster)
    queue = cluster.queue("strays", reconciler.reconcile)

    def pod_changed(_: Pod | None, pod: Pod | None) -> None:
        if pod and reconciler.mismatch_of(pod):
            queue.add()

    cluster.pods.subscribe(pod_changed)
    cluster.catalog.subscribe(queue.add)
    cluster.device_classes.subscribe(queue.add)
    reconciler.configurations.subscribe(lambda *_: queue.add())


class AliasedPodReconciler:
    def __init__(self, cluster: Cluster, clock: Callable[[], float] = time.monotonic) -> None:
        self.configurations = webhooks.watch(cluster.caches, webhooks.MUTATING)
        self._cluster, self._clock = cluster, clock
        self._entry: webhooks.Entry | None = None
        self._aliases: dict[str, str] = {}
        self._not_before = 0.0
        self._rounds: dict[str, _Round] = {}

    def mismatch_of(self, pod: Pod) -> Mismatch | None:
        return mismatch(pod, self._cluster.catalog.current, self._cluster.device_classes)

    def reconcile(self, _: str = "") -> float | None:
        now, entry, aliases = self._clock(), self._current_entry(), self._cluster.catalog.current.aliases
        if (entry, aliases) != (self._entry, self._aliases):
            self._entry, self._aliases, self._not_before, self._rounds = entry, aliases, now + SETTLE_SECONDS, {}
        stuck = {
            pod.metadata.uid: (pod, why) for pod in self._cluster.pods.indexed("") if (why := self.mismatch_of(pod))
        }
        if stuck and now < self._not_before:
            return self._not_before - now
        due, waiting = [], False
        for pod, why in stuck.values():
            if skip_reason := self._skip_reason(pod, why):
                message = f"{why.cause}: delete it and create it again ({skip_reason})"
                self._cluster.events.record(PODS, pod, why.left, message, lasting=True)
            elif self._join_round(pod, frozenset(stuck), now):
                due.append((pod, why))
            else:
                waiting = True
        for pod, why in due[:PODS_PER_SECOND]:
            self._not_before = now + 1
            self._recreate(pod, why)
        if waiting or len(due) > PODS_PER_SECOND:
            return 1.0
        return RECORD_AGAIN_SECONDS if len(stuck) > len(due) else None

    def _current_entry(self) -> webhooks.Entry | None:
        configuration = self.configurations.get(webhooks.NAME)
        entry = configuration.entry(webhooks.REQUIRED) if configuration else None
        if entry is None or entry.lacks_rules:
            return None
        return entry if entry.is_current(webhooks.expressions(self._cluster.catalog.current)) else None

    def _skip_reason(self, pod: Pod, why: Mismatch) -> str:
        """Why devwarden leaves this pod alone; empty if it does not."""
        owner, entry = pod.metadata.controller, self._entry
        if entry is None:
            return "first repair the webhook: its configuration is missing or behind the pools"
        namespace = {"kubernetes.io/metadata.name": pod.metadata.namespace}
        selected = entry.namespace_selector.matches(namespace) and entry.object_selector.matches(pod.metadata.labels)
        if pod.metadata.namespace == NAMESPACE or not selected:
            return f"{why.without_webhook}, since the webhook's selectors leave this pod out"
        if not (owner and is_replaced(pod)):
            return "no controller is known to replace it"
        last = self._rounds.get(owner.uid, _Round())
        if last.number >= ROUNDS and pod.metadata.uid not in last.pods:
            return f"first check the webhook: {ROUNDS} replacements were not rewritten either"
        return "devwarden would, but for --dry-run" if self._cluster.settings.dry_run else ""

    def _join_round(self, pod: Pod, stuck: frozenset[str], now: float) -> bool:
        """Whether it is this pod's turn, which may begin its owner's next round."""
        assert pod.metadata.controller
        owner = pod.metadata.controller.uid
        last = self._rounds.get(owner, _Round())
        if pod.metadata.uid not in last.pods and now >= last.started + ROUND_SECONDS:
            last = self._rounds[owner] = _Round(last.number + 1, now, stuck)
        return pod.metadata.uid in last.pods

    def _recreate(self, pod: Pod, why: Mismatch) -> None:
        if recreate(self._cluster.api, pod):
            _RECREATED.inc()
            message = f"{why.cause}: deleted it, so that its replacement is rewritten"
            self._cluster.events.record(PODS, pod, why.recreated, message, warning=False)
