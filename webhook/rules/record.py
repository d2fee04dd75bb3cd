"""The pod says what was done to it. The text is for people: no part of devwarden reads it back."""

from core.names import CHANGES_ANNOTATION
from core.text.escaping import printable
from webhook.draft import Context, Draft

ORDER = 90

# All of a pod's annotations share 256 KiB.
_MAX_LENGTH = 4096


def apply(pod: Draft, context: Context) -> None:
    if pod.changes:
        earlier = pod.annotations.get(CHANGES_ANNOTATION, "").split("; ")
        changes = "; ".join(dict.fromkeys(filter(None, [*earlier, *pod.changes])))
        pod.set(("metadata", "annotations", CHANGES_ANNOTATION), printable(changes, limit=_MAX_LENGTH))
