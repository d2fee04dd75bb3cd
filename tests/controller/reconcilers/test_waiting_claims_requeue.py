from unittest.mock import Mock

from controller.reconcilers.waiting_claims.requeue import Requeuer
from tests.builders import pod


def refused(name, reason="2 cannot allocate all claims"):
    condition = {"type": "PodScheduled", "status": "False", "message": f"0/2 nodes are available: {reason}."}
    return pod(name, status={"phase": "Pending", "conditions": [condition]}), "gpu.devwarden.io"


def writes(pods, seconds):
    """The moments at which the class is changed, and what the last run asks to wait."""
    api, clock, moments = Mock(), Mock(), []
    api.patch.side_effect = lambda *_: moments.append(clock())
    requeuer = Requeuer(api, clock)
    for clock.return_value in seconds:
        wait = requeuer.run(pods)
    return moments, wait


def test_a_class_is_changed_a_few_times_for_all_of_its_pods_and_then_no_more():
    assert writes([refused("one"), refused("two")], range(300)) == ([5, 20, 65], None)


def test_it_asks_to_run_again_when_the_next_is_due():
    assert writes([refused("one")], [0, 6]) == ([6], 14)


def test_a_pod_that_waits_for_something_else_causes_no_write():
    assert writes([refused("one", "2 Insufficient cpu")], range(300)) == ([], None)
