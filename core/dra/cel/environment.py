"""Compiles and runs selectors, and words the library's complaints for their author."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from cel_expr_python import cel

from core.dra.cel import functions
from core.dra.cel.messages import POOL
from core.kube.resource_api import DeviceAttribute, SliceDevice

_ERROR = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*)")
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$| \(in container ''\)")
_DOMAIN = re.compile(r"""["']([\w.-]+)["']""")
_ATTRIBUTE = 'write an attribute like device.attributes["devwarden.io"].serial'
_FIXES = {
    r"'_(?:[<>]=?|[=!]=)_'.*Quantity": 'compare quantities like a.compareTo(quantity("16Gi")) >= 0',
    r"\((?:string, int|int, string|string, list\(int\)|int, list\(string\))\)": "quote text and ids, and not numbers",
    r"undeclared reference": f"quote text, and {_ATTRIBUTE}",
    r"applied to '\(map": _ATTRIBUTE,
    r"Syntax error": "check the quotes and brackets, and that the operators are ==, && and ||",
    r"recursion limit": "nest it less deeply",
}


class CelError(Exception):
    """The message names the place, where there is one."""


def _by_name(value: cel.Type) -> cel.Type:
    return cel.Type.Map(cel.Type.STRING, value)


def _environment(attributes: cel.Type) -> cel.Env:
    variables = {
        "device": _by_name(cel.Type.DYN),
        "device.driver": cel.Type.STRING,
        "device.attributes": _by_name(attributes),
        "device.capacity": _by_name(_by_name(functions.QUANTITY)),
    }
    config = cel.NewEnvConfigFromYaml("extensions: [{name: bindings}, {name: optional}, {name: strings}]")
    return cel.NewEnv(POOL, config=config, variables=variables, functions=functions.declarations())


# Kubernetes does not know an attribute's type until it meets a device. For our own attributes, we do.
_ANY_DRIVER = _environment(_by_name(cel.Type.DYN))
_OUR_DRIVER = _environment(cel.Type("Attributes"))


@lru_cache(maxsize=256)
def compiled(expression: str) -> cel.Expression:
    try:
        return _ANY_DRIVER.compile(expression)
    except RuntimeError as error:
        raise CelError(_complaints(error)[0]) from None


def check_types(expression: str) -> None:
    """For a selector that compiles, and is meant for devwarden's devices."""
    try:
        result = _OUR_DRIVER.compile(expression).return_type()
    except RuntimeError as error:
        # `in` and `[]` do work on the attributes, which are a map in all but this environment.
        if complaints := [each for each in _complaints(error) if "Attributes" not in each]:
            raise CelError(complaints[0]) from None
        result = compiled(expression).return_type()
    if result != cel.Type.BOOL:
        raise CelError("it must be true or false: compare the value with another, as with == or compareTo")


def check_pattern(pattern: str) -> None:
    _run(compiled('"".matches(device.driver)'), {"driver": pattern})


def matches(expression: str, driver: str, device: SliceDevice) -> bool:
    program = compiled(expression)
    try:
        maps = {
            "attributes": _by_domain(driver, ((key, _value(each)) for key, each in device.attributes.items())),
            "capacity": _by_domain(driver, ((key, functions.quantity(c.value)) for key, c in device.capacity.items())),
        }
    except ValueError as error:
        raise CelError(str(error)) from None
    try:
        return _run(program, {"driver": driver} | maps)
    except CelError:
        # Kubernetes reads a domain that the device lacks as empty. Any text in the selector may be one.
        empty: dict[str, object] = {domain: {} for domain in _DOMAIN.findall(expression)}
        return _run(program, {"driver": driver} | {name: empty | found for name, found in maps.items()})


def _run(program: cel.Expression, device: dict[str, Any]) -> bool:
    try:
        result = program.eval(data={"device": device} | {f"device.{name}": value for name, value in device.items()})
    except RuntimeError as error:
        raise CelError(_STATUS.sub("", str(error))) from None
    if result.type() == cel.Type.ERROR:
        raise CelError(_STATUS.sub("", result.value()).replace("Key not found in map :", "no such key:"))
    if result.type() != cel.Type.BOOL:
        raise CelError("the result is neither true nor false")
    return bool(result.value())


def _by_domain(driver: str, values: Iterable[tuple[str, object]]) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for key, value in values:
        domain, _, name = key.rpartition("/")
        domains.setdefault(domain or driver, {})[name] = value
    return domains


def _value(attribute: DeviceAttribute) -> object:
    return attribute.value if attribute.version is None else functions.semver(attribute.version)


def _complaints(error: RuntimeError) -> list[str]:
    placed = [f"line {line}, column {column}: {text}" for line, column, text in _ERROR.findall(str(error))]
    return [_with_fix(_STATUS.sub("", each)) for each in placed or [str(error)]]


def _with_fix(complaint: str) -> str:
    fix = next((fix for pattern, fix in _FIXES.items() if re.search(pattern, complaint)), "")
    return re.sub("'(?:_(\\W+)_|@(in))'", r"'\1\2'", complaint) + (fix and f": {fix}")
