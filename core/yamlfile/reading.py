"""Reads documents from a file, a flag or another document."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from core.errors import UserError
from core.yamlfile.limits import MAX_BYTES
from core.yamlfile.values import Value


def read(path: str) -> list[Value]:
    """The documents of a file that are not empty. `-` is standard input."""
    if path.endswith(".toml"):
        raise UserError(f"{path}: TOML is not read: write it as YAML or JSON")
    try:
        if path == "-":
            return parse(sys.stdin.buffer.read(MAX_BYTES + 1), "<stdin>")
        with Path(path).open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}: give the path of a YAML or JSON file") from error


def parse(data: bytes | str, source: str) -> list[Value]:
    return _parse(data, lambda index: Value(None, source, index + 1))


def parse_embedded(value: Value) -> list[Value]:
    """The documents in a string, such as a flag or a ConfigMap's entry. Their lines are those of the outer file."""
    text = value.content if isinstance(value.content, str) else ""
    return _parse(text, lambda index: Value(None, value.source, value.line + (index + 1 if value.style == "|" else 0)))


def value_of(data: object, source: str) -> Value:
    """Data that is already decoded, such as the API server's answer."""
    if isinstance(data, dict):
        return Value({str(key): value_of(entry, source) for key, entry in data.items()}, source)
    if isinstance(data, list | tuple):
        return Value([value_of(item, source) for item in data], source)
    return Value(None if data is None else str(data), source)


def objects_in(documents: Iterable[Value]) -> Iterator[Value]:
    """The documents, with each Kubernetes List, or plain list of Kubernetes objects, replaced by its items."""
    for document in documents:
        if document.at("kind").text.lower().endswith("list") and document.at("items").content is not None:
            yield from objects_in(document.at("items").items)
        elif document.at(0, "kind").text:
            yield from objects_in(document.items)
        else:
            yield document


def _parse(data: bytes | str, place: Callable[[int], Value]) -> list[Value]:
    # An agent that has its pools from the cluster reads no YAML, and so need not carry the library.
    from core.yamlfile.parsing import parse_documents

    return parse_documents(data, place)
