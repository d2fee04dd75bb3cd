"""Fetches the programs that a cluster runs, once, into the cache."""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

from lab.commands import LabError
from lab.downloads import debian
from lab.downloads.cache import cached
from lab.paths import CACHE

DEFAULT_KUBE_VERSION = "1.34.3"
_FIRST_CONTAINERD_WITH_CDI = "1.7"


def chosen_version(asked: str | None) -> str:
    version = (asked or os.environ.get("KUBE_VERSION") or DEFAULT_KUBE_VERSION).removeprefix("v")
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise LabError(f"{version!r} is not a full Kubernetes version, such as {DEFAULT_KUBE_VERSION}")
    return version


def kubernetes(version: str) -> Path:
    """A conda prefix with Kubernetes and etcd in bin/; on Linux, also runc and the CNI plugins. Needs no root."""
    specs = [f"kubernetes-server=={version}", f"kubernetes-client=={version}", "etcd"]
    if sys.platform == "linux":
        specs += [f"kubernetes-node=={version}", "runc", "cni-plugins"]
    activity = f"downloading Kubernetes {version} and etcd from conda-forge into {CACHE}"
    return cached(f"kubernetes-{version}", activity, lambda prefix: asyncio.run(_install(specs, prefix)))


def tool(program: str, package: str) -> Path:
    """A program from conda-forge. `package` may name a version, as in `kubernetes-helm=3`."""
    activity = f"downloading {package} from conda-forge into {CACHE}"
    prefix = cached(package.replace("=", "-"), activity, lambda prefix: asyncio.run(_install([package], prefix)))
    return prefix / "bin" / program


def containerd() -> Path:
    """The folder that holds containerd, its shim and ctr. Installing the package would start a service."""
    if debian.has_apt():
        return debian.unpacked_since("containerd", _FIRST_CONTAINERD_WITH_CDI) / "usr/bin"
    return _on_path("containerd", "containerd").parent


def busybox() -> Path:
    """A statically linked busybox."""
    if debian.has_apt():
        return next(debian.unpacked("busybox-static").glob("**/bin/busybox"))
    return _on_path("busybox", "a statically linked busybox")


def _on_path(program: str, description: str) -> Path:
    if found := shutil.which(program):
        return Path(found)
    raise LabError(f"this machine has no apt: install {description} with its package tool, and retry")


async def _install(specs: list[str], prefix: Path) -> None:
    import rattler  # Slow to load, and needed only on a cold cache.

    gateway = rattler.Gateway(cache_dir=CACHE / "conda/index")
    try:
        records = await rattler.solve(
            ["conda-forge"], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=CACHE / "conda/packages", show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's exceptions have no common base.
        raise LabError(f"could not get {', '.join(specs)} from conda-forge: {error}") from error
