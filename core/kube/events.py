"""Kubernetes Events, which is where `kubectl describe` looks."""

from core.kube.meta import Kind, Object, Struct


class Reference(Struct, frozen=True):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class Source(Struct, frozen=True):
    component: str = ""


class Series(Struct, frozen=True):
    last_observed_time: str | None = None


class Event(Object, frozen=True):
    involved_object: Reference = Reference()
    type: str = "Normal"
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None
    event_time: str | None = None
    series: Series | None = None
    source: Source = Source()

    @property
    def time(self) -> str:
        """When it last happened. A writer that uses events.k8s.io, as the scheduler does, sets no `lastTimestamp`."""
        repeated = self.series.last_observed_time if self.series else None
        return repeated or self.last_timestamp or self.event_time or self.metadata.creation_timestamp or ""


EVENTS = Kind("v1", "Event", "events", Event)
EVENT_SOURCE = "devwarden"
