"""Times as Kubernetes writes them."""

from datetime import UTC, datetime, time


def timestamp(seconds: float, precision: str = "seconds") -> str:
    """Unix time as RFC 3339. `precision` is a `timespec` of `datetime.isoformat`."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def time_of_day(text: str) -> time:
    """Raises ValueError."""
    try:
        return datetime.strptime(text.strip(), "%H:%M:%S" if text.count(":") == 2 else "%H:%M").time()
    except ValueError:
        raise ValueError(f'{text!r} is not a time of day: write it as "22:00" or "22:00:30"') from None
