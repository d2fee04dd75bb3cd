"""One thing that is wrong, and what to do about it."""

from cli.inventory.devices import DeviceRow
from core.kube.meta import Struct
from core.text.phrases import age, some

DOCTOR = "run `devwarden doctor`"
RECREATE = "delete the pod, and have it made again"
WAIT = "wait for a holder to end, stop one, or add a device"


class Finding(Struct, frozen=True):
    problem: str
    advice: str


def health_finding(row: DeviceRow, now: float | None) -> Finding:
    """Without `now` it gives no duration, and so stays true until the device changes."""
    advice = {
        "Missing": "plug it back in; it returns to service by itself",
        "Quarantined": f"`devwarden release {row.id} --node {row.node}` puts it back",
    }.get(row.health, "it returns to service by itself once that is over")
    duration = "" if now is None else age(row.since, now)
    state = f"has been {row.health} for {duration}" if duration else f"is {row.health}"
    return Finding(f"{row.id} {state}: {row.reason}", advice)


def in_use(what: str, used: int, total: int, holders: list[str]) -> Finding:
    return Finding(f"{used} of {total} {what} in use" + (f", by {some(holders)}" if holders else ""), WAIT)
