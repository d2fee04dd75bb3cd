"""The decisions. tests/e2e/test_eviction.py shows them carried out."""

from types import SimpleNamespace

import pytest

from controller.attempts import attempt_each
from controller.cluster import Cluster, Settings
from controller.reconcilers.eviction.objections import objections
from controller.reconcilers.eviction.rate_limit import RateLimiter
from controller.reconcilers.eviction.reconciler import EvictionReconciler
from controller.reconcilers.eviction.request import Outcome, read_refusal
from controller.recorder import RECORD_AGAIN_SECONDS
from controller.serial_index import SerialIndex
from core.kube.errors import ApiError
from tests.builders import device_pool, node, pod, pool, report, resource

NAME = "devwarden.io/zigbee"
VMI = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "name": "vm", "controller": True}
LAUNCHER = pod(metadata={"ownerReferences": [VMI]})
LOST = {"lost": {"reason": "gone", "since": "2026-01-01T00:00:10Z"}}


@pytest.mark.parametrize(
    ("holder", "spec", "expected"),
    [
        (pod(), {}, []),
        (pod(), {"onLoss": {"action": "Report"}}, ["action: Report"]),
        (pod(), {"external": True}, ["action: Report"]),
        (pod(), {"external": True, "onLoss": {"action": "Evict"}}, []),
        (pod(owner=None), {}, ["no controller"]),
        (pod(owner=None), {"onLoss": {"barePods": True}}, []),
        (
            pod(metadata={"annotations": {"kubernetes.io/config.mirror": "x"}}),
            {"onLoss": {"barePods": True}},
            ["static"],
        ),
        (pod(owner=None, metadata={"annotations": {"devwarden.io/evict": "No"}}), {}, ["no controller", "opts out"]),
        (pod(metadata={"annotations": {"devwarden.io/evict": " True"}}), {}, []),
        (LAUNCHER, {}, ["runs a VM"]),
        (LAUNCHER, {"onLoss": {"virtualMachines": "Evict"}}, []),
    ],
)
def test_every_objection_is_given(holder, spec, expected):
    found = list(objections(holder, pool(**spec), dry_run=False))
    assert [part in text for part, text in zip(expected, found, strict=True)] == [True] * len(expected)
    assert "--dry-run" in list(objections(holder, pool(**spec), dry_run=True))[-1]


def test_a_mass_fault_costs_a_burst_and_then_the_rate():
    limiter, now, times = RateLimiter(30), 0.0, []
    for _ in range(13):
        now += limiter.wait(now)
        limiter.take(now)
        times.append(now)
    assert times == [0] * 10 + [2, 4, 6]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ApiError(404, "not found"), Outcome.GONE),
        (
            ApiError(403, 'poddisruptionbudget.policy "app" is forbidden: pdb disruptions allowed is negative'),
            Outcome.BLOCKED,
        ),
        (ApiError(409, "the UID differs"), Outcome.GONE),
        (ApiError(429, "cannot evict", ("DisruptionBudget",)), Outcome.BLOCKED),
        (ApiError(500, "This pod has more than one PodDisruptionBudget"), Outcome.BLOCKED),
        (ApiError(429, 'admission webhook "x" denied the request: VMI vm is not live-migratable'), Outcome.BLOCKED),
        (
            ApiError(429, 'admission webhook "x" denied the request: Eviction triggered evacuation of VMI'),
            Outcome.MIGRATING,
        ),
    ],
)
def test_a_refusal_is_read(error, expected):
    assert read_refusal(error, LAUNCHER) is expected


@pytest.mark.parametrize(
    "error",
    [
        ApiError(429, "Too many requests"),
        ApiError(0, "unreachable"),
        ApiError(403, "forbidden"),
        ApiError(403, 'pods "pdb-0" is forbidden'),
    ],
)
def test_throttling_and_outages_are_no_refusal_so_never_lead_to_force(error):
    with pytest.raises(ApiError):
        read_refusal(error, pod())


def test_only_a_vm_is_taken_to_be_migrating():
    assert read_refusal(ApiError(429, "denied the request: Eviction triggered evacuation"), pod()) is Outcome.BLOCKED


def stick(health, since="2026-01-01T00:00:10Z", fingerprint="10c4:ea60:SN1", **holder):
    holders = (
        [{"namespace": "default", "name": "app", "container": "main", "uid": "uid-app"} | holder] if holder else []
    )
    return resource(
        devices=[{"id": "sn1", "health": health, "since": since, "fingerprint": fingerprint, "holders": holders}]
    )


def controller(*reports, shared=(), agents=("node-a", "node-b", "node-c"), dry_run=False, **app):
    cluster = Cluster(None, Settings(dry_run=dry_run))
    evictions = EvictionReconciler(cluster)
    objects = [(cluster.catalog.device_pools, device_pool(status={"sharedSerials": shared}))]
    objects += [
        (cluster.pods, pod(limits={NAME: 1}, node="node-a", **app)),
        *((cluster.reports, each) for each in reports),
    ]
    objects += [(cluster.nodes, node(each.metadata.name)) for each in reports]
    objects += [(cluster.agents, pod(name, node=name)) for name in agents]
    for cache, each in objects:
        cache.put(each.metadata.key, each)
    return cluster, evictions


def candidates(*reports, **options):
    _, evictions = controller(*reports, **options)
    return [candidate.cause for each in reports for candidate in evictions.candidates(each.metadata.name)]


def test_a_mark_counts_only_for_that_uid_on_that_node_from_a_live_agent():
    marked = stick("Missing", **LOST)
    assert candidates(report("node-a", marked)) == [f"Device sn1 ({NAME}) on node-a is lost: gone"]
    assert candidates(report("node-b", marked)) == []
    assert candidates(report("node-a", stick("Missing", uid="an-earlier-app", **LOST))) == []
    assert candidates(report("node-a", marked, boot_id="an-earlier-boot")) == []
    assert candidates(report("node-a", marked), agents=()) == []


@pytest.mark.parametrize(
    "app", [{"status": {"phase": "Succeeded"}}, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:11Z"}}]
)
def test_a_pod_that_has_finished_or_is_terminating_is_left_alone(app):
    assert candidates(report("node-a", stick("Missing", **LOST)), **app) == []


def test_a_dry_run_records_an_event_and_makes_no_request():
    cluster, evictions = controller(report("node-a", stick("Missing", **LOST)), dry_run=True)
    messages = []
    cluster.events.record = lambda kind, about, reason, message, **_: messages.append(message)
    assert evictions.reconcile("node-a") == RECORD_AGAIN_SECONDS
    [message] = messages
    assert message.endswith("The pod is left running: the controller runs with --dry-run")


def test_a_move_counts_only_against_a_holder_that_its_agent_says_is_at_risk():
    arrived = report("node-b", stick("Healthy", "2026-01-01T00:00:12Z"))
    assert candidates(report("node-a", stick("Missing", atRisk=False)), arrived) == []


def test_a_move_is_seen_although_the_new_nodes_clock_is_a_second_behind():
    arrived = report("node-b", stick("Healthy", "2026-01-01T00:00:09Z"))
    assert len(candidates(report("node-a", stick("Missing", atRisk=True)), arrived)) == 1


def test_the_shortcut_needs_one_unique_serial_that_has_appeared_since():
    missing, arrived = report("node-a", stick("Missing", atRisk=True)), stick("Healthy", "2026-01-01T00:00:12Z")
    assert candidates(missing, report("node-b", arrived)) == [f"Device sn1 ({NAME}) on node-a has moved to node-b"]
    assert candidates(missing, report("node-b", stick("Healthy", "2026-01-01T00:00:00Z"))) == []
    assert candidates(missing, report("node-b", arrived), report("node-c", arrived)) == []
    assert candidates(missing, report("node-b", arrived), shared=["10c4:ea60:SN1"]) == []
    assert candidates(missing, report("node-b", arrived), agents=["node-a"]) == []
    assert candidates(report("node-a", stick("Unhealthy", atRisk=True)), report("node-b", arrived)) == []
    by_port = [
        report("node-a", stick("Missing", fingerprint="", atRisk=True)),
        report("node-b", stick("Healthy", fingerprint="")),
    ]
    assert candidates(*by_port) == []


def test_an_adapter_whose_ports_come_back_one_by_one_has_not_moved():
    returning = stick("Missing", atRisk=True)
    returning["devices"].append(stick("Healthy", "2026-01-01T00:00:12Z")["devices"][0] | {"id": "sn1-if01"})
    assert candidates(report("node-a", returning)) == []


@pytest.mark.parametrize(("code", "attempted"), [(500, ["a", "b", "c"]), (429, ["a"]), (0, ["a"])])
def test_one_refused_pod_holds_up_no_other_but_an_outage_ends_the_round(code, attempted):
    seen = []

    def act(name):
        seen.append(name)
        if name == "a":
            raise ApiError(code, "no")

    with pytest.raises(ApiError):
        attempt_each("abc", act)
    assert seen == attempted


def test_a_serial_on_two_nodes_is_unsettled_until_the_later_report_is_old_enough_and_then_a_duplicate(monkeypatch):
    cluster, clock = Cluster(None, Settings()), [0.0]
    monkeypatch.setattr("controller.serial_index.time", SimpleNamespace(monotonic=lambda: clock[0]))
    serials = SerialIndex(cluster, lambda: None)
    for clock[0], name in ((0.0, "node-a"), (0.9, "node-b")):
        cluster.nodes.put(name, node(name))
        cluster.agents.put(name, pod(name, node=name))
        cluster.reports.put(name, report(name, stick("Healthy")))
    clock[0] = 1.5
    assert (serials.unsettled(), serials.duplicates(NAME)) == (True, set())
    clock[0] = 2.0
    assert (serials.unsettled(), serials.duplicates(NAME)) == (False, {"10c4:ea60:SN1"})
