"""A run: storms, each followed by a lull that lasts until all is right again or a rule has been broken."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from core.kube.errors import ApiError
from core.kube.pods import PODS
from core.names import NAMESPACE
from fakedev.cpus import Cpu
from lab.chaos import cast, checker, plan
from lab.chaos.faults import FAULTS
from lab.chaos.glancing import glance
from lab.chaos.history import Glance, History, Injection, Stay
from lab.chaos.plan import Deletion, Fault, Plug, Storm
from lab.chaos.remedies import WITH_CACHES, Remedies
from lab.chaos.replaying import boot_ids, replay
from lab.chaos.target import Target, persist
from lab.chaos.witness import Witness, noting_errors
from lab.commands import in_parallel
from lab.progress import say
from lab.testing.dra import wait_for_rewriting
from lab.testing.site import Site

Step = TypeVar("Step", Fault, Plug, Deletion)

HISTORY_FILE = "history.json"
_GLANCE_SECONDS = 0.25
_WAKE_SECONDS = 45


class Run:
    """Needs an installation with `cast.COMPONENTS` and no pools. `folder` gets the history and every part's log."""

    def __init__(
        self, site: Site, seed: int, folder: Path, faults: Sequence[str] = tuple(FAULTS), *, dra: bool = True
    ) -> None:
        self._site, self._folder = site, folder
        self._faults = [name for name in faults if dra or name != cast.SWITCH]
        self._history = History(seed, dra)
        self._target = Target(site, self._history)
        self._witness = Witness(site, self._history)
        self._remedies = Remedies(site, self._history)

    def last(self, minutes: float, *, keep_going: bool = False) -> History:
        """Goes on for at least this long, and until every fault has had its turn. By default a violation ends it."""
        history, ends = self._history, time.time() + 60 * minutes
        reported: list[checker.Violation] = []
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        try:
            with _two_controllers(self._site), self._witness.watching(self._remedies.revive):
                self._set_up()
                for storm in plan.storms(history.seed, self._faults):
                    history.storms += 1
                    say(f"storm {history.storms}: {', '.join(fault.name for fault in storm.faults)}")
                    with noting_errors(history):
                        self._round(storm)
                    self._save()
                    broken = checker.check(history)
                    for violation in (each for each in broken if each not in reported):
                        say(f"{violation.rule}: {violation.detail}")
                    reported = broken
                    dealt = history.storms * plan.FAULTS_PER_STORM >= len(self._faults)
                    if (broken and not keep_going) or (dealt and time.time() > ends):
                        break
        finally:
            self._save()
            self._keep_logs()
            shutil.copytree(self._site.cluster.logs, self._folder / "cluster")
            # After an outage they can be stale for a minute more, and then exit with nobody left to revive them.
            for name in WITH_CACHES:
                self._site.cluster.start(name)
        return history

    def _save(self) -> None:
        """After every storm, and whole or not at all, so that a run that is killed leaves a verdict too."""
        draft = self._folder / "history.draft"
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(self._history), indent=1))
        draft.replace(self._folder / HISTORY_FILE)

    def _set_up(self) -> None:
        for name in cast.NODES:
            self._site.tree(name)
        for serial, place in (plan.START | cast.FIXED).items():
            self._plug(Plug(0, serial, place))
        self._site.create(*cast.pools(self._history.dra).values())
        for pool in cast.POOLS:
            self._site.wait_for_pool(pool.name, timeout=60, free=len(pool.serials) * pool.shares)
        if self._history.dra:
            wait_for_rewriting(self._site, cast.CLAIMED.resource)
        self._site.create(*cast.apps())
        self._lull()

    def _round(self, storm: Storm) -> None:
        """What lasted through the lull is undone, and a second lull shows that all comes back from that too."""
        before, troubles = boot_ids(self._target), len(self._history.troubles)
        with self._target.troubles:
            self._rage(storm)
            if not self._lull():
                return
            rebooted = (name for name, boot_id in boot_ids(self._target).items() if boot_id != before[name])
            self._history.replays.extend(replay(self._target, name, before[name]) for name in rebooted)
        if len(self._history.troubles) > troubles:
            self._lull()

    def _rage(self, storm: Storm) -> None:
        self._keep_logs()
        if replace_restarted(self._site):
            self._history.injections.append(Injection("replace the restarted pods", "", time.time(), time.time()))
        in_parallel(
            partial(_on_time, storm.plugs, self._plug),
            partial(_on_time, storm.deletions, self._delete),
            *(partial(_on_time, [fault], self._inject) for fault in storm.faults),
        )

    def _lull(self) -> bool:
        """Says whether all came right."""
        lull: list[Glance] = []
        self._history.lulls.append(lull)
        faults_ended = time.time()
        wake_at = faults_ended + _WAKE_SECONDS
        while True:
            lull.append(glance(self._target, faults_ended))
            if checker.is_settled(self._history, lull[-1]):
                return True
            if len(lull) % 10 == 0 and any(checker.check_lull(self._history, lull)):
                self._keep_objects()
                return False
            if not lull[-1].unrest and time.time() > wake_at:
                self._remedies.wake_replica_sets()
                wake_at = time.time() + _WAKE_SECONDS
            time.sleep(_GLANCE_SECONDS)

    def _inject(self, fault: Fault) -> None:
        start = time.time()
        with noting_errors(self._history):
            FAULTS[fault.name](self._target, fault)
        self._history.injections.append(Injection(fault.name, fault.node, start, time.time()))

    def _plug(self, plug: Plug) -> None:
        stays = self._history.stays
        if plug.place:
            device = cast.stick(plug.serial, plug.place) if plug.place.tty else Cpu(int(plug.serial))
            self._target.tree(plug.place.node).plug(device)
            stays.append(Stay(plug.serial, plug.place, time.time()))
        else:
            index = max(index for index, stay in enumerate(stays) if stay.serial == plug.serial)
            stays[index] = replace(stays[index], end=time.time())
            self._target.tree(stays[index].place.node).unplug(plug.serial)

    def _delete(self, deletion: Deletion) -> None:
        pods = [pod.metadata for pod in self._witness.pods.values() if pod.metadata.labels.get("app") == deletion.app]
        with suppress(ApiError):
            if pods:
                self._site.api.delete(PODS, pods[deletion.pick % len(pods)].key)

    def _keep_objects(self) -> None:
        """As they are when a lull has broken a rule."""
        kinds = "devicepools,nodedevices,nodes,pods,events" + ",resourceclaims,resourceslices" * self._history.dra
        found = self._site.cluster.kubectl("get", kinds, "--output=json", check=False)
        (self._folder / f"lull-{len(self._history.lulls)}.json").write_text(found.stdout)

    def _keep_logs(self) -> None:
        """A kubelet removes a pod's logs with it."""
        for name in cast.NODES:
            for logs in self._site.cluster.nodes[name].path("/var/log/pods").glob(f"{NAMESPACE}_*"):
                with suppress(OSError):
                    shutil.copytree(logs, self._folder / name / logs.name.split("_")[1], dirs_exist_ok=True)


@contextmanager
def _two_controllers(site: Site) -> Iterator[None]:
    def scale(replicas: int) -> None:
        persist(partial(site.patch, "Deployment", "devwarden-controller", {"spec": {"replicas": replicas}}, NAMESPACE))

    scale(2)
    try:
        site.wait_until_up()
        yield
    finally:
        scale(1)


def replace_restarted(site: Site) -> bool:
    """A container's second restart waits 10 s, and each further one twice as long. A new pod starts afresh."""
    pods = site.items("Pod", namespace=NAMESPACE)
    restarted = [
        pod for pod in pods if any(each["restartCount"] for each in pod["status"].get("containerStatuses", []))
    ]
    for pod in restarted:
        site.delete("Pod", pod["metadata"]["name"], NAMESPACE)
    return bool(restarted)


def _on_time(steps: Sequence[Step], take: Callable[[Step], None]) -> None:
    start = time.monotonic()
    for step in steps:
        time.sleep(max(0, start + step.at - time.monotonic()))
        take(step)
