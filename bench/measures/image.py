"""The image, unpacked

It is built from the lab's base, and sizes are in millions of bytes. The whole is its uncompressed layers, and a part is
its files' content.
"""

import re
from collections import Counter

from bench.figures import Row
from lab.cluster import prerequisites
from lab.images import contents, image

USES_LAB = True

_INSTALLED = r"opt/devwarden/lib/[^/]+/site-packages/"
# A file counts for the first that matches.
_PARTS = {
    "cryptography": _INSTALLED + "cryptography/",
    "the CEL library": _INSTALLED + "cel_expr_python/",
    "kubernetes and pydantic, for kubeconfigs": _INSTALLED + "(kubernetes|pydantic|pydantic_core)/",
    "devwarden": _INSTALLED + "(certs|cli|controller|core|extender|fakedev|manifests|plugin|webhook)/",
    "other Python packages": "opt/",
    "Python and its standard library": "usr/(bin|lib)/python",
    "system libraries": r"usr/lib/[^/]+-linux-gnu/",
    "the shell, PCI names, certificates and licences": "",
}


def run(quick: bool) -> list[Row]:
    prerequisites.require()
    archive = image.for_lab().archive
    parts: Counter[str] = Counter()
    for path, size in contents.files(archive).items():
        parts[next(part for part, pattern in _PARTS.items() if re.match(pattern, path))] += size
    return [
        Row("The whole", "MB", [contents.unpacked_size(archive) / 1e6], at_most=120),
        Row("Baseline: the base that it is built from", "MB", [contents.unpacked_size(image.base_archive()) / 1e6]),
        *(Row(f"Part: {part}", "MB", [size / 1e6]) for part, size in parts.most_common()),
    ]
