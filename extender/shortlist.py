"""Offers the bundled scheduler only the best of the nodes that fit, since scoring a node is its largest cost.

A stock scheduler saves that cost by filtering only a sample of the nodes, which might hold none with a live device.
This cut comes after every filter, so it never leaves a pod without a node.
"""

import zlib
from collections.abc import Callable, Sequence, Set
from itertools import filterfalse

from core.names import SCHEDULER
from extender.wire import Pod

# The smallest sample that kube-scheduler itself takes.
SIZE = 100


def shortlist(pod: Pod, names: list[str], scores: Callable[[Sequence[str]], list[int]], avoided: Set[str]) -> list[str]:
    """`avoided` are the nodes with a PreferNoSchedule taint. Only the scheduler weighs that, so it gets both kinds."""
    # Another scheduler may have a later extender, which could refuse the whole list.
    if len(names) <= SIZE or pod.spec.scheduler_name != SCHEDULER or pod.spec.has_preferences:
        return names
    # The names always come in one order, and equal nodes are all to have their turn.
    start = zlib.crc32(pod.metadata.uid.encode()) % len(names)
    names = names[start:] + names[:start]
    if not avoided:
        return _best(names, scores(names))
    kinds = list(filterfalse(avoided.__contains__, names)), list(filter(avoided.__contains__, names))
    return [name for kind in kinds for name in _best(kind, scores(kind))]


def _best(names: list[str], scores: list[int]) -> list[str]:
    return [names[place] for place in sorted(range(len(names)), key=scores.__getitem__, reverse=True)[:SIZE]]
