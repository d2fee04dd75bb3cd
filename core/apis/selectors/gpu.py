"""Mistakes in a `gpu` group."""

import re
from collections.abc import Iterator

from core.apis.devicepool import GpuSelector, Group
from core.apis.selectors.pci import check_address
from core.apis.validation import Problem, check_hex
from core.text.quantities import quantity

_MIB, _GIB = 1 << 20, 1 << 30


def check(group: Group) -> Iterator[Problem]:
    for index, entry in enumerate(group.gpu):
        yield from (problem.under("gpu", index) for problem in _check_selector(entry))


def nominal_memory(reported: int) -> int:
    """The size that a card is sold as. Its driver keeps up to a sixteenth back, so 16 GiB shows as 16368 MiB."""
    whole = -(-reported // _GIB) * _GIB
    return whole if whole - reported <= whole // 16 else reported


def _check_selector(entry: GpuSelector) -> Iterator[Problem]:
    for field, text in (("vendor", entry.vendor), ("device", entry.device)):
        if text:
            yield from check_hex(text, field)
    yield from check_address(entry.address, "address", other_buses=True)
    if entry.min_memory != "":
        size, text = quantity(entry.min_memory), str(entry.min_memory).strip()
        number = re.match(r"\d{1,6}(\.\d{1,3})?", text)
        unit = "Mi" if number and (float(number[0]) > 512 or "m" in text.lower()) else "Gi"
        example = f"{number[0]}{unit}" if number and float(number[0]) else "16Gi"
        if size is None:
            yield Problem(("minMemory",), f"{text!r} is not a quantity: write it like {example}")
        elif size < _MIB:
            yield Problem(("minMemory",), f"{text} is read as bytes, and is under 1Mi: write it like {example}")
