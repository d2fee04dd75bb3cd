"""What the inventory should say at a glance, worked out from the run's own doings and the kubelets' records."""

from collections import Counter

from lab.chaos.cast import CLAIMED, GUARDED, NODES, POOL_OF, POOLS, Pool
from lab.chaos.history import DeviceState, Glance, History, Place, TroubleKind
from lab.chaos.rejections import api_of

_FINISHED = ("Succeeded", "Failed")


class Truth:
    def __init__(self, history: History, glance: Glance) -> None:
        self._glance = glance
        self._places = {
            stay.serial: stay.place
            for stay in history.stays
            if stay.start <= glance.at and (stay.end is None or glance.at < stay.end)
        }
        self._troubles = {
            (trouble.kind, trouble.subject): trouble.start
            for trouble in history.troubles
            if trouble.start <= glance.at and (trouble.end is None or glance.at < trouble.end)
        }
        self._writes, self._dra = history.writes, history.dra
        self._live = {name: pod for name, pod in glance.pods.items() if pod.phase not in _FINISHED}
        # The history is checked again later, when it also has the grants that came after this glance.
        granted = {name: pod.uid for name, pod in self._live.items() if pod.node and pod.uid in history.grants}
        grants = {name: history.grant_at(uid, glance.at) for name, uid in granted.items()}
        self._grants = {name: grant for name, grant in grants.items() if grant.after < glance.at}
        self._claiming = {name for name, pod in self._live.items() if api_of(history, pod.uid) == "DRA"}
        self._given = {name: history.place_of(self._live[name].uid, glance.at) for name in self._grants}

    def mistakes(self) -> dict[str, str]:
        """By node or pool: how devwarden's account of it differs."""
        accounts: dict[str, tuple[object, object]] = {
            **{node: (self._glance.reports.get(node), self._devices(node)) for node in NODES},
            **{pool.name: (self._glance.sums.get(pool.name), self._sums(pool)) for pool in POOLS},
        }
        return {name: f"it says {said}, not {true}" for name, (said, true) in accounts.items() if said != true}

    def stranded(self) -> list[str]:
        """The pods that have lost their stick and have not been told to go, unless their budget has forbidden it."""
        lost = (name for name in self._grants if not self._has_stick(name) and not self._live[name].leaving)
        return [name for name in lost if not self._was_spared(name)]

    def shortfalls(self) -> list[str]:
        """What keeps the workloads from running on all the sticks that there are."""
        found = [f"{name} is {pod.phase}" for name, pod in self._glance.pods.items() if pod.phase == "Failed"]
        running = {name: pod for name, pod in self._live.items() if pod.phase == "Running" and not pod.leaving}
        working = Counter(pod.resource for name, pod in running.items() if not pod.resource or self._has_stick(name))
        held = {self._grants[name].serial for name in running if name in self._grants}
        usable = {
            serial
            for serial in self._places
            if not self._has(serial, "failing probe", "drain")
            and (serial in held or not self._has(serial, "quarantine"))
        }
        for pool in POOLS:
            possible = min(pool.demand, pool.shares * len(usable.intersection(pool.serials)))
            if working[pool.resource] != possible:
                found.append(f"{working[pool.resource]} pods of {pool.name} work, and {possible} could")
        return found if working[""] else [*found, "the pod without devices is not running"]

    def _has_stick(self, pod: str) -> bool:
        grant = self._grants.get(pod)
        if grant is None or self._has(grant.serial, "failing probe", "drain"):
            return False
        return grant.serial in self._places and self._given[pod].leads_to(self._places[grant.serial])

    def _has(self, subject: str, *kinds: TroubleKind) -> bool:
        return any((kind, subject) in self._troubles for kind in kinds)

    def _was_spared(self, pod: str) -> bool:
        """Whether it has the budget, and a controller has asked to evict it since its stick failed."""
        since = self._troubles.get(("failing probe", self._grants[pod].serial))
        if since is None or self._live[pod].resource != GUARDED.resource:
            return False
        refusals = (write for write in self._writes if (write.resource, write.code) == ("pods/eviction", 429))
        return any(write.name == pod and since < write.at < self._glance.at for write in refusals)

    def _holdings(self, node: str) -> dict[str, str]:
        """Before Kubernetes 1.34, a kubelet also lists pods that have finished."""
        finished = self._glance.pods.keys() - self._live.keys()
        return {pod: serial for pod, serial in self._glance.holdings.get(node, {}).items() if pod not in finished}

    def _devices(self, node: str) -> dict[str, DeviceState]:
        holdings = self._holdings(node)
        here = {serial: place for serial, place in self._places.items() if place.node == node}
        return {
            serial: DeviceState(
                self._health(serial, here[serial], holdings) if serial in here else self._absence(node, serial),
                tuple(sorted(pod for pod in holdings if holdings[pod] == serial)),
            )
            for serial in sorted({*here, *holdings.values()})
        }

    def _absence(self, node: str, serial: str) -> str:
        """An agent forgets a stick that left unheld. If a claim was allocated to it late, it can tell no more."""
        said = self._glance.reports.get(node, {}).get(serial, DeviceState("Missing"))
        is_late = all(
            name in self._claiming and name in self._given and not self._given[name].tty for name in said.holders
        )
        return "Unhealthy" if is_late and said.health == "Unhealthy" else "Missing"

    def _health(self, serial: str, place: Place, holdings: dict[str, str]) -> str:
        """A stick is withheld while another stick's holder has its tty."""
        if self._has(serial, "quarantine", "drain"):
            return "Quarantined"
        if self._has(serial, "failing probe"):
            return "Unhealthy"
        others = (self._given.get(pod) for pod, held in holdings.items() if held != serial)
        return "Unhealthy" if place.tty and place in others else "Healthy"

    def _sums(self, pool: Pool) -> dict[str, int]:
        sums = dict.fromkeys(("devices", "total", "healthy", "used", "free"), 0)
        on_dra = (self._dra and pool is CLAIMED) or self._has(pool.name, "switch")
        for node in NODES:
            devices = [state for serial, state in self._devices(node).items() if POOL_OF.get(serial) is pool]
            healthy = pool.shares * sum(device.health == "Healthy" for device in devices)
            bound = {name for name, pod in self._live.items() if (pod.node, pod.resource) == (node, pool.resource)}
            users = bound.union(*(device.holders for device in devices))
            served = {name for name in users if (name in self._claiming) == on_dra}
            working = {name for device in devices if device.health == "Healthy" for name in device.holders}
            # The scheduler goes by the Node, which may lag, and counts the holders of dead sticks against it too.
            allocatable = self._glance.allocatable.get(node, {}).get(pool.resource, 0)
            by_count = max(0, allocatable - len(served)) if allocatable <= healthy - len(working - served) else 0
            sums["devices"] += len(devices)
            sums["total"] += pool.shares * len(devices)
            sums["healthy"] += healthy
            sums["used"] += len(users)
            sums["free"] += healthy - len(working) if on_dra else by_count
        return sums
