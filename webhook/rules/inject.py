"""A pod gets what its pools' `inject` lists, and keeps whatever it has set itself."""

import msgspec

from core.catalog.pools import Pool
from webhook.draft import Context, Draft, Json

ORDER = 60


def apply(pod: Draft, context: Context) -> None:
    pools = pod.pools(context.catalog)
    # Each list is set once, as every operation in the patch holds all of it.
    tolerations = list(pod.spec.get("tolerations", []))
    groups = list(pod.spec.get("securityContext", {}).get("supplementalGroups", []))
    own_tolerations, own_groups = len(tolerations), len(groups)
    meanings = set(map(meaning, tolerations)) if pools else set()
    for pool in pools:
        for toleration in map(msgspec.to_builtins, pool.spec.inject.tolerations):
            if meaning(toleration) not in meanings:
                meanings.add(meaning(toleration))
                tolerations.append(toleration)
                pod.note(f"added the tolerations of pool {pool.name}")
        for group in pool.spec.inject.supplemental_groups:
            if group not in groups:
                groups.append(group)
                pod.note(f"added the supplemental group {group}")
        _runtime_class(pod, pool)
    if len(tolerations) > own_tolerations:
        pod.set(("spec", "tolerations"), tolerations)
    if len(groups) > own_groups:
        pod.set(("spec", "securityContext", "supplementalGroups"), groups)


def meaning(toleration: Json) -> bytes:
    """The same for two that differ only in the defaults that they write out."""
    return msgspec.json.encode({"key": "", "operator": "Equal", "value": "", "effect": ""} | toleration, order="sorted")


def _runtime_class(pod: Draft, pool: Pool) -> None:
    wanted, present = pool.spec.inject.runtime_class_name, pod.spec.get("runtimeClassName")
    if wanted and not present:
        pod.set(("spec", "runtimeClassName"), wanted)
        pod.note(f"set runtimeClassName to {wanted}")
    elif wanted and wanted != present:
        pod.warn(f"pool {pool.name} wants runtimeClassName {wanted}, but the pod has {present}, which stays")
