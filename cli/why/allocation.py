"""Why the scheduler cannot allocate a pod's claims on one node. All that it says itself is "cannot allocate".

Requests are met in turn and without going back, and partitions that overlap are not known. So this may disagree with
the scheduler about a claim whose requests compete for the same devices.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from cli.inventory.claims import Ask
from cli.inventory.drivers import claim_holders
from cli.inventory.slices import DeviceKey, Published
from cli.inventory.snapshot import Snapshot
from cli.why.advice import DOCTOR, Finding, in_use
from cli.why.pools import not_offered, out_of_service, pool_devices, pool_shortage
from core.catalog.pools import Pool
from core.dra import selectors
from core.dra.names import slice_pool
from core.kube.nodes import Node
from core.kube.resource_api import DeviceClaim, DeviceSelector, ExactRequest, ResourceClaim
from core.names import DRA_DRIVER
from core.text.escaping import printable
from core.text.phrases import counted, some

_EXPRESSION_SHOWN = 200
_ATTRIBUTES = "`devwarden devices -o wide` shows their attributes"
_GUARD = 'one such device stops the pod on every node: test for the key first, as in `"memory" in device.capacity[...]`'


class BrokenSelectorError(Exception):
    """The scheduler gives up on the whole pod, and not only on this node."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass
class Allocation:
    """One attempt, for one pod on one node."""

    node: Node
    snapshot: Snapshot
    now: float | None
    _given: set[DeviceKey] = field(default_factory=set)
    _counted: Counter[str] = field(default_factory=Counter)

    def obstacles(self, asks: list[Ask]) -> Iterator[Finding]:
        for ask in asks:
            if ask.claim and ask.claim.allocated:
                yield from self._elsewhere(ask.claim)
            else:
                yield from self._claim(ask.devices)

    def _elsewhere(self, claim: ResourceClaim) -> Iterator[Finding]:
        """A claim that another pod uses already ties this one to the same devices."""
        if self.snapshot.slices is not None:
            reachable = {each.key for each in self._reachable()}
            if absent := [e.device for e in claim.allocated if (e.driver, e.pool, e.device) not in reachable]:
                problem = f"the claim {claim.metadata.name} already has {some(absent)}, which the node does not offer"
                yield Finding(problem, "pods that share a claim run where its devices are")

    def _claim(self, claim: DeviceClaim) -> Iterator[Finding]:
        options: dict[str, tuple[int, list[Published]]] = {}
        for request in claim.requests:
            obstacles: list[Finding] = []
            for alternative in request.alternatives:
                count, free, found = self._request(alternative)
                obstacles = [*obstacles, *found] if found else []
                if not found:
                    options[request.name] = count, free
                    self._given.update(each.key for each in free[:count])
                    break
            yield from obstacles
        for constraint in claim.constraints if self.snapshot.slices is not None else ():
            bound = [options[name] for name in constraint.requests or options if name in options]
            if constraint.match_attribute and bound and not _can_match(constraint.match_attribute, bound):
                problem = f"too few free devices have the same {constraint.match_attribute}, as the claim demands"
                yield Finding(problem, "wait for a holder to end, or ask for less")

    def _request(self, request: ExactRequest) -> tuple[int, list[Published], list[Finding]]:
        """How many devices it needs, those that it could have, and if they are too few, why."""
        snapshot, name = self.snapshot, request.device_class_name
        pool, count = snapshot.pools_by_class.get(name), request.count
        if snapshot.slices is None or snapshot.claims is None:
            self._counted[name] += count
            return count, [], pool_shortage(pool, self._counted[name], self.node, snapshot, self.now) if pool else []
        members = self._members(name, pool)
        matching, excluded = _select(request.selectors, members)
        count = max(1, len(matching)) if request.allocation_mode == "All" else count
        free = [each for each in matching if request.admin_access or self._is_free(each)]
        if len(free) >= count:
            return count, free, []
        if pool and (absent := not_offered(pool, count, self.node, snapshot)):
            return count, free, [absent]
        rows = pool_devices(pool.resource, self.node.metadata.name, snapshot) if pool else []
        findings = [*excluded, *self._too_few(matching, count, request, pool), *out_of_service(rows, self.now)]
        if pool:
            return count, free, findings or [Finding(f"no ResourceSlice lists its {pool.resource} devices", DOCTOR)]
        return count, free, findings or [Finding(f"the node has no device of the class {name}", "see to its driver")]

    def _members(self, name: str, pool: Pool | None) -> list[Published]:
        if pool:
            ours = DRA_DRIVER, slice_pool(self.node.metadata.name, pool.resource)
            return [each for each in self._reachable() if (each.driver, each.pool) == ours]
        found = (self.snapshot.classes or {}).get(name)
        return _select(found.spec.selectors, self._reachable())[0] if found else []

    def _reachable(self) -> list[Published]:
        published = self.snapshot.published
        return [*published.get(self.node.metadata.name, ()), *published.get("", ())]

    def _is_free(self, found: Published) -> bool:
        taken = found.key in self.snapshot.allocations or found.key in self._given
        return not found.taints and (found.device.allow_multiple_allocations or not taken)

    def _too_few(
        self, matching: list[Published], count: int, request: ExactRequest, pool: Pool | None
    ) -> Iterator[Finding]:
        what = ("matching " if request.selectors else "") + (pool.resource if pool else request.device_class_name)
        if tainted := [f"{each.id} ({', '.join(each.taints)})" for each in matching if each.taints]:
            yield Finding(f"a taint keeps claims off {some(tainted, 3)}", "see to its driver, or tolerate the taint")
        held = [claims for each in matching if (claims := self.snapshot.allocations.get(each.key))]
        count += sum(each.key in self._given for each in matching)
        if 0 < len(matching) < count:
            yield Finding(f"the node offers only {len(matching)} {what}, and the pod needs {count}", "ask for less")
        elif held:
            holders = [str(holder) for claims in held for claim in claims for holder in claim_holders(claim)]
            yield in_use(what, len(held), len(matching), holders)


def _select(chosen_by: tuple[DeviceSelector, ...], devices: list[Published]) -> tuple[list[Published], list[Finding]]:
    """Those that pass all the selectors, and for each selector, those that it was the first to refuse."""
    findings = []
    for expression in (each.cel.expression for each in chosen_by if each.cel):
        passes = [_passes(expression, each) for each in devices]
        if refused := [each.id for each, passed in zip(devices, passes, strict=True) if not passed]:
            problem = f"the selector {_quoted(expression)} excludes {counted(len(set(refused)), 'device')}"
            findings.append(Finding(f"{problem}: {some(refused)}", _ATTRIBUTES))
        devices = [each for each, passed in zip(devices, passes, strict=True) if passed]
    return devices, findings


def _passes(expression: str, found: Published) -> bool:
    try:
        return selectors.evaluate(expression, found.driver, found.device)
    except selectors.SelectorError as error:
        problem = f"the selector {_quoted(expression)} fails on {found.id}{found.node and f' of {found.node}'}: {error}"
        raise BrokenSelectorError(Finding(problem, _GUARD)) from error


def _can_match(attribute: str, requests: list[tuple[int, list[Published]]]) -> bool:
    def has_enough(count: int, free: list[Published]) -> set[object]:
        values = Counter(each.attribute(attribute) for each in free)
        return {value for value, number in values.items() if value is not None and number >= count}

    return bool(set.intersection(*(has_enough(*request) for request in requests)))


def _quoted(expression: str) -> str:
    return f"`{printable(' '.join(expression.split()), _EXPRESSION_SHOWN)}`"
