"""What can be known about a release without making one."""

import re
import sys
import zipfile
from pathlib import Path

import pytest

from lab.cluster import prerequisites
from lab.commands import run
from lab.downloads import programs
from lab.images import contents, image
from lab.paths import CHECKOUT

UV = Path(sys.executable).with_name("uv")
BUILD_TOOL = re.compile(r"(.*/)?s?bin/(.*-)?(cc|c\+\+|gcc|g\+\+|clang|cpp|as|ld|make|cmake|rustc|cargo|git)(-[0-9]+)?")


def test_the_workflows_pass_actionlint():
    workflows = sorted(CHECKOUT.glob(".github/workflows/*"))
    assert workflows
    run(programs.tool("actionlint", "actionlint"), *workflows, cwd=CHECKOUT)


@pytest.mark.extended
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_every_locked_dependency_has_a_wheel(machine, tmp_path):
    # Debian 12, the oldest base, has glibc 2.36.
    target = (f"--python-platform={machine}-manylinux_2_36", "--python-version=3.11", f"--target={tmp_path}")
    options = ("--dry-run", "--only-binary=:all:", f"--python={sys.executable}")
    said = run(UV, "pip", "install", *target, *options, f"--requirement={CHECKOUT}/requirements.txt").stderr
    locked = re.findall(r"^\S+==\S+", (CHECKOUT / "requirements.txt").read_text(), re.M)
    assert sorted(re.findall(r"^ \+ (\S+)", said, re.M)) == sorted(locked)


def test_the_wheel_has_the_manifests_and_not_the_chart(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}", cwd=CHECKOUT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "manifests/base/plugin.yaml" in wheel.namelist()
        assert not [name for name in wheel.namelist() if name.startswith("manifests/chart/")]


@pytest.fixture(scope="module")
def archive():
    if reason := prerequisites.obstacle():
        pytest.skip(reason)
    return image.for_lab().archive


def test_the_image_is_small_and_holds_no_build_tools(archive):
    assert contents.unpacked_size(archive) <= 120e6
    files = contents.files(archive)
    assert "opt/devwarden/bin/devwarden" in files
    assert not [file for file in files if file.startswith(("opt/devwarden/bin/pip", "tmp/pip"))]
    assert not [file for file in files if BUILD_TOOL.fullmatch(file) or file.endswith("/Python.h")]


def test_the_image_keeps_the_licences_of_what_it_holds(archive):
    files = contents.files(archive)
    for package in ("bash", "busybox", "dash", "libc6", "libssl3", "pci.ids", "python3.11-minimal"):
        assert files[f"usr/share/doc/{package}/copyright"]
    assert files["usr/share/common-licenses/GPL-2"]
    assert [file for file in files if re.search(r"/cryptography-.*\.dist-info/.*LICENSE", file)]
