"""Release 0.1's source, from git, to run as a baseline."""

import compileall
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.paths import CHECKOUT

_COMMIT = "cb728a8"

NOW, RELEASE = "now", "release 0.1"


@contextmanager
def sources() -> Iterator[dict[str, Path]]:
    """The folder of each. Both run with this environment's libraries."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", _COMMIT], cwd=CHECKOUT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "--extract"], cwd=folder, input=archive, check=True)
        compileall.compile_dir(folder, quiet=1)
        yield {NOW: CHECKOUT, RELEASE: Path(folder)}
