"""The devices, pools and workloads of a run."""

from dataclasses import dataclass
from string import digits

from core.dra.names import device_name
from core.names import GROUP
from fakedev.usb import UsbDevice
from lab.chaos.history import Place
from lab.testing import workloads
from lab.testing.workloads import Manifest

NODES = ("node-a", "node-b")
VENDOR = "10c4"
GRACE_SECONDS = 4
COMPONENTS = ("fake-root", "repair", "routing-policy")
BYSTANDER = "bystander"
PROBE_FILE = "authorized"
# The faults that keep a part from the API server.
OUTAGES = ("restart the API server", "restart etcd", "expire the watches", "cut a node off")
SWITCH = "switch the API"
REBOOT = "reboot a node"


@dataclass(frozen=True)
class Pool:
    name: str
    product: str
    serials: tuple[str, ...]
    """Of its sticks. A CPU's number stands for its serial."""
    shares: int
    demand: int
    """How many pods ask for one share each."""

    @property
    def resource(self) -> str:
        return f"{GROUP}/{self.name}"

    @property
    def app(self) -> str:
        return self.name.removeprefix("chaos-")


EXCLUSIVE = Pool("chaos-exclusive", "ea60", ("X1", "X2", "X3", "X4"), shares=1, demand=4)
SHARED = Pool("chaos-shared", "ea70", ("S1", "S2"), shares=3, demand=2)
CLAIMED = Pool("chaos-claimed", "ea74", ("C1", "C2", "C3"), shares=1, demand=3)
SWITCHED = Pool("chaos-switched", "ea75", ("W1", "W2"), shares=1, demand=2)
# Nothing unplugs the other pools' devices, so no unplugging can excuse a wrong eviction there.
PROBED = Pool("chaos-probed", "ea71", ("P1", "P2"), shares=1, demand=2)
GUARDED = Pool("chaos-guarded", "ea72", ("G1",), shares=1, demand=1)
# Each node always has a share of this one free.
EDITED = Pool("chaos-edited", "ea73", ("E1", "E2"), shares=3, demand=2)
CPUS = Pool("chaos-cpus", "", ("1000", "1001"), shares=1, demand=1)
POOLS = (EXCLUSIVE, SHARED, CLAIMED, SWITCHED, PROBED, GUARDED, EDITED, CPUS)
POOL_OF = {serial: pool for pool in POOLS for serial in pool.serials}
STICK_IDS = {serial: f"usb-{VENDOR}-{pool.product}-{serial}" for serial, pool in POOL_OF.items() if pool is not CPUS}
_BY_DRA_NAME = {device_name(stick_id): serial for serial, stick_id in STICK_IDS.items()}

# With the second, DRA meets probes, quarantines and drains too.
SWITCHING = (SWITCHED, PROBED)

ROAMING = (*EXCLUSIVE.serials, *SHARED.serials, *CLAIMED.serials, *SWITCHED.serials)
FIXED = {
    serial: Place(node, "" if pool is CPUS else f"ttyACM{number}")
    for number, pool in enumerate((PROBED, GUARDED, EDITED, CPUS))
    for serial, node in zip(pool.serials, NODES, strict=False)
}
# Those whose pods are deleted at random.
APPS = ("exclusive", "stateful", "shared", "claimed", "switched", BYSTANDER)
_ALIAS = "example.com/chaos-shared"
# It is made first and sorts first, so it is older than CPUS.
_CLAIMANT = "chaos-claimant"
_NO_SUCH_CPU = "1002"
# Linux leaves these to local use, so no driver of this machine has them.
_TTY_MAJORS = {"ttyUSB": 120, "ttyACM": 121}


def serial_of(share: str) -> str:
    """From a share's or a device's id, such as `usb-10c4-ea70-S1#2`, or from its name in a claim."""
    return _BY_DRA_NAME.get(share) or share.rpartition("-")[2].partition("#")[0]


def stick(serial: str, place: Place) -> UsbDevice:
    port = f"1-{list(POOL_OF).index(serial) + 1}"
    family = place.tty.rstrip(digits)
    number = _TTY_MAJORS[family], int(place.tty.removeprefix(family))
    return UsbDevice(port, VENDOR, POOL_OF[serial].product, serial, tty=place.tty, tty_number=number, name=serial)


def tty_with(major: int, minor: int) -> str:
    """As with a real kernel, a number belongs to a tty, whichever stick has that."""
    return next((f"{family}{minor}" for family, each in _TTY_MAJORS.items() if each == major), f"{major}:{minor}")


def pools(dra: bool) -> dict[str, Manifest]:
    """By name, as they are whenever they are not being edited."""
    return _by_name(
        _pool(_CLAIMANT, _cpus(_NO_SUCH_CPU)),
        _pool(EXCLUSIVE.name, _sticks(EXCLUSIVE)),
        _pool(SHARED.name, _sticks(SHARED), aliases=[_ALIAS]),
        _pool(CLAIMED.name, _sticks(CLAIMED), api="DRA" if dra else "DevicePlugin"),
        _pool(SWITCHED.name, _sticks(SWITCHED)),
        _pool(PROBED.name, _sticks(PROBED), probed=True),
        _pool(GUARDED.name, _sticks(GUARDED), probed=True),
        _pool(EDITED.name, *(_sticks(EDITED, serial) for serial in EDITED.serials)),
        _pool(CPUS.name, _cpus(*CPUS.serials)),
    )


def edits(pick: int, dra: bool) -> list[dict[str, Manifest]]:
    """All the pools as they are after each edit. None takes a device from the host, so none may evict."""
    reordered = [_sticks(EDITED, serial) for serial in reversed(EDITED.serials)]
    wider = _by_name(
        _pool(EDITED.name, *reordered, _sticks(EDITED)),
        _pool(_CLAIMANT, _cpus(*CPUS.serials, _NO_SUCH_CPU)),
        _pool("chaos-overlapping", *map(_sticks, (EDITED, PROBED, EXCLUSIVE))),
    )
    narrower = _by_name(_pool(EDITED.name, reordered[pick % 2]), _pool(CPUS.name, _cpus(_NO_SUCH_CPU)))
    usual = pools(dra)
    fewer = {name: pool for name, pool in usual.items() if name not in (EDITED.name, CPUS.name)}
    return [usual | wider, usual | narrower, fewer]


def apps() -> list[Manifest]:
    """One reuses its pod's name, one cannot be created without the webhook, and one has no device."""
    return [
        workloads.deployment("exclusive", {EXCLUSIVE.resource: 1}, replicas=EXCLUSIVE.demand - 1),
        workloads.stateful_set("stateful", {EXCLUSIVE.resource: 1}),
        workloads.deployment("shared", {_ALIAS: 1}, replicas=SHARED.demand),
        workloads.deployment(BYSTANDER, {}),
        # One more than there is, so that not even an outdated status of the budget allows an eviction.
        workloads.disruption_budget("guarded", min_available=GUARDED.demand + 1),
        *(
            workloads.deployment(pool.app, {pool.resource: 1}, replicas=pool.demand)
            for pool in (CLAIMED, SWITCHED, PROBED, GUARDED, EDITED, CPUS)
        ),
    ]


def _sticks(pool: Pool, serial: str = "") -> Manifest:
    """With no mountPath, a container's file is named as on the node."""
    selector = {"vendor": VENDOR, "product": pool.product, "serial": serial, "expose": ["tty"]}
    return {"usb": [selector], "count": pool.shares}


def _cpus(*numbers: str) -> Manifest:
    return {"cpus": {"list": ",".join(numbers)}}


def _pool(name: str, *groups: Manifest, probed: bool = False, **spec: object) -> Manifest:
    """With flap holds, all would soon be held."""
    probes = [{"path": PROBE_FILE, "equals": "1", "period": "500ms"}] if probed else []
    policies = {"onLoss": {"after": f"{GRACE_SECONDS}s"}, "health": {"flap": {"changes": 0}, "probes": probes}}
    return workloads.pool(name, *groups, **policies, **spec)


def _by_name(*manifests: Manifest) -> dict[str, Manifest]:
    return {manifest["metadata"]["name"]: manifest for manifest in manifests}
