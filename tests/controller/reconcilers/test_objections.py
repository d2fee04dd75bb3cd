import pytest

from controller.reconcilers.eviction.objections import objections
from tests.builders import pod, pool


@pytest.mark.parametrize(
    ("source", "unprepared", "left"),
    [
        ("resourceClaimName", True, True),
        ("resourceClaimName", False, False),
        ("resourceClaimTemplateName", True, False),
    ],
)
def test_a_waiting_pod_is_left_if_its_replacement_would_get_the_same_claim(source, unprepared, left):
    holder = pod(node="node-a", resourceClaims=[{"name": "own", source: "stick"}])
    said = "".join(objections(holder, pool(api="DRA"), dry_run=False, unprepared=unprepared))
    assert ("share the claim stick" in said, bool(said)) == (left, left)
