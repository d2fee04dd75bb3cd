"""Today's source and release 0.1's, to run side by side."""

import compileall
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.paths import CHECKOUT
from lab.release import extract_release

NOW, RELEASE = "now", "release 0.1"


@contextmanager
def sources() -> Iterator[dict[str, Path]]:
    """The folder of each. Both run with this environment's libraries."""
    with tempfile.TemporaryDirectory() as folder:
        extract_release(Path(folder))
        compileall.compile_dir(folder, quiet=1)
        yield {NOW: CHECKOUT, RELEASE: Path(folder)}
