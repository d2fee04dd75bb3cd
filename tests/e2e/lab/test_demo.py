import sys

import pytest

from lab.commands import run
from lab.paths import CHECKOUT


@pytest.mark.extended
def test_every_step_of_the_demo_holds(real_lab):
    assert "Every step held" in run(sys.executable, "-m", "lab", "demo", cwd=CHECKOUT).stdout
