"""What the users of a class of device files open beside them. sysfs does not tell, so this goes by the class."""

from collections.abc import Iterable, Iterator

from plugin.host.device_files import DeviceFile
from plugin.host.hardware import Host
from plugin.model.devices import File

# These belong to no one device. ALSA's sequencer is not among them, since it reaches every card's MIDI ports.
_COMMON = {"infiniband_verbs": "/dev/infiniband/rdma_cm", "sound": "/dev/snd/timer"}
# Intel's own plugin hands these over under udev's link by number too.
_FOUND_BY_NUMBER = ("dsa",)


def companions(nodes: Iterable[DeviceFile], host: Host) -> list[File]:
    """Those that exist. A device works on without them."""
    paths = dict.fromkeys(path for node in nodes for path in _paths(node, host))
    return [file for path in paths if (file := host.file(path, essential=False))]


def _paths(node: DeviceFile, host: Host) -> Iterator[str]:
    if node.subsystem in _COMMON:
        yield _COMMON[node.subsystem]
    if node.subsystem in _FOUND_BY_NUMBER:
        link = f"/dev/char/{host.read(f'{node.sysfs}/dev', constant=True)}"
        if host.resolve(link) == node.path:
            yield link
