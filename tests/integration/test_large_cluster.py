"""The shipped scheduler and the extender, on more nodes than a stock scheduler would look at.

No controller runs, so nothing wakes a pod that has been refused.
"""

import pytest

from bench import objects
from bench.copies import node_name
from bench.fleet import fleet
from bench.measures.scheduling import start_scheduler
from bench.processes import part
from core.names import NAMESPACE
from lab.waiting import wait_for

NODES = 300
# Every fifth node has one holder, and the others have more.
EMPTIEST = [node_name(number) for number in range(0, NODES, 5)]


@pytest.fixture(scope="module")
def cluster():
    with fleet() as made:
        made.grow(NODES)
        yield made


def placed(cluster, app, count):
    """The nodes of new pods, each of which was bound at its first attempt."""
    pods = [cluster.create(objects.device_pod(f"{app}-{number}")) for number in range(count)]

    def nodes():
        found = [cluster.get("Pod", pod["metadata"]["name"])["spec"].get("nodeName") for pod in pods]
        return all(found) and set(found)

    with part("extender", cluster.credentials) as extender:
        start_scheduler(cluster, extender.port)
        bound = wait_for("the bindings", nodes, timeout=60)
        cluster.plane.stop("kube-scheduler")
    assert [message for pod in pods for message in cluster.events(pod, "FailedScheduling")] == []
    return bound


def test_spread_finds_the_emptiest_nodes(cluster):
    assert placed(cluster, "spread", 10) <= set(EMPTIEST)


def test_no_pod_waits_while_one_good_node_is_among_hundreds_that_only_the_extender_refuses(cluster):
    cluster.delete("Pod", namespace=NAMESPACE, gracePeriodSeconds=0)
    good = node_name(NODES - 4)
    cluster.run(objects.agent(good))
    assert placed(cluster, "needle", 5) == {good}
