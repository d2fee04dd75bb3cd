"""The time for which each namespace has held each device since the node booted. `Ledger` is a stored format.

It changes only when a holder comes or goes. Totals follow from it, so they run on while the agent is down.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from core.kube.meta import Struct

VERSION = 1
# So that a reader that looks once an hour sees each counter's last value, and short-lived namespaces do not pile up.
KEPT_SECONDS = 86400


class Account(Struct, frozen=True):
    pool: str
    device: str
    namespace: str
    epoch: str
    """New whenever the count starts from 0, so that no reader takes two counts for one."""


class Hold(Struct, frozen=True):
    """One container's hold of one share."""

    account: Account
    resource: str
    share: str
    pod: str
    container: str
    uid: str
    fraction: float
    """Of the device."""
    since: float
    """An uptime."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.resource, self.share, self.account.namespace, self.pod, self.container

    @property
    def counted_as(self) -> tuple[Account, str, str]:
        """The containers that use one claim hold its shares together."""
        return self.account, self.resource, self.share


class Total(Struct, frozen=True):
    """Of the holds that have ended."""

    account: Account
    seconds: float
    until: float


class Ledger(Struct, frozen=True):
    version: int
    boot_id: str
    holds: tuple[Hold, ...] = ()
    totals: tuple[Total, ...] = ()

    def seconds(self, now: float) -> dict[Account, float]:
        found = defaultdict(float, {total.account: total.seconds for total in self.totals})
        for hold in self._earliest().values():
            found[hold.account] += hold.fraction * max(0, now - hold.since)
        return found

    def with_holds(self, holds: Iterable[Hold], ended: Iterable[Hold], now: float) -> "Ledger":
        totals = {total.account: total for total in self.totals}
        earliest, closed = self._earliest(), {hold.counted_as for hold in ended}
        holds = tuple(replace(hold, since=now) if hold.counted_as in closed else hold for hold in holds)
        for hold in (earliest[key] for key in earliest if key in closed):
            before = totals[hold.account].seconds if hold.account in totals else 0
            totals[hold.account] = Total(hold.account, before + hold.fraction * max(0, now - hold.since), now)
        in_use = {hold.account for hold in holds}
        kept = (total for total in totals.values() if total.account in in_use or now < total.until + KEPT_SECONDS)
        return replace(self, holds=holds, totals=tuple(kept))

    def account(self, pool: str, device: str, namespace: str, now: float) -> Account:
        known = (each.account for entries in (self.holds, self.totals) for each in entries)
        same = (each for each in known if (each.pool, each.device, each.namespace) == (pool, device, namespace))
        return next(same, Account(pool, device, namespace, f"{self.boot_id[:8]}-{now:.0f}"))

    def _earliest(self) -> dict[tuple[Account, str, str], Hold]:
        return {hold.counted_as: hold for hold in sorted(self.holds, key=lambda hold: -hold.since)}
