"""Warns of a name that is almost a pool's. It may be another plugin's, so it is never rewritten."""

from difflib import get_close_matches

from core.catalog.pools import Catalog
from core.names import MANAGED_RESOURCE
from webhook.draft import Context, Draft

ORDER = 80

# Each is compared with every pool's names, which takes milliseconds.
_MOST_NAMES = 16


def apply(pod: Draft, context: Context) -> None:
    names = dict.fromkeys(name for container in pod.containers for name in container.demand)
    unknown = [name for name in names if name != MANAGED_RESOURCE and not context.catalog.find(name)]
    for name in unknown[:_MOST_NAMES]:
        if meant := _meant(name, context.catalog):
            pod.warn(f"no device pool has {name}: did you mean {meant}?")


def _meant(name: str, catalog: Catalog) -> str | None:
    known = dict(zip(catalog.pools, catalog.pools, strict=True)) | catalog.aliases
    by_stem = {_stem(other): resource for other, resource in reversed(known.items())}
    # A slip of the finger is likely only under a domain that we serve. Elsewhere, similar names are just similar.
    if _stem(name) not in by_stem and name.partition("/")[0] in catalog.served_domains:
        return next((by_stem[stem] for stem in get_close_matches(_stem(name), by_stem, cutoff=0.8)), None)
    return by_stem.get(_stem(name))


def _stem(name: str) -> str:
    return name.partition("/")[2].lower()
