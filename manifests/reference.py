"""A schema as Markdown: a table for each object in it."""

from collections.abc import Iterator

from core.text.quantities import DURATION_PATTERN
from manifests.schema import Schema


def reference(schema: Schema, path: str, seen: list[Schema]) -> Iterator[str]:
    """Yields lines. `seen` gathers the objects described so far, so that none is described twice."""
    fields = schema["properties"]
    seen.append(fields)
    yield from ("", f"### `{path}`", "")
    if "description" in schema:
        yield from (schema["description"], "")
    yield from ("| Field | Type | Meaning |", "|---|---|---|")
    for name, field in fields.items():
        required = ", required" if name in schema.get("required", ()) else ""
        meaning = field.get("description") or field.get("items", {}).get("description", "")
        yield f"| `{name}` | {_type(field)}{required} | {meaning} |"
    for name, field in fields.items():
        inner = field.get("items", field)
        if "properties" in inner and inner["properties"] not in seen:
            yield from reference(inner, f"{path}.{name}{'[]' if 'items' in field else ''}", seen)


def _type(field: Schema) -> str:
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if "additionalProperties" in field:
        return f"map of {_type(field['additionalProperties'])}"
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"] if value)
    if "x-kubernetes-int-or-string" in field:
        return "quantity"
    if "maximum" in field:
        return f"{field['type']}, {field.get('minimum', 0)} to {field['maximum']}"
    return "duration" if field.get("pattern") == DURATION_PATTERN else str(field["type"])
