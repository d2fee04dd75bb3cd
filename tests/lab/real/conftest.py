import pytest

from lab import host


@pytest.fixture
def real_lab():
    if reason := host.obstacle():
        pytest.skip(reason)
