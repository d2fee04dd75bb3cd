"""What the agent carries from one evaluation to the next, and across a restart. This is a stored format."""

import msgspec
from msgspec.structs import replace

from core.apis.devicepool import KubeletApi
from core.apis.nodedevices import Health, Repair
from core.kube.meta import Struct
from plugin.model.devices import Device, File


class DeviceRecord(Struct, frozen=True):
    """One device in one pool."""

    device: Device
    """As it was last seen."""
    selectors: str = ""
    """The digest of the group that last found it."""
    present: bool = True
    problem: str = msgspec.field(default="", name="ailment")
    """Why it does not work although it is there."""
    proven: str = ""
    """The digest of the group and probes with which it last worked."""
    changes: tuple[float, ...] = ()
    """The uptimes at which it lately came, went, broke or recovered."""
    held_until: float = 0
    health: Health = "Healthy"
    since: str = ""
    released: str = ""
    """The value with which its flap hold was last lifted."""


class Renewal(Struct, frozen=True):
    """A granted device is back under other numbers, and its holder's container has yet to start again."""

    device: Device
    """With the files that the next container gets."""
    since: float
    """The uptime from which it gets them."""
    started_after: float
    """The uptime after which a container must have started to have those files."""
    earlier: tuple[str, ...] = ()
    """The ids of the containers that are known not to have them."""
    superseded: tuple[File, ...] = ()
    """Those of the renewals before this one. A container may have started with them, and not be known yet."""
    out_of_touch: bool = False
    """The pod's status cannot be followed, so the repair may have happened."""
    in_touch_since: float | None = None
    """The uptime at which that last ended."""

    @property
    def handed_out(self) -> tuple[File, ...]:
        return (*self.superseded, *self.device.files)


class Grant(Struct, frozen=True):
    """What was handed over with one share. The container keeps these files whatever happens on the host."""

    device: Device
    selectors: str = ""
    uid: str = ""
    unheld_since: float | None = None
    at_risk_since: float | None = None
    lost_at: str = ""
    predecessor: str = ""
    """The UID of the share's last holder, which the kubelet's records may name for a moment longer."""
    api: KubeletApi = "DevicePlugin"
    """The API through which it was handed over."""
    linked: bool = False
    """The kubelet was given links in place of the device's USB files."""
    renewal: Renewal | None = None
    repaired: Repair | None = None
    claim: str = ""
    """The UID of the prepared claim that holds it. The grant lasts while any of that claim's pods does."""

    @property
    def latest(self) -> Device:
        """With the last files that are known to have been the holder's own device's."""
        return self.renewal.device if self.renewal else self.device

    @property
    def handed_out(self) -> tuple[File, ...]:
        """All the files that the holder's container may have."""
        return (*(self.renewal.handed_out if self.renewal else ()), *self.device.files)

    def with_id(self, device_id: str) -> "Grant":
        renewal = self.renewal and replace(self.renewal, device=replace(self.renewal.device, id=device_id))
        return replace(self, device=replace(self.device, id=device_id), renewal=renewal)


class Memory(Struct, frozen=True):
    records: dict[str, dict[str, DeviceRecord]] = {}
    """By resource and device id."""
    grants: dict[str, dict[str, Grant]] = {}
    """By resource and share id."""
    shared_serials: dict[str, tuple[str, ...]] = {}
    """By resource."""

    def with_grants(self, resource: str, grants: dict[str, Grant]) -> "Memory":
        granted = dict(self.grants.get(resource, {}))
        for share, grant in grants.items():
            last = granted.get(share)
            granted[share] = replace(grant, predecessor=last.uid or last.predecessor) if last else grant
        return replace(self, grants=self.grants | {resource: granted})

    def after_reboot(self) -> "Memory":
        """Uptimes from an earlier boot mean nothing, so every wait starts again."""
        return replace(
            self,
            records={
                resource: {key: replace(record, changes=(), held_until=0) for key, record in records.items()}
                for resource, records in self.records.items()
            },
            grants={
                resource: {
                    key: Grant(grant.latest, grant.selectors, grant.uid, api=grant.api, linked=grant.linked)
                    for key, grant in grants.items()
                }
                for resource, grants in self.grants.items()
            },
        )
