from unittest.mock import Mock

import pytest

from controller.reconcilers.waiting_claims.requeue import Requeuer
from core.kube.errors import ApiError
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


def test_a_pod_whose_tries_are_spent_gets_more_after_an_outage():
    api, clock = Mock(), Mock()
    requeuer = Requeuer(api, clock)
    for clock.return_value in (0, 100):
        wait = requeuer.run([refused("one")])
    assert wait is None
    requeuer.start_over()
    assert requeuer.run([refused("one")]) == 5


def test_a_class_that_cannot_be_changed_does_not_have_the_others_changed_again():
    def patch(_kind, name, _body):
        if name == "a.devwarden.io":
            raise ApiError(403, "denied")
        changed.append(name)

    clock, changed = Mock(return_value=0), []
    requeuer = Requeuer(Mock(patch=patch), clock)
    pods = [(refused("one")[0], "a.devwarden.io"), refused("two")]
    requeuer.run(pods)
    for clock.return_value in (5, 6, 7):
        with pytest.raises(ApiError):
            requeuer.run(pods)
    assert changed == ["gpu.devwarden.io"]
