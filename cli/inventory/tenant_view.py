"""The pools as one namespace sees them, from what the controller publishes for everyone."""

from dataclasses import dataclass

import msgspec

from cli.inventory import reading
from cli.inventory.snapshot import Snapshot
from core.errors import UserError
from core.kube.client import Api
from core.kube.errors import ApiError
from core.kube.namespaces import NAMESPACES
from core.scheduling.availability import CONFIG_MAPS, FILE, KEY, Availability
from core.text.phrases import nearest, some


@dataclass(frozen=True)
class TenantView:
    namespace: str
    labels: dict[str, str]
    pools: list[Availability]

    @property
    def warnings(self) -> list[str]:
        return [f"you may not list devicepools and nodedevices, so this is what the namespace {self.namespace} sees"]

    def find(self, name: str) -> Availability | None:
        """By resource, alias or the pool's own name."""
        return next((pool for pool in self.pools if name in (pool.resource, pool.pool, *pool.aliases)), None)

    def named(self, name: str) -> Availability:
        if pool := self.find(name):
            return pool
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
    pools = msgspec.json.decode(published.data[FILE], type=list[Availability]) if published else []
    return TenantView(namespace, found.metadata.labels, pools)
