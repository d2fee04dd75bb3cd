"""The claims that have been allocated devices of this node, and who holds what through them. A stored format."""

from collections.abc import Iterator, Mapping

from core.kube.meta import Struct, object_key
from core.kube.pods import Pod
from core.kube.resource_api import ResourceClaim
from core.names import DRA_DRIVER
from plugin.model.holdings import Holding


class Share(Struct, frozen=True):
    """One device of a claim's allocation."""

    request: str
    pool: str
    device: str
    admin_access: bool = False
    resource: str = ""
    """Empty while no pool of this node goes by the name `pool`."""
    id: str = ""
    """Empty while no share goes by the name `device`."""


class Consumer(Struct, frozen=True, order=True):
    """A container that names the claim, or with no `container` a pod for which none is known to."""

    pod: str
    uid: str
    container: str = ""
    request: str = ""
    """Empty for all of the claim's requests."""
    plain_init: bool = False
    virtual_machine: str = ""


class Claim(Struct, frozen=True):
    namespace: str
    name: str
    uid: str
    shares: tuple[Share, ...]
    consumers: tuple[Consumer, ...] = ()
    prepared_in: str = ""
    """The boot of the node in which it was last prepared."""
    presumed: bool = False
    """Only a pod's status says that it is prepared. That may be old, and the kubelet may have unprepared it since."""

    @classmethod
    def of(cls, claim: ResourceClaim, node: str) -> "Claim":
        shares = (
            Share(result.request, result.pool, result.device, result.admin_access)
            for result in claim.allocated
            if result.driver == DRA_DRIVER and result.pool.startswith(f"{node}/")
        )
        return cls(claim.metadata.namespace, claim.metadata.name, claim.metadata.uid, tuple(shares))

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def held(self) -> list[Share]:
        return [share for share in self.shares if not share.admin_access]

    def pods(self, pods: Mapping[str, Pod]) -> list[Pod]:
        """Those of its consumers that have not ended."""
        found = (
            (uid, pods.get(object_key(self.namespace, name))) for name, uid in {(c.pod, c.uid) for c in self.consumers}
        )
        return [pod for uid, pod in found if pod and pod.metadata.uid == uid and not pod.finished]

    def consumers_of(self, share: Share) -> list[Consumer]:
        # A request with alternatives is allocated as `<request>/<alternative>`.
        return [each for each in self.consumers if each.request in ("", share.request.partition("/")[0])]

    def holdings(self, prepared: bool) -> Iterator[Holding]:
        """A plain init container only borrows, as with the device plugin API. A share that none names is the pod's."""
        for share in (share for share in self.held if share.resource):
            consumers = self.consumers_of(share)
            for pod in {(each.pod, each.uid, each.virtual_machine) for each in self.consumers}:
                name, uid, virtual_machine = pod
                own = [each for each in consumers if each.uid == uid]
                lasting = [each for each in own if not each.plain_init] or own[:1]
                for container in {each.container for each in lasting} or {""}:
                    holder = self.namespace, name, container, uid, virtual_machine
                    yield Holding(share.resource, share.id or share.device, *holder, self.uid, not prepared)


def consumers(pod: Pod, claim: str) -> list[Consumer]:
    """The containers of a pod that uses the ResourceClaim with this name."""
    names = {entry.name for entry in pod.spec.resource_claims if entry.resource_claim_name == claim}
    names |= {entry.name for entry in pod.status.resource_claim_statuses if entry.resource_claim_name == claim}
    who, virtual_machine = (pod.metadata.name, pod.metadata.uid), pod.virtual_machine
    plain_inits = {each.name for each in pod.spec.init_containers if each.restart_policy != "Always"}
    uses = [
        (container.name, use.request)
        for container in (*pod.spec.init_containers, *pod.spec.containers)
        for use in container.resources.claims
        if use.name in names
    ] or _implied_uses(pod, claim)
    return [Consumer(*who, name, request, name in plain_inits, virtual_machine) for name, request in uses or [("", "")]]


def _implied_uses(pod: Pod, claim: str) -> list[tuple[str, str]]:
    """No container names the claim that the scheduler makes for extended resources. If only one has any, it is its."""
    made = pod.status.extended_resource_claim_status
    asking = [each.name for each in (*pod.spec.init_containers, *pod.spec.containers) if each.demand]
    return [(asking[0], "")] if made and made.resource_claim_name == claim and len(asking) == 1 else []
