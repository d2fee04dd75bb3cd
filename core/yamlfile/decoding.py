"""Turns values into structs. The type decides how a scalar is read, so a text field gets the text as typed."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar, cast

from msgspec import inspect

from core.text.escaping import printable
from core.text.quantities import DURATION_PATTERN
from core.yamlfile.values import Value, fold, nearest

T = TypeVar("T")

MAX_WARNINGS = 200

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)
_type_info = cache(inspect.type_info)


@dataclass
class Decoder:
    """Keys and enums match in any letter case, and null is the same as absent. A mistake is a UserError."""

    ignore_unknown: bool = False
    """Warn of an unknown key, where the default is to refuse it."""
    other_reader: str = "kubectl"
    """The program that reads the same file, and would take unquoted text for a number."""
    warnings: list[str] = field(default_factory=list)

    def decode(self, value: Value, kind: type[T], name: str = "this") -> T:
        """`kind` is a msgspec struct, or a type that one's field may have. `name` stands for `value` in messages."""
        return cast(T, self._any(value, _type_info(cast(Any, kind)), name))

    def warn(self, value: Value, message: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(value.note(message))

    def check_keys(self, value: Value, known: Iterable[str], name: str = "this") -> None:
        """Makes sure that `value` is a mapping (or null) of known keys, each given once."""
        names = {fold(key): key for key in known}
        if value.content is not None and not isinstance(value.content, dict):
            example = f"`{next(iter(names.values()))}: ...`"
            raise value.mistake(f"{name} is {_describe(value)}: write keys and values, such as {example}")
        seen: set[str] = set()
        for key, entry in value.entries.items():
            if fold(key) in seen:
                raise entry.mistake(f"`{printable(key, 60)}` is given twice: remove one")
            seen.add(fold(key))
            if fold(key) in names or (self.ignore_unknown and len(self.warnings) >= MAX_WARNINGS):
                continue
            unknown, fix = f"`{printable(key, 60)}` is not a key of {name}", suggestion(key, names.values())
            if not self.ignore_unknown:
                raise entry.mistake(f"{unknown}: {fix}")
            self.warn(entry, f"{unknown}, and is ignored: {fix}")

    def _any(self, value: Value, kind: inspect.Type, name: str) -> object:
        match kind:
            case inspect.Metadata():
                return self._any(value, kind.type, name)
            case inspect.UnionType() if value.lacks_quotes and _takes_number(kind, value):
                return int(value.text)
            case inspect.UnionType():
                return self._any(value, next(t for t in kind.types if not isinstance(t, inspect.NoneType)), name)
            case inspect.StructType():
                return self._struct(value, kind, name)
            case inspect.VarTupleType() | inspect.ListType():
                if value.content is not None and not isinstance(value.content, list):
                    raise value.mistake(f"{name} is {_describe(value)}: write a list, with `- ` before each entry")
                decoded = [self._any(item, kind.item_type, f"an entry of {name}") for item in value.items]
                return decoded if isinstance(kind, inspect.ListType) else tuple(decoded)
            case inspect.TupleType():
                return self._tuple(value, kind, name)
            case inspect.DictType():
                if value.content is not None and not isinstance(value.content, dict):
                    raise value.mistake(f"{name} is {_describe(value)}: write keys and values, as `key: value`")
                return {key: self._any(entry, kind.value_type, f"`{key}`") for key, entry in value.entries.items()}
        if isinstance(value.content, list | dict):
            raise value.mistake(f"{name} is {_describe(value)}: write one value, in quotes if it has brackets")
        return self._text(value, kind, name) if isinstance(kind, inspect.StrType) else _scalar(value, kind, name)

    def _tuple(self, value: Value, kind: inspect.TupleType, name: str) -> object:
        if not isinstance(value.content, list) or len(value.items) != len(kind.item_types):
            raise value.mistake(f"{name} is {_describe(value)}: write a list of {len(kind.item_types)} entries")
        pairs = zip(value.items, kind.item_types, strict=True)
        return tuple(self._any(item, item_kind, f"an entry of {name}") for item, item_kind in pairs)

    def _struct(self, value: Value, kind: inspect.StructType, name: str) -> object:
        self.check_keys(value, (member.encode_name for member in kind.fields), name)
        fields = {}
        for member in kind.fields:
            entry = value.at(member.encode_name)
            if entry.content is not None and (entry.content != "" or member.required or member.default is None):
                fields[member.name] = self._any(entry, member.type, f"`{member.encode_name}`")
            elif member.required:
                known = {fold(other.encode_name) for other in kind.fields}
                near = nearest(member.encode_name, (key for key in value.entries if fold(key) not in known))
                place, fix = (value.at(near), f"rename `{printable(near, 60)}`") if near else (value, "add it")
                raise place.mistake(f"{name} has no `{member.encode_name}`: {fix}")
        # msgspec leaves a default out of its output only if it is the very same object.
        defaults = {member.name: member.default for member in kind.fields}
        return kind.cls(**{key: given for key, given in fields.items() if given != defaults[key]})

    def _text(self, value: Value, kind: inspect.StrType, name: str) -> str:
        text = value.text
        if "\0" in text:
            raise value.mistake(f"{name} has a NUL character: remove it")
        if text[:1] in tuple("\u201c\u201e\u2018") and text[-1:] in tuple("\u201d\u201c\u2019"):
            raise value.mistake(f'{name} is in curly quotes: write "{printable(text[1:-1], 60)}"')
        if kind.pattern and not re.search(kind.pattern, text):
            fix = "a duration such as 500ms, 10s or 1m30s" if kind.pattern == DURATION_PATTERN else kind.pattern
            raise value.mistake(f"{name} is {_describe(value)}: write {fix}")
        if value.lacks_quotes:
            unquoted = f"{printable(text, 60)} is read as typed, but {self.other_reader} does not read it as text"
            self.warn(value, f'{unquoted}: write "{printable(text, 60)}", in quotes')
        return text


def _takes_number(kind: inspect.UnionType, value: Value) -> bool:
    """For a field that may be text or a number, as `create` may."""
    options = {type(each) for each in kind.types}
    return {inspect.StrType, inspect.IntType} <= options and bool(re.fullmatch("0|[1-9][0-9]{0,17}", value.text))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that should be one of `choices`."""
    words = [choice for choice in choices if choice]
    near = nearest(word, words)
    return f"did you mean `{near}`?" if near else f"write one of {', '.join(words)}"


def _scalar(value: Value, kind: inspect.Type, name: str) -> object:
    match kind:
        case inspect.BoolType():
            if fold(value.text) in _BOOLEANS:
                return _BOOLEANS[fold(value.text)]
            fix = "write true or false"
        case inspect.LiteralType():
            choices = {fold(str(choice)): choice for choice in kind.values}
            if fold(value.text) in choices:
                return choices[fold(value.text)]
            fix = suggestion(value.text, map(str, kind.values))
        case inspect.IntType():
            low, high = -(2**53) if kind.ge is None else kind.ge, 2**53 if kind.le is None else kind.le
            if low <= (number := _number(value.text)) <= high and number.is_integer():
                return int(number)
            fix = "write a whole number" + ("" if kind.le is None else f" from {low} to {high}")
        case inspect.FloatType():
            if math.isfinite(number := _number(value.text)):
                return number
            fix = "write a number"
        case _:
            raise TypeError(f"{kind} cannot be read from a document")
    raise value.mistake(f"{name} is {_describe(value)}: {fix}")


def _number(text: str) -> float:
    try:
        return float(int(text, 0) if text.lower().startswith(("0x", "0o")) else text)
    except (ValueError, OverflowError):
        return math.nan


def _describe(value: Value) -> str:
    if isinstance(value.content, list | dict):
        return "a list" if isinstance(value.content, list) else "a mapping"
    return f"'{printable(value.text, 60)}'"
