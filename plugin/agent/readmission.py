"""Keeps a pod that can be repaired through a restart of its kubelet.

A kubelet that starts admits its pods again. It fails one for good if it does not find the container running, and the
pod's share is not listed as healthy. So until then that share is listed as healthy, whatever has become of its device.
The holder's links lead to its own device or to nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from plugin.evaluation.memory import Memory
from plugin.model.devices import Device
from plugin.model.holdings import Holding
from plugin.model.offers import Listing, Offer


def for_readmission(listings: Mapping[str, Listing], unlisted: Iterable[Holding], memory: Memory) -> dict[str, Listing]:
    spared: defaultdict[str, dict[str, Offer]] = defaultdict(dict)
    for holding in unlisted:
        listing, grant = listings.get(holding.resource), memory.grants.get(holding.resource, {}).get(holding.share)
        if not (listing and grant and grant.linked):
            continue
        if (offer := listing.offers.get(holding.share)) is None or not offer.healthy:
            spared[holding.resource][holding.share] = Offer(grant.latest, True)
    return {**listings, **{resource: _padded(listings[resource], offers) for resource, offers in spared.items()}}


def _padded(listing: Listing, spared: Mapping[str, Offer]) -> Listing:
    def shortlist(free: Mapping[str, Device], wanted: int) -> Mapping[str, Device]:
        """A kubelet also stops listing a pod that has just ended, and then takes its share to be free."""
        return listing.shortlist({share: device for share, device in free.items() if share not in spared}, wanted)

    return replace(listing, offers={**listing.offers, **spared}, shortlist=shortlist)
