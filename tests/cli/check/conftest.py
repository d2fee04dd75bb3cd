import pytest

from fakedev import Tree


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("DOMAIN", "LISTEN", "LOG_LEVEL", "VERSION"):
        monkeypatch.delenv(variable, raising=False)
    return Tree.create("host")
