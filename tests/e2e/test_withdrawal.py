"""A device is withdrawn at the worst moment: the real kubelet has asked for it, and has no answer yet."""

import pytest

from lab import workloads
from lab.waiting import wait_for_value
from plugin.allocation import Allocation
from plugin.devices import Device
from plugin.judging.verdict import Offer
from plugin.kubelet.records import Records
from plugin.kubelet.service import Listing
from plugin.serving import Endpoints


@pytest.mark.parametrize("pool_stays", [True, False], ids=["unplugged", "pool deleted"])
def test_the_kubelet_survives_a_withdrawal_during_allocate(site, resource, monkeypatch, pool_stays):
    monkeypatch.setattr("plugin.kubelet.parting.SECONDS", 5)  # The answer below is slow on purpose.
    node = site.cluster.nodes["node-a"]
    records = Records(node.path("/var/lib/kubelet/pod-resources/kubelet.sock"))

    def healthy():
        return list(records.allocatable().get(resource, ()))

    def allocate(resource, shares):
        endpoints.serve({resource: Listing({})} if pool_stays else {}, {})
        wait_for_value("the kubelet's healthy ids", healthy, [])
        return Allocation({"SHARES": ",".join(shares)}, ())

    endpoints = Endpoints(node.path("/var/lib/kubelet/device-plugins"), records, allocate, lambda: None)
    try:
        endpoints.serve({resource: Listing({"stick": Offer(Device("stick"), True)})}, {})
        wait_for_value("the kubelet's healthy ids", healthy, ["stick"])
        site.create(workloads.pod("app", {resource: 1}, nodeName=node.name))
        (pod,) = site.running("app")
        assert site.execute(pod, "echo $SHARES").strip() == "stick"
    finally:
        endpoints.close()
