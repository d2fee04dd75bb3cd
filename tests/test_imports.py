"""No package has an import cycle, among its modules, its subpackages and its own `__init__.py`.

import-linter's contracts order the layers. Its check for cycles leaves out a package's `__init__.py`.
"""

import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate

import grimp
import pytest

from lab.paths import CHECKOUT


def cycle(imports):
    """Each import counts in the innermost package that holds both modules, between the two members that they are in."""
    graph = defaultdict(set)
    for pair in imports:
        chains = (accumulate([*module.split("."), "__init__"], "{}.{}".format) for module in pair)
        importer, imported = next(members for members in zip(*chains, strict=False) if members[0] != members[1])
        graph[importer].add(imported)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def test_there_is_no_import_cycle():
    packages = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = [(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)]
    assert ("lab.cluster.cluster", "lab.cluster.node") in imports
    assert cycle(imports) is None


@pytest.mark.parametrize(
    "imports",
    [
        pytest.param([("a.x", "a.y"), ("a.y", "a.z"), ("a.z", "a.x")], id="modules"),
        pytest.param([("a.b.x", "a.c.x"), ("a.c.y", "a.b.y")], id="subpackages"),
        pytest.param([("a", "a.b.x"), ("a.b.y", "a")], id="parent and child"),
    ],
)
def test_a_cycle_would_be_noticed(imports):
    assert cycle(imports)
    assert cycle(imports[1:]) is None


def test_an_agent_without_a_cluster_loads_neither_the_api_client_nor_dra():
    script = "import sys, plugin.agent.loop; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "plugin.agent.loop" in loaded
    assert not {"urllib3", "core.kube.client", "plugin.dra", "cel_expr_python"}.intersection(loaded)
