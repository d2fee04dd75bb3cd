"""What the rules make of a pod, of an update to one, of a workload's template, or of a quota."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import msgspec

from core.dra.quotas import ResourceQuota, bypassed
from core.kube.pods import MIRROR_ANNOTATION
from core.modules import modules_in
from webhook import selectors, updates
from webhook.draft import Context, Draft, Json, RefusalError, WorkloadRefusalError
from webhook.workloads import Workload

_RULES = sorted(modules_in("webhook.rules"), key=lambda rule: rule.ORDER)


@dataclass(frozen=True)
class Verdict:
    patch: Sequence[Json] = ()
    warnings: Sequence[str] = ()
    refusal: str = ""


def on_pod(pod: Json, context: Context) -> Verdict:
    draft = Draft(pod)
    # The claims of an earlier pass are taken apart and made again, which usually comes to nothing.
    earlier = deepcopy(pod) if draft.claim_requests else None
    if refusal := _apply_rules(draft, context):
        return Verdict(warnings=list(draft.warnings), refusal=str(refusal))
    return Verdict(draft.patch if draft.json != earlier else (), list(draft.warnings))


def on_update(pod: Json, old: Json, context: Context) -> Verdict:
    draft = Draft(pod)
    try:
        updates.keep_rewrites(draft, Draft(old), context)
    except RefusalError as refusal:
        return Verdict(refusal=str(refusal))
    return Verdict(draft.patch)


def on_workload(json: Json, old: Json | None, context: Context) -> Verdict:
    """Never changes it. Only an edit that brings a mistake is refused, so that it can still be scaled or deleted."""
    workload, before = msgspec.convert(json, Workload), msgspec.convert(old or {}, Workload)
    for key in selectors.annotated(workload.metadata.annotations):
        if key not in before.metadata.annotations:
            return Verdict(
                refusal=f"{key} belongs on the pods: move it to {workload.template_path}.metadata.annotations"
            )
    edited = workload.template != before.template
    draft = Draft(workload.template)
    refusal = _apply_rules(draft, replace(context, workload=workload))
    if edited and isinstance(refusal, WorkloadRefusalError):
        return Verdict(warnings=list(draft.warnings), refusal=f"its pods would be refused: {refusal}")
    return Verdict(warnings=[*([f"its pods will be refused: {refusal}"] if refusal else []), *draft.warnings])


def on_quota(json: Json, context: Context) -> Verdict:
    return Verdict(warnings=[fix for _, fix in bypassed(msgspec.convert(json, ResourceQuota), context.catalog)])


def _apply_rules(draft: Draft, context: Context) -> RefusalError | None:
    # A mirror pod only pictures one that the kubelet already runs, so a change would make it lie.
    if MIRROR_ANNOTATION in draft.annotations:
        return None
    try:
        for rule in _RULES:
            rule.apply(draft, context)
    except RefusalError as refusal:
        return refusal
    return None
