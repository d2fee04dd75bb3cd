from types import SimpleNamespace
from unittest.mock import Mock

import msgspec
import pytest

from core.kube.pods import Pod
from plugin.agent.alignment import Aligner
from plugin.kubelet.pod_resources import PodResourcesError
from plugin.model.devices import Device
from plugin.model.holdings import Holding
from plugin.model.offers import Offer
from tests.builders import device_pool

CPUS, CARD, THEIRS = "devwarden.io/cpus", "devwarden.io/card", "example.com/nic"
CARDS = SimpleNamespace(resource=CARD, spec=device_pool("card").spec)
PLACES = {CPUS: {"0": 0, "1": 0, "2": 1, "3": 1, "4": 1}, CARD: {"a": 0, "b": 1}}


def narrowed(resource, demand, held=(), aligned=True, late=False, records=None):
    pool = device_pool("cpus", groups=[{"cpus": {"isolated": True, "singleNumaNode": aligned}}])
    snapshot = Mock(pools=[SimpleNamespace(resource=CPUS, spec=pool.spec), CARDS], allocatable={THEIRS: {"x": 1}})
    devices = {name: {key: Device(key, numa_node=node) for key, node in own.items()} for name, own in PLACES.items()}
    verdict = Mock(
        offers={name: {key: Offer(each, True) for key, each in own.items()} for name, own in devices.items()}
    )
    spec = {"containers": [{"resources": {"limits": {name: str(count) for name, count in demand.items()}}}]}
    pods = {"default/new": msgspec.convert({"metadata": {"namespace": "default", "name": "new"}, "spec": spec}, Pod)}
    by_pod = {"default/new": []}
    for owner, name, share in held:
        by_pod.setdefault(f"default/{owner}", []).append(Holding(name, share, "default", owner, "main"))
    aligner = Aligner(records or Mock(holdings=lambda: by_pod), Mock(side_effect=[{}] * late + [pods]))
    free = {key: each for key, each in devices[resource].items() if (resource, key) not in {h[1:] for h in held}}
    return "".join(aligner.narrow(resource, free, demand[resource], snapshot, verdict))


@pytest.mark.parametrize(
    ("demand", "held", "cpus"),
    [
        ({CPUS: 2, CARD: 1}, [], "01"),
        ({CPUS: 2, CARD: 1}, [("old", CARD, "a")], "234"),
        ({CPUS: 2, CARD: 1}, [("new", CARD, "b")], "234"),
        ({CPUS: 2, THEIRS: 1}, [], "234"),
        ({CPUS: 2, CARD: 1, THEIRS: 1}, [("new", THEIRS, "x"), ("old", CARD, "b")], "01"),
        ({CPUS: 3, CARD: 1}, [("old", CARD, "b")], "01234"),
    ],
)
def test_cpus_come_from_where_the_pods_other_devices_are_or_can_be(demand, held, cpus):
    assert narrowed(CPUS, demand, held) == cpus


def test_a_card_that_is_asked_for_first_leaves_room_for_the_cpus_though_the_agent_hears_of_the_pod_late():
    assert narrowed(CARD, {CPUS: 3, CARD: 1}, late=True) == "b"


def test_other_pods_and_an_unreadable_record_keep_the_whole_choice():
    assert narrowed(CARD, {CARD: 1}) == narrowed(CARD, {CPUS: 3, CARD: 1}, aligned=False) == "ab"
    assert narrowed(CARD, {CPUS: 3, CARD: 1}, records=Mock(holdings=Mock(side_effect=PodResourcesError))) == "ab"
