"""An agent with 10 pools, one of 1,000 shares"""

import random
import time
from contextlib import ExitStack
from pathlib import Path

from bench import agents
from bench.figures import Row, interleaved, ratios
from bench.fleet import fleet
from bench.processes import Process
from bench.release import NOW, RELEASE, sources
from fakedev.files import DeviceFile
from fakedev.tree import Tree
from lab.testing.workloads import pool

_MANY = "50 pools"
_SPARE = [DeviceFile(f"/dev/spare{number}") for number in range(40)]
_SPARE_POOLS = [pool(file.default_name, {"paths": [{"path": file.path}]}) for file in _SPARE]


def run(quick: bool) -> list[Row]:
    # The agent scans every 30 s, so a shorter wait understates its idle cost.
    idle_seconds, cycles, repetitions = (3, 200, 1) if quick else (30, 10_000, 5)
    with sources() as source:
        starts = interleaved(list(source), repetitions, lambda name: _start(source[name]))
        returns = interleaved(list(source), repetitions, lambda name: _register_again(source[name]))
        with ExitStack() as stack:
            idlers = interleaved([*source, _MANY], repetitions, lambda name: _idler(stack, source.get(name)))
            memory, cpu = _idle(idlers, idle_seconds)
    with fleet() as cluster:
        cluster.create(*agents.POOLS)
        with agents.running(cluster, "replugged") as agent:
            linked = agent.process.mebibytes
            early, late = _replug(agent, cycles // len(agents.POOLS))
    return [
        Row("Start, until all pools are served", "s", starts[NOW], at_most=1),
        Row(f"The same, {RELEASE}", "s", starts[RELEASE]),
        Row("A restarted kubelet listens, until all pools are served", "s", returns[NOW], at_most=0.1),
        Row(f"The same, {RELEASE}", "s", returns[RELEASE]),
        Row("RSS", "MiB", memory[NOW], at_most=50),
        Row(f"The same, {RELEASE}", "MiB", memory[RELEASE]),
        Row("RSS, 50 pools ÷ 10 pools", "", ratios(memory[_MANY], memory[NOW]), at_most=1.1),
        Row("Idle CPU", "% of a core", cpu[NOW], at_most=0.5),
        Row(f"The same, {RELEASE}", "% of a core", cpu[RELEASE]),
        Row("Idle CPU, 50 pools ÷ 10 pools", "", ratios(cpu[_MANY], cpu[NOW]), at_most=1.1),
        Row("RSS with a kubeconfig", "MiB", [linked], at_most=70),
        Row(f"The same after {cycles:,} plug cycles", "MiB", [late]),
        Row(f"Its growth after the first {cycles // 10:,}", "MiB", [late - early], at_most=1),
    ]


def _start(source: Path) -> float:
    with agents.serving(agents.POOLS, agents.devices(), source=source) as agent:
        ready = time.monotonic()
        agent.wait_for_devices(True)
        return agent.process.seconds_to_ready + time.monotonic() - ready


def _register_again(source: Path) -> float:
    with agents.running(source=source) as agent:
        agent.kubelet.stop()
        agent.wait_for_devices(False)
        # A real kubelet is away for as long, and returns at any moment between two of the agent's attempts.
        time.sleep(random.uniform(1, 2))
        agent.kubelet.start()
        listening = time.monotonic()
        agent.wait_for_devices(True)
        return time.monotonic() - listening


def _idler(stack: ExitStack, source: Path | None) -> Process:
    """With a holder. Without a source, it is the present agent with the spare pools too."""
    if source:
        agent = stack.enter_context(agents.running(source=source))
    else:
        agent = stack.enter_context(agents.serving([*agents.POOLS, *_SPARE_POOLS], [*agents.devices(), *_SPARE]))
        for file in _SPARE:
            agent.kubelet.wait_for_healthy(f"devwarden.io/{file.default_name}", 1)
        agent.wait_for_devices(True)
    agent.kubelet.admit("holder", "devwarden.io/fuse")
    return agent.process


def _idle(idlers: dict[str, list[Process]], seconds: float) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """The memory of each, and its share of a core in percent."""
    everyone = [process for processes in idlers.values() for process in processes]
    everyone[-1].wait_until_quiet(2)
    before = {process: process.cpu_seconds for process in everyone}
    time.sleep(seconds)
    used = {process: 100 * (process.cpu_seconds - before[process]) / seconds for process in everyone}
    memory = {name: [process.mebibytes for process in processes] for name, processes in idlers.items()}
    return memory, {name: [used[process] for process in processes] for name, processes in idlers.items()}


def _replug(agent: agents.Agent, rounds: int) -> tuple[float, float]:
    """Each round replaces every pool's device. Returns the memory after a tenth of the rounds, and after all."""
    memory = []
    for batch in range(1, rounds + 1):
        Tree.create(agent.tree.root)
        agent.wait_for_devices(False)
        Tree.create(agent.tree.root, devices=agents.devices(str(batch)))
        agent.wait_for_devices(True)
        memory.append(agent.process.mebibytes)
        for history in agent.kubelet.lists.values():
            del history[:-1]
    return memory[rounds // 10 - 1], memory[-1]
