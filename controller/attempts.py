"""One object that the API server keeps refusing, as a policy or a broken webhook may, holds up no other."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from core.kube.errors import ApiError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Unreachable, throttled, unavailable, timed out: the next request would fare no better.
_OUTAGES = (0, 429, 503, 504)


def attempt_each(items: Iterable[Item], act: Callable[[Item], Result]) -> list[Result]:
    """Raises the first error once all have had their turn, so that the queue tries again."""
    results, errors = [], []
    for item in items:
        try:
            results.append(act(item))
        except ApiError as error:
            if error.code in _OUTAGES:
                raise
            errors.append(error)
    if errors:
        raise errors[0]
    return results
