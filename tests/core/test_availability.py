"""What a namespace is told of the pools."""

import msgspec
import pytest

from cli.free.counting import count
from cli.inventory.tenant_view import TenantView
from cli.why import tenant
from cli.why.related import Related
from core.apis.validation import problems
from core.kube.events import Event
from core.scheduling.availability import availability
from tests import builders
from tests.cli.why.test_why import subject
from tests.snapshots import GPU, cluster, device, offering

SECRET = {"namespace": "other-team", "name": "secret-pod"}
CARDS = {
    "node-a": [offering(device("card0", SECRET), device("card1"), device("card2", health="Quarantined", reason="fan"))],
    "node-b": [offering(device("card0"), device("card1", health="Unhealthy", reason="other-team/secret-pod has it"))],
}


def view(labels=None, **spec):
    snapshot = cluster(CARDS, pools=[builders.device_pool("gpu", **spec)])
    nodes = [(row, report, False) for name, report in snapshot.reports.items() for row in snapshot.inventory(name)]
    return TenantView("default", labels or {}, [availability(snapshot.catalog.pools[GPU], nodes)])


def test_it_names_no_pod_node_or_device():
    text = msgspec.json.encode(view().pools).decode()
    assert not any(word in text for word in ("secret", "other-team", "node-", "card"))


def test_why_tells_of_a_quarantine_and_of_what_fits_no_node():
    found = tenant.explain(subject({GPU: 2}), view(), None, Related(events=(Event(),)))
    assert [finding.problem for finding in found.findings] == [
        f"1 device of {GPU} is quarantined (fan)",
        f"1 device of {GPU} is unhealthy",
        f"2 {GPU} are free, and no node has 2",
    ]


@pytest.mark.parametrize(("need", "each", "fits"), [(2, None, True), (3, None, False), (1, 2, False)])
def test_free_answers_by_what_one_node_has(need, each, fits):
    [pool], answer = count(view(), "gpu", None, need, each)
    assert (pool.free, pool.nodes, answer.fits) == (2, [], fits)


def test_nothing_is_free_in_a_pool_that_is_closed_to_the_namespace():
    restricted = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
    assert len(count(view({"team": "a"}, **restricted), None, None, None, None)[0]) == 1
    assert count(view(**restricted), None, None, None, None) == ([], None)
    [pool], answer = count(view(**restricted), "gpu", None, 1, None)
    assert (pool.free, answer.reason) == (0, "the pool is not open to the namespace default")


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ({"matchLabels": {'a"] || true': "b"}}, "is not a label's key"),
        ({"matchLabels": {"team": "a b"}}, "is not a label's value"),
        ({"matchExpressions": [{"key": "team", "operator": "In"}]}, "give it some values"),
        ({"matchExpressions": [{"key": "team", "operator": "Exists", "values": ["a"]}]}, "remove its values"),
        ({"matchExpressions": [{"key": "team", "operator": "In", "values": ["a"] * 64}]}, "64 keys and values"),
    ],
)
def test_a_mistake_in_a_namespace_selector_names_the_fix(selector, message):
    [problem] = problems(builders.device_pool(namespaceSelector=selector))
    assert message in problem.message
