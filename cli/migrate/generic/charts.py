"""Finds generic-device-plugin's settings in a chart's values, alone or in a Flux, Argo CD or k3s release.

The project has no chart of its own, so this goes by what the settings look like, and not by where a chart keeps them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cli.migrate.generic.workloads import PROJECT, Installation, is_workload, node_selector, settings_of
from cli.migrate.wrappers import RENDER, Part, parts
from core.kube.meta import LabelSelector
from core.yamlfile import Value
from plugin.config.generic import GenericConfig

_RELEASES = ("helmrelease", "helmchart", "helmchartconfig", "application", "applicationset")
# Where the library charts keep a pod's own fields.
_POD_KEYS = ("pod", "podOptions", "defaultPodOptions")
_UNSEEN = f"The chart itself is not read. To include what it adds, {RENDER}"


def is_chart(document: Value) -> bool:
    """Whether it has the plugin's settings somewhere inside, or is a release of the plugin."""
    kind = document.at("kind").text.lower()
    if is_workload(document) or _is_config(document):
        return False
    inside = parts(document)
    if kind == "configmap":  # One that holds values. A config in one is not a chart.
        return any(_is_plugin(part.value) for part in inside)
    if kind in _RELEASES and (_names_project(document.at("metadata")) or any(_names_project(p.value) for p in inside)):
        return True
    return any(_is_plugin(part.value) or _is_config(part.value) for part in inside)


def config_maps_of(chart: Value, config_maps: Sequence[Value]) -> list[Value]:
    """Those that it names, for its values or to mount them."""
    texts = {entry.text for part in parts(chart) for entry in part.value.entries.values()} - {""}
    return [each for each in config_maps if each is not chart and each.at("metadata", "name").text in texts]


def installations_of(
    chart: Value, config_maps: Sequence[Value], files: Sequence[Value], notes: list[str]
) -> Iterator[Installation]:
    """`files`, or else any of the ConfigMaps, stand in for a config that is neither in the values nor named there."""
    inside = [part for each in (chart, *config_maps_of(chart, config_maps)) for part in parts(each)]
    own = [part for part in inside if _is_config(part.value)]
    # A chart of the plugin alone has its image among its defaults.
    containers = [part for part in inside if _is_plugin(part.value)] or [
        part for part in inside if part.value.at("args").items or part.value.at("env").content
    ]
    spare = files or [part.value for each in config_maps for part in parts(each) if _is_config(part.value)]
    domains = [{"domain": each} for part in inside if (each := part.value.at("deviceDomain")).text]
    for container in containers or own[:1] or inside[:1]:
        flags, options = settings_of(_with_listed_env(container.value), {}, notes)
        configs = [part.value for part in own] or ([] if "device" in flags else spare)
        if len(configs) > 1:
            raise configs[1].mistake(f"this is a second config, and only the chart knows which is used: {RENDER}")
        config = GenericConfig.of(map(_without_other_values, configs), notes)
        config = config.overridden(flags.get("device", []), next(iter(domains), {}) | options)
        if config.devices:
            notes.append(chart.note(f"these are a chart's values. {_UNSEEN}"))
        yield Installation(container.value, config, _nodes(container, notes), f". {_UNSEEN}")


def _is_config(value: Value) -> bool:
    return any(device.at("groups").items for key in ("devices", "device") for device in value.at(key).items)


def _is_plugin(value: Value) -> bool:
    words = [word.text for key in ("command", "args") for word in value.at(key).items]
    has_device = any(word.startswith("--device") for word in words) and any("groups" in word for word in words)
    return has_device or PROJECT in value.at("image").text or _names_project(value.at("image"))


def _names_project(value: Value) -> bool:
    return any(PROJECT in entry.text for entry in value.entries.values())


def _with_listed_env(container: Value) -> Value:
    """Charts let `env` be a mapping."""
    listed = [
        replace(entry, content={"name": replace(entry, content=name), **(entry.entries or {"value": entry})})
        for name, entry in container.at("env").entries.items()
    ]
    return (
        replace(container, content=container.entries | {"env": replace(container, content=listed)})
        if listed
        else container
    )


def _without_other_values(config: Value) -> Value:
    kept = ("devices", "device", "domain", "plugin-directory")
    return replace(config, content={key: entry for key, entry in config.entries.items() if key.lower() in kept})


def _nodes(container: Part, notes: list[str]) -> LabelSelector:
    pods = (pod for outer in container.lineage for pod in (outer, *map(outer.at, _POD_KEYS)))
    pod = next((pod for pod in pods if pod.at("nodeSelector").entries or pod.at("affinity").entries), None)
    return node_selector(pod, notes) if pod else LabelSelector()
