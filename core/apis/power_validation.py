"""What is wrong with a PowerConfig or PowerProfile on any node. What depends on the hardware is the agent's to say."""

from collections.abc import Iterator

from core.apis.node_power_validation import MAX_ENTRIES, check_node_settings
from core.apis.power import PREFERENCES, PowerConfigSpec, PowerProfileSpec
from core.apis.validation import Problem, check_cpus, check_resource_name
from core.names import GROUP

# They are written into one of the webhook's match conditions, whose length is bounded.
MAX_CUSTOM_DEVICES = 32


def check_config(spec: PowerConfigSpec) -> Iterator[Problem]:
    if spec.resource_domain == GROUP or any(check_resource_name(f"{spec.resource_domain}/performance")):
        fix = "write a lower-case domain that only profiles use, such as power.intel.com"
        yield Problem(("spec", "resourceDomain"), f"{spec.resource_domain!r} cannot be used: {fix}")
    if len(spec.custom_devices) > MAX_CUSTOM_DEVICES:
        yield Problem(("spec", "customDevices"), f"at most {MAX_CUSTOM_DEVICES} can be listed: remove some")
    for index, device in enumerate(spec.custom_devices):
        yield from check_resource_name(device, "spec", "customDevices", index)
        if device.startswith(f"{spec.resource_domain}/"):
            yield Problem(("spec", "customDevices", index), f"{device} is in the profiles' domain: name a CPU resource")
    yield from check_cpus(spec.reserved_cpus, "spec", "reservedCPUs")
    if len(spec.node_settings) > MAX_ENTRIES:
        yield Problem(("spec", "nodeSettings"), f"at most {MAX_ENTRIES} can be listed: select alike nodes by a label")
        return
    for index, settings in enumerate(spec.node_settings):
        yield from (problem.under("spec", "nodeSettings", index) for problem in check_node_settings(settings))


def check_profile(spec: PowerProfileSpec, name: str) -> Iterator[Problem]:
    """`name` is the object's."""
    if any(check_resource_name(f"power.{GROUP}/{spec.name or name}")):
        rule = "write up to 63 letters, digits, '-', '_' or '.'"
        yield Problem(("spec", "name"), f"{spec.name or name!r} cannot be a resource's name: {rule}")
    if spec.epp not in PREFERENCES:
        yield Problem(("spec", "epp"), f"{spec.epp!r} is unknown: write one of {', '.join(filter(None, PREFERENCES))}")
    elif spec.governor == "performance" and spec.epp not in ("", "performance"):
        yield Problem(("spec", "epp"), f"the performance governor refuses {spec.epp}: remove it, or use powersave")
    if spec.min == spec.max == 0:
        if not spec.epp:
            yield Problem(("spec",), "there is nothing to take frequencies from: give `min` and `max`, or `epp`")
    elif spec.min <= 0 or spec.max <= 0:
        yield Problem(("spec", "min" if spec.min <= 0 else "max"), "give both `min` and `max` in MHz, or neither")
    elif spec.max < spec.min:
        yield Problem(("spec", "max"), f"{spec.max} is below min {spec.min}: swap them")
