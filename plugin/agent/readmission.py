"""Keeps a pod that can be repaired through a restart of its kubelet.

A kubelet that starts admits its pods again. It fails one for good if it does not find the container running, and the
pod's share is not listed as healthy. So until then that share is listed as healthy, whatever has become of its device.
No other pod can get a held share, and the holder's links lead to its own device or to nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from plugin.evaluation.memory import Memory
from plugin.model.holdings import Holding
from plugin.model.offers import Listing, Offer


def for_readmission(listings: Mapping[str, Listing], unlisted: Iterable[Holding], memory: Memory) -> dict[str, Listing]:
    padded = dict(listings)
    for holding in unlisted:
        listing, grant = padded.get(holding.resource), memory.grants.get(holding.resource, {}).get(holding.share)
        if listing and grant and grant.linked:
            offers = {**listing.offers, holding.share: Offer(grant.latest, True)}
            padded[holding.resource] = replace(listing, offers=offers)
    return padded
