"""Reads what is in an image's archive."""

import json
import tarfile
from pathlib import Path


def unpacked_size(archive: Path) -> int:
    """The bytes of all its layers, uncompressed."""
    with tarfile.open(archive) as image:
        return sum(layer.size for layer in _layers(image))


def files(archive: Path) -> dict[str, int]:
    """The size of each entry of any layer, by its path from the root."""
    sizes: dict[str, int] = {}
    with tarfile.open(archive) as image:
        for member in _layers(image):
            with tarfile.open(fileobj=image.extractfile(member)) as layer:
                sizes |= {entry.name.removeprefix("./"): entry.size for entry in layer}
    return sizes


def _layers(image: tarfile.TarFile) -> list[tarfile.TarInfo]:
    manifest = image.extractfile("manifest.json")
    assert manifest
    return [image.getmember(name) for name in json.load(manifest)[0]["Layers"]]
