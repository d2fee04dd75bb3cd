import pytest

from controller.reconcilers.allocatable import has_changed, node_status, withdrawn_resources
from tests.builders import report, resource

NAME = "devwarden.io/zigbee"


def reported(**counts):
    return report("node-a", resource(**counts)).status.resources[0]


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        ({"healthy": 2}, {"healthy": 3}, ("3", "3")),
        ({"healthy": 2}, {"healthy": 1, "total": 2}, ("1", "2")),
        ({"healthy": 2, "serving": False}, {"healthy": 2}, ("2", "2")),
        ({"healthy": 2}, {"healthy": 2, "api": "DRA", "serving": False}, ("0", "0")),
        ({"healthy": 2, "api": "DRA"}, {"healthy": 2}, ("2", "2")),
        ({"healthy": 2}, {"healthy": 2, "used": 1}, None),
        ({"healthy": 2}, {"healthy": 3, "serving": False}, None),
        ({"healthy": 2, "api": "DRA"}, {"healthy": 3, "api": "DRA"}, None),
    ],
)
def test_a_node_is_given_what_its_agent_lists_to_the_kubelet_when_that_changes(old, new, written):
    assert has_changed(reported(**old), reported(**new)) is bool(written)
    if written:
        assert node_status([reported(**new)]) == {"allocatable": {NAME: written[0]}, "capacity": {NAME: written[1]}}


def test_nothing_is_written_for_a_resource_that_another_plugin_may_serve():
    assert node_status([reported(serving=False)]) == {}


@pytest.mark.parametrize(("counts", "withdrawn"), [({}, [NAME]), ({"serving": False}, []), ({"api": "DRA"}, [])])
def test_a_resource_that_leaves_the_report_is_withdrawn_if_the_kubelet_had_it_from_the_agent(counts, withdrawn):
    old = report("node-a", resource(**counts))
    assert withdrawn_resources(old, old) == []
    assert withdrawn_resources(old, report("node-a")) == withdrawn
    assert node_status([], withdrawn).get("allocatable", {}) == dict.fromkeys(withdrawn, "0")
