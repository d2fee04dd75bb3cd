"""Release 0.1's source, from git: the start of an upgrade, and the benchmarks' baseline."""

import tempfile
from pathlib import Path

from lab.commands import LabError, run
from lab.paths import CHECKOUT

_COMMIT = "cb728a8"


def extract_release(folder: Path) -> None:
    if run("git", "cat-file", "-e", _COMMIT, cwd=CHECKOUT, check=False).returncode:
        raise LabError(f"this clone lacks release 0.1, commit {_COMMIT}: run `git fetch --unshallow`")
    with tempfile.NamedTemporaryFile() as archive:
        run("git", "archive", f"--output={archive.name}", _COMMIT, cwd=CHECKOUT)
        run("tar", "--extract", f"--file={archive.name}", cwd=folder)
