"""Which of an AMD Instinct card's spare DRM devices are partitions of it.

The driver makes seven spare devices for each card, which sysfs does not link to it. They work only while the card is
partitioned, and the first partition has the card's own nodes.
"""

import errno
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from plugin.host.drm import Gpu
from plugin.host.hardware import Host
from plugin.model.errors import UnreadableError

_TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"
_SPARE = re.compile(r"amdgpu_xcp[._]\d+")
# CPX makes a partition of each chiplet, and models differ in how many they have.
_MODES = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4}


def is_spare(gpu: Gpu) -> bool:
    return bool(_SPARE.fullmatch(gpu.name))


def partitioned(host: Host, gpus: Sequence[Gpu]) -> list[Gpu]:
    """With each card's partitions in its place, and without the spare devices that are none."""
    spares = sorted((gpu for gpu in gpus if is_spare(gpu) and gpu.render_minor), key=_minor)
    cards = sorted(
        (gpu for gpu in gpus if gpu.driver == "amdgpu" and gpu.render_minor and not is_spare(gpu)), key=_minor
    )
    in_use: dict[Gpu, list[Gpu]] = {}
    if spares:
        slots, hidden = _compute_nodes(host)
        in_use = _by_topology(cards, spares, slots) if slots and not hidden else _by_mode(host, cards, spares, hidden)
    return [part for gpu in gpus if not is_spare(gpu) for part in _parts(gpu, in_use.get(gpu, []))]


def lacks_partition(host: Host, sysfs: str, index: int) -> bool:
    """Whether a card's present mode says so. The files of a partition that has ended stay, and no longer work."""
    return index >= _MODES.get(_mode(host, sysfs), index + 1)


def _mode(host: Host, sysfs: str) -> str:
    return (host.read(f"{sysfs}/current_compute_partition") or "").upper()


def _parts(card: Gpu, spares: list[Gpu]) -> Iterator[Gpu]:
    for index, part in enumerate((card, *spares)):
        yield replace(card, name=part.name, nodes=part.nodes, partition=index, partitions=1 + len(spares))


def _compute_nodes(host: Host) -> tuple[dict[int, str], int]:
    """By render minor, the PCI slot of each GPU that the compute driver lists; and how many more it will not show.

    It shows a GPU only to a process that may open it, which an agent in its pod may not.
    """
    slots, hidden = {}, 0
    for node in host.list(_TOPOLOGY):
        try:
            text = host.read(path := f"{_TOPOLOGY}/{node}/properties") or ""
        except UnreadableError as error:
            if getattr(error.__cause__, "errno", None) != errno.EPERM:
                raise
            host.unreadable.pop(host.resolve(path) or path, None)  # It is expected, and should raise no alert.
            hidden += 1
            continue
        values = {name: int(value) for name, value in re.findall(r"^(\w+) ([0-9]{1,20})$", text, re.MULTILINE)}
        if minor := values.get("drm_render_minor"):
            # The low three bits, which are otherwise the PCI function, number the partitions.
            bus, slot = divmod(values.get("location_id", 0) >> 3, 32)
            slots[minor] = f"{values.get('domain', 0):04x}:{bus:02x}:{slot:02x}."
    return slots, hidden


def _by_topology(cards: list[Gpu], spares: list[Gpu], slots: Mapping[int, str]) -> dict[Gpu, list[Gpu]]:
    in_use: dict[Gpu, list[Gpu]] = {}
    for spare in (spare for spare in spares if _minor(spare) in slots):
        in_slot = [card for card in cards if card.address.startswith(slots[_minor(spare)])]
        if card := in_slot[0] if len(in_slot) == 1 else _preceding(in_slot or cards, spare):
            in_use.setdefault(card, []).append(spare)
    return in_use


def _by_mode(host: Host, cards: list[Gpu], spares: list[Gpu], compute_nodes: int) -> dict[Gpu, list[Gpu]]:
    """The driver numbers a card's spare devices right after the card, and uses them in that order."""
    modes = {card: _mode(host, card.sysfs) for card in cards}
    sizes = {card: _MODES.get(mode, 1) for card, mode in modes.items() if mode != "CPX"}
    if in_cpx := [card for card in cards if card not in sizes]:
        size = (compute_nodes - sum(sizes.values())) // len(in_cpx) if compute_nodes else 1 + len(spares)
        sizes |= dict.fromkeys(in_cpx, max(1, size))
    own: dict[Gpu | None, list[Gpu]] = {}
    for spare in spares:
        own.setdefault(_preceding(cards, spare), []).append(spare)
    return {card: own.get(card, [])[: size - 1] for card, size in sizes.items()}


def _preceding(cards: list[Gpu], spare: Gpu) -> Gpu | None:
    return next((card for card in reversed(cards) if _minor(card) < _minor(spare)), None)


def _minor(gpu: Gpu) -> int:
    return gpu.render_minor or 0
