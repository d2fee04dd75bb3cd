"""Lets a decoded object share with another whatever the two have in common.

A cluster's nodes, reports and pods are mostly alike, and decoding makes new strings and containers for each.
Comparing with one neighbour finds most of that, and needs no table that could grow.
"""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, force_setattr

T = TypeVar("T")


def share(new: T, like: T) -> T:
    """Returns a value equal to `new`. Nobody else may hold `new` yet, and neither may be changed afterwards."""
    return like if new == like else _share_parts(new, like)


def _share_parts(new: Any, like: Any) -> Any:
    if type(new) is not type(like):
        return new
    if isinstance(new, Struct):
        for field, ours, theirs in zip(new.__struct_fields__, astuple(new), astuple(like), strict=True):
            if ours is theirs:
                continue
            if ours == theirs:
                force_setattr(new, field, theirs)
            elif type(ours) is not str:
                force_setattr(new, field, _share_parts(ours, theirs))
    elif isinstance(new, tuple):
        return (*map(share, new, like), *new[len(like) :])
    elif isinstance(new, dict):
        for key in new.keys() & like.keys():
            new[key] = share(new[key], like[key])
    return new
