"""What is wrong with a pool beyond its schema. Every part asks here, so all agree on which pools count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from core.apis.devicepool import KINDS, DevicePool, Group, Probe
from core.kube.meta import LabelSelector
from core.names import MANAGED_RESOURCE
from core.text import patterns
from core.text.cpulists import parse_cpus
from core.text.quantities import seconds

MAX_ALIASES = 16
# For all resources and aliases. Each is written twice into a match condition, and CEL takes 100,000 characters.
MAX_NAME_CHARACTERS = 30_000
MAX_GROUPS = 1000
# Of a namespaceSelector. All pools' are written into one admission policy, which must fit etcd.
MAX_SELECTOR_WORDS = 64

Place = tuple[str | int, ...]

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
DOMAIN = re.compile(rf"(?=.{{1,253}}$){_LABEL}(?:\.{_LABEL})*")
_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str

    def under(self, *parents: str | int) -> "Problem":
        return Problem(parents + self.place, self.message)

    def __str__(self) -> str:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place)
        return f"{path.lstrip('.')}: {self.message}"


def problems(pool: DevicePool) -> list[Problem]:
    return [problem.under("spec") for problem in _check_spec(pool)]


def check_resource_name(name: str, *place: str | int) -> Iterator[Problem]:
    domain, _, rest = name.partition("/")
    if not (DOMAIN.fullmatch(domain) and _NAME.fullmatch(rest)):
        rule = "a lower-case domain, a slash, and up to 63 letters, digits, '-', '_' or '.'"
        yield Problem(place, f"{name!r} is not a resource name: write {rule}")
    elif domain.endswith("kubernetes.io") or domain.startswith("requests.") or name == MANAGED_RESOURCE:
        yield Problem(place, f"{name!r} is reserved: choose another name")


def check_hex(text: str, *place: str | int) -> Iterator[Problem]:
    if not re.fullmatch("[0-9a-f]{4}", hex_id(text)) or not text.strip():
        yield Problem(place, f'{text!r} is not an id: write four hex digits in quotes, like "10c4"')


def check_cpus(text: str, *place: str | int) -> Iterator[Problem]:
    try:
        parse_cpus(text)
    except ValueError as error:
        yield Problem(place, str(error))


def hex_id(text: str) -> str:
    """A vendor, product or device id as four lower-case digits, however it was typed."""
    return text.strip().lower().removeprefix("0x").zfill(4)


def _check_spec(pool: DevicePool) -> Iterator[Problem]:
    spec = pool.spec
    yield from check_resource_name(pool.resource, "resource")
    for field, count, limit in (("aliases", len(spec.aliases), MAX_ALIASES), ("groups", len(spec.groups), MAX_GROUPS)):
        if count > limit:
            yield Problem((field,), f"a pool may have {limit} {field}, and this has {count}: remove some")
            return
    for index, alias in enumerate(spec.aliases):
        yield from check_resource_name(alias, "aliases", index)
    if spec.external and spec.groups:
        yield Problem(("groups",), "an external pool is served by another plugin: remove `groups` or `external`")
    if spec.external and spec.uses_dra:
        yield Problem(("api",), "an external pool is served by another plugin: remove `api` or `external`")
    if spec.prepare and any(entry.expose for group in spec.groups for entry in group.pci):
        yield Problem(("prepare",), "this takes a PCI function from the driver that `expose` needs: remove one")
    if not spec.external and not spec.groups:
        yield Problem(("groups",), "the pool selects nothing: add a group, or set `external: true`")
    if spec.telemetry and not any(group.gpu for group in spec.groups):
        yield Problem(("telemetry",), "only the GPUs of a `gpu` group can be read: remove this")
    yield from (problem.under("namespaceSelector") for problem in _check_selector(spec.namespace_selector))
    for index, group in enumerate(spec.groups):
        yield from (problem.under("groups", index) for problem in check_group(group))
    for index, probe in enumerate(spec.health.probes):
        yield from (problem.under("health", "probes", index) for problem in _check_probe(probe))
    yield from (problem.under("health", "probes") for problem in _check_patterns(spec.health.probes))


def check_group(group: Group) -> Iterator[Problem]:
    if len(group.kinds) != 1:
        found = " and ".join(group.kinds) or "none"
        yield Problem((), f"a group takes exactly one of {', '.join(KINDS)}, and this has {found}")
        return
    if group.bundle and not group.usb:
        yield Problem(("bundle",), "only a `usb` group can be bundled: remove this")
    if group.creates and not (group.pci or group.mdev):
        yield Problem(("create",), "only a `pci` or an `mdev` group can create devices: remove this")
    elif group.creates and not re.fullmatch("all|[0-9]{1,4}", str(group.create)):
        yield Problem(("create",), f"{group.create!r} is not a number of devices: write `all`, or 0 to 9999")
    yield from import_module(f"core.apis.selectors.{group.kinds[0]}").check(group)


def _check_selector(selector: LabelSelector) -> Iterator[Problem]:
    terms: list[tuple[Place, str, tuple[str, ...]]] = [
        (("matchLabels", key), key, (value,)) for key, value in selector.match_labels.items()
    ]
    for index, each in enumerate(selector.match_expressions):
        terms.append((("matchExpressions", index), each.key, each.values))
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            fix = "remove its values" if each.values else "give it some values"
            yield Problem(("matchExpressions", index), f"with the operator {each.operator}, {fix}")
    if sum(1 + len(values) for _, _, values in terms) > MAX_SELECTOR_WORDS:
        yield Problem((), f"it may have {MAX_SELECTOR_WORDS} keys and values in all: label the namespaces instead")
        return
    for place, key, values in terms:
        prefix, slash, name = key.rpartition("/")
        if not (_NAME.fullmatch(name) and (not slash or DOMAIN.fullmatch(prefix))):
            yield Problem(place, f"{key!r} is not a label's key: write it like team or example.com/team")
        for value in (value for value in values if value and not _NAME.fullmatch(value)):
            yield Problem(place, f"{value!r} is not a label's value: write up to 63 letters, digits, '-', '_' or '.'")


def _check_probe(probe: Probe) -> Iterator[Problem]:
    if not probe.path or (probe.path.startswith("/") and not probe.path.startswith(("/sys/", "/dev/"))):
        yield Problem(("path",), "write a path under /sys or /dev, or one relative to the device's sysfs folder")
    if probe.min is not None and probe.max is not None and probe.min > probe.max:
        yield Problem(("min",), f"{probe.min:g} is above max {probe.max:g}, so no reading could pass: swap them")
    for field, duration in (("period", probe.period), ("timeout", probe.timeout)):
        if seconds(duration) < 0.05:
            yield Problem((field,), f"{duration} is too short: write at least 50ms")


def _check_patterns(probes: tuple[Probe, ...]) -> Iterator[Problem]:
    total = 0
    for index, probe in enumerate(probes):
        try:
            total += patterns.size(probe.pattern or "")
        except ValueError as error:
            total += len(probe.pattern or "")
            yield Problem((index, "pattern"), str(error))
        if total > patterns.MAX_SIZE:
            limit = f"a pool's patterns may have {patterns.MAX_SIZE} characters in all, with each repeat written out"
            yield Problem((index, "pattern"), f"{limit}: shorten them, or write `*` for a large count")
            return
