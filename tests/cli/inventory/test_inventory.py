"""`free`, `devices`, `quarantine` and `release`, given a snapshot. tests/e2e reads real ones."""

import json
from dataclasses import replace

import msgspec
import pytest
from click.testing import CliRunner

from cli import quarantine
from cli.devices.watching import changes
from cli.inventory import reading
from cli.inventory.filtering import Filter
from cli.inventory.pools import count_pools
from cli.main import main
from core.apis.nodedevices import NodeDevicesSpec, Quarantine, Summary
from core.errors import UserError
from core.kube.client import Api
from core.text.phrases import age
from core.text.timestamps import unix_time
from tests import builders
from tests.snapshots import GPU, SINCE, cluster, device, offering, overlapping

VM = {"name": "virt-launcher-win11-x", "virtualMachine": "win11", "namespace": "vms"}
FILE = {"host": "/dev/dri/card3", "container": "/dev/dri/card3", "mode": "0660", "owner": "0:44"}
FOUR = [device("card0", "a"), device("card1", "b"), device("card2", VM), device("card3", paths=[FILE], numaNode=1)]
ONE_NODE = cluster({"node-a": [offering(*FOUR, creatable=2)]})
TWO_NODES = cluster(
    {"node-a": [offering(*FOUR)], "node-b": [offering(device("card0", health="Missing", reason="gone"))]}
)


@pytest.fixture
def run(monkeypatch):
    def invoke(snapshot, *args):
        monkeypatch.setattr(Api, "connect", lambda *_: None)
        monkeypatch.setattr(reading, "read", lambda *_, **__: snapshot)
        return CliRunner().invoke(main, args, catch_exceptions=False)

    return invoke


def changed(snapshot, node, **fields):
    return replace(
        snapshot, reports=snapshot.reports | {node: msgspec.structs.replace(snapshot.reports[node], **fields)}
    )


def test_free_shows_the_pool_and_each_node(run):
    assert run(ONE_NODE, "free").stdout.splitlines() == [
        "POOL  RESOURCE          NODE    DEVICES  TOTAL  HEALTHY  USED  FREE  CREATABLE  NOTE",
        "gpu   devwarden.io/gpu  (all)   4        4      4        3     1     2",
        "gpu   devwarden.io/gpu  node-a  4        4      4        3     1     2",
    ]


def test_the_json_of_free_has_every_documented_field(run):
    counts = {"devices": 4, "total": 4, "healthy": 4, "used": 3, "withheld": 0, "free": 1, "creatable": 2}
    nodes = [{"node": "node-a", **counts, "numaFree": {}, "reason": ""}]
    pool = {"pool": "gpu", "resource": GPU, "api": "DevicePlugin", "external": False, **counts, "waiting": 0}
    found = json.loads(run(ONE_NODE, "free", "gpu", "--need=3", "-ojson").stdout)
    assert found == {"pools": [pool | {"nodes": nodes}], "need": 3, "fits": False, "warnings": []}


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        ([GPU, "--need=1"], 0, "Yes: 1 needed, 1 free"),
        (["gpu", "--need=2"], 1, "No: 2 needed, 1 free"),
        (["old.example/card", "--need=1", "-n", "any"], 0, "Yes"),
        (["gpu", "--need=1", "--node=node-b"], 1, "No"),
        (["nvidia.com/gpu", "--need=1"], 2, f"did you mean {GPU}?"),
        (["tpu-v9", "--need=1"], 2, f"choose from {GPU}"),
        (["gpu", "--need=1", "--node=node-z"], 2, "node-z"),
        (["--need=1"], 2, "takes a RESOURCE"),
        (["gpu", "--need=-1"], 2, "range"),
    ],
)
def test_need_answers_by_exit_status(run, args, status, said):
    result = run(TWO_NODES, "free", *args)
    assert (result.exit_code, said in result.output) == (status, True), result.output


@pytest.mark.parametrize(
    ("circumstances", "used", "free", "reason"),
    [
        ({"pods": [builders.pod(name, {GPU: 1}, "node-a") for name in "abcd"]}, 4, 0, ""),
        ({"pods": [builders.pod("pending", {GPU: 1})]}, 3, 1, ""),
        ({"nodes": {"node-a": {"unschedulable": True}}}, 3, 0, "the node is cordoned"),
        ({"nodes": {"node-a": {"conditions": []}}}, 3, 0, "the node is not Ready"),
        ({"down": ["node-a"], "pods": [builders.pod("a", {GPU: 1}, "node-a")]}, 1, 0, "the agent is not running"),
        ({"down": ["controller", "webhook", "scheduler"]}, 3, 1, ""),
    ],
)
def test_free_is_what_would_be_scheduled_now(circumstances, used, free, reason):
    [pool] = count_pools(cluster({"node-a": [offering(*FOUR)]}, **circumstances))
    assert (pool.used, pool.free, pool.nodes[0].reason) == (used, free, reason)


@pytest.mark.parametrize(
    ("args", "fits"),
    [
        (["--need=8"], False),
        (["--need=6"], True),
        (["--need=3"], False),
        (["--need=4", "--each=2"], True),
        (["--need=2", "--each=4"], False),
    ],
)
def test_need_keeps_to_whole_cores_and_one_numa_node(run, args, fits):
    pool = builders.device_pool("gpu", groups=[{"cpus": {"list": "0-7", "wholeCores": True, "singleNumaNode": True}}])
    cpus = offering(*(device(str(cpu)) for cpu in range(8)), numaFree={"0": 2, "1": 6})
    result = run(cluster({"node-a": [cpus]}, pools=[pool]), "free", "gpu", *args)
    assert result.exit_code == (0 if fits else 1)
    assert "2 free on NUMA node 0, 6 free on NUMA node 1" in result.stdout


def test_a_card_that_is_held_through_another_pool_is_neither_free_nor_idle(run):
    assert " ".join(run(overlapping(), "free", "big").stdout.splitlines()[1].split()).endswith("(all) 1 1 1 0 1 0")
    assert [line.split()[0] for line in run(overlapping(), "devices", "--idle").stdout.splitlines()[1:]] == ["small"]


def test_a_user_who_may_not_see_nodes_or_pods_takes_the_controllers_word():
    blind = replace(ONE_NODE, nodes=None, parts=None, pods=None)
    assert (count_pools(blind)[0].free, blind.warnings) == (1, [])
    status = msgspec.structs.replace(blind.reports["node-a"].status, summary=Summary(reason="the node is cordoned"))
    assert count_pools(changed(blind, "node-a", status=status))[0].free == 0
    assert count_pools(changed(ONE_NODE, "node-a", status=status))[0].free == 1


def test_a_part_that_is_down_is_named_and_the_json_stays_clean(run):
    result = run(cluster({"node-a": [offering(*FOUR)]}, down=["controller", "node-a"]), "devices", "-ojson")
    assert "controller is not running" in result.stderr
    assert {row["stale"] for row in json.loads(result.stdout)["devices"]} == {"the agent is not running"}


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        (["--node=node-b"], ["card0"]),
        (["gpu", "--health=missing", "--health=unhealthy"], ["card0"]),
        (["--held"], ["card0", "card1", "card2"]),
        (["--idle", "--node=node-a"], ["card3"]),
        (["-n", "vms"], ["card2"]),
        (["--health=quarantined"], []),
    ],
)
def test_devices_are_filtered(run, args, shown):
    assert [line.split()[0] for line in run(TWO_NODES, "devices", *args).stdout.splitlines()[1:]] == shown


def test_kubectls_flags_may_come_before_the_command(run):
    [row] = json.loads(run(TWO_NODES, "--context=x", "-n", "vms", "devices", "-ojson").stdout)["devices"]
    assert row["holders"][0]["virtualMachine"] == "win11"


def test_the_wide_table_has_the_vm_the_numa_node_and_the_files_owner(run):
    lines = [" ".join(line.split()) for line in run(ONE_NODE, "devices", "-owide").stdout.splitlines()]
    assert "1/1 vms/win11 (VM)" in lines[3]
    assert "0/1 - DevicePlugin 1 /dev/dri/card3 0660 0:44" in lines[4]


@pytest.mark.parametrize(
    ("holder", "said"),
    [({"atRisk": True}, "still has its old files"), ({"repaired": {"reason": "", "time": SINCE}}, "repaired in place")],
)
def test_a_repair_is_shown_while_it_is_awaited_and_afterwards(run, holder, said):
    assert said in run(cluster({"node-a": [offering(device("tty", {"name": "app"} | holder))]}), "devices").stdout


@pytest.mark.parametrize("output", ["table", "wide", "json", "yaml"])
def test_hostile_text_never_reaches_the_terminal(run, output):
    hostile = "\x1b]0;x\x07\x9b2J\u202e[red]\r"
    snapshot = cluster({"node-a": [offering(device(hostile, hostile, reason=hostile, attributes={hostile: hostile}))]})
    printed = run(snapshot, "devices", "-o", output).stdout
    assert "[red]" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_watch_tells_only_of_what_changed():
    later = cluster({"node-a": [offering(*FOUR[:3], device("card3", "d"), device("card4"))]})
    before, after = ({row.key: row for row in Filter().apply(each)} for each in (TWO_NODES, later))
    told = [(kind, row.node, row.id) for kind, row in changes(before, after)]
    assert told == [("DELETED", "node-b", "card0"), ("MODIFIED", "node-a", "card3"), ("ADDED", "node-a", "card4")]


@pytest.mark.parametrize(("seconds", "text"), [(-3, "0s"), (119, "119s"), (120, "2m"), (7200, "2h"), (3e5, "3d")])
def test_an_age_has_one_unit(seconds, text):
    assert age(SINCE, unix_time(SINCE) + seconds) == text


@pytest.mark.parametrize(
    ("name", "node", "found"),
    [("card1", None, "node-a card1"), ("card0", "node-b", "node-b card0"), ("/dev/dri/card3", None, "node-a card3")],
)
def test_a_device_is_quarantined_by_id_or_path(name, node, found):
    [row] = quarantine.to_quarantine(TWO_NODES, name, node).rows
    assert f"{row.node} {row.id}" == found


@pytest.mark.parametrize(
    ("snapshot", "name", "node", "message"),
    [
        (TWO_NODES, "card0", None, "node-a, node-b: choose one with --node"),
        (TWO_NODES, "card1", "node-b", "no device card1 on node-b: did you mean card0"),
        (TWO_NODES, "card0", "node-z", "node named node-z"),
        (cluster({"n": [offering(device("a", paths=[FILE]), device("b", paths=[FILE]))]}), FILE["host"], None, "a, b"),
        (
            cluster({"n": [offering(*FOUR)]}, pools=[builders.device_pool("gpu", external=True)]),
            "card0",
            None,
            "external",
        ),
    ],
)
def test_an_unclear_device_is_not_quarantined(snapshot, name, node, message):
    with pytest.raises(UserError, match=message):
        quarantine.to_quarantine(snapshot, name, node)


def test_only_what_is_quarantined_is_released_even_if_it_has_vanished():
    held = NodeDevicesSpec(dict.fromkeys(("card0", "card3", "vanished"), Quarantine()))
    snapshot = changed(TWO_NODES, "node-a", spec=held)
    found = [quarantine.to_release(snapshot, name, None) for name in ("card0", "/dev/dri/card3", "vanished")]
    assert found == [("node-a", "card0"), ("node-a", "card3"), ("node-a", "vanished")]
    with pytest.raises(UserError, match="card1 is not quarantined: choose from card0 on node-a"):
        quarantine.to_release(snapshot, "card1", None)
