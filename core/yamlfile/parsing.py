"""Turns bytes into values. Whatever the bytes, the result is documents or a UserError, in bounded time and memory."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import yaml

from core.errors import UserError
from core.text.escaping import printable
from core.yamlfile.limits import MAX_BYTES, MAX_DEPTH, MAX_LINES, MAX_VALUES
from core.yamlfile.values import Value

_TOO_DEEP = f"this is nested deeper than the limit of {MAX_DEPTH} levels: flatten it"
_NULLS = ("", "~", "null", "Null", "NULL")
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


def parse_documents(data: bytes | str, place: Callable[[int], Value]) -> list[Value]:
    """`place` gives the place of the line with this index."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(raw) > MAX_BYTES or max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        limits = f"{MAX_BYTES >> 20} MiB or {MAX_LINES:,} lines"
        raise UserError(f"{place(0).source}: this is over the limit of {limits}: split it")
    lines = _lines(raw)
    text = "\n".join(lines)
    try:
        return _Composer(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), place).documents()
    except yaml.reader.ReaderError as error:
        index = text.encode()[: error.position].count(b"\n")
        raise place(index).mistake("there is a control character here: remove it, or give a text file") from error
    except yaml.MarkedYAMLError as error:
        index, message = _explain(error, lines)
        raise place(index).mistake(message) from error
    except UnicodeError as error:
        raise place(0).mistake("a tag has a % escape that is not UTF-8: remove the tag") from error


def _lines(raw: bytes) -> list[str]:
    """Undoes what editors and web pages do to a text and nobody sees."""
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if text.lstrip().startswith(("{", "[")):
        # JSON spells the characters beyond U+FFFF in a way that YAML forbids.
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.lstrip("\t"))
    text = text.removesuffix("\x1a").replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
    return [line.removeprefix("\ufeff").rstrip(" \t") for line in text.split("\n")]


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The index of the line that is probably wrong, and its likely fix."""
    problem, context = error.problem or "", error.context or ""
    unclosed = any(word in context for word in ("flow seq", "flow map", "quoted", "simple key"))
    mark = error.context_mark if unclosed and "escape" not in problem else error.problem_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[index]
    if "nesting depth" in problem:  # libyaml looks ahead, and may meet its own limit first.
        return index, _TOO_DEEP
    if line.startswith("```"):
        fix = "remove the lines of backticks"
    elif any(other.lstrip().startswith(("//", "/* ")) for other in lines[: index + 1]):
        fix = "start comments with #, not //"
    elif "flow" in context:
        fix = "look for a missing comma or closing bracket, and quote any path that has [ ] or { } in it"
    elif "escape" in problem:
        fix = "use single quotes around text with a backslash"
    elif "quoted" in context:
        fix = "close the quote"
    elif line.lstrip(" -").startswith("\t"):
        fix = "indent with spaces, not tabs"
    elif "alias" in context or "anchor" in context or "any token" in problem:
        fix = "put the value in quotes"
    else:
        fix = "line it up with its neighbours, and write each entry as `key: value`"
    return index, f"this is not valid YAML or JSON ({problem}): {fix}"


class _Composer:
    """Builds values from the parser's events. An alias shares its anchor's value, but is charged in full."""

    def __init__(self, events: Iterator[Any], place: Callable[[int], Value]) -> None:
        self._events = events
        self._place = place
        self._anchors: dict[str, Value] = {}
        self._values = 0
        self._characters = 0

    def documents(self) -> list[Value]:
        found = (self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        return [document for document in found if document.content is not None]

    def _value(self, event: Any, depth: int) -> Value:
        here = self._place(event.start_mark.line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), here, depth)
        self._charge(here, depth, getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, here)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = replace(here, content=list(self._children(depth)))
        else:
            value = replace(here, content=_mapping(list(self._children(depth))))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self, depth: int) -> Iterator[Value]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._value(event, depth + 1)

    def _alias(self, name: str, here: Value, depth: int) -> Value:
        if name not in self._anchors:
            raise here.mistake(f"*{printable(name, 60)} has no anchor above it: add one, or put the text in quotes")
        waiting = [(self._anchors[name], depth)]
        while waiting:
            value, level = waiting.pop()
            self._charge(here, level, value.content if isinstance(value.content, str) else "".join(value.entries))
            children = value.content if isinstance(value.content, list) else value.entries.values()
            waiting += [(child, level + 1) for child in children]
        return self._anchors[name]

    def _charge(self, here: Value, depth: int, text: str) -> None:
        self._values += 1
        self._characters += len(text)
        if depth > MAX_DEPTH:
            raise here.mistake(_TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise here.mistake(f"this is over the limit of {limits}, with aliases written out: split it")


def _scalar(event: yaml.ScalarEvent, here: Value) -> Value:
    if _UNDECODED in event.value:
        raise here.mistake("this text is not UTF-8: save the file as UTF-8")
    style = '"' if event.tag == "tag:yaml.org,2002:str" else str(event.style or "")
    return Value(None if not style and event.value in _NULLS else event.value, here.source, here.line, style)


def _mapping(children: list[Value]) -> dict[str, Value]:
    own: dict[str, Value] = {}
    merged: dict[str, Value] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.content, str):
            raise key.mistake("a key must be plain text: quote the value, or render the template first")
        if key.content == "<<":
            for other in value.items or [value]:
                if not isinstance(other.content, dict):
                    raise key.mistake("`<<` merges mappings: give it the alias of one")
                merged |= {name: entry for name, entry in other.entries.items() if name not in merged}
        elif key.content in own:
            twice = f"`{printable(key.content, 60)}` is also on line {own[key.content].line}"
            raise key.mistake(f"{twice}: remove one, or start a new entry with `- ` or a new document with `---`")
        else:
            own[key.content] = Value(value.content, value.source, key.line, value.style)
    return merged | own
