import msgspec
import pytest

from controller.reconcilers.status.reconciler import pool_status
from core.apis.nodedevices import ResourceReport
from core.apis.validation import problems
from tests.builders import catalog, device_pool, resource

NO_CDI = {"serving": False, "reason": "the runtime has no CDI"}


def status(reports):
    pool = device_pool(api="DRA")
    by_node = {
        node: msgspec.convert(resource(**{"api": "DRA"} | each), ResourceReport) for node, each in reports.items()
    }
    return pool_status(pool, catalog(pool), [], by_node, set(), "2026-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("reports", "message"),
    [
        ({"a": {}, "b": {}}, ""),
        ({"a": {}, "b": NO_CDI, "c": NO_CDI}, "b, c: the runtime has no CDI"),
        ({"a": {}, "b": NO_CDI | {"healthy": 0}}, ""),
        ({"b": NO_CDI | {"healthy": 0}}, "b: the runtime has no CDI"),
        ({"a": {"api": "DevicePlugin"}}, "a: its agent still serves the pool through the device plugin API"),
        ({}, "no running agent reports the pool: check its node selectors"),
    ],
)
def test_a_dra_pool_says_which_nodes_cannot_serve_it_and_why(reports, message):
    _, served = status(reports).conditions
    assert (served.type, served.status, served.message) == ("Served", "False" if message else "True", message)


def test_a_pool_shows_its_nodes_warnings_and_why_it_is_empty_only_while_it_is():
    empty, warned = {"healthy": 0, "unmatched": ["no card"]}, {"warnings": ["no ROCm"]}
    assert status({"a": empty, "b": empty}).warnings == ("a, b: no card",)
    assert status({"a": empty, "b": warned}).warnings == ("b: no ROCm",)


def test_an_external_pool_cannot_be_served_through_dra():
    [problem] = problems(device_pool(external=True, api="DRA"))
    assert str(problem).startswith("spec.api: an external pool is served by another plugin")
