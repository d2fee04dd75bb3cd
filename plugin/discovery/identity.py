"""Device ids that people can read, and that survive a replug, a renumbering and a reboot."""

import hashlib
import re
from dataclasses import dataclass

from core.text.escaping import printable
from plugin.host.hardware import Host
from plugin.host.usb_bus import UsbDevice
from plugin.model.devices import MAX_ID_LENGTH

_ALLOWED = "A-Za-z0-9._:-"
_DIGEST_LENGTH = 10


@dataclass(frozen=True)
class Identity:
    name: str
    """What the id is made from."""
    fingerprint: str = ""
    """Set if the name rests on a serial number."""
    shared_serial: str = ""
    """The fingerprint that could not be used, because another device has it too."""


def device_id(name: str) -> str:
    """The name itself if that is a valid id. Otherwise as much of it as fits, and a hash of the whole."""
    if re.fullmatch(f"[A-Za-z0-9][{_ALLOWED}]*", name) and len(name) <= MAX_ID_LENGTH:
        return name
    legible = re.sub(f"[^{_ALLOWED}]+", "-", name).lstrip("._:-")[: MAX_ID_LENGTH - _DIGEST_LENGTH - 1]
    return f"{legible.rstrip('-')}-{digest(name)}".lstrip("-")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:_DIGEST_LENGTH]


def of_path(path: str) -> Identity:
    """`/dev/net/tun` is `net:tun`. A path with a colon of its own stays as it is, so no two paths share a name."""
    return Identity(path if ":" in path else path.removeprefix("/dev/").replace("/", ":"))


def of_usb(device: UsbDevice, host: Host, role: str = "") -> Identity:
    """A name by port leaves out vendor and product, which change when some devices load their firmware."""
    suffix = role and f"-{role}"
    fingerprint = printable(device.fingerprint)
    if fingerprint and not host.usb.has_twin(device):
        return Identity(f"usb-{device.vendor}-{device.product}-{device.serial}{suffix}", fingerprint)
    return Identity(f"usb-port-{device.port}{suffix}", shared_serial=fingerprint)


def of_port(port: str) -> Identity:
    return Identity(f"usb-port-{port}")


def usb_attributes(device: UsbDevice, host: Host) -> dict[str, str]:
    attributes = {
        "vendor": device.vendor,
        "product": device.product,
        "serial": device.serial,
        "port": device.port,
        "manufacturer": host.describe(f"{device.sysfs}/manufacturer"),
        "name": host.describe(f"{device.sysfs}/product"),
    }
    return {key: printable(value, 128) for key, value in attributes.items() if value}
