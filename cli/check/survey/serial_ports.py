"""Serial ports that are not on USB."""

from collections.abc import Iterator
from contextlib import suppress

from cli.check.survey.proposals import Names, Proposal, Skipped, exactly
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError

_TTYS = "/sys/class/tty"
# Bluetooth serial ports have no hardware in sysfs. The others are for a host whose sysfs is not there to see.
_USUAL_NAMES = ("rfcomm", "ttyS", "ttyAMA", "ttyAML", "ttyTHS", "ttymxc", "ttyUSB", "ttyACM")


def propose(host: Host, names: Names) -> Iterator[Proposal | Skipped]:
    consoles = (host.describe(f"{_TTYS}/console/active") or "").split()
    for name in _ports(host):
        with suppress(UnreadableError):
            path = f"/dev/{name}"
            resolved = host.resolve(path)
            # The kernel makes ttyS0 to ttyS31 whether or not there is a UART behind them.
            if not resolved or host.read(f"{_TTYS}/{name}/type") == "0" or host.hardware(resolved).usb:
                continue
            if name in consoles:
                yield Skipped(f"The serial port {name}", "it is the host's console")
            else:
                yield Proposal(names.like(name), [f"Serial port {path}"], [exactly(path)], local=True)


def _ports(host: Host) -> list[str]:
    """Terminals that are only software lie under /sys/devices/virtual."""
    folders = {name: host.resolve(f"{_TTYS}/{name}") or "" for name in host.list(_TTYS)}
    wired = [
        name
        for name, folder in folders.items()
        if folder.startswith("/sys/devices/") and not folder.startswith("/sys/devices/virtual/")
    ]
    usual = [path.removeprefix("/dev/") for stem in _USUAL_NAMES for path in host.glob(f"/dev/{stem}[0-9]*")]
    return [name for name in dict.fromkeys([*wired, *usual]) if name.isprintable()]
