from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from plugin.agent.alignment import Aligner
from plugin.kubelet.pod_resources import PodResourcesError
from plugin.model.devices import Device
from plugin.model.holdings import Holding
from plugin.model.offers import Offer
from tests.builders import container, device_pool, pod

CPUS, CARD, THEIRS = "devwarden.io/cpus", "devwarden.io/card", "example.com/nic"
CARDS = SimpleNamespace(resource=CARD, spec=device_pool("card").spec)
PLACES = {CPUS: {"0": 0, "1": 0, "2": 1, "3": 1, "4": 1}, CARD: {"a": 0, "b": 1}}


def narrowed(resource, demand, held=(), aligned=True, late=False, records=None, inits=(), others=(), wanted=None):
    pool = device_pool("cpus", groups=[{"cpus": {"isolated": True, "singleNumaNode": aligned}}])
    snapshot = Mock(pools=[SimpleNamespace(resource=CPUS, spec=pool.spec), CARDS], allocatable={THEIRS: {"x": 1}})
    devices = {name: {key: Device(key, numa_node=node) for key, node in own.items()} for name, own in PLACES.items()}
    verdict = Mock(
        offers={name: {key: Offer(each, True) for key, each in own.items()} for name, own in devices.items()}
    )
    pods = {each.metadata.key: each for each in (*others, pod("new", demand, initContainers=inits))}
    by_pod = {key: [] for key in pods}
    for owner, name, share in held:
        by_pod.setdefault(f"default/{owner}", []).append(Holding(name, share, "default", owner, "main"))
    aligner = Aligner(records or Mock(holdings=lambda: by_pod), Mock(side_effect=[{}] * late + [pods]))
    free = {key: each for key, each in devices[resource].items() if (resource, key) not in {h[1:] for h in held}}
    return "".join(aligner.narrow(resource, free, wanted or demand[resource], snapshot, verdict))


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


@pytest.mark.parametrize(("policy", "card"), [("", "a"), ("Always", "b")])
def test_a_sidecars_cpus_need_room_of_their_own_and_a_plain_init_containers_are_reused(policy, card):
    init = container({CPUS: 1}, "init", restartPolicy=policy)
    assert narrowed(CARD, {CPUS: 2, CARD: 1}, inits=[init]) == card


def test_a_pod_is_aligned_when_only_its_plain_init_container_asks_for_one_of_the_pools():
    assert narrowed(CARD, {CARD: 1}, inits=[container({CPUS: 3}, "init")]) == "b"
    assert narrowed(CARD, {CPUS: 3}, inits=[container({CARD: 1}, "init")], wanted=1) == "b"


def test_an_admitted_pod_whose_init_containers_cpus_are_never_listed_is_not_taken_for_the_new_one():
    younger = {"creationTimestamp": "2026-01-01T00:00:00Z"}
    admitted = pod("admitted", metadata=younger, initContainers=[container({CPUS: 1}, "init")])
    assert narrowed(CPUS, {CPUS: 2, THEIRS: 1}, others=[admitted]) == "234"
