"""The pools as one namespace sees them, from what the controller publishes for everyone."""

from dataclasses import dataclass

import msgspec

from cli.inventory import reading
from cli.inventory.snapshot import Snapshot
from core.errors import UserError
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.namespaces import NAMESPACES
from core.scheduling.availability import CONFIG_MAPS, FILE, KEY, Availability, ConfigMap
from core.text.phrases import nearest, some

UNPUBLISHED = "devwarden's controller has published no counts"
UNPUBLISHED_ADVICE = "ask the cluster's administrator whether it runs, and whether there is a pool"


@dataclass(frozen=True)
class TenantView:
    namespace: str
    labels: dict[str, str]
    pools: list[Availability]
    published: bool = True
    """False until a controller has seen a pool. `pools` is then empty, whatever the cluster has."""

    @property
    def warnings(self) -> list[str]:
        limited = f"you may not list devicepools and nodedevices, so this is what the namespace {self.namespace} sees"
        return [limited] if self.published else [limited, f"{UNPUBLISHED}, so no pool can be seen from there"]

    def find(self, name: str) -> Availability | None:
        """By resource, alias or the pool's own name."""
        return next((pool for pool in self.pools if name in (pool.resource, pool.pool, *pool.aliases)), None)

    def named(self, name: str) -> Availability:
        if pool := self.find(name):
            return pool
        if not self.published:
            raise UserError(f"nothing is known of {name}, since {UNPUBLISHED}: {UNPUBLISHED_ADVICE}")
        raise UserError(f"no pool has {name}: {self.suggestion(name)}")

    def suggestion(self, name: str) -> str:
        known = [pool.resource for pool in self.pools if self.may_use(pool)]
        if meant := nearest(name, known):
            return f"did you mean {meant}?"
        return f"choose from {some(known)}" if known else f"none is open to {self.namespace}"

    def may_use(self, pool: Availability) -> bool:
        return pool.namespace_selector.matches(self.labels)


def read(api: Api, namespace: str | None, *, pods: bool = True) -> Snapshot | TenantView:
    """The whole cluster if the user may see it."""
    try:
        return reading.read(api, pods=pods)
    except ApiError as error:
        if error.code != 403:
            raise
        return _tenant_view(api, namespace or api.namespace, error)


def _tenant_view(api: Api, namespace: str, refusal: ApiError) -> TenantView:
    try:
        published, found = api.get(CONFIG_MAPS, KEY), api.get(NAMESPACES, namespace)
    except ApiError as error:
        if error.code != 403:
            raise
        fix = f"name a namespace that you may view with -n, or ask for the role devwarden-inventory. {refusal}"
        raise UserError(f"you may read neither the cluster's devices nor the namespace {namespace}: {fix}") from error
    if found is None:
        raise UserError(f"there is no namespace {namespace}: try -n")
    pools = _pools(published or ConfigMap())
    return TenantView(namespace, found.metadata.labels, pools or [], published=pools is not None)


def _pools(published: ConfigMap) -> list[Availability] | None:
    try:
        return msgspec.json.decode(published.data.get(FILE, ""), type=list[Availability])
    except msgspec.DecodeError:
        return None
