"""DRA pools on an API server without DRA, and on one that maps extended resources to DeviceClasses by itself."""

import pytest

from core.kube.errors import ApiError
from lab.testing import workloads
from lab.waiting import wait_for, wait_for_value
from tests.integration.dra_install import GPUS, LARGE, WITHOUT_DRA, choosing, installed

pytestmark = pytest.mark.extended

GPU = {"devwarden.io/gpu": 1}
MAPPING = "--feature-gates=DRAExtendedResource=true"


@pytest.fixture(scope="module")
def install(own_plane, tmp_path_factory):
    own_plane.start("kube-apiserver", WITHOUT_DRA)
    with installed(own_plane, tmp_path_factory.mktemp("tls")) as made:
        yield made


def refusal(install, manifest):
    try:
        install.create(manifest, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def test_without_dra_its_pods_are_refused_and_other_pools_go_on(install):
    install.create(workloads.pool("gpu", GPUS, api="DRA"))
    for manifest in (workloads.pod("app", GPU), workloads.deployment("app", GPU)):
        wait_for("the refusal", lambda m=manifest: "has no resource.k8s.io/v1: upgrade" in refusal(install, m), 30)
    install.add_pool("plain", api="DevicePlugin")
    wait_for("its status", lambda: install.get("DevicePool", "plain").get("status"), 30)


def test_after_an_upgrade_that_maps_resources_only_a_pod_that_selects_is_rewritten(install):
    install.plane.start("kube-apiserver", [MAPPING])
    install.plane.start("kube-scheduler", [MAPPING])
    install.plane.start("kube-controller-manager", [MAPPING, "--controllers=*,-node-lifecycle-controller"])

    def mapped():
        return [each["spec"].get("extendedResourceName") for each in install.dra("deviceclasses")]

    def is_left_alone():
        plain = workloads.pod("plain", GPU)
        return not refusal(install, plain) and "resourceClaims" not in install.create(plain, dry_run=True)["spec"]

    wait_for_value("what the classes map", mapped, list(GPU), 60)
    wait_for("the webhook to see that", is_left_alone, 30)
    install.add_node("node-a")
    install.publish("node-a", "gpu", {"small": {"memory": str(8 << 30)}, "large": {"memory": str(24 << 30)}})
    install.create(choosing(workloads.pod("choosy", GPU), LARGE))
    [choosy] = wait_for("the choosy pod to be bound", lambda: install.bound("choosy"), 60)
    assert install.allocated(choosy) == ["large"]
    install.create(workloads.deployment("plain", GPU))
    [plain] = wait_for("the plain pod to be bound", lambda: install.bound("plain"), 30)
    made = plain["status"]["extendedResourceClaimStatus"]
    assert made["resourceClaimName"]
    assert [each["resourceName"] for each in made["requestMappings"]] == ["devwarden.io/gpu"]
