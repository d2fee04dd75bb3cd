"""Turns other projects' settings into devwarden's. Each of `_CONVERTERS` is for one project, and has:

- `claims(document) -> bool`: whether the document is that project's;
- `installs(document) -> bool`: whether it is beyond doubt, and so worth taking out of another document;
- `convert(documents) -> (manifests, notes)`, for the documents that it claims;
- `installed(api) -> documents`: what a cluster has of that project.
"""

from collections.abc import Sequence

from cli.migrate import generic, power
from cli.migrate.wrappers import unwrap
from core.kube.client import Api
from core.text.escaping import printable
from core.yamlfile import Value

_CONVERTERS = (generic, power)


def convert(documents: Sequence[Value]) -> tuple[list[dict[str, object]], list[str]]:
    manifests: list[dict[str, object]] = []
    notes: list[str] = []
    documents = [inner for document in documents for inner in unwrap(document, _installs)]
    for converter in _CONVERTERS:
        if claimed := [document for document in documents if converter.claims(document)]:
            more_manifests, more_notes = converter.convert(claimed)
            manifests += more_manifests
            notes += more_notes
    for document in documents:
        if not any(converter.claims(document) for converter in _CONVERTERS):
            name = printable(f"{document.at('kind').text} {document.at('metadata', 'name').text}".strip(), 200)
            version = printable(document.at("apiVersion").text, 60)
            notes.append(document.note(f"skipped {name}{version and f' of {version}'}: it has nothing to convert"))
    return manifests, list(dict.fromkeys(notes))


def installed(api: Api) -> list[Value]:
    return [document for converter in _CONVERTERS for document in converter.installed(api)]


def _installs(document: Value) -> bool:
    return any(converter.installs(document) for converter in _CONVERTERS)
