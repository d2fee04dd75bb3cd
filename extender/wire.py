"""kube-scheduler's extender messages. Their keys are Go field names, and unused ones arrive as null.

With `nodeCacheCapable` the scheduler sends names, and without it whole objects. A reply has the shape of
its request, because the scheduler reads the other shape as "no node fits".

A decoded value takes many times its bytes, so each part of a request is counted before it is decoded.
"""

from typing import Annotated

import msgspec
from werkzeug.exceptions import RequestEntityTooLarge

from core.kube.meta import Struct
from core.kube.pods import PodSpec
from core.server.http import limit_values
from core.server.http_server import SMALL_BODY

MAX_NODES = 100_000
# As many as the webhook takes.
MAX_POD_VALUES = 600_000
MAX_PREEMPTION_VALUES = 1_500_000

_Name = Annotated[str, msgspec.Meta(max_length=253)]


class _Message(msgspec.Struct, frozen=True, rename="pascal", omit_defaults=True):
    pass


class _Identity(Struct, frozen=True):
    name: _Name = ""
    uid: _Name = ""


class _Named(Struct, frozen=True):
    metadata: _Identity = _Identity()


class _Nomination(Struct, frozen=True):
    nominated_node_name: str = ""


class _Unread(Struct, frozen=True):
    pass


class _Terms(Struct, frozen=True):
    preferred_during_scheduling_ignored_during_execution: tuple[_Unread, ...] = ()


class _Spread(Struct, frozen=True):
    when_unsatisfiable: str = ""


class _Spec(PodSpec, frozen=True):
    affinity: dict[str, _Terms] = {}
    topology_spread_constraints: tuple[_Spread, ...] = ()

    @property
    def has_preferences(self) -> bool:
        """The pod says which nodes it would rather have, and the scheduler hears that only when it scores them."""
        preferred = any(terms.preferred_during_scheduling_ignored_during_execution for terms in self.affinity.values())
        return preferred or any(
            each.when_unsatisfiable == "ScheduleAnyway" for each in self.topology_spread_constraints
        )


class Pod(_Named, frozen=True):
    spec: _Spec = _Spec()
    status: _Nomination = _Nomination()


class NodeList(Struct, frozen=True):
    items: list[msgspec.Raw] | None


class Candidates(_Message, frozen=True):
    """The request of filter and prioritize."""

    pod: Pod
    nodes: NodeList | None = None
    node_names: list[_Name] | None = None

    def names(self) -> list[str]:
        if self.node_names is not None or self.nodes is None:
            return self.node_names or []
        return [msgspec.json.decode(node, type=_Named).metadata.name for node in self.nodes.items or ()]


class _Parts(_Message, frozen=True):
    pod: msgspec.Raw
    nodes: NodeList | None = None
    node_names: msgspec.Raw = msgspec.Raw(b"null")


def candidates(body: bytes) -> Candidates:
    if len(body) <= SMALL_BODY:  # Harmless whatever it holds, and what nearly every call is.
        return msgspec.json.decode(body, type=Candidates)
    parts = msgspec.json.decode(body, type=_Parts)
    limit_values(parts.pod, MAX_POD_VALUES, "the pod")
    whole = parts.nodes.items or () if parts.nodes else ()
    _limit_nodes(max(len(whole), bytes(parts.node_names).count(b",") + 1))
    names = msgspec.json.decode(parts.node_names, type=list[_Name] | None)
    return Candidates(msgspec.json.decode(parts.pod, type=Pod), parts.nodes, names)


class Filtered(_Message, frozen=True):
    nodes: NodeList | None = None
    node_names: list[str] | None = None
    failed_nodes: dict[str, str] | None = None
    failed_and_unresolvable_nodes: dict[str, str] | None = None
    error: str = ""


class HostScore(_Message, frozen=True, gc=False):
    host: str
    score: int


class MetaPod(_Message, frozen=True):
    uid: str = msgspec.field(name="UID")


class MetaVictims(_Message, frozen=True, omit_defaults=False):
    pods: list[MetaPod] | None = None
    violations: int = msgspec.field(name="NumPDBViolations", default=0)


class _Victims(_Message, frozen=True):
    pods: list[_Named] | None = None
    violations: int = msgspec.field(name="NumPDBViolations", default=0)


class Preemption(_Message, frozen=True):
    pod: Pod
    node_name_to_victims: dict[_Name, _Victims] | None = None
    node_name_to_meta_victims: dict[_Name, MetaVictims] | None = None

    def victims(self) -> dict[str, MetaVictims]:
        return self.node_name_to_meta_victims or {
            name: MetaVictims([MetaPod(pod.metadata.uid) for pod in victims.pods or ()], victims.violations)
            for name, victims in (self.node_name_to_victims or {}).items()
        }


def preemption(body: bytes) -> Preemption:
    limit_values(body, MAX_PREEMPTION_VALUES, "the call")
    request = msgspec.json.decode(body, type=Preemption)
    _limit_nodes(len(request.node_name_to_meta_victims or request.node_name_to_victims or ()))
    return request


def _limit_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise RequestEntityTooLarge(f"the call is over the limit of {MAX_NODES:,} nodes")


class Preempted(_Message, frozen=True):
    node_name_to_meta_victims: dict[str, MetaVictims]


def passing(request: Candidates, names: list[str], passed: list[str]) -> Filtered:
    """Of the candidates, whose `names` these are, those that have passed."""
    if request.node_names is not None or request.nodes is None:
        return Filtered(node_names=passed)
    nodes = dict(zip(names, request.nodes.items or (), strict=True))
    return Filtered(nodes=NodeList([nodes[name] for name in passed]))


def ranking(names: list[str], scores: list[int]) -> list[HostScore]:
    """Each node's lead over the lowest. That ranks them the same, and the scheduler takes a node left out as 0."""
    lowest = min(scores, default=0)
    return [HostScore(name, score - lowest) for name, score in zip(names, scores, strict=True) if score != lowest]
