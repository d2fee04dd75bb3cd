import pytest

from plugin.features.power import files, uncore
from tests.plugin.features.power.drivers import as_the_kernel
from tests.plugin.features.power.node import Node


@pytest.fixture
def node(tmp_path, monkeypatch):
    for module in (files, uncore):
        monkeypatch.setattr(module, "write_attribute", as_the_kernel)
    return Node(tmp_path)
