"""The file: JSON, with a line for each path. It comes from strangers, so all of it is checked as it is loaded."""

import json
import posixpath
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from core.errors import UserError
from core.kube.meta import Struct
from core.names import VERSION
from core.text.escaping import printable

MAX_BYTES = 32 * 2**20
MAX_ENTRIES = 200_000
MAX_DEPTH = 64
ROOTS = ("/dev", "/sys")

_FORMAT = "devwarden-host/1"
_MAX_PATH = 4096
_Id = Annotated[int, Meta(ge=0, lt=2**32)]


class Entry(Struct, frozen=True):
    type: Literal["file", "folder", "link", "char", "block", "other", "unknown"] = "file"
    target: Annotated[str, Meta(max_length=_MAX_PATH)] = ""
    text: Annotated[str, Meta(max_length=2**18)] | None = None
    """None if the file was not read."""
    listed: bool = False
    """Whether all that is in the folder has an entry."""
    errno: Annotated[int, Meta(ge=0, le=255)] = 0
    """Why the file could not be read, the folder not be listed, or the type not be told."""
    mode: Annotated[int, Meta(ge=0, le=0o7777)] = 0
    """This and the rest are kept only under /dev."""
    uid: _Id = 0
    gid: _Id = 0
    rdev: _Id = 0


Recording = Mapping[str, Entry]


class _File(Struct, frozen=True):
    format: str
    entries: dict[str, Entry]


def encode(recording: Recording) -> bytes:
    header = f'{{\n"format": "{_FORMAT}",\n"writtenBy": {json.dumps(VERSION)},\n"entries": {{\n'.encode()
    lines = (
        b"%s: %s" % (msgspec.json.encode(path), msgspec.json.encode(recording[path])) for path in sorted(recording)
    )
    return header + b",\n".join(lines) + b"\n}}\n"


def load(path: str) -> Recording:
    try:
        with open(path, "rb") as file:
            return decode(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}: give a folder, or a file from `devwarden record`") from error


def decode(data: bytes, source: str) -> Recording:
    # Counted first, since an entry takes far more memory than it does bytes.
    if len(data) > MAX_BYTES or data.count(b"{") > MAX_ENTRIES:
        raise UserError(f"{source}: this is over a recording's limit of {MAX_BYTES >> 20} MiB or {MAX_ENTRIES:,} paths")
    try:
        file = msgspec.json.decode(data.decode(json.detect_encoding(data)), type=_File)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        fix = "give a folder that holds dev and sys, or the whole file that `devwarden record` wrote"
        raise UserError(f"{source}: this is no recording ({printable(str(error), 200)}): {fix}") from error
    if file.format != _FORMAT:
        raise UserError(f"{source}: its format is '{printable(file.format, 60)}' and not {_FORMAT}: update devwarden")
    for path in file.entries:
        if problem := _problem(path, file.entries):
            raise UserError(f"{source}: the path '{printable(path, 200)}' {problem}: remove it, or record again")
    return file.entries


def _problem(path: str, recording: Recording) -> str:
    if len(path) > _MAX_PATH or path.count("/") > MAX_DEPTH:
        return f"is over the limit of {_MAX_PATH} characters or {MAX_DEPTH} levels"
    if path != posixpath.normpath(path) or "\0" in path or path[:5].rstrip("/") not in ROOTS:
        return "is not a plain path under /dev or /sys"
    if path not in ROOTS and recording.get(posixpath.dirname(path), Entry()).type != "folder":
        return "is in no folder"
    return ""
