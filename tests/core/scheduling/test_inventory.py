import pytest

from core.scheduling.inventory import node_inventory
from tests.builders import node, pod, report, resource

NAME = "devwarden.io/zigbee"
AGENTS = [pod("agent", node="node-a")]
NOT_READY = [pod("agent", node="node-a", status={"phase": "Running"})]
TERMINATING = [pod("agent", node="node-a", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})]


def holders(count, **fields):
    return [pod(f"app-{n}", {NAME: 1}, node="node-a", **fields) for n in range(count)]


@pytest.mark.parametrize(
    ("counts", "host", "agents", "pods", "expected"),
    [
        ({"used": 3}, {}, AGENTS, holders(3), (3, 1, "")),
        ({"used": 0}, {}, AGENTS, holders(3), (3, 1, "")),
        ({"used": 0}, {}, AGENTS, holders(3, status={"phase": "Succeeded"}), (0, 4, "")),
        ({"used": 2, "healthy": 3}, {"allocatable": {NAME: 3}}, AGENTS, holders(2), (2, 1, "")),
        ({"healthy": 3}, {}, AGENTS, [], (0, 0, f"allocatable still counts a {NAME} device that is gone")),
        ({}, {"unschedulable": True}, AGENTS, [], (0, 0, "the node is cordoned")),
        ({}, {"conditions": []}, AGENTS, [], (0, 0, "the node is not Ready")),
        ({"used": 3}, {}, [], holders(1), (1, 0, "the agent is not running")),
        ({}, {}, NOT_READY, [], (0, 0, "the agent is not running")),
        ({}, {}, TERMINATING, [], (0, 0, "the agent is not running")),
        ({}, {}, TERMINATING + AGENTS, [], (0, 4, "")),
    ],
)
def test_free_is_what_the_scheduler_would_place(counts, host, agents, pods, expected):
    reported = report("node-a", resource(**{"healthy": 4, "total": 4} | counts))
    [inventory] = node_inventory(reported, node(**{"allocatable": {NAME: 4}} | host), agents, pods)
    assert (inventory.used, inventory.free, inventory.reason) == expected


def test_a_limit_counts_as_a_claim_only_if_the_scheduler_has_made_one_for_that_resource():
    card = "devwarden.io/gpu"
    made = {"resourceClaimName": "made", "requestMappings": [{"resourceName": card}]}
    both = pod("app", {NAME: 1, card: 1}, "node-a", status={"phase": "Running", "extendedResourceClaimStatus": made})
    reported = report("node-a", resource(used=1), resource(card, used=1, api="DRA"))
    rows = node_inventory(reported, node(allocatable={NAME: 1}), AGENTS, [both])
    assert [row.used for row in rows] == [1, 1]
