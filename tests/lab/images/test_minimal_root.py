import subprocess
import sys
from pathlib import Path

import pytest

from lab.images.minimal_root import Root, libraries, replace_source_by_bytecode


@pytest.fixture
def system(tmp_path):
    (tmp_path / "system/usr/lib").mkdir(parents=True)
    return tmp_path / "system"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return Root(tmp_path / "root")


def test_a_file_comes_with_each_link_on_the_way_to_it(system, root):
    (system / "usr/bin").mkdir()
    (system / "bin").symlink_to("usr/bin")
    (system / "usr/lib/libx.so.1.2").write_text("code")
    (system / "usr/lib/libx.so.1").symlink_to("libx.so.1.2")
    (system / "usr/lib/other").touch()
    asked = system / "bin/../lib/libx.so.1"
    assert root.add(asked) == system / "usr/lib/libx.so.1.2"
    assert root.place_of(asked).is_symlink()
    assert root.place_of(asked).read_text() == "code"
    assert not root.place_of(system / "usr/lib/other").exists()


def test_a_folder_keeps_its_mode(system, root):
    system.chmod(0o1777)
    assert root.place_of(root.add(system)).stat().st_mode & 0o7777 == 0o1777


def test_a_tree_comes_without_unwanted_names_and_dead_links(system, root):
    for name in ("kept", "_testcapi.so"):
        (system / "usr/lib" / name).touch()
    (system / "usr/lib/dead").symlink_to("nowhere")
    root.add_tree(system, ["_test*"])
    assert [path.name for path in root.place_of(system / "usr/lib").iterdir()] == ["kept"]


def test_a_traceback_without_source_still_names_the_file_and_the_line(system, root):
    (system / "broken.py").write_text("\n1 / 0\n")
    root.add_tree(system)
    replace_source_by_bytecode(root, system)
    assert not root.place_of(system / "broken.py").exists()
    (system / "broken.py").unlink()
    command = [sys.executable, "-c", "import broken"]
    said = subprocess.run(command, cwd=root.place_of(system), capture_output=True, text=True).stderr
    assert f'File "{system}/broken.py", line 2' in said


def test_the_libraries_of_a_program_include_its_loader():
    names = {path.name for path in libraries([Path("/bin/sh")])}
    assert "libc.so.6" in names
    assert any(name.startswith("ld-") for name in names)
