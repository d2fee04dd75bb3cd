import msgspec
import pytest

from cli.inventory.pods import PodDetails
from cli.why.explanation import explain
from core.text.timestamps import unix_time
from tests import builders
from tests.snapshots import GPU, SINCE, cluster, device, offering, overlapping

NOW = unix_time(SINCE) + 300
TRIED = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes"}]}
TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
IDLE = offering(device("card0"))


def subject(limits=None, status=TRIED, **spec):
    spec = {"containers": [builders.container(limits or {GPU: 1})], "schedulerName": "devwarden", **spec}
    return msgspec.convert(
        {"metadata": {"name": "app", "namespace": "default"}, "spec": spec, "status": status}, PodDetails
    )


def told(pod, *offerings, **circumstances):
    found = explain(pod, cluster({"node-a": list(offerings)}, **circumstances), NOW)
    findings = [*found.findings, *(finding for node in found.nodes for finding in node.findings)]
    return [f"{finding.problem} -> {finding.advice}" for finding in findings]


@pytest.mark.parametrize(
    ("offered", "circumstances", "said"),
    [
        (offering(unmatched=["nothing matches /dev/x"]), {}, "device is present: nothing matches /dev/x -> plug one"),
        (offering(device("card0", "old")), {}, f"1 of 1 {GPU} in use, by default/old"),
        (offering(device("card0", {"name": "l", "virtualMachine": "win"})), {}, "by default/win (VM)"),
        (IDLE, {"pods": [builders.pod("starting", {GPU: 1}, "node-a")]}, "in use, by default/starting"),
        (offering(device("card0", health="Unhealthy", reason="hot")), {}, "card0 has been Unhealthy for 5m: hot"),
        (offering(device("card0", health="Quarantined")), {}, "devwarden release card0 --node node-a"),
        (IDLE | {"serving": False, "reason": "another plugin has it"}, {}, "kubelet: another plugin has it"),
        (IDLE, {"down": ["node-a"]}, "the agent is not running"),
        (IDLE, {"down": ["scheduler"]}, "scheduler is not running"),
        (IDLE, {"nodes": {"node-a": {"unschedulable": True}}}, "cordoned -> `kubectl uncordon`"),
        (IDLE, {"nodes": {"node-a": {"taints": [TAINT]}}}, "does not tolerate the taint gpu:NoSchedule"),
        (IDLE, {"nodes": {"node-a": {"allocatable": {GPU: 2}}}}, "allocatable still counts"),
        (IDLE, {"nodes": {"node-a": {"allocatable": {GPU: 0}}}}, "allocatable does not yet count"),
    ],
)
def test_a_node_is_given_its_one_reason(offered, circumstances, said):
    [finding] = told(subject(), offered, **circumstances)
    assert said in finding


@pytest.mark.parametrize(
    ("pod", "said"),
    [
        (subject({"squat.ai/gpu": 1}), f"did you mean {GPU}?"),
        (subject({"devwarden.io/gpus": 1}), f"did you mean {GPU}?"),
        (subject({"devwarden.io/zigbee": 1}), "create a DevicePool"),
        (subject({"old.example/card": 1}), "an alias that the webhook did not rewrite"),
        (subject({GPU: 2}), f"the node has only 1 {GPU}"),
        (subject(nodeSelector={"zone": "b"}), "nodeSelector wants zone=b"),
        (subject(schedulingGates=[{"name": "example.com/queue"}]), "gates example.com/queue"),
        (subject(schedulerName="volcano", status={}), "the scheduler volcano has not looked at it"),
        (subject(nodeName="node-a", status={"phase": "Failed", "reason": "UnexpectedAdmissionError"}), "rejected it"),
    ],
)
def test_a_mistake_in_the_pod_is_named(pod, said):
    [finding] = told(pod, IDLE)
    assert said in finding


def test_a_pool_that_leaves_the_node_out_or_is_invalid_is_named():
    elsewhere = builders.device_pool("gpu", nodeSelector={"matchLabels": {"gpu": "yes"}})
    assert "nodeSelector of the pool gpu" in told(subject(), pools=[elsewhere])[0]
    assert "the pool gpu is not in force" in told(subject(), pools=[builders.device_pool("gpu", groups=[])])[0]


def test_the_holder_of_a_dead_device_is_shown_to_hide_a_healthy_one():
    found = told(subject(), offering(device("card0", "old", health="Missing"), device("card1")))
    assert ["card0 has been Missing" in found[0], "by default/old" in found[1]] == [True, True]


def test_another_plugins_resource_is_counted_from_the_pods():
    nodes, pods = (
        {"node-a": {"allocatable": {"x.example/fpga": 1}}},
        [builders.pod("old", {"x.example/fpga": 1}, "node-a")],
    )
    assert (
        "1 of 1 x.example/fpga in use, by default/old"
        in told(subject({"x.example/fpga": 1}), nodes=nodes, pods=pods)[0]
    )


def test_a_pod_that_fits_is_not_said_to_wait_for_devices():
    pod = subject(tolerations=[{"key": "gpu", "operator": "Exists"}])
    found = explain(pod, cluster({"node-a": [IDLE]}, nodes={"node-a": {"taints": [TAINT]}}), NOW)
    assert found.summary.startswith("waits, but not for devices: node-a")
    assert (found.findings, found.scheduler) == ([], "0/1 nodes")


@pytest.mark.parametrize(
    ("security", "barred"),
    [
        ({}, False),
        ({"runAsUser": 1000}, True),
        ({"runAsUser": 1000, "supplementalGroups": [20]}, False),
        ({"runAsUser": 1000, "runAsGroup": 20}, False),
    ],
)
def test_a_holder_that_cannot_open_its_file_is_told(security, barred):
    file = {"host": "/dev/ttyACM0", "container": "/dev/ttyACM0", "mode": "0660", "owner": "0:20"}
    found = told(subject(nodeName="node-a", securityContext=security), offering(device("tty", "app", paths=[file])))
    assert ["add 20 to the pool's inject.supplementalGroups" in finding for finding in found] == [True] * barred


def test_a_sidecar_that_holds_a_file_goes_by_its_own_user():
    file = {"host": "/dev/ttyACM0", "container": "/dev/ttyACM0", "mode": "0660", "owner": "0:20"}
    sidecar = builders.container({GPU: 1}) | {"restartPolicy": "Always", "securityContext": {"runAsUser": 0}}
    spec = {"containers": [{"name": "other"}], "initContainers": [sidecar], "securityContext": {"runAsUser": 1000}}
    assert told(subject(nodeName="node-a", **spec), offering(device("tty", "app", paths=[file]))) == []


def requiring(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


@pytest.mark.parametrize("cordoned", [False, True])
def test_a_daemonsets_pod_waits_for_the_device_of_its_own_node(cordoned):
    pod = subject(
        affinity=requiring({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-a"]}]}),
        tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}],
    )
    offerings = {"node-a": [offering(device("card0", "old"))], "node-b": [IDLE]}
    found = explain(pod, cluster(offerings, nodes={"node-a": {"unschedulable": cordoned}}), NOW)
    assert found.summary == f"waits for 1 {GPU}, which no node can give it now"
    assert [[each.problem for each in node.findings] for node in found.nodes] == [
        [f"1 of 1 {GPU} in use, by default/old"],
        ["the pod's node affinity leaves the node out"],
    ]


@pytest.mark.parametrize(
    ("operators", "fits"), [(["Exists"], False), (["Gt"], False), (["NotIn"], True), (["In", "DoesNotExist"], True)]
)
def test_one_term_of_a_node_affinity_must_admit_the_node(operators, fits):
    terms = [{"matchExpressions": [{"key": "cores", "operator": each, "values": ["8"]}]} for each in operators]
    assert (told(subject(affinity=requiring(*terms)), IDLE) == []) == fits


def test_a_card_that_is_held_through_another_pool_is_named_with_its_holder():
    [node] = explain(subject({"devwarden.io/big": 1}), overlapping(), NOW).nodes
    assert [each.problem for each in node.findings] == [
        "1 device in use through another pool: large (default/app holds it through gpu)"
    ]


def test_a_limit_on_a_dra_pool_is_told_to_have_missed_the_webhook():
    [finding] = told(subject(), IDLE | {"api": "DRA"}, pools=[builders.device_pool("gpu", api="DRA")])
    assert "the webhook did not turn the limit into a claim" in finding


def test_a_holder_that_awaits_its_repair_is_told():
    [finding] = told(subject(nodeName="node-a"), offering(device("tty", {"name": "app", "atRisk": True})))
    assert finding.startswith("tty is back, and the container still has its old files")


def test_a_container_that_waits_for_its_device_to_return_is_told():
    status = {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "CreateContainerConfigError"}}}]}
    found = told(subject(nodeName="node-a", status=status), offering(device("tty", "app", health="Missing")))
    assert found[1].startswith("its container cannot start without tty")
