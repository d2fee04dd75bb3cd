"""Works out the settings that generic-device-plugin would start with, from its workload and ConfigMaps."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from core.kube.meta import LabelRequirement, LabelSelector
from core.yamlfile import Decoder, Value, parse_embedded
from plugin.config.generic import OPTIONS, GenericConfig
from plugin.config.settings import DEFAULT_FILES, variable_of

PROJECT = "generic-device-plugin"

_REFERENCE = re.compile(r"\$\$|\$\(([-.\w]+)\)")
_MAX_ARGUMENT = 128 * 2**10


@dataclass(frozen=True)
class Installation:
    origin: Value
    config: GenericConfig
    nodes: LabelSelector = field(default_factory=LabelSelector)
    advice: str = ""
    """Added to a message that says that a setting is missing."""


def is_workload(document: Value) -> bool:
    return document.at("kind").text.lower() in ("daemonset", "deployment", "statefulset", "replicaset", "pod")


def plugin_containers(document: Value) -> list[Value]:
    """A mirrored image may have any name, so the container's name counts too, and that of a workload of one."""
    is_copy = (
        document.at("kind").text.lower() in ("replicaset", "pod") and document.at("metadata", "ownerReferences").items
    )
    if is_copy or not is_workload(document):
        return []
    containers = _pod(document).at("containers").items
    named = [item for item in containers if PROJECT in item.at("image").text or PROJECT in item.at("name").text]
    return named or (containers if len(containers) == 1 and PROJECT in document.at("metadata", "name").text else [])


def installations_of(
    workload: Value, config_maps: Sequence[Value], files: Sequence[Value], notes: list[str]
) -> Iterator[Installation]:
    """`files` stand in for a config file that is in none of the ConfigMaps."""
    pod = _pod(workload)
    data = _data_in_reach(workload, config_maps)
    for container in plugin_containers(workload):
        flags, options = settings_of(container, data, notes)
        mounted = dict(_mounted_files(container, pod, data))
        named = flags.get("config", [])[-1:]
        paths = [posixpath.normpath(flag.text) for flag in named] or DEFAULT_FILES
        file = next((mounted[path] for path in paths if path in mounted), None)
        if not (file or files) and (named or "device" not in flags):
            missing = named[0].text if named else "its config file"
            raise container.mistake(
                f"{missing} is in no ConfigMap that was given: also give the ConfigMap, or the file"
            )
        if file and files:
            notes.append(files[0].note(f"skipped: the DaemonSet reads the config at {file.where}"))
        config = GenericConfig.of(parse_embedded(file) if file else files, notes)
        config = config.overridden(flags.get("device", []), options)
        yield Installation(container, config, node_selector(pod, notes))


def settings_of(
    container: Value, data: dict[str, dict[str, Value]], notes: list[str]
) -> tuple[dict[str, list[Value]], dict[str, Value]]:
    """Its flags, and those of OPTIONS that a flag or a variable sets."""
    env = _environment(container, data, notes)
    flags = _flags(container, env)
    options = {option: env[variable_of(option)] for option in OPTIONS if variable_of(option) in env}
    return flags, options | {option: flags[option][-1] for option in OPTIONS if option in flags}


def _pod(workload: Value) -> Value:
    spec = workload.at("spec")
    return spec.at("template", "spec") if spec.at("template").entries else spec


def _data_in_reach(workload: Value, config_maps: Sequence[Value]) -> dict[str, dict[str, Value]]:
    """By ConfigMap name. A manifest with no namespace may be applied to any."""
    namespace = workload.at("metadata", "namespace").text
    return {
        config_map.at("metadata", "name").text: config_map.at("data").entries
        for config_map in config_maps
        if not namespace or config_map.at("metadata", "namespace").text in ("", namespace)
    }


def _environment(container: Value, data: dict[str, dict[str, Value]], notes: list[str]) -> dict[str, Value]:
    env: dict[str, Value] = {}
    for source in container.at("envFrom").items:
        name = source.at("configMapRef", "name").text
        if name not in data:
            notes.append(source.note("these variables could not be read: if DOMAIN is among them, pass --domain"))
        env |= {source.at("prefix").text + key: value for key, value in data.get(name, {}).items()}
    for variable in container.at("env").items:
        name, reference = variable.at("name").text, variable.at("valueFrom", "configMapKeyRef")
        if variable.at("valueFrom").content is None:
            env[name] = _expand(variable.at("value"), env)
        elif value := data.get(reference.at("name").text, {}).get(reference.at("key").text):
            env[name] = value
        elif name == "DOMAIN":
            # It overrides the file's domain, so that must not be used in its place.
            env[name] = replace(variable, content="$(DOMAIN)")
    return env


def _expand(value: Value, env: dict[str, Value]) -> Value:
    """As the kubelet does: `$(NAME)` is a variable if there is one, and `$$` is `$`."""

    def meaning(match: re.Match[str]) -> str:
        return "$" if match[0] == "$$" else env[match[1]].text if match[1] in env else match[0]

    if not isinstance(value.content, str):
        return value
    text = value.content
    if sum(len(meaning(match)) for match in _REFERENCE.finditer(text)) > _MAX_ARGUMENT:
        raise value.mistake("with its variables filled in, this is longer than Linux allows: shorten it")
    return replace(value, content=_REFERENCE.sub(meaning, text))


def _flags(container: Value, env: dict[str, Value]) -> dict[str, list[Value]]:
    flags: dict[str, list[Value]] = {}
    words = (_expand(word, env) for word in (*container.at("command").items, *container.at("args").items))
    for word in words:
        name, equals, text = word.text.partition("=")
        if name.startswith("--") and name[2:] in (*OPTIONS, "config", "device"):
            value = replace(word, content=text) if equals else next(words, None)
            if value is None or not isinstance(value.content, str):
                raise word.mistake(f"{name} needs text after it: put its value in quotes, or after `|`")
            flags.setdefault(name[2:], []).append(value)
        elif re.search(r"--(device|domain|config)\s", word.text):
            raise word.mistake("this is not one flag: give each flag and each value its own entry in `args`")
    return flags


def _mounted_files(container: Value, pod: Value, data: dict[str, dict[str, Value]]) -> Iterator[tuple[str, Value]]:
    volumes = {volume.at("name").text: volume for volume in pod.at("volumes").items}
    for mount in container.at("volumeMounts").items:
        volume = volumes.get(mount.at("name").text, Value(None, mount.source))
        for source in (volume, *volume.at("projected", "sources").items):
            entries = data.get(source.at("configMap", "name").text, {})
            keys = {item.at("path").text: item.at("key").text for item in source.at("configMap", "items").items}
            for path, key in (keys or {key: key for key in entries}).items():
                inside = posixpath.relpath(f"/{path}", f"/{mount.at('subPath').text}")
                if key in entries and not inside.startswith(".."):
                    yield posixpath.normpath(posixpath.join(mount.at("mountPath").text, inside)), entries[key]


def node_selector(pod: Value, notes: list[str]) -> LabelSelector:
    decoder = Decoder()
    labels = decoder.decode(pod.at("nodeSelector"), dict[str, str], "`nodeSelector`")
    required = pod.at("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = required.at("nodeSelectorTerms").items
    expressions = required.at("nodeSelectorTerms", 0, "matchExpressions")
    numeric = any(item.at("operator").text in ("Gt", "Lt") for item in expressions.items)
    if len(terms) > 1 or numeric or any(term.at("matchFields").items for term in terms):
        notes.append(required.note("a pool's `nodeSelector` cannot say this, so it is left out: label those nodes"))
        return LabelSelector(labels)
    return LabelSelector(labels, decoder.decode(expressions, tuple[LabelRequirement, ...], "`matchExpressions`"))
