import msgspec
import pytest

from certs import bundle, rotation, secret
from certs.issuing import DAY
from cli.doctor.checks import admission, agents, certificate, folders, parts, permissions, pools, versions
from cli.doctor.results import CheckContext
from core.kube.errors import ApiError
from manifests.folders import K0S, Folders
from tests import builders
from tests.snapshots import cluster, device, offering

NOW = 1_800_000_000
RING, STRANGER = rotation.start(NOW), rotation.start(NOW)


def outcomes(check, snapshot):
    return [f"{found.status}: {found.message}" for found in check.check(CheckContext(None, snapshot, "default", NOW))]


@pytest.mark.parametrize(
    ("image", "status"),
    [
        ("registry.k8s.io/kube-scheduler:v1.34.0", "ok"),
        ("mirror.example:5000/kube-scheduler:v1.33.9@sha256:00", "ok"),
        ("kube-scheduler:v1.32.9", "fail"),
        ("kube-scheduler:v1.35.0", "fail"),
        ("mirror.example:5000/kube-scheduler@sha256:00", "warn"),
        ("registry.k8s.io/kube-scheduler:v1.34.100", "fail"),
        ("registry.k8s.io/kube-scheduler:v1.34.3-eks-113cf36", "fail"),
        ("mirror.example/kube-scheduler:v1.34.100", "ok"),
    ],
)
def test_the_scheduler_may_be_one_minor_older_and_no_newer(image, status):
    assert versions.skew(image, "v1.34.3+k3s1").status == status


@pytest.mark.parametrize(
    ("data", "trusted", "days", "statuses"),
    [
        (secret.encode(RING), RING.bundle, 0, ["ok"]),
        (secret.encode(RING), RING.bundle, 80, ["warn"]),
        (secret.encode(RING), RING.bundle, 91, ["fail"]),
        (secret.encode(RING), STRANGER.bundle, 0, ["ok", "fail"]),
        (secret.encode(RING), None, 0, ["ok", "fail"]),
        (secret.encode(RING) | {"tls.crt": b"torn"}, RING.bundle, 0, ["fail"]),
        ({}, RING.bundle, 0, ["fail"]),
        ({key: value for key, value in secret.encode(RING).items() if key != "ca.key"}, RING.bundle, 0, ["ok"]),
    ],
)
def test_the_certificate_must_be_valid_and_trusted(data, trusted, days, statuses):
    found = trusted and bundle.Configuration(webhooks=(bundle._Entry("a", bundle._ClientConfig(trusted)),))
    assert [each.status for each in certificate.judge(data, {"kind": found}, NOW + days * DAY)] == statuses


@pytest.mark.parametrize(
    ("code", "message", "status"),
    [
        (500, 'failed calling webhook "required.devwarden.io": x509', "fail"),
        (422, "Limit must be set for non overcommitable resources", "fail"),
        (403, 'admission webhook "required.devwarden.io" denied the request: whole cores', "ok"),
        (403, "exceeded quota", "skip"),
        (0, "cannot reach the API server", "fail"),
    ],
)
def test_a_refused_dry_run_is_blamed_on_the_webhook_only_if_it_was(code, message, status):
    assert admission.refusal(ApiError(code, message)).status == status


def test_what_is_down_fails_and_a_node_without_devices_need_not_have_an_agent():
    offerings = {"node-a": [offering(device("card0"))], "node-b": [], "node-c": []}
    snapshot = cluster(offerings, down=["webhook", *offerings])
    assert [found.partition(":")[0] for found in outcomes(parts, snapshot)] == ["ok", "fail", "ok"]
    assert outcomes(agents, snapshot) == [
        "fail: no agent is reporting",
        "fail: node-a: the node has no agent pod",
        "warn: node-b, node-c: the node has no agent pod",
    ]


@pytest.mark.parametrize(
    ("offered", "said"),
    [
        (offering(device("card0")), "ok: gpu: 1 device on 1 node"),
        (offering(unmatched=["no /dev/hci0"]), "warn: gpu matches nothing: no /dev/hci0"),
        (offering(device("card0"), serving=False, reason="taken"), "is not being served: taken"),
        (offering(device("card0"), warnings=["also in pool b"]), "warn: node-a: gpu: also in pool b"),
        (offering(device("card0", health="Unhealthy")), "out of service"),
    ],
)
def test_a_pools_trouble_is_told(offered, said):
    assert outcomes(pools, cluster({"node-a": [offered]}))[-1].endswith(said)


@pytest.mark.parametrize(
    ("mode", "groups", "status"),
    [("0666", [], "ok"), ("0444", [], "ok"), ("0660", [20], "ok"), ("0660", [], "warn"), ("0644", [20], "warn")],
)
def test_a_file_that_a_non_root_pod_could_not_open_is_told(mode, groups, status):
    file = {"host": "/dev/ttyACM0", "container": "/dev/ttyACM0", "mode": mode, "owner": "0:20"}
    pool = builders.device_pool("gpu", inject={"supplementalGroups": groups})
    [found] = outcomes(permissions, cluster({"node-a": [offering(device("tty", paths=[file]))]}, pools=[pool]))
    assert found.startswith(status)


@pytest.mark.parametrize(("granted", "status"), [(["r"], "ok"), (["r", "rw"], "warn")])
def test_a_file_that_its_pool_hands_over_for_reading_need_not_be_writable(granted, status):
    file = {"host": "/dev/kmsg", "container": "/dev/kmsg", "mode": "0644", "owner": "0:0"}
    groups = [{"paths": [{"path": "/dev/kmsg", "permissions": each}]} for each in granted]
    snapshot = cluster(
        {"node-a": [offering(device("kmsg", paths=[file]))]}, pools=[builders.device_pool("gpu", groups=groups)]
    )
    [found] = outcomes(permissions, snapshot)
    assert found.startswith(status)


@pytest.mark.parametrize(
    ("kubelet", "runtime", "labels", "mounted", "reporting", "advised"),
    [
        ("v1.34.3", "containerd://2.1.4", {}, Folders(), False, []),
        ("v1.34.3", "cri-o://1.34.1", {}, Folders(), True, ["/run/crio"]),
        ("v1.34.3+rke2r1", "containerd://2.1.5-k3s1", {}, Folders(), True, ["/run/k3s/containerd"]),
        ("v1.34.3+k3s1", "containerd://2.1.5", {}, Folders(), True, []),
        ("v1.34.3+k0s", "containerd://1.7.28", {}, Folders(), False, ["/var/lib/k0s/kubelet", "/run/k0s"]),
        ("v1.34.3+k0s", "containerd://1.7.28", {}, K0S, False, []),
        ("v1.34.3", "", {"microk8s.io/cluster": "true"}, Folders(), True, ["/var/snap/microk8s/common/run"]),
    ],
)
def test_a_folder_that_a_distribution_keeps_elsewhere_is_named(kubelet, runtime, labels, mounted, reporting, advised):
    info = {"kubeletVersion": kubelet, "containerRuntimeVersion": runtime}
    node = msgspec.convert({"metadata": {"labels": labels}, "status": {"nodeInfo": info}}, folders.Node)
    found = folders.judge(node, mounted.by_volume(), reporting=reporting)
    assert [each.advice.partition("-dir ")[2].partition("`")[0] for each in found] == advised
