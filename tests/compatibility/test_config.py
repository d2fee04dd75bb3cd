"""The files that people wrote or recorded for a release give the same devices, under the same ids and paths."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from cli.main import main

FOLDERS = sorted(Path(__file__).parent.glob("*/config"))

pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)


def run(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def offered(root, config):
    pools = json.loads(run("check", "--root", root, "--config", config, "--output=json"))["pools"]
    return {
        pool["resource"]: {device["id"]: [path["container"] for path in device["paths"]] for device in pool["devices"]}
        for pool in pools
    }


def assert_same_offers(folder, root):
    expected = json.loads((folder / "offers.json").read_text())
    assert {config: offered(root, folder.parent / config) for config in expected} == expected


def test_each_config_finds_the_same_on_the_described_tree(folder, tmp_path):
    run("fakedev", "generate", folder / "fakedev.yaml", "--root", tmp_path, "--no-nodes")
    assert_same_offers(folder, tmp_path)


def test_each_config_finds_the_same_in_the_recording_of_that_tree(folder):
    assert_same_offers(folder, folder / "recording.json")
