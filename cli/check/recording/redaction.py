"""Replaces a recording's serial numbers with random ones of the same form, wherever they occur.

Two devices with one serial number still have one afterwards, and a placeholder such as 0001 stays, because discovery
depends on both. A hash would not do: a short serial number can be found from it by trying.
"""

import posixpath
import random
import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from cli.check.recording.format import Recording
from cli.check.serials import is_placeholder

_SERIAL_FILES = ("serial", "serial_number", "wwid", "cid", "unique_id", "uniq")
_NAME_FILES = ("product", "manufacturer", "name")
# In a uevent, and in the properties of an AMD GPU.
_SERIAL_LINE = re.compile(r"^(?:\w*(?:UNIQ|SERIAL)\w*=|(?:unique|hive)_id )(.+)", re.MULTILINE)
# udev asks a disk itself for the serial number, and ends a link's name with it.
_DISK_LINK = re.compile(
    r"/dev/(?:disk|tape)/by-id/[a-z]+-(?:.*_(?!\d{1,2}(?:-|$)))?(.+?)(?:_\d+|-\d+:\d+)?(?:-part\d+|-nst)?"
)
_MAC = re.compile(r"(?<=/(?:en|wl|ww)x)[0-9a-f]{12}|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)
# These links are named after numbers and addresses.
_NUMBERED = re.compile("/dev/(char|block|.*/by-path)/")
# udev writes a space or a sign as `_` or as an escape.
_SEPARATOR = r"(?:\\x[0-9a-f]{2}|[\W_])"
_CHARACTER = re.compile(rf"{_SEPARATOR}|(\w)")

_Rewrite = Callable[[str], str]


def redact(recording: Recording) -> tuple[Recording, dict[str, str]]:
    """Also gives what each serial number has become."""
    serials = sorted({serial for serial in _serials(recording) if _key(serial) and not is_placeholder(serial)})
    stand_ins = _stand_ins(map(_key, serials))
    # One such as `1-2` or `0403` may be a port or an id elsewhere, so it is replaced only in text from a device.
    anywhere = _rewriter(filter(_is_distinctive, serials), stand_ins)
    in_text = _rewriter(serials, stand_ins)

    def in_path(path: str) -> str:
        return "/".join(map(anywhere, path.split("/")))

    def in_file(name: str, text: str) -> str:
        if name in (*_SERIAL_FILES, *_NAME_FILES):
            return in_text(text)
        return "".join((in_text if _SERIAL_LINE.match(line) else anywhere)(line) for line in text.splitlines(True))

    redacted = {}
    for path, entry in recording.items():
        folder, name = posixpath.split(path)
        from_udev = entry.type == "link" and path.startswith("/dev/") and not _NUMBERED.match(path)
        renamed = posixpath.join(in_path(folder), (in_text if from_udev else anywhere)(name))
        redacted[renamed] = replace(entry, target=in_path(entry.target), text=entry.text and in_file(name, entry.text))
    return redacted, {serial: in_text(serial) for serial in serials}


def _serials(recording: Recording) -> Iterator[str]:
    for path, entry in recording.items():
        text = (entry.text or "").strip()
        # A root hub has the address of its controller there.
        if posixpath.basename(path) in _SERIAL_FILES and text not in path.split("/")[:-2]:
            yield text
        yield from (value.strip('" ') for value in _SERIAL_LINE.findall(text))
        yield from _MAC.findall(path)
        if (link := _DISK_LINK.fullmatch(path)) and re.search(r"\d", link[1]):
            yield link[1]


def _key(text: str) -> str:
    """Its letters and digits, which are the same however it is spelt."""
    return "".join(character.lower()[:1] for character in _CHARACTER.findall(text))


def _is_distinctive(serial: str) -> bool:
    key = _key(serial)
    return bool(re.search(r"\d", key)) and len(key) >= (6 if re.search("[^0-9a-f]", key) else 8)


def _stand_ins(keys: Iterable[str]) -> dict[str, str]:
    chosen = dict.fromkeys(keys, "")
    taken = set(chosen)
    for key in chosen:
        for _ in range(100):  # There may be no unused one of two digits.
            chosen[key] = "".join(random.choice(string.digits if each.isdigit() else "abcdef") for each in key)
            if chosen[key] not in taken and not is_placeholder(chosen[key]):
                break
        taken.add(chosen[key])
    return chosen


def _rewriter(serials: Iterable[str], stand_ins: dict[str, str]) -> _Rewrite:
    longest_first = sorted(serials, key=lambda serial: -len(_key(serial)))
    pattern = re.compile("|".join(map(_pattern, longest_first)) or "(?!)", re.IGNORECASE)

    def stand_in(match: re.Match[str]) -> str:
        fresh = iter(stand_ins.get(_key(match[0]), ""))

        def swap(old: re.Match[str]) -> str:
            new = next(fresh, "0") if old[1] else old[0]
            return new.upper() if old[1] and old[1].isupper() else new

        return _CHARACTER.sub(swap, match[0])

    return cache(lambda text: pattern.sub(stand_in, text))


def _pattern(serial: str) -> str:
    words = f"{_SEPARATOR}*".join(map(re.escape, filter(None, re.split(_SEPARATOR, serial))))
    # Digits alone may be part of any number.
    whole = not _is_distinctive(serial) or _key(serial).isdigit()
    return rf"(?<![^\W_]){words}(?![^\W_])" if whole else words
