"""Generated CPUs for a lab node, and manifests that use them. Pinning is real, so the isolated CPU is a real one."""

import os
import re
from typing import Any

from core.apis.power import PROFILE_ANNOTATION
from core.kube.errors import ApiError
from core.names import API_VERSION
from fakedev.cpus import Cpu
from lab.commands import LabError
from lab.testing import workloads
from lab.testing.site import Site
from lab.testing.workloads import Manifest

REAL_CPUS = sorted(os.sched_getaffinity(0))
ISOLATED = REAL_CPUS[-1]
GENERATED = sorted({*REAL_CPUS, *range(4)})

STOCK = "powersave balance_power 800000 3600000"
PERFORMANCE = "powersave performance 3400000 3600000"
_FILES = ("scaling_governor", "energy_performance_preference", "scaling_min_freq", "scaling_max_freq")


def generate(site: Site, node: str) -> None:
    if len(REAL_CPUS) < 2:
        raise LabError("pinning cannot be seen on a machine with one CPU")
    for index in GENERATED:
        site.tree(node).plug(Cpu(index, isolated=index == ISOLATED))


def settings(site: Site, node: str, cpu: int) -> str:
    """Its governor, preference and frequency limits."""
    folder = site.root(node) / f"sys/devices/system/cpu/cpufreq/policy{cpu}"
    return " ".join((folder / name).read_text().strip() for name in _FILES)


def tuned(site: Site, node: str) -> dict[int, str]:
    """The settings of each CPU that is not as it was generated."""
    return {cpu: found for cpu in GENERATED if (found := settings(site, node, cpu)) != STOCK}


def affinity(site: Site, pod: Manifest) -> str:
    """Of the container's first process, by its own account."""
    return str(re.findall(r"Cpus_allowed_list:\s*(\S+)", site.execute(pod, "cat /proc/1/status"))[0])


def pool(name: str, pin: bool = True) -> Manifest:
    return workloads.pool(name, {"cpus": {"isolated": True, "pin": pin}})


def power_config(*custom_devices: str, **spec: Any) -> Manifest:
    spec = {"powerProfiles": ["performance"], "customDevices": list(custom_devices), **spec}
    return {"apiVersion": API_VERSION, "kind": "PowerConfig", "metadata": {"name": "default"}, "spec": spec}


def power_profile(name: str, **spec: Any) -> Manifest:
    return {"apiVersion": API_VERSION, "kind": "PowerProfile", "metadata": {"name": name}, "spec": spec}


def with_profile(manifest: Manifest, profile: str = "performance") -> Manifest:
    """Annotates a pod, or a workload's template."""
    manifest["spec"].get("template", manifest)["metadata"]["annotations"] = {PROFILE_ANNOTATION: profile}
    return manifest


def is_ready(site: Site, node: str, resource: str, profile: str = "power.devwarden.io/performance") -> bool:
    """Whether a pod with this resource and profile would now be rewritten, and could run on the node."""
    allocatable = site.get("Node", node)["status"]["allocatable"]
    if any(
        allocatable.get(name, "0") == "0" or not site.report(node, name).get("healthy") for name in {resource, profile}
    ):
        return False
    try:
        admitted = site.create(with_profile(workloads.pod("probe", {resource: 1}), profile), dry_run=True)
    except ApiError:  # The webhook is a moment behind.
        return False
    return profile in admitted["spec"]["containers"][0]["resources"]["limits"]
