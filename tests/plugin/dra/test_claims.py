import pytest

from plugin.dra.claims import consumers
from tests.builders import container, pod

LIMITS = {"devwarden.io/zigbee": 1}


@pytest.mark.parametrize(("other", "names"), [({"cpu": 1}, ["main"]), (LIMITS, [""])])
def test_the_schedulers_own_claim_is_that_of_the_one_container_with_an_extended_resource(other, names):
    status = {"extendedResourceClaimStatus": {"resourceClaimName": "made"}}
    holder = pod(status=status, containers=[container(other, "other"), container(LIMITS)])
    assert [each.container for each in consumers(holder, "made")] == names
    assert [each.container for each in consumers(holder, "another")] == [""]
