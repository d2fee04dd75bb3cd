"""What a serial number says of its device."""

import re

_PLACEHOLDER = re.compile(r"0*[01]?|(.)\1*|0?12345(6(7(8(9(0|ABCDEF)?)?)?)?)?", re.IGNORECASE)


def is_placeholder(serial: str) -> bool:
    """Whether it is empty, or what a maker leaves in every unit, such as 0001."""
    return bool(_PLACEHOLDER.fullmatch(serial))
