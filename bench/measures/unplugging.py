"""From an unplug, on a node with 10 pools"""

import time
from contextlib import closing
from http.client import HTTPConnection

import msgspec

from bench import agents
from bench.figures import Row, percentile
from bench.fleet import fleet
from bench.processes import connect, part, post
from bench.release import RELEASE, sources
from lab.testing import workloads
from lab.waiting import wait_for

_NODE, _PORT, _FILE, _RESOURCE = "node", "1-1", "dev/ttyUSB1", "devwarden.io/stick-1"
_ASK = msgspec.json.encode({"Pod": workloads.pod("app", {_RESOURCE: 1}), "NodeNames": [_NODE]})


def run(quick: bool) -> list[Row]:
    unplugs, repetitions = (10, 1) if quick else (100, 5)
    with fleet() as cluster, sources() as source:
        cluster.create(*agents.POOLS)
        with (
            agents.running(cluster, _NODE) as agent,
            agents.running(source=source[RELEASE]) as earlier,
            part("extender", cluster.credentials) as process,
            closing(connect(process.port)) as extender,
        ):
            runs, earlier_runs = [], []
            for _ in range(repetitions):
                runs.append([_until_refused(agent, extender) for _ in range(unplugs)])
                earlier_runs.append([_until_told(earlier) for _ in range(unplugs // 5)])
    told, refused = ([[times[column] for times in run] for run in runs] for column in (0, 1))
    return [
        _row("Until the kubelet is told", told, 50, 10),
        _row(f"The same for {RELEASE}", earlier_runs, 50),
        _row("Until the kubelet is told", told, 99, 100),
        _row("Until the extender refuses the node", refused, 50),
        _row("Until the extender refuses the node", refused, 99, 250),
    ]


def _row(what: str, runs: list[list[float]], percent: int, target: float | None = None) -> Row:
    return Row(f"{what}, p{percent}", "ms", [1000 * percentile(run, percent) for run in runs], at_most=target)


def _until_told(agent: agents.Agent) -> float:
    started, told = _unplug(agent)
    agent.tree.plug(_PORT)
    return told - started


def _until_refused(agent: agents.Agent, extender: HTTPConnection) -> tuple[float, float]:
    def passes() -> bool:
        return bool(msgspec.json.decode(post(extender, "/filter", _ASK))["NodeNames"])

    wait_for("the extender to pass the node", passes, interval=0.005)
    started, told = _unplug(agent)
    wait_for("the extender to refuse the node", lambda: not passes(), interval=0.003)
    refused = time.perf_counter()
    agent.tree.plug(_PORT)
    return told - started, refused - started


def _unplug(agent: agents.Agent) -> tuple[float, float]:
    """The device file goes first, as in the kernel. fakedev takes longer over the rest than the agent does in all."""
    agent.kubelet.wait_for_healthy(_RESOURCE, 1)
    agent.process.wait_until_quiet(0.02)
    started = time.perf_counter()
    (agent.tree.root / _FILE).unlink()
    wait_for("the kubelet to be told", lambda: not agent.kubelet.healthy(_RESOURCE), interval=0.001)
    told = time.perf_counter()
    agent.tree.unplug(_PORT)
    return started, told
