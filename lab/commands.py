"""Runs commands. A failure always says what failed and what it printed."""

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Arg = str | Path
Result = subprocess.CompletedProcess[str]

SYSTEM_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


class LabError(Exception):
    """The lab cannot do what was asked. The message is meant for the user."""


def run(
    *command: Arg,
    stdin: str | None = None,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> Result:
    words = [str(word) for word in command]
    env = env or {**os.environ, "PATH": SYSTEM_PATH}
    result = subprocess.run(
        words, input=stdin or "", capture_output=True, text=True, errors="replace", env=env, cwd=cwd, timeout=timeout
    )
    return checked(result) if check else result


def direct_env() -> dict[str, str]:
    """The environment without proxies, which cannot reach the cluster's addresses."""
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def checked(result: Result) -> Result:
    if result.returncode:
        output = (result.stderr or result.stdout).strip()
        raise LabError(f"`{shlex.join(result.args)}` ended with status {result.returncode}:\n{output}")
    return result


def in_parallel(*tasks: Callable[[], object]) -> None:
    """Runs every task to its end, then raises the first failure."""
    with ThreadPoolExecutor(len(tasks) or 1) as pool:
        for future in [pool.submit(task) for task in tasks]:
            future.result()
