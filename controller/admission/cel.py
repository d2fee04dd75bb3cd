"""Pieces of CEL."""

import json
from collections.abc import Iterable


def literal(value: str | list[str]) -> str:
    """Text stays text: CEL reads every escape that JSON writes, given that non-ASCII is left as it is."""
    return json.dumps(value, ensure_ascii=False)


def any_of(expressions: Iterable[str]) -> str:
    return " || ".join(f"({expression})" for expression in expressions if expression) or "false"


def any_annotation(subject: str, test: str) -> str:
    """Whether `test` holds for the key of an annotation, which it calls `k`."""
    return f"{subject}.?metadata.?annotations.orValue({{}}).exists(k, {test})"


def any_container(pod: str, test: str) -> str:
    """Whether `test` holds for an app, init or sidecar container, which it calls `c`."""
    # Admission comes before validation, and sees a missing `containers` as null.
    lists = f"[{pod}.spec.?containers.orValue([]), {pod}.spec.?initContainers.orValue([])]"
    return f"{lists}.exists(list, list != null && list.exists(c, {test}))"
