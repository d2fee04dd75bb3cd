"""A DRA pool's status, on a real control plane that has no agents."""

import pytest

from lab.testing import workloads
from lab.waiting import wait_for_value
from tests.builders import BOOT_ID, resource
from tests.integration.dra_install import GPUS, WITHOUT_DRA, installed


@pytest.mark.extended
def test_the_status_names_a_cluster_without_dra_and_then_a_node_without_cdi(own_plane, tmp_path):
    def served():
        conditions = install.get("DevicePool", "gpu").get("status", {}).get("conditions", [])
        return [(each["reason"], each.get("message", "")[:38]) for each in conditions if each["type"] == "Served"]

    def report(**fields):
        status = {"bootId": BOOT_ID, "resources": [resource("devwarden.io/gpu", api="DRA", **fields)]}
        install.patch("NodeDevices", "node-a/status", {"status": status})

    own_plane.start("kube-apiserver", WITHOUT_DRA)
    # The other controllers would mark a node without a kubelet as not ready.
    own_plane.start("kube-controller-manager", ["--controllers=serviceaccount-controller"])
    with installed(own_plane, tmp_path) as install:
        install.create(workloads.pool("gpu", GPUS, api="DRA"))
        wait_for_value("the condition", served, [("NoDRA", "this cluster has no resource.k8s.io/v1")])

        own_plane.start("kube-apiserver")
        install.add_node("node-a")
        report(serving=False, reason="its runtime has no CDI")
        wait_for_value("the condition", served, [("NotServed", "node-a: its runtime has no CDI")], timeout=120)
        report()
        wait_for_value("the condition", served, [("Served", "")])
        install.wait_for_pool("gpu", healthy=1, used=0, free=1)
