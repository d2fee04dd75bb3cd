from cli.check.remote import _tied_to
from cli.check.survey import Candidate
from core.kube.meta import ObjectMeta
from core.kube.nodes import Node


def name_on(hostname, pool):
    node = Node(ObjectMeta(hostname, labels={"kubernetes.io/hostname": hostname}))
    return _tied_to(node, Candidate([], {"metadata": {"name": pool}, "spec": {}}, local=True)).pool["metadata"]["name"]


def test_a_pool_that_holds_on_one_node_is_named_after_it():
    assert name_on("node-a", "zigbee") == "zigbee-node-a"


def test_long_host_names_that_differ_at_their_ends_give_different_pools():
    hostnames = [f"production-cluster-default-pool-1a2b3c4d-{end}" for end in ("x7k2", "m9q4")]
    names = {name_on(hostname, "cp2102-usb-to-uart-bridge-controller") for hostname in hostnames}
    assert [len(name) <= 63 for name in names] == [True, True]
