"""Runs `check` on the generated tree in the folder `host`, and adds what fakedev has no kind for."""

import json
from pathlib import Path

from click.testing import CliRunner

from cli.main import main
from fakedev.layout import Link, Text, class_device


def devwarden(*args, stdin=None):
    return CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)


def run(*args, stdin=None, root="host"):
    result = devwarden("check", f"--root={root}", *args, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def checked(config, root="host"):
    return json.loads(run("--config=-", "-o", "json", stdin=config, root=root))


def healthy(config, root="host"):
    """By pool: for each healthy device, the files that a container finds."""
    return {
        pool["name"]: [
            [path["container"] for path in device["paths"]]
            for device in pool["devices"]
            if device["health"] == "Healthy"
        ]
        for pool in checked(config, root)["pools"]
    }


def write(path, text=""):
    file = Path(f"host{path}")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def link(path, target):
    Path(f"host{path}").parent.mkdir(parents=True, exist_ok=True)
    Path(f"host{path}").symlink_to(target)


def add_device_file(parent, sysfs_class, name, path):
    """As a driver does for the hardware whose sysfs folder is `parent`."""
    write(path)
    for entry in class_device(f"{parent}/{sysfs_class}/{name}", sysfs_class, parent, path[len("/dev/") :], "240:0"):
        if isinstance(entry, Text):
            write(entry.path, entry.content)
        elif isinstance(entry, Link):
            link(entry.path, entry.target)
