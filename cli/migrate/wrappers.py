"""Looks inside what people wrap settings in: a Helm release, a Talos machine config, a policy, a template."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from core.errors import UserError
from core.yamlfile import Value, objects_in, parse_embedded
from core.yamlfile.limits import MAX_DEPTH, MAX_VALUES

RENDER = (
    "pipe `helm get manifest`, `helm template` or `kubectl kustomize` into `devwarden migrate -`,"
    " or give no FILE, which reads the cluster"
)

# These hold copies of a manifest, or pieces of one.
_PASSED_OVER = ("metadata", "status", "patches", "patchesStrategicMerge", "postRenderers")
_CONFIG = re.compile("^devices?:", re.MULTILINE)
_WORTH_PARSING = re.compile("groups|generic-device-plugin|power.intel.com|--domain|DOMAIN")


@dataclass(frozen=True)
class Part:
    value: Value
    """A mapping."""
    parent: "Part | None"

    @property
    def lineage(self) -> Iterator[Value]:
        """Itself first."""
        part: Part | None = self
        while part:
            yield part.value
            part = part.parent


def parts(document: Value) -> list[Part]:
    """Every mapping in a document, the outer first, also those in YAML that is written as text."""
    found = []
    pending: list[tuple[Value, Part | None, int]] = [(document, None, 0)]
    left = MAX_VALUES
    while pending:
        value, parent, depth = pending.pop()
        # A text in a list is an argument, such as that of `--device`.
        children = [item for item in value.items if not item.text] or _embedded(value)
        if value.entries:
            found.append(parent := Part(value, parent))
            children = [entry for key, entry in value.entries.items() if key not in _PASSED_OVER]
        if (left := left - len(value.items or children)) < 0 or depth > 2 * MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {2 * MAX_DEPTH} levels"
            raise document.mistake(f"with the YAML in its texts, this is over the limit of {limits}: {RENDER}")
        pending += [(child, parent, depth + 1) for child in reversed(children)]
    return found


def unwrap(document: Value, is_wanted: Callable[[Value], bool]) -> list[Value]:
    """The manifests inside a document if one of them is wanted, and otherwise the document."""
    inner = [part for part in parts(document)[1:] if _is_manifest(part.value)]
    outermost = [part.value for part in inner if sum(map(_is_manifest, list(part.lineage)[:-1])) == 1]
    if not any(is_wanted(part.value) for part in inner):
        return [document]
    return [manifest for each in objects_in(outermost) for manifest in unwrap(each, is_wanted)]


def _is_manifest(value: Value) -> bool:
    """A reference to an object has a kind too."""
    return bool(value.at("kind").text and value.at("metadata").entries)


def _embedded(text: Value) -> list[Value]:
    if not (_WORTH_PARSING.search(text.text) and ("\n" in text.text or text.text.startswith("{"))):
        return []
    try:
        return parse_embedded(text)
    except UserError as error:
        # Other texts need not be YAML.
        if "over the limit" in str(error) or (_CONFIG.search(text.text) and "groups" in text.text):
            raise
        return []
