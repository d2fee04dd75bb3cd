"""The claims that the webhook made become limits again, so that the other rules see the pod as it was written.

They are found in a pod on its second pass, and in a copy or a backup of one, whose pool may have changed since.
"""

from core.kube.claim_requests import REQUESTS_ANNOTATION
from webhook.draft import Context, Draft, Json, Path

ORDER = 5


def apply(pod: Draft, context: Context) -> None:
    if not (requests := pod.claim_requests):
        return

    def keep_others(path: Path, claims: list[Json]) -> None:
        if others := [claim for claim in claims if claim.get("name", "") not in requests]:
            pod.set(path, others)
        elif claims:
            pod.remove(path)

    for container in pod.containers:
        for claim in container.claims:
            request = requests.get(claim.get("name", ""))
            for part in request.parts if request else ():
                if part.resource not in container.limits:
                    pod.set(container.place("limits", part.resource), str(part.count))
        keep_others((*container.path, "resources", "claims"), container.claims)
    keep_others(("spec", "resourceClaims"), pod.claims)
    pod.remove(("metadata", "annotations", REQUESTS_ANNOTATION))
