"""Every name that users and their tools rely on, one promise to a line."""

import json
import re
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec
import yaml
from msgspec import inspect
from prometheus_client import REGISTRY
from prometheus_client.metrics import MetricWrapperBase

from cli.main import main
from core.modules import modules_in
from core.names import GROUP, ids_variable
from manifests.crds import DEFINITIONS
from manifests.render import TREE
from plugin.features.interface import FeatureContext
from plugin.features.runner import create_features
from plugin.features.usage.gpu_readings import READINGS

_SHIPPED = ("certs", "cli", "controller", "core", "extender", "plugin", "webhook")
_KEY = re.compile(r'^[A-Z][A-Z_]* = f"\{(?:GROUP|DRA_DRIVER)\}/([a-z-]+)"$', re.MULTILINE)


def names():
    found = {*_resources(), *_commands(main, "devwarden"), *_metrics(), *_keys()}
    found |= set(_values(yaml.safe_load((TREE / "chart/values.yaml").read_text()), "value "))
    found |= {f"component {folder.name}" for folder in (TREE / "components").iterdir()}
    return sorted({*found, f"variable {ids_variable('example.com/My-pool')}"})


def _resources():
    for kind in (definition.kind for definition in DEFINITIONS):
        yield f"resource {kind.api_version} {kind.name} {kind.plural}"
        for field in inspect.type_info(kind.struct).fields:
            if field.name != "metadata":
                yield from _fields(field.type, f"field {kind.name}.{field.name}")


def _fields(kind, path):
    """A default is a promise too, since a stored object that leaves the field out would change its meaning."""
    match kind:
        case inspect.Metadata():
            yield from _fields(kind.type, path)
        case inspect.UnionType():
            yield from (line for each in kind.types for line in _fields(each, path))
        case inspect.StructType():
            for field in kind.fields:
                name = f"{path}.{field.encode_name}"
                if field.default is not msgspec.NODEFAULT and not isinstance(field.default, msgspec.Struct):
                    yield f"{name} defaults to {json.dumps(field.default)}"
                if field.name != "last_good_spec":  # The spec again.
                    yield from _fields(field.type, name)
        case inspect.VarTupleType() | inspect.ListType():
            yield from _fields(kind.item_type, f"{path}[]")
        case inspect.DictType():
            yield from _fields(kind.value_type, f"{path}.*")
        case inspect.LiteralType():
            yield from (f"{path} may be {json.dumps(value)}" for value in kind.values)
        case inspect.StrType() | inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            yield f"{path} is {type(kind).__name__.removesuffix('Type').lower()}"


def _commands(command, path):
    yield f"command {path}"
    for option in (each for each in command.params if isinstance(each, click.Option)):
        yield from (f"command {path} {flag}" for flag in (*option.opts, *option.secondary_opts))
        yield from (f"command {path} {option.opts[-1]}={choice}" for choice in getattr(option.type, "choices", ()))
        variables = [option.envvar] if isinstance(option.envvar, str) else option.envvar or ()
        yield from (f"command {path} ${variable}" for variable in variables)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _metrics():
    for part in ("plugin.agent.loop", "webhook.main", "extender.main", "controller.main", "core.kube.cache_metrics"):
        import_module(part)
    modules_in("controller.reconcilers")
    with TemporaryDirectory() as root:
        create_features(FeatureContext(root, "/", None, "boot-1", frozenset(), lambda: None))
    for collector in list(REGISTRY._collector_to_names):
        if isinstance(collector, MetricWrapperBase):
            yield from _metric(collector._name, collector._type, collector._labelnames)
        else:
            for family in (each for each in collector.collect() if each.name.startswith("devwarden_")):
                yield from _metric(family.name, family.type, family._labelnames)
    yield from (f"metric {name} is read from a GPU" for name in READINGS)


def _metric(name, kind, labels):
    yield f"metric {name} is a {kind}"
    yield from (f"metric {name} has {label}" for label in labels)


def _values(values, prefix):
    """The chart's own keys. Below the second level are Kubernetes' fields, which are not ours to promise."""
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict) and "." not in prefix:
            yield from _values(value, f"{prefix}{key}.")


def _keys():
    """Annotations, labels and marker resources: each is a constant under our domain."""
    for file in (file for package in _SHIPPED for file in (Path(__file__).parents[2] / package).rglob("*.py")):
        for name in _KEY.findall(file.read_text()):
            yield f"key {GROUP}/{name}"
