"""generic-device-plugin's workloads, charts, ConfigMaps and configs, as DevicePools with the same resource names."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cli.migrate.generic import charts
from cli.migrate.generic.cluster import installed
from cli.migrate.generic.workloads import Installation, installations_of, plugin_containers
from core.apis.devicepool import DEVICE_POOLS, PoolSpec
from core.kube.meta import LabelSelector
from core.names import API_VERSION
from core.yamlfile import Value, parse_embedded
from plugin.config.generic import DEFAULT_DOMAINS, GenericConfig, pool_name

__all__ = ["claims", "convert", "domain_document", "installed", "installs"]

_DOMAIN_FLAG = "--domain"


def domain_document(domain: str) -> Value:
    """`--domain` as one more document to convert. It overrides the others, as the flag does upstream."""
    return Value({"domain": Value(domain, _DOMAIN_FLAG)}, _DOMAIN_FLAG)


def claims(document: Value) -> bool:
    return document.at("kind").text.lower() in ("", "configmap", "node") or installs(document)


def installs(document: Value) -> bool:
    return bool(plugin_containers(document)) or charts.is_chart(document)


def convert(documents: list[Value]) -> tuple[list[dict[str, object]], list[str]]:
    notes: list[str] = []
    given = next((document.at("domain") for document in documents if document.source == _DOMAIN_FLAG), None)
    specs: dict[str, PoolSpec] = {}
    for installation in _installations([item for item in documents if item.source != _DOMAIN_FLAG], notes):
        if not installation.config.devices:
            notes.append(installation.origin.note(f"no devices are listed{installation.advice}"))
            continue
        domain = _domain(installation, given, _of_kind("node", documents), notes)
        for pool in installation.config.pools(domain, notes):
            everywhere = installation.nodes == pool.spec.node_selector
            _add(pool.spec if everywhere else replace(pool.spec, node_selector=installation.nodes), specs, notes)
        directory = installation.config.options.get("plugin-directory")
        if directory and directory.text.rstrip("/") != "/var/lib/kubelet/device-plugins":
            notes.append(directory.note(f"the plugin directory is {directory.text}: devwarden's agent needs it too"))
    named: dict[str, PoolSpec] = {}
    for resource, spec in specs.items():
        named[pool_name(resource.partition("/")[2], named)] = spec
    header = {"apiVersion": API_VERSION, "kind": DEVICE_POOLS.name}
    return [{**header, "metadata": {"name": name}, "spec": spec} for name, spec in named.items()], notes


def _of_kind(kind: str, documents: Sequence[Value]) -> list[Value]:
    return [document for document in documents if document.at("kind").text.lower() == kind]


def _installations(documents: Sequence[Value], notes: list[str]) -> Iterator[Installation]:
    """Without a workload or a chart to say which config is in use, every one is."""
    config_maps, values = _of_kind("configmap", documents), list(filter(charts.is_chart, documents))
    files = [file for file in _of_kind("", documents) if file not in values]
    workloads = list(filter(plugin_containers, documents))
    for workload in workloads:
        yield from installations_of(workload, config_maps, files, notes)
    named = [config_map for chart in values for config_map in charts.config_maps_of(chart, config_maps)]
    for chart in (chart for chart in values if chart not in named):
        yield from charts.installations_of(chart, config_maps, files, notes)
    if workloads or values:
        return
    for source in dict.fromkeys(file.source for file in files):
        parts = [file for file in files if file.source == source]
        yield Installation(parts[0], GenericConfig.of(parts, notes))
    for entry in (entry for config_map in config_maps for entry in config_map.at("data").entries.values()):
        if "groups" in entry.text.lower() and "device" in entry.text.lower():
            yield Installation(entry, GenericConfig.of(parse_embedded(entry), notes))


def _domain(installation: Installation, given: Value | None, nodes: Sequence[Value], notes: list[str]) -> Value:
    own = installation.config.options.get("domain")
    if given and own and own.text != given.text and "$(" not in own.text:
        notes.append(own.note(f"--domain replaces {own.text}: pods that ask for that domain will find nothing"))
    if own and not given and "$(" in own.text:
        raise own.mistake("the domain comes from a variable that could not be read: pass it as --domain")
    if domain := given or own:
        return domain
    advertised = _advertised(installation.config, nodes)
    if len(advertised) != 1:
        doubt = "the nodes advertise both" if advertised else "no domain is set here"
        raise installation.origin.mistake(
            f"{doubt}, and {DEFAULT_DOMAINS}: pass --domain with the one that your pods ask for{installation.advice}"
        )
    notes.append(installation.origin.note(f"no domain is set; the nodes advertise {advertised[0]}, so that is used"))
    return Value(advertised[0], "the nodes")


def _advertised(config: GenericConfig, nodes: Sequence[Value]) -> list[str]:
    """The default domains under which nodes list these devices. A name that is no longer served lingers at 0."""
    names = {device.at("name").text for device in config.devices}
    amounts = [
        (domain, node.at("status", "capacity", f"{domain}/{name}").text)
        for domain in ("squat.ai", "devic.es")
        for node in nodes
        for name in names
    ]
    live = {domain for domain, amount in amounts if amount not in ("", "0")}
    return sorted(live or {domain for domain, amount in amounts if amount})


def _add(spec: PoolSpec, specs: dict[str, PoolSpec], notes: list[str]) -> None:
    """A resource has one pool, even if several installations served it."""
    earlier = specs.setdefault(spec.resource, spec)
    if earlier == spec:
        return
    if earlier.node_selector != spec.node_selector:
        earlier, spec = _selecting_by_group(earlier), _selecting_by_group(spec)
    groups = earlier.groups + tuple(group for group in spec.groups if group not in earlier.groups)
    specs[spec.resource] = replace(spec, groups=groups)
    notes.append(f"{spec.resource} is set up twice: its pool has the groups of both, each for the nodes that had it")


def _selecting_by_group(spec: PoolSpec) -> PoolSpec:
    if spec.node_selector == LabelSelector():
        return spec
    groups = tuple(replace(group, node_selector=spec.node_selector) for group in spec.groups)
    return replace(spec, groups=groups, node_selector=LabelSelector())
