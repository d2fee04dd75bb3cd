"""The functions for quantities and versions that Kubernetes adds to CEL."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from cel_expr_python.cel import FunctionDecl, Overload, Type

from core.dra.cel.messages import Quantity
from core.text import quantities

QUANTITY = Type("Quantity")
# The library cannot overload a function for two kinds of message, so a version is its own text, as bytes.
_SEMVER = Type.BYTES

_VERSION = re.compile(r"\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?", re.ASCII)

_Signature = tuple[str, list[Type], Type, Callable[..., object]]


def quantity(text: str) -> Any:
    if (value := quantities.quantity(text)) is None or text != text.strip():
        raise ValueError(f'{text!r} is not a quantity: write it like "16Gi" or "500M"')
    return _quantity(value)


def semver(text: str) -> bytes:
    if not _VERSION.fullmatch(text):
        raise ValueError(f'{text!r} is not a version: write it like "1.2.0"')
    return text.partition("+")[0].encode()


def declarations() -> list[FunctionDecl]:
    overloads = {
        "quantity": [Overload("quantity", QUANTITY, [Type.STRING], impl=quantity)],
        "semver": [Overload("semver", _SEMVER, [Type.STRING], impl=semver)],
    }
    for index, (name, parameters, result, method) in enumerate(_methods()):
        overloads.setdefault(name, []).append(Overload(f"{name}_{index}", result, parameters, True, method))
    return [FunctionDecl(name, each) for name, each in overloads.items()]


def _methods() -> Iterator[_Signature]:
    yield from _comparisons(QUANTITY, _value)
    yield "isInteger", [QUANTITY], Type.BOOL, lambda a: _value(a).denominator == 1
    yield "asInteger", [QUANTITY], Type.INT, lambda a: int(a.fraction)
    yield "asApproximateFloat", [QUANTITY], Type.DOUBLE, lambda a: float(_value(a))
    for operand in (QUANTITY, Type.INT):
        yield "add", [QUANTITY, operand], QUANTITY, lambda a, b: _quantity(_value(a) + _value(b))
        yield "sub", [QUANTITY, operand], QUANTITY, lambda a, b: _quantity(_value(a) - _value(b))
    yield from _comparisons(_SEMVER, _precedence)
    yield "major", [_SEMVER], Type.INT, lambda a: _precedence(a)[0]
    yield "minor", [_SEMVER], Type.INT, lambda a: _precedence(a)[1]
    yield "patch", [_SEMVER], Type.INT, lambda a: _precedence(a)[2]


def _comparisons(kind: Type, key: Callable[[Any], Any]) -> Iterator[_Signature]:
    yield "compareTo", [kind, kind], Type.INT, lambda a, b: (key(a) > key(b)) - (key(a) < key(b))
    yield "isGreaterThan", [kind, kind], Type.BOOL, lambda a, b: key(a) > key(b)
    yield "isLessThan", [kind, kind], Type.BOOL, lambda a, b: key(a) < key(b)


def _quantity(value: Fraction) -> Any:
    """Equal quantities are equal messages, however they were written."""
    return Quantity(fraction=str(value))


def _value(operand: Any) -> Fraction:
    return Fraction(operand if isinstance(operand, int) else operand.fraction)


def _precedence(version: bytes) -> tuple[object, ...]:
    """A pre-release comes before its release, and a number before a word."""
    release, _, prerelease = version.decode().partition("-")
    parts = [(0, int(part), "") if part.isdecimal() else (1, 0, part) for part in prerelease.split(".")]
    return *map(int, release.split(".")), not prerelease, parts
