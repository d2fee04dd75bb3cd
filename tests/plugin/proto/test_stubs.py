import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]


def test_the_committed_stubs_are_what_the_proto_files_give(tmp_path):
    subprocess.run(
        ["make", "--silent", "--old-file=.venv/.ready", "stubs", f"OUT={tmp_path}"], cwd=CHECKOUT, check=True
    )
    fresh, committed = (
        {
            path.name: path.read_text()
            for folder in ("plugin/proto", "lab/stubs")
            for path in (root / folder).glob("*_pb2*")
        }
        for root in (tmp_path, CHECKOUT)
    )
    assert fresh
    assert committed == fresh, "run `make generate`"
